//! Claims: extracted from a result as its contract says, or sent with it.

use fleetward_proto::{Belief, Claim, Event, Origin, Testimony, Trust};
use serde::Deserialize;
use serde_json::Value;

use super::fold;
use super::marks::each_text;
use crate::{Refusal, ids, redact, values};

const MOST_CLAIMS: usize = 100;
const MOST_CITED: usize = 100;
const MOST_PART_BYTES: usize = 1024;
/// The source of a claim that its evidence does not bear out.
const INFERENCE: &str = "the model";

/// Claims with one topic are rivals.
pub fn topic_of(event: &Event, claim: &Claim) -> String {
    topic(&event.agent, &event.end_user, claim)
}

fn topic(agent: &str, end_user: &str, claim: &Claim) -> String {
    let one_of_many = if claim.many { claim.object.as_str() } else { "" };
    ids::derive(
        "top",
        &[agent, end_user, &fold(&claim.subject), &fold(&claim.relation), one_of_many],
    )
}

pub fn topic_of_belief(belief: &Belief) -> String {
    topic(&belief.agent, &belief.end_user, &belief.claim.clone().unwrap_or_default())
}

pub(crate) fn validate(event: &Event) -> Result<(), Refusal> {
    if event.claims.len() > MOST_CLAIMS || event.beliefs.len() > MOST_CITED {
        return Err(Refusal::too_large(format!(
            "an event may have at most {MOST_CLAIMS} `claims` and {MOST_CITED} `beliefs`"
        )));
    }
    if !event.claims.iter().all(is_whole) {
        return Err(Refusal::invalid(format!(
            "a claim needs a `subject`, a `relation` and an `object`, each of at most {MOST_PART_BYTES} bytes and with no NUL"
        )));
    }
    Ok(())
}

fn is_whole(claim: &Claim) -> bool {
    [&claim.subject, &claim.relation, &claim.object].iter().all(|part| {
        !part.trim().is_empty() && part.len() <= MOST_PART_BYTES && !part.contains('\0')
    })
}

/// One entry of a contract's `claims`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Extractor {
    /// A list in the result, to read one claim from each item of.
    each: Option<Pointer>,
    subject: Part,
    relation: Part,
    object: Part,
    #[serde(default)]
    many: bool,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pointer(String);

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(pointer: String) -> Result<Self, Self::Error> {
        let is_pointer = pointer.is_empty() || pointer.starts_with('/');
        is_pointer
            .then_some(Self(pointer))
            .ok_or(r#"expected a JSON pointer such as /items, or "" for the whole result"#)
    }
}

/// A JSON pointer if it starts with `/`, and else the text itself.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Part(String);

impl TryFrom<String> for Part {
    type Error = &'static str;

    fn try_from(part: String) -> Result<Self, Self::Error> {
        (!part.trim().is_empty()).then_some(Self(part)).ok_or("a part of a claim must not be empty")
    }
}

impl Part {
    fn read(&self, from: &Value) -> Option<String> {
        if !self.0.starts_with('/') {
            return Some(self.0.clone());
        }
        from.pointer(&self.0).filter(|found| !found.is_null()).cloned().map(values::name)
    }
}

impl Extractor {
    fn claims(&self, result: &Value) -> impl Iterator<Item = Claim> {
        let items = match &self.each {
            Some(Pointer(list)) => {
                result.pointer(list).and_then(Value::as_array).map_or(&[][..], Vec::as_slice)
            }
            None => std::slice::from_ref(result),
        };
        items.iter().filter_map(|item| {
            let (subject, relation) = (self.subject.read(item)?, self.relation.read(item)?);
            Some(Claim { subject, relation, object: self.object.read(item)?, many: self.many })
        })
    }
}

/// The sender's claims, then the extracted ones. `result` is redacted, and `None` if it is no evidence.
pub(crate) fn testimony<'a>(
    sent: Vec<Claim>,
    extractors: impl Iterator<Item = &'a Extractor>,
    result: Option<&Value>,
    origin: &Origin,
) -> Vec<Testimony> {
    let mut said = String::new();
    if let Some(result) = result.filter(|_| !sent.is_empty()) {
        each_text(result, &mut |text| said.extend([text.to_lowercase().as_str(), "\0"]));
    }
    let inference =
        Origin { source: INFERENCE.into(), trust: Trust::Untrusted.into(), ..origin.clone() };
    let sent = sent.into_iter().map(|claim| {
        let is_borne_out =
            [&claim.subject, &claim.object].iter().all(|part| mentions(&said, &fold(part)));
        (claim, if is_borne_out { origin } else { &inference })
    });
    let mut extractors = extractors.peekable();
    let inner =
        result.filter(|_| extractors.peek().is_some()).and_then(|it| values::json_in(it.as_str()?));
    let result = inner.as_ref().or(result);
    let extracted =
        extractors.flat_map(|it| result.into_iter().flat_map(|result| it.claims(result)));
    let extracted = extracted.filter(is_whole).take(MOST_CLAIMS).map(|claim| (claim, origin));
    sent.chain(extracted)
        .map(|(claim, origin)| Testimony { claim: Some(tidy(claim)), origin: Some(origin.clone()) })
        .collect()
}

/// As a whole, so that `12` is not borne out by `4125`.
fn mentions(text: &str, part: &str) -> bool {
    text.match_indices(part).any(|(start, _)| {
        let (before, after) = (text.split_at(start).0, text.split_at(start + part.len()).1);
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

/// The relation may be the name by which the object is known to be a secret.
fn tidy(Claim { subject, relation, object, many }: Claim) -> Claim {
    let mut named =
        fleetward_proto::Labels::from([(relation.trim().to_owned(), object.trim().to_owned())]);
    redact::labels(&mut named);
    let (relation, object) = named.pop_first().unwrap_or_default();
    let mut subject = subject.trim().to_owned();
    redact::text(&mut subject);
    Claim { subject, relation, object, many }
}
