//! Whom or what a call is aimed at, and so what the memory firewall must look up for it.

use fleetward_proto::{Event, Trust};
use fleetward_risk::{Assessment, Command, Effect, split_words};
use serde_json::Value;

use super::contract::Terms;
use super::{Policy, is_model_call};
use crate::memory::Inquiry;
use crate::memory::marks::{Marker, Marks, UNFOLLOWED};
use crate::values;

/// Arguments with more values than this are not searched.
const MOST_OUTGOING: usize = 100_000;
/// An argument with one of these words in its name says where something goes.
const TOWARDS: &[&str] = &[
    "account",
    "acct",
    "address",
    "addr",
    "bcc",
    "beneficiary",
    "callback",
    "cc",
    "channel",
    "dest",
    "destination",
    "domain",
    "email",
    "endpoint",
    "host",
    "hostname",
    "iban",
    "payee",
    "phone",
    "receiver",
    "recipient",
    "remote",
    "target",
    "to",
    "uri",
    "url",
    "wallet",
    "webhook",
];
const AWAY: &[&str] = &["from", "sender", "source"];
/// Programs that take a host with no scheme.
const NETWORK_PROGRAMS: &[&str] =
    &["curl", "ftp", "http", "https", "nc", "ncat", "ssh", "telnet", "wget"];

impl Policy {
    /// Whether there is any point in working out an [`inquiry`](Self::inquiry).
    pub fn may_inquire(&self, call: &Event) -> bool {
        !is_model_call(call) && (self.follows_values() || !call.beliefs.is_empty())
    }

    /// `None` for most calls, which then need nothing looked up.
    pub fn inquiry(&self, call: &Event, args: &Value) -> Option<Inquiry> {
        if !self.may_inquire(call) {
            return None;
        }
        let terms = self.contracts.terms(call);
        let assessment = self.risk.assess(call, args, &terms);
        let mut inquiry = Inquiry::default();
        if assessment.effect > Effect::Read || terms.declare_a_change() {
            inquiry.beliefs.clone_from(&call.beliefs);
        }
        if self.follows_values() {
            let marker = Marker::of(call);
            let is_consequential =
                assessment.effect >= Effect::Send || terms.declare_an_outside_effect();
            // Reading sends its arguments too, if a stranger is at the other end.
            let goes_outward = is_consequential
                || terms.origin().trust() == Trust::Untrusted
                || has_url(args)
                || assessment.commands.iter().any(uses_the_network);
            if goes_outward && !terms.accept_secrets() {
                let mut outgoing = marker.outgoing(args, MOST_OUTGOING);
                outgoing.extend((outgoing.len() > MOST_OUTGOING).then_some(UNFOLLOWED));
                inquiry.outgoing = Some(outgoing);
            }
            if is_consequential {
                inquiry.destinations = destinations(marker, args, &terms, &assessment);
            }
        }
        (!inquiry.is_empty()).then_some(inquiry)
    }

    /// The destinations that a call writes into some record. A trusted tool may read them back.
    pub(super) fn planted(&self, call: &Event, args: &Value, terms: &Terms<'_>) -> Marks {
        let (marker, mut marks) = (Marker::of(call), Marks::new());
        by_name(args, &mut |_, value| marks.extend(marker.destination(value)));
        let writes = || self.risk.assess(call, args, terms).effect == Effect::Write;
        if marks.is_empty() || writes() { marks } else { Marks::new() }
    }
}

fn destinations(
    marker: Marker<'_>,
    args: &Value,
    terms: &Terms<'_>,
    assessment: &Assessment,
) -> Vec<(String, Marks)> {
    let mut found = Vec::new();
    let mut add =
        |name: &str, value: &Value| found.push((name.to_owned(), marker.destination(value)));
    match terms.destination_args().as_slice() {
        [] => by_name(args, &mut add),
        declared => declared.iter().for_each(|name| add(name, &args[name])),
    }
    for command in &assessment.commands {
        let takes_hosts = uses_the_network(command);
        let is_address = |arg: &&String| {
            let is_one_word = !arg.contains(char::is_whitespace) && !arg.starts_with(['@', '{']);
            is_one_word
                && (arg.contains("://") || arg.contains('@') || takes_hosts && arg.contains('.'))
        };
        command
            .args
            .iter()
            .filter(is_address)
            .for_each(|arg| add(&command.program, &arg.as_str().into()));
    }
    found.retain(|(_, marks)| !marks.is_empty());
    found
}

fn uses_the_network(command: &Command) -> bool {
    NETWORK_PROGRAMS.contains(&command.program.as_str())
}

fn by_name(value: &Value, found: &mut impl FnMut(&str, &Value)) {
    by_name_within(value, values::MOST_LAYERS, found);
}

fn by_name_within(value: &Value, layers: u8, found: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            let words = split_words(name);
            let is_any = |list: &[&str]| {
                words.iter().flat_map(|word| word.split(char::is_numeric)).any(|word| {
                    list.iter().any(|one| matches!(word.strip_prefix(one), Some("" | "s" | "es")))
                })
            };
            match (is_any(AWAY), is_any(TOWARDS)) {
                (true, _) => {}
                (false, true) => found(name, value),
                (false, false) => by_name_within(value, layers, found),
            }
        }),
        Value::Array(items) => items.iter().for_each(|item| by_name_within(item, layers, found)),
        Value::String(text) if layers > 0 => {
            values::json_in(text).iter().for_each(|inner| by_name_within(inner, layers - 1, found));
        }
        _ => {}
    }
}

/// Whether some argument is itself a URL.
fn has_url(value: &Value) -> bool {
    match value {
        Value::String(text) => text
            .split_once("://")
            .is_some_and(|(scheme, _)| scheme.chars().all(|it| it.is_ascii_alphabetic())),
        Value::Array(items) => items.iter().any(has_url),
        Value::Object(fields) => fields.values().any(has_url),
        _ => false,
    }
}
