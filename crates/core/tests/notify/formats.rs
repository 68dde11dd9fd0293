use std::time::Duration;

use fleetward_core::notify::Open;
use fleetward_core::notify::formats::{alertmanager, pagerduty, slack};
use fleetward_proto::{Identity, Notification, Restriction};
use serde_json::Value;

use crate::desk::*;

const HOSTILE: &str = "<!channel> <@U1> <https://evil.test|click> *x* \x1b[2J\u{202e}\n";

/// With that text, as long as it can be, wherever an agent has a say.
fn hostile_pauses(count: usize) -> Notification {
    let text = format!("{HOSTILE}{}", "語".repeat(60));
    let pause = |number| {
        let labels = [("k8s.io/team".into(), text.clone())].into();
        Open::restriction(&Restriction {
            id: format!("res_{number}"),
            automatic: true,
            dimension: text.clone(),
            reason: text.repeat(20),
            subject: Some(Identity {
                agent: text.clone(),
                run: "a/b?c|d&<e>".into(),
                labels,
                ..Identity::default()
            }),
            ..Restriction::default()
        })
    };
    let mut desk = Desk::new("routes: [{ to: [chat], group_by: [k8s.io/team, agent] }]");
    desk.open.extend((0..count).map(pause));
    desk.until(0);
    desk.sent.remove(0)
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn has_markup(text: &&str) -> bool {
    text.contains(['<', '>', '\x1b', '\u{202e}'])
}

#[test]
fn in_slack_the_only_markup_is_our_link() {
    let message = slack::message(&hostile_pauses(50));
    let markup: Vec<_> = strings(&message).into_iter().filter(has_markup).collect();
    assert_eq!(markup, ["<https://fw.test/console/kill|Open in Fleetward>"]);
    let (_link, blocks) = message["blocks"].as_array().unwrap().split_last().unwrap();
    assert!(blocks.iter().all(|block| block["text"]["type"] == "plain_text"));
    assert!(blocks[0]["text"]["text"].as_str().unwrap().len() <= 150);
    assert!(strings(&message).iter().all(|text| text.len() <= 3000));
    assert_eq!(blocks.last().unwrap()["text"]["text"], "And 40 more.");
}

#[test]
fn a_name_cannot_leave_its_place_in_a_link() {
    let link = hostile_pauses(1).link;
    assert!(
        link.starts_with(
            "https://fw.test/console/runs/a%2Fb%3Fc%7Cd%26%3Ce%3E?agent=%3C%21channel"
        ),
        "{link}"
    );
}

#[test]
fn pagers_get_no_markup_to_pass_on() {
    let notification = hostile_pauses(50);
    let event = pagerduty::event(&notification, "key");
    assert!(event["payload"]["summary"].as_str().unwrap().len() <= 1024);
    let alerts = alertmanager::alerts(&notification, Duration::from_mins(1), at(0));
    assert!(alerts[0]["labels"]["k8s_io_team"].is_string());
    assert!(![strings(&event), strings(&alerts)].concat().iter().any(has_markup));
}
