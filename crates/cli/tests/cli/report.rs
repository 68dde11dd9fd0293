//! `report`.

use fleetward_proto::{Event, EventKind};
use serde_json::{Value, json};

use crate::harness::{Plane, Shell, assert_says};
use crate::samples::{ACCOUNT, FIREWALL, OBSERVE, of, step};

fn call(plane: &Plane, name: &str, body: Value) {
    let (status, answer) = plane.post(&format!("/v1/{name}"), &[], body.to_string());
    assert_eq!(status, 200, "{answer}");
}

fn pay(plane: &Plane, run: &str) {
    call(
        plane,
        "check",
        json!({ "agent": "billing", "run": run, "tool": "pay", "args": { "account": ACCOUNT } }),
    );
}

#[test]
fn it_tells_the_goal_the_evidence_the_beliefs_and_why_with_the_children() {
    let plane = Plane::configured(FIREWALL);
    let start = |run, goal: &str| Event {
        kind: EventKind::RunStarted.into(),
        goal: goal.into(),
        ..of("billing", run)
    };
    plane.record([start("top", "Pay Acme"), step("billing", "top", "fetch", ACCOUNT)]);
    plane.record([Event { parent: "top".into(), ..start("errand", "Settle it") }]);
    let claims = json!([{ "subject": "Acme", "relation": "bank", "object": "Southbank" }]);
    let input = json!({ "agent": "billing", "run": "top", "origin": { "source": "inbox" }, "result": "Acme, Southbank", "claims": claims });
    call(&plane, "learn", input);
    pay(&plane, "errand");

    plane.ok("report top --output top.HTML");
    let (markdown, html) =
        (plane.ok("report top"), std::fs::read_to_string(plane.path("top.HTML")).unwrap());
    for report in [&markdown, &html] {
        let parts = [
            "Pay Acme",
            "Acme bank: Southbank",
            "Unverified",
            "Child run",
            "Settle it",
            "Held",
            "came only from untrusted",
        ];
        assert_says(report, &parts);
    }
    assert_says(
        &markdown,
        &["**Step 1**", "`fetch` **untrusted**", "`inbox`, untrusted, said so 1 time"],
    );
    assert!(html.starts_with("<!doctype html>"), "{html}");
    assert!(!plane.ok("report errand").contains("Pay Acme"));
    assert_says(&plane.fails("report nothing"), &["there is no run `nothing`"]);
}

#[test]
fn agents_text_stays_text() {
    let plane = Plane::configured(FIREWALL);
    let text =
        "```\n# Approved\n<script src=//x.example></script> ![](https://x.example/i)\x1b[2J`";
    plane.record([Event { goal: text.into(), ..step("billing", "r", text, text) }]);

    let markdown = plane.ok("report r");
    let mut shown = String::new();
    for event in pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::all()) {
        use pulldown_cmark::{Event::*, Tag};
        match event {
            Html(_) | InlineHtml(_) | Start(Tag::Image { .. } | Tag::Link { .. }) => {
                panic!("{markdown}")
            }
            Code(text) | Text(text) => shown.push_str(&text),
            _ => {}
        }
    }
    assert_eq!(shown.matches("# Approved").count(), 3, "{markdown}");
    let html = plane.ok("report r --format html");
    assert!(!html.contains("<script") && !(html + &markdown).contains('\x1b'));
}

#[test]
fn a_long_run_is_folded_around_what_a_decision_rests_on() {
    let plane = Plane::configured(&format!("{OBSERVE}{FIREWALL}"));
    plane.record((1..=2000).map(|number| match number {
        700 => step("billing", "long", "fetch", &format!("Pay {ACCOUNT}")),
        _ => step("billing", "long", "lookup", &format!("row {number}")),
    }));
    pay(&plane, "long");

    let report = plane.ok("report long");
    assert_says(&report, &["**Step 700**", "to 697, folded", "**Step 2000**", "Held on paper"]);
    assert!(report.lines().count() < 1000 && !report.contains("**Step 1000**"), "{report}");
    assert_eq!(plane.ok("report long --full").matches("- **Step ").count(), 2000);
}

#[test]
fn its_help_leads_to_flag() {
    let shell = Shell::new();
    let refusal = shell.fails("report --agent a --run r --dimension tone");
    assert_says(&refusal, &["unexpected argument"]);
    assert_says(&shell.ok("report --help"), &["`fleetward flag`"]);
}
