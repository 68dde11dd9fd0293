use fleetward_core::Config;
use fleetward_core::budget::Counter;
use fleetward_core::notify::Open;
use fleetward_proto::{
    BudgetRaise, BudgetUnit, ConcernFilter, Identity, Incident, NotificationState, Scope, Silence,
};

use crate::desk::*;

const PAGER: &str = "routes: [{ to: [pager] }]";
const NOTHING: [&str; 0] = [];

fn incident(cause: &str, agent: &str, dependencies: &[&str]) -> Open {
    let incident = Incident {
        id: cause.into(),
        cause: cause.into(),
        scope: Some(Scope::agent(agent)),
        dependencies: dependencies.iter().map(ToString::to_string).collect(),
        opened_at: Some(at(0)),
        ..Incident::default()
    };
    Open::incident(&incident, Identity::default())
}

#[test]
fn one_escalation_is_one_page_with_its_link_and_then_its_resolve() {
    let mut desk = Desk::new(PAGER);
    desk.open.push(escalation("a", "loop", 0));
    assert_eq!(desk.until(9000), ["10 pager triggered: Escalation (loop) in a"]);
    desk.open.clear();
    assert_eq!(desk.until(9999), ["9001 pager resolved: Escalation (loop) in a"]);
    assert_eq!(desk.sent[0].link, "https://fw.test/console/escalations/a");
    assert_eq!(desk.sent[0].group, desk.sent[1].group);
}

#[test]
fn what_mends_itself_within_the_wait_wakes_nobody() {
    let mut desk = Desk::new(PAGER);
    desk.open.push(escalation("a", "loop", 0));
    desk.until(9);
    desk.open.clear();
    assert_eq!(desk.until(100), NOTHING);
    assert!(desk.sent.is_empty());
}

#[test]
fn five_hundred_agents_failing_one_after_another_are_one_page() {
    let (mut desk, mut lines) = (Desk::new(PAGER), Vec::new());
    for number in 0..500 {
        desk.open.push(escalation(&format!("a{number}"), "loop", number / 2));
        lines.extend(desk.until(number / 2));
    }
    lines.extend(desk.until(260));
    assert_eq!(
        lines,
        [
            "10 pager triggered: 21 escalations (loop) in 21 agents",
            "130 pager updated: 261 escalations (loop) in 261 agents",
            "250 pager updated: 500 escalations (loop) in 500 agents",
        ]
    );
    assert_eq!(
        (desk.sent[2].concerns.len(), &*desk.sent[2].link),
        (10, "https://fw.test/console/inbox")
    );
    desk.open.truncate(1);
    assert_eq!(desk.until(400), NOTHING);
}

#[test]
fn five_hundred_causes_overflow_into_one_group() {
    let mut desk = Desk::new(&format!("{PAGER}, max_groups: 3"));
    desk.open.extend((0..500).map(|it| escalation(&format!("a{it}"), &format!("d{it}"), 0)));
    let lines = desk.until(20);
    assert_eq!(lines.len(), 4);
    assert_eq!(lines[3], "10 pager triggered: 497 further alerts in 497 agents");
}

#[test]
fn agents_incidents_share_a_page_and_outages_do_not() {
    let mut desk = Desk::new(PAGER);
    desk.open.extend((0..500).map(|it| incident(&format!("spend:a{it}"), &format!("a{it}"), &[])));
    desk.open.extend([incident("provider:x", "", &[]), incident("provider:y", "", &[])]);
    assert_eq!(
        desk.until(20),
        [
            "10 pager triggered: Incident (provider:x)",
            "10 pager triggered: Incident (provider:y)",
            "10 pager triggered: 500 incidents (spend) in 500 agents",
        ]
    );
}

#[test]
fn a_group_stays_open_for_news_that_is_waiting() {
    let mut desk = Desk::new(PAGER);
    desk.open.push(escalation("a", "loop", 0));
    desk.until(20);
    desk.open = vec![escalation("b", "loop", 20)];
    assert_eq!(desk.until(200), ["130 pager updated: Escalation (loop) in b"]);
}

#[test]
fn new_trouble_does_not_hide_behind_an_old_page() {
    let mut desk = Desk::new(PAGER);
    desk.open.push(escalation("a", "loop", 0));
    desk.until(4000);
    desk.open.push(escalation("b", "loop", 4000));
    assert_eq!(desk.until(4200), ["4010 pager triggered: Escalation (loop) in b"]);
}

#[test]
fn an_incident_speaks_for_its_symptoms_only_to_those_who_get_it() {
    let mut desk = Desk::new(
        "routes: [{ match: { kinds: [escalation] }, to: [chat], continue: true }, { to: [pager] }]",
    );
    desk.open = vec![escalation("a", "errors", 0), incident("tool:a", "", &["tool:a"])];
    assert_eq!(
        desk.until(50),
        ["10 chat triggered: Escalation (errors) in a", "10 pager triggered: Incident (tool:a)"]
    );
    desk.open.pop();
    assert_eq!(
        desk.until(60),
        ["51 pager resolved: Incident (tool:a)", "51 pager triggered: Escalation (errors) in a"]
    );
}

#[test]
fn a_silence_holds_back_news_and_neither_resolves_nor_loses_anything() {
    let mut desk = Desk::new(PAGER);
    desk.open.push(escalation("before", "cost", 0));
    desk.until(10);
    let filter =
        ConcernFilter { labels: [("team".into(), "payments".into())].into(), ..Default::default() };
    desk.silences.push(Silence { filter: Some(filter), ..Silence::default() });
    desk.open.extend([escalation("lasting", "loop", 10), escalation("passing", "loop", 10)]);
    assert_eq!(desk.until(500), NOTHING);
    desk.open.retain(|it| it.concern.id == "lasting");
    assert_eq!(desk.until(600), ["501 pager resolved: Escalation (cost) in before"]);
    desk.silences.clear();
    assert_eq!(desk.until(700), ["601 pager triggered: Escalation (loop) in lasting"]);
}

#[test]
fn gates_that_disagree_on_routes_page_each_receiver_once() {
    let mut desk = Desk::new(PAGER);
    desk.open.push(escalation("a", "loop", 0));
    for second in 0..30 {
        desk.config = config(if second % 2 == 0 { PAGER } else { "routes: [{ to: [chat] }]" });
        desk.until(second);
    }
    assert_eq!(
        desk.sent.iter().map(|it| it.state()).collect::<Vec<_>>(),
        [NotificationState::Triggered; 2]
    );
}

#[test]
fn alertmanager_hears_the_same_message_again_each_minute() {
    let mut desk = Desk::new("routes: [{ to: [alerts] }]");
    desk.open.push(escalation("a", "loop", 0));
    assert_eq!(
        desk.until(150),
        [10, 70, 130].map(|it| format!("{it} alerts triggered: Escalation (loop) in a"))
    );
    assert_eq!(desk.sent[0].id, desk.sent[2].id);
}

#[test]
fn a_budget_alerts_once_a_level_and_once_more_at_its_cap() {
    let budgets =
        Config::parse("test", "budgets: { team: { dollars: 20, per: day } }").unwrap().budgets;
    let budget = budgets.get("team").unwrap();
    let account = budget.account("team", "", budget.span_at(at(0)));
    let standing = |cents: i64, raises: &[BudgetRaise]| {
        let counter = Counter { spent: cents as u64 * 10_000, ..Counter::default() };
        Vec::from_iter(counter.concern(&account, budget, raises))
    };
    let mut desk = Desk::new(PAGER);
    for cents in 1500..2100 {
        desk.open = standing(cents, &[]);
        desk.until(cents - 1500);
    }
    let summaries: Vec<_> = desk
        .sent
        .iter()
        .map(|it| format!("{} {}", it.severity(), it.concerns[0].summary))
        .collect();
    assert_eq!(
        summaries,
        [
            "warning the budget `team` is at 80%, $16.00 of $20.00",
            "warning the budget `team` is at 95%, $19.00 of $20.00",
            "critical the budget `team` is at 100%, $20.00 of $20.00; calls are denied",
        ]
    );
    let unit = BudgetUnit::Dollars.into();
    desk.open = standing(
        2100,
        &[BudgetRaise { budget: "team".into(), unit, amount: 80_000_000, ..Default::default() }],
    );
    assert_eq!(desk.until(900), ["600 pager resolved: Budget alert (team)"; 2]);
}

#[test]
fn an_end_user_at_their_limit_is_neither_named_nor_a_page() {
    let yaml = "budgets: { each: { calls: 5, per: day, each: end_user } }";
    let budgets = Config::parse("test", yaml).unwrap().budgets;
    let budget = budgets.get("each").unwrap();
    let account = budget.account("each", "ada@example.com", budget.span_at(at(0)));
    let open = Counter { spent: 5, ..Counter::default() }.concern(&account, budget, &[]).unwrap();
    assert_eq!(open.concern.severity().to_string(), "info");
    assert!(!format!("{open:?}").contains("ada@"));
}
