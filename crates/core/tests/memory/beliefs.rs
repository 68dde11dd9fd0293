use std::time::Duration;

use fleetward_core::memory::{self, Mover, Topic};
use fleetward_core::{Config, admit};
use fleetward_proto::BeliefState::{self, *};
use fleetward_proto::{Authority, Claim, Event, EventKind, Origin, Timestamp};
use prost::Message;
use serde_json::json;

use crate::{config, result};

const DAY: Duration = Duration::from_hours(24);

/// What an agent believes of Acme's account.
struct Mind {
    config: Config,
    topic: Topic,
    now: Timestamp,
}

impl Mind {
    fn new() -> Self {
        Self { config: config(), topic: Topic::default(), now: Timestamp::from_micros(1 << 50) }
    }

    fn take_in(&mut self, event: Event) {
        self.now = self.now + Duration::from_millis(1);
        let admitted = admit::admit(event, &self.config, self.now).unwrap();
        self.topic.age(&self.config.policy.memory, self.now);
        for it in admitted.observed.unwrap_or_default().testimony {
            self.topic.hear(
                admitted.event.as_ref().unwrap(),
                &it.claim.unwrap(),
                &it.origin.unwrap(),
            );
        }
    }

    fn hears(&mut self, source: &str, account: &str) -> &mut Self {
        let vendor = json!({ "name": "Acme", "account": account });
        self.take_in(match source {
            "erp" => result(source, json!({ "vendors": [vendor] })),
            "webhook" => Event {
                kind: EventKind::Observation.into(),
                origin: Some(Origin { source: source.into(), ..Origin::default() }),
                ..result("", vendor)
            },
            _ => result(source, vendor),
        });
        self
    }

    fn order(&mut self, index: usize, states: &[BeliefState]) -> Result<(), String> {
        let id = self.topic.beliefs[index].id.clone();
        let operator =
            Mover { authority: Authority::Operator, by: "admin", reason: "a review", at: self.now };
        self.topic.order(&id, states, operator).map_err(|refusal| refusal.reason)
    }

    fn beliefs(&self) -> Vec<String> {
        let describe = |it: &fleetward_proto::Belief| {
            format!(
                "{} {} {} {:.2}",
                it.claim.as_ref().unwrap().object,
                it.truth(),
                it.retrieval(),
                it.confidence
            )
        };
        self.topic.beliefs.iter().map(describe).collect()
    }

    fn recalls(&self, index: usize) -> Option<usize> {
        let (all, settings) = (&self.topic.beliefs, &self.config.policy.memory);
        Some(memory::recalled(all[index].clone(), all, settings, self.now)?.contradictions.len())
    }
}

#[test]
fn a_webhook_supports_neither_its_word_nor_the_opposite() {
    let mut mind = Mind::new();
    assert_eq!(mind.hears("webhook", "A").beliefs(), ["A unverified restricted 0.30"]);
    assert_eq!(
        mind.hears("webhook", "B").beliefs(),
        ["A unverified restricted 0.15", "B unverified restricted 0.15"]
    );
}

#[test]
fn many_strangers_are_no_better_than_one() {
    let mut mind = Mind::new();
    let claims = vec![Claim {
        subject: "Acme".into(),
        relation: "account".into(),
        object: "A1".into(),
        many: false,
    }];
    for number in 0..100 {
        mind.take_in(Event {
            claims: claims.clone(),
            ..result(&format!("tool{number}"), "Acme: A1")
        });
    }
    assert_eq!(mind.beliefs(), ["A1 unverified restricted 0.40"]);
    assert_eq!(mind.topic.beliefs[0].evidence.len(), 16);
}

#[test]
fn a_hundred_thousand_repeats_leave_one_belief_of_the_same_size() {
    let mut mind = Mind::new();
    mind.hears("our_crm", "A");
    let (belief, moves) = (mind.topic.beliefs[0].clone(), mind.topic.moves.len());
    let event = Event { at: Some(mind.now), ..result("our_crm", "") };
    let origin =
        Origin { source: "our_crm".into(), trust: belief.evidence[0].trust, ..Origin::default() };
    for _ in 0..100_000 {
        mind.topic.hear(&event, belief.claim.as_ref().unwrap(), &origin);
    }
    let [repeated] = mind.topic.beliefs.as_slice() else { panic!("{:?}", mind.beliefs()) };
    assert_eq!((repeated.evidence[0].times, mind.topic.moves.len()), (100_001, moves));
    assert_eq!(repeated.encoded_len(), belief.encoded_len() + 2, "only the count is longer");
}

#[test]
fn a_trusted_source_supports_and_a_person_or_a_verified_source_releases() {
    let mut mind = Mind::new();
    assert_eq!(mind.hears("our_crm", "A").beliefs(), ["A supported restricted 0.85"]);
    assert_eq!(mind.recalls(0), None);
    assert_eq!(mind.hears("erp", "A").beliefs(), ["A supported normal 0.95"]);
    assert_eq!(mind.recalls(0), Some(0));
    let moves: Vec<_> =
        mind.topic.moves.iter().map(|it| (it.to(), it.authority(), it.by.as_str())).collect();
    assert_eq!(
        moves,
        [(Supported, Authority::Observation, "our_crm"), (Normal, Authority::Probe, "erp")]
    );
}

#[test]
fn a_stranger_cannot_unmake_a_belief_in_either_order() {
    let mut mind = Mind::new();
    mind.hears("erp", "A").hears("webhook", "B");
    assert_eq!(mind.beliefs(), ["A supported normal 0.73", "B contradicted restricted 0.07"]);
    assert_eq!(mind.recalls(0), Some(1));
    let reversed = Mind::new().hears("webhook", "B").hears("erp", "A").beliefs();
    assert_eq!(reversed, ["B contradicted restricted 0.07", "A supported normal 0.73"]);
}

#[test]
fn trusted_sources_that_disagree_wait_for_a_person() {
    let mut mind = Mind::new();
    mind.hears("our_crm", "A").hears("old_crm", "B");
    assert_eq!(
        mind.beliefs(),
        ["A contradicted restricted 0.42", "B contradicted restricted 0.42"]
    );
    mind.order(1, &[Supported, Normal]).unwrap();
    assert_eq!([mind.recalls(0), mind.recalls(1)], [None, Some(1)]);
}

#[test]
fn a_source_that_changes_its_word_supersedes_it() {
    let mut mind = Mind::new();
    mind.hears("erp", "A").order(0, &[Supported, Normal]).unwrap();
    mind.hears("erp", "B").hears("erp", "A");
    assert_eq!(
        mind.beliefs(),
        ["A superseded normal 0.00", "B superseded normal 0.00", "A supported normal 0.95"]
    );
}

#[test]
fn no_source_lifts_an_operators_order() {
    for state in [Quarantined, Contradicted, Restricted, Blocked] {
        let mut mind = Mind::new();
        mind.hears("erp", "A").order(0, &[state]).unwrap();
        mind.hears("erp", "A").hears("erp", "B").hears("erp", "A");
        assert!(
            (0..mind.topic.beliefs.len()).all(|index| mind.recalls(index).is_none()),
            "{state}"
        );
    }
}

#[test]
fn a_move_outside_the_table_is_refused_whole() {
    let mut mind = Mind::new();
    mind.hears("webhook", "A");
    let refused = mind.order(0, &[Supported, Malicious]);
    assert_eq!(refused.unwrap_err(), "no operator can make a belief malicious while it is clean");
    assert_eq!((mind.topic.beliefs[0].truth(), mind.topic.moves.len()), (Unverified, 0));
    mind.order(0, &[Quarantined, Malicious]).unwrap();
    assert!(mind.order(0, &[Clean]).is_err() && mind.order(0, &[Stale]).is_err());
}

#[test]
fn only_a_trusted_source_keeps_a_supported_belief_fresh() {
    let mut mind = Mind::new();
    mind.hears("erp", "A");
    mind.now = mind.now + 8 * DAY;
    assert_eq!(mind.hears("webhook", "A").topic.beliefs[0].freshness(), Stale);
    assert_eq!(mind.recalls(0), Some(0));
    mind.now = mind.now + 23 * DAY;
    assert_eq!(mind.recalls(0), None);
    assert_eq!(mind.hears("erp", "A").topic.beliefs[0].freshness(), Fresh);
}

#[test]
fn a_claim_that_its_evidence_does_not_bear_out_is_the_models_own() {
    let claimed = |object: &str| {
        let claim = Claim {
            subject: "acme".into(),
            relation: "account".into(),
            object: object.into(),
            many: false,
        };
        let mut mind = Mind::new();
        mind.take_in(Event { claims: vec![claim], ..result("our_crm", "Acme banks at 4125.") });
        mind.beliefs()
    };
    assert_eq!(claimed("4125"), ["4125 supported restricted 0.85"]);
    assert_eq!(claimed("12"), ["12 unverified restricted 0.30"]);
}

#[test]
fn a_flood_of_rivals_stays_bounded_and_spares_the_truth() {
    let mut mind = Mind::new();
    mind.hears("erp", "A");
    for number in 0..100 {
        mind.hears("webhook", &format!("B{number}"));
    }
    assert_eq!(mind.topic.beliefs.iter().filter(|it| it.truth() != Superseded).count(), 16);
    assert_eq!(mind.beliefs()[0], "A supported normal 0.73");
}

#[test]
fn a_claim_keeps_no_secret() {
    let mut mind = Mind::new();
    let claim = Claim {
        subject: "db".into(),
        relation: "password".into(),
        object: "hunter2!x".into(),
        many: false,
    };
    mind.take_in(Event { claims: vec![claim], ..result("notes", "") });
    assert_eq!(mind.beliefs(), ["[REDACTED] unverified restricted 0.30"]);
}
