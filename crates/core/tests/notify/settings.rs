use fleetward_core::Config;
use miette::Diagnostic;

use crate::desk::*;

#[test]
fn the_first_route_that_matches_decides_unless_it_continues() {
    let config = config(
        "routes: [
            { match: { agent: muted }, to: [] },
            { match: { severities: [warning] }, to: [alerts] },
            { match: { kinds: [hold, escalation] }, to: [pager], group_by: [agent], continue: true },
            { match: { labels: { team: payments }, cause: loop }, to: [chat, pager] },
            { to: [alerts] }]",
    );
    let route = |agent, cause| {
        let routed = config.notifications.route(&escalation(agent, cause, 0).concern);
        Vec::from_iter(
            routed.iter().map(|it| format!("{} {} {:?}", it.route, it.receiver, it.labels)),
        )
    };
    assert_eq!(route("a", "loop"), [r#"3 pager {"agent": "a"}"#, r#"4 chat {"team": "payments"}"#]);
    assert_eq!(route("a", "cost"), [r#"3 pager {"agent": "a"}"#, "5 alerts {}"]);
    assert!(route("muted", "loop").is_empty());
}

#[test]
fn whatever_would_lose_notifications_is_refused() {
    for (settings, why) in [
        (format!("{RECEIVERS}, routes: [{{ to: [pagr] }}]"), "there is no receiver `pagr`"),
        (RECEIVERS.to_owned(), "nothing is sent to the receiver `alerts`"),
        (
            format!("{RECEIVERS}, routes: [{{ to: [chat] }}], heartbeat: {{ to: chat }}"),
            "would not notice",
        ),
        ("routes: [{ to: [] }]".to_owned(), "links need a `console_url`"),
        (
            "routes: [{ to: [], match: { severities: [critcal] } }]".to_owned(),
            "did you mean `critical`?",
        ),
        ("receivers: { a: { slak: {} } }".to_owned(), "did you mean `slack`?"),
        (
            "receivers: { a: { ping: { url: 'example.com' } } }".to_owned(),
            "must look like https://",
        ),
    ] {
        let error = Config::parse("test", &format!("notifications: {{ {settings} }}")).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn a_pasted_secret_is_refused_and_not_repeated() {
    for receiver in [
        "slack: { url: 'https://hooks.test/hunter2' }",
        "pagerduty: { routing_key: hunter2 }",
        "webhook: { url: 'https://ops.test', signing_key: whsec_hunter2 }",
        "alertmanager: { url: 'https://me:hunter2@am.test' }",
    ] {
        let yaml = format!("notifications: {{ receivers: {{ a: {{ {receiver} }} }} }}");
        let error = Config::parse("test", &yaml).unwrap_err();
        assert!(error.to_string().contains("holds a secret"), "{error}");
        assert!(!error.to_string().contains("hunter2"));
        assert_eq!(error.labels().into_iter().flatten().count(), 0, "a label would quote the line");
    }
}
