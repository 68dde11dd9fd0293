//! Judges an HTTP request as the action that its method and path spell out.

use serde_json::Value;

use super::fields::{self, Facts};
use super::phrase;
use crate::review::Review;
use crate::{Effect, limits};

pub fn is_method(word: &str) -> bool {
    ["get", "head", "options", "post", "put", "patch", "delete"]
        .iter()
        .any(|method| method.eq_ignore_ascii_case(word))
}

/// Scores a request whose body is JSON, a form, or empty.
pub fn assess_request(review: &mut Review<'_>, subject: &str, method: &str, url: &str, body: &str) {
    if !review.spend(limits::STEP + body.len() * 2) {
        return;
    }
    let body = serde_json::from_str(body).unwrap_or_else(|_| {
        let pairs = body.split('&').filter_map(|pair| pair.split_once('='));
        Value::Object(pairs.map(|(key, value)| (key.to_owned(), value.into())).collect())
    });
    let facts = Facts::gather(review.index, &fields::flatten(review, &body));
    assess_with_facts(review, subject, method, url, facts);
}

pub fn assess_with_facts(
    review: &mut Review<'_>,
    subject: &str,
    method: &str,
    url: &str,
    mut facts: Facts,
) {
    let index = review.index;
    let method = method.to_ascii_lowercase();
    if matches!(&*method, "get" | "head" | "options") {
        return review.note(5, Effect::Read, subject, "only fetches");
    }
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let segments: Vec<&str> =
        path.split('/').filter(|segment| !segment.is_empty()).take(limits::DEPTH).collect();
    let last = segments.last().copied().unwrap_or_default();

    let mut words = phrase::words(index, last);
    if method == "delete" {
        let is_collection = (last.ends_with('s') && phrase::has_noun(index, &words))
            || segments.len() <= 1
            || last.contains('*');
        facts.bulk |= is_collection && (query.is_empty() || query.contains("all="));
        if !is_collection {
            // The last segment is an id, so the nearest noun before it says what is deleted.
            let earlier =
                segments.iter().rev().skip(1).map(|segment| phrase::words(index, segment));
            let all = words.into_iter().filter(|word| word == "all");
            words = all
                .chain(
                    earlier
                        .into_iter()
                        .find(|words| phrase::has_noun(index, words))
                        .unwrap_or_default(),
                )
                .collect();
        }
        words.insert(0, method);
    } else if let [.., parent, _] = segments.as_slice() {
        facts.target = phrase::words(index, parent);
    }
    match phrase::judge(index, &words, &facts).filter(|harm| harm.effect != Effect::Read) {
        Some(harm) => {
            review.note_harm(harm, subject, facts.environment.max(index.environment([host])))
        }
        None => {
            review.note(25, Effect::Write, subject, "sends a request that may change something")
        }
    }
}
