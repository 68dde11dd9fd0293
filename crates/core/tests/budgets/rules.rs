use std::time::Duration;

use fleetward_core::Config;
use fleetward_core::budget::KnownRun;
use fleetward_core::config::Mode;
use fleetward_proto::{BudgetRaise, BudgetState, BudgetUnit, CheckResponse, Verdict};
use serde_json::{Value, json};

use crate::store::{Store, at, event};

const A_DOLLAR_A_DAY: &str = "budgets: { cap: { dollars: 1, per: day } }";

fn cents(cents: u64) -> Value {
    json!({ "model": "big", "cost_micros": cents * 10_000 })
}

#[test]
fn calls_in_flight_count_and_sums_are_exact() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    assert_eq!((0..100).filter(|_| store.admits(cents(50))).count(), 2);

    let mut store = Store::new(A_DOLLAR_A_DAY);
    (0..10).for_each(|_| store.answer(cents(10)));
    assert!(!store.admits(cents(0)));
}

#[test]
fn a_call_with_no_bound_holds_the_default_and_frees_the_excess() {
    let mut store = Store::new("budgets: { cap: { dollars: 2000, per: month } }");
    store.answer(cents(14));
    assert!(store.admits(json!({ "model": "gpt-5" })));
    assert!(store.admits(cents(1)));
    assert_eq!(store.taken("cap"), (140_000, 25_000 + 10_000));

    store.answer(json!({ "model": "gpt-5-2025-08-07", "cost_micros": 300 }));
    assert_eq!(store.taken("cap"), (140_300, 10_000));
}

#[test]
fn an_unknown_model_is_charged_at_the_fallback_and_the_verdict_says_so() {
    let mut store = Store::new(
        "{ budgets: { cap: { dollars: 0.02, per: day } }, prices: { models: { big-4-1: { input: 1, output: 1 } } } }",
    );
    assert!(store.admits(json!({ "model": "big-4-1" })));
    let allow = CheckResponse { verdict: Verdict::Allow.into(), ..CheckResponse::default() };
    let answer = store.ask(json!({ "model": "big-4.1" })).applied_to(allow, Mode::Enforce);
    assert_eq!((&*answer.code, &*answer.rule), ("over_budget", "budget:cap"));
    assert!(answer.reason.contains("`big-4.1` has no price"), "{}", answer.reason);

    store.answer(json!({ "model": "big-4.1", "usage": { "input_tokens": 100 } }));
    assert_eq!(store.taken("cap"), (3000, 6000));
}

#[test]
fn a_month_ends_at_midnight_in_its_zone() {
    let mut store = Store::new("budgets: { cap: { dollars: 1, per: month, zone: Asia/Tokyo } }");
    store.answer(cents(100));
    store.now = at("2026-07-31T14:59:59Z");
    assert!(!store.admits(cents(1)));
    store.now = at("2026-07-31T15:00:00Z");
    assert!(store.admits(cents(1)));
    assert_eq!(store.taken("cap"), (0, 10_000));
    assert_eq!(store.status("cap", "").resets_at, Some(at("2026-08-31T15:00:00Z")));
}

#[test]
fn hours_and_days_follow_the_local_clock() {
    let reset = |per, zone, now| {
        let mut store =
            Store::new(&format!("budgets: {{ cap: {{ calls: 1, per: {per}, zone: {zone} }} }}"));
        store.now = at(now);
        store.status("cap", "").resets_at.unwrap().to_string()
    };
    assert_eq!(reset("hour", "Asia/Kolkata", "2026-07-15T12:00:00Z"), "2026-07-15T12:30:00Z");
    // The clocks go back: 01:00 comes twice, and the day has 25 hours.
    assert_eq!(reset("hour", "America/New_York", "2026-11-01T05:30:00Z"), "2026-11-01T06:00:00Z");
    assert_eq!(reset("hour", "America/New_York", "2026-11-01T06:30:00Z"), "2026-11-01T07:00:00Z");
    assert_eq!(reset("day", "America/New_York", "2026-11-01T04:00:00Z"), "2026-11-02T05:00:00Z");
}

#[test]
fn spend_counts_in_the_period_in_which_it_arrives() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    let before = at("2026-07-15T23:59:59Z");
    store.now = before;
    store.ask(cents(30));
    store.now = at("2026-07-16T00:00:01Z");
    store.answer(cents(20));
    assert_eq!(store.taken("cap"), (200_000, 0));
    store.now = before;
    assert_eq!(store.taken("cap"), (0, 0));
}

#[test]
fn a_call_reserves_in_all_its_budgets_or_in_none() {
    let mut store = Store::new(
        "budgets: { calls: { calls: 5, per: day }, tokens: { tokens: 1000, per: day } }",
    );
    let sized = |tokens| json!({ "usage": { "input_tokens": tokens, "output_tokens": 100 } });
    assert!(store.admits(sized(500)));
    assert_eq!(store.ask(sized(500)).refusal.unwrap().0, "budget:tokens");
    assert_eq!((store.taken("calls"), store.taken("tokens")), ((0, 1), (0, 600)));
}

#[test]
fn asking_again_reserves_once_and_then_nobody_can_release_it() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    let call = event("model_call", json!({ "id": "same", "cost_micros": 600_000 }));
    let id = store.reserve(call.clone(), "first").opened.unwrap();
    store.release(&id, "first");
    assert_eq!(store.taken("cap"), (0, 0));

    store.reserve(call.clone(), "second");
    assert!(store.reserve(call, "third").refusal.is_none());
    store.release(&id, "second");
    assert_eq!(store.taken("cap"), (0, 600_000));
}

#[test]
fn an_answer_settles_its_own_call() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    for (call_id, cost) in [("silent", 100), ("failed", 20), ("dear", 3)] {
        store.ask(json!({ "model": "big", "call_id": call_id, "cost_micros": cost }));
    }
    store.answer(json!({ "model": "big", "call_id": "dear", "run": "other", "cost_micros": 1000 }));
    assert_eq!(store.taken("cap"), (1000, 123));
    store.answer(json!({ "call_id": "dear", "cost_micros": 5000 }));
    assert_eq!(store.taken("cap"), (6000, 120));
    store.record(&event("error", json!({ "call_id": "failed" })));
    assert_eq!(store.taken("cap"), (6000, 100));
    store.answer(json!({ "call_id": "silent" }));
    assert_eq!(store.taken("cap"), (6100, 0));
}

#[test]
fn an_unanswered_call_is_charged_its_estimate_until_a_late_answer_corrects_it() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    store.ask(cents(30));
    store.expire();
    assert_eq!(store.taken("cap"), (0, 300_000));
    store.now = store.now + Duration::from_mins(15);
    (0..2).for_each(|_| store.expire());
    assert_eq!(store.taken("cap"), (300_000, 0));
    store.answer(cents(5));
    assert_eq!(store.taken("cap"), (50_000, 0));
}

#[test]
fn the_ladder_reroutes_then_turns_new_runs_away_then_denies() {
    let mut store =
        Store::new("budgets: { cap: { dollars: 1, per: day, reroute_to: gpt-5-mini } }");
    let (run, agent) = ("r1".into(), "billing".into());
    store.runs.push(KnownRun {
        run,
        agent,
        started_at: at("2026-07-15T11:00:00Z"),
        end_user: None,
    });
    store.answer(cents(79));
    assert_eq!(store.ask(json!({ "model": "gpt-5" })).reroute, None);

    store.answer(json!({ "model": "gpt-5", "cost_micros": 10_000 }));
    assert_eq!(store.ask(json!({ "model": "gpt-5" })).reroute.unwrap().model, "gpt-5-mini");
    assert_eq!(store.taken("cap"), (800_000, 5000), "estimated at the cheaper price");
    assert_eq!(store.ask(json!({ "model": "gpt-4.1-nano" })).reroute, None);
    let little = json!({ "input_tokens": 10, "output_tokens": 10 });
    for unlike in ["claude-sonnet-4-5", "gpt-4o-realtime-preview"] {
        let ruling = store.ask(json!({ "model": unlike, "usage": little }));
        assert_eq!((ruling.refusal.is_some(), &ruling.reroute), (false, &None), "{unlike}");
        store.release(&ruling.opened.unwrap(), "decision");
    }

    store.answer(cents(17));
    let child = json!({ "run": "child", "cost_micros": 1, "lineage": { "ancestors": [{ "agent": "billing", "run": "r1" }] } });
    assert!(store.admits(child));
    assert!(!store.admits(json!({ "run": "new", "cost_micros": 1 })));
    assert_eq!(store.status("cap", "").state(), BudgetState::NoNewRuns);

    store.answer(cents(3));
    assert!(store.reserve(event("tool_call", json!({ "tool": "note" })), "it").refusal.is_some());
}

#[test]
fn each_level_alerts_once_in_each_period() {
    let mut store = Store::new("budgets: { cap: { dollars: 20, per: day } }");
    for _day in 0..2 {
        store.answer(cents(1600));
        (0..500).for_each(|_| store.answer(json!({ "cost_micros": 100 })));
        store.answer(cents(400));
        (0..5).for_each(|_| assert!(!store.admits(cents(1))));
        store.now = store.now + Duration::from_hours(24);
    }
    let levels = [
        "the budget `cap` is at 80%, $16.00 of $20.00; calls go on",
        "the budget `cap` is at 100%, $20.05 of $20.00; calls are denied",
    ];
    assert_eq!(Vec::from_iter(store.alerts.iter().map(|it| &*it.reason)), levels.repeat(2));
    assert_ne!(store.alerts[0].id, store.alerts[2].id);
}

#[test]
fn alert_only_and_observe_mode_count_what_they_do_not_stop() {
    let mut store = Store::new(
        "budgets: { cap: { dollars: 1, per: day, alert_only: true, ladder: { alerts: [0.5] } } }",
    );
    store.answer(cents(50));
    store.answer(cents(70));
    assert!(store.admits(cents(30)));
    assert_eq!((store.taken("cap"), store.alerts.len()), ((1_200_000, 300_000), 2));

    let mut store = Store::new(&format!("{A_DOLLAR_A_DAY}\ndefaults: {{ mode: observe }}"));
    let answer = store.ask(cents(150)).applied_to(CheckResponse::default(), Mode::Observe);
    assert_eq!((answer.verdict(), answer.observed()), (Verdict::Allow, Verdict::Deny));
    assert_eq!(store.taken("cap"), (0, 1_500_000));
}

#[test]
fn holders_have_counters_of_their_own_and_descendants_draw_on_their_ancestors() {
    let mut store = Store::new(
        "budgets:
           agent: { calls: 9, per: day, each: agent }
           user: { calls: 9, per: day, each: end_user }
           team: { calls: 9, per: day, each: { label: team } }
           tree: { calls: 9, per: run, match: { agent: planner } }",
    );
    let (run, agent, end_user) = ("top".into(), "planner".into(), Some("x".into()));
    store.runs.push(KnownRun { run, agent, started_at: store.now, end_user });
    let top = json!({ "agent": "planner", "run": "top", "labels": { "team": "search" } });
    store.answer(json!({ "agent": "y", "lineage": { "ancestors": [top] } }));
    store.answer(json!({ "end_user": "x:agent:y" }));

    let holders =
        [("agent", "y"), ("user", "x"), ("user", "x:agent:y"), ("team", "search"), ("tree", "top")];
    assert_eq!(holders.map(|(budget, holder)| store.status(budget, holder).spent), [1; 5]);
    assert_eq!(store.status("tree", "r1").spent, 0);
}

#[test]
fn a_raise_is_for_its_holder_and_lasts_while_it_is_in_force() {
    let mut store = Store::new("budgets: { cap: { dollars: 1, per: day, each: agent } }");
    let of = |agent, cost| json!({ "agent": agent, "cost_micros": cost });
    ["a", "b"].into_iter().for_each(|agent| store.answer(of(agent, 1_000_000)));
    store.raises.push(BudgetRaise {
        budget: "cap".into(),
        holder: "a".into(),
        unit: BudgetUnit::Dollars.into(),
        amount: 500_000,
        ..BudgetRaise::default()
    });
    assert_eq!([store.admits(of("a", 1)), store.admits(of("b", 1))], [true, false]);
    store.raises.clear();
    assert!(!store.admits(of("a", 1)));
}

#[test]
fn a_steady_burn_says_when_the_budget_runs_out() {
    let mut store = Store::new("budgets: { cap: { dollars: 108, per: day } }");
    for _ in 0..3600 {
        store.now = store.now + Duration::from_secs(1);
        store.answer(cents(1));
    }
    let status = store.status("cap", "");
    assert_eq!(status.burn_per_hour / 1_000_000, 36);
    assert!((119..=120).contains(&(status.exhausted_at.unwrap().since(store.now).as_secs() / 60)));
    store.now = store.now + Duration::from_hours(2);
    assert_eq!(store.status("cap", "").exhausted_at, None);
}

#[test]
fn a_bad_budget_is_refused_with_the_reason() {
    for (budget, complaint) in [
        ("per: day", "exactly one of"),
        ("dollars: 1, tokens: 1, per: day", "exactly one of"),
        ("dollars: -1, per: day", "not between 0 and"),
        ("dollars: 1, per: day, zone: Asia/Tokio", "not a time zone"),
        ("dollars: 1, per: run, each: agent", "drop `each`"),
        ("dollars: 1, per: day, ladder: { reroute: 80 }", "not between 0 and 1"),
    ] {
        let error =
            Config::parse("test", &format!("budgets: {{ cap: {{ {budget} }} }}")).unwrap_err();
        assert!(format!("{error:?}").contains(complaint), "{budget}: {error:?}");
    }
}

#[test]
fn a_reused_id_is_no_way_past_a_budget() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    assert!(store.admits(json!({ "id": "x", "model": "big", "cost_micros": 1_000 })));
    assert!(!store.admits(json!({ "id": "x", "model": "big", "cost_micros": 900_000_000 })));

    let mut store = Store::new("budgets: { cap: { calls: 3, per: day } }");
    let admits = |page: &u32| store.admits(json!({ "id": "x", "model": "big", "args": page }));
    assert_eq!((0..6).filter(admits).count(), 3);
}

#[test]
fn a_model_call_with_no_call_id_is_settled_by_its_own_answer() {
    let mut store = Store::new(A_DOLLAR_A_DAY);
    store.ask(json!({ "model": "openai/gpt-5", "cost_micros": 300_000 }));
    store.record(&event("tool_result", json!({})));
    assert_eq!(store.taken("cap"), (0, 300_000));
    store.answer(json!({ "model": "gpt-5-2025-08-07", "cost_micros": 100_000 }));
    assert_eq!(store.taken("cap"), (100_000, 0));
}
