//! What the memory firewall takes from an event, by the contract of its source.

use fleetward_proto::{
    Bearing, Claim, Event, EventKind, Json, Marks, Observed, Origin, Sensitivity, Testimony, Trust,
};
use serde_json::Value;

use super::Policy;
use crate::memory::marks::{LOST, Marker, UNFOLLOWED};
use crate::{admit, digest, memory, redact};

/// Of one untrusted or secret observation. Past it, whatever is not vouched for is suspected.
const MOST_FOLLOWED: usize = 16_384;
/// Of any other content. Those past it only fail to vouch.
const MOST_VOUCHED: usize = 2048;
const ABOUT_BYTES: usize = 120;

fn is_observation(event: &Event) -> bool {
    matches!(event.kind(), EventKind::ToolResult | EventKind::Observation)
}

/// Whether a person wrote the event's goal. A model, which may have been reading anything, writes a
/// descendant's, and what a host submits to a session by itself.
fn is_a_persons(event: &Event) -> bool {
    let is_submitted = event.kind() == EventKind::Custom && event.tool != digest::PROMPT;
    event.ancestors().is_empty() && !is_submitted
}

impl Policy {
    /// Where an observation comes from, if its contract or its sender says anything of that.
    pub(crate) fn origin(&self, event: &Event) -> Option<Origin> {
        let is_rated = event.origin.is_some() || self.contracts.rate_a_source();
        (is_observation(event) && is_rated).then(|| self.contracts.terms(event).origin())
    }

    /// By its source's contract as it is now, or by what its sender said.
    pub(crate) fn is_secret(&self, event: &Event) -> bool {
        self.contracts.terms(event).origin().sensitivity() == Sensitivity::Secret
    }

    pub(crate) fn follows_values(&self) -> bool {
        self.contracts.call_for_marks()
    }

    /// What a check itself tells of its run, such as a gap, before it is on record.
    pub fn marks_of_check(&self, call: &Event) -> Observed {
        self.marks(call, None, None)
    }

    pub(crate) fn marks_of_recorded(&self, event: &Event) -> Observed {
        let read = |json: &Option<Json>| {
            admit::parse("content", json.as_ref().filter(|_| self.follows_values())).ok()?
        };
        self.marks(event, read(&event.args).as_ref(), read(&event.result).as_ref())
    }

    /// The marks of an event's whole, unredacted content. None are taken until a contract calls for them.
    pub(crate) fn marks(
        &self,
        event: &Event,
        args: Option<&Value>,
        result: Option<&Value>,
    ) -> Observed {
        let mut observed = Observed::default();
        if !self.follows_values() {
            return observed;
        }
        let marker = Marker::of(event);
        let mut add = |bearing: Bearing, marks: Vec<u64>| {
            observed
                .marks
                .extend((!marks.is_empty()).then(|| Marks { bearing: bearing.into(), marks }));
        };
        let vouching =
            |content: &Value| marker.identifiers(content, MOST_VOUCHED).into_iter().collect();
        let followed = |marks: memory::marks::Marks| {
            let is_whole = marks.len() <= MOST_FOLLOWED && !event.result_incomplete;
            marks.into_iter().chain((!is_whole).then_some(UNFOLLOWED)).collect()
        };

        let goal = Value::from(event.goal.as_str());
        add(if is_a_persons(event) { Bearing::Goal } else { Bearing::Unrated }, vouching(&goal));
        if event.dropped_before > 0 {
            add(Bearing::Untrusted, vec![LOST]);
            add(Bearing::Secret, Vec::from_iter(self.contracts.name_a_secret().then_some(LOST)));
        }

        let terms = self.contracts.terms(event);
        let origin = terms.origin();
        let is_secret = origin.sensitivity() == Sensitivity::Secret;
        let is_trusted = origin.trust() <= Trust::Trusted;
        let is_followed = origin.trust() == Trust::Untrusted || is_secret;
        if let Some(args) = args.filter(|_| !event.tool.is_empty()) {
            let asked = if is_trusted || is_secret {
                marker.identifiers(args, MOST_FOLLOWED)
            } else {
                self.planted(event, args, &terms)
            };
            add(Bearing::Asked, asked.into_iter().collect());
            if is_followed {
                add(Bearing::Asked, marker.call(event).into_iter().collect());
            }
        }
        if is_observation(event) {
            let result = result.unwrap_or(&Value::Null);
            match origin.trust() {
                Trust::Untrusted => {
                    add(Bearing::Untrusted, followed(marker.identifiers(result, MOST_FOLLOWED)))
                }
                _ if is_trusted && !event.failed() => add(Bearing::Vouched, vouching(result)),
                _ => add(Bearing::Unrated, vouching(result)),
            }
            if is_secret {
                add(Bearing::Secret, followed(marker.secrets(result, MOST_FOLLOWED)));
            }
        }
        observed.about = args.filter(|_| is_followed).and_then(address).unwrap_or_default();
        observed
    }

    /// The claims that come with an event, and those in its redacted result.
    pub(crate) fn testimony(
        &self,
        event: &Event,
        sent: Vec<Claim>,
        result: Option<&Value>,
    ) -> Vec<Testimony> {
        if sent.is_empty() && event.origin.is_none() {
            return Vec::new();
        }
        let terms = self.contracts.terms(event);
        let is_evidence =
            is_observation(event) && !event.failed() && event.output_violation.is_empty();
        memory::testimony(sent, terms.extractors(), result.filter(|_| is_evidence), &terms.origin())
    }
}

/// The first URL or path among the arguments, less its query, which may hold anything.
fn address(args: &Value) -> Option<String> {
    let values = args.as_object().into_iter().flat_map(|fields| fields.values()).chain([args]);
    let mut words =
        values.filter_map(Value::as_str).filter(|text| !text.contains(char::is_whitespace));
    let mut address =
        words.find(|word| word.contains('/'))?.split(['?', '#', '\0']).next()?.to_owned();
    redact::text(&mut address);
    address.truncate(address.floor_char_boundary(ABOUT_BYTES));
    Some(address)
}
