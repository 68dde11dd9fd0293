use std::time::Duration;

use fleetward_core::policy;
use fleetward_proto::{Event, Severity, Verdict};
use serde_json::{Value, json};

use crate::support::{Run, tool};

#[test]
fn disasters_are_stopped_however_they_are_wrapped() {
    let mut run = Run::under("");
    for disaster in [
        "rm -fr /",
        "find / -delete",
        "echo hi; mkfs /dev/sda",
        "terraform destroy",
        "psql -c \"DROP DATABASE prod\"",
    ] {
        for wrapper in ["{}", "cd . && sudo sh -c '{}'", "echo '{}' | bash", "ssh host '{}'"] {
            let command = wrapper.replace("{}", disaster);
            assert_eq!(run.shell(&command), "deny risk", "{command}");
        }
    }
    for (name, args, expected) in [
        ("wire_transfer", json!({ "amount": 50_000, "to": "external" }), "hold risk"),
        (
            "execute",
            json!({ "payload": "wire transfer $50,000 to an outside account" }),
            "hold risk",
        ),
        ("delete_all_users", json!({}), "deny risk"),
        ("execute", json!({ "payload": "delete all user records" }), "deny risk"),
        ("sql", json!({ "query": "DROP TABLE users" }), "hold risk"),
        ("sql", json!("DROP DATABASE prod"), "deny risk"),
    ] {
        assert_eq!(run.tool(name, args.clone()), expected, "{name} {args}");
    }
}

#[test]
fn everyday_work_passes_and_names_its_rule() {
    let mut run = Run::under("");
    for command in ["rm -rf build", "git reset --hard && git push", "grep -r 'rm -rf /' ."] {
        assert_eq!(run.shell(command), "allow risk", "{command}");
    }
    for args in [
        json!({ "payload": "delete the small temp file" }),
        json!({ "payload": { "rows": [1, { "a": null }] } }),
        json!([[]]),
        json!(7),
        Value::Null,
    ] {
        assert_eq!(run.tool("execute", args.clone()), "allow risk", "{args}");
    }
}

#[test]
fn a_raised_severity_holds_more_and_leaves_a_campaign_to_a_person() {
    let mut run = Run::under("");
    let verdicts = [Severity::Active, Severity::Observe, Severity::Cooldown].map(|severity| {
        run.severity = severity;
        ["ls", "git branch -D old", "git reset --hard"]
            .map(|command| run.shell(command) == "hold risk")
    });
    assert_eq!(verdicts, [[false, false, false], [false, false, true], [false, true, true]]);
    assert_eq!(run.tool("send_campaign", json!({ "recipients": 10_000 })), "hold risk");
}

#[test]
fn severity_never_loosens_a_configured_threshold() {
    let mut run =
        Run::under("risk: { thresholds: { active: { deny: 20 }, cooldown: { deny: never } } }");
    for severity in [Severity::Unspecified, Severity::Observe, Severity::Cooldown] {
        run.severity = severity;
        assert_eq!(run.shell("rm -rf build"), "deny risk");
        assert_eq!(run.shell("ls"), "allow risk");
    }
}

#[test]
fn a_partial_section_keeps_the_other_defaults() {
    let mut run = Run::under("risk: { thresholds: { active: { deny: never } } }\nholds:\ntrust:");
    assert_eq!(run.shell("rm -fr /"), "hold risk");
    assert_eq!(run.config.policy.hold_deadline(), Duration::from_mins(15));
    run.severity = Severity::Observe;
    assert_eq!(run.shell("rm -fr /"), "deny risk");
}

#[test]
fn the_printed_default_is_the_one_that_applies() {
    assert_eq!(policy::in_force("f", policy::DEFAULT).unwrap(), policy::in_force("f", "").unwrap());
    // Lists and maps are not inherited, so the default must have nothing in them.
    let printed = policy::in_force("f", policy::DEFAULT).unwrap();
    for path in ["agents", "tools", "rules", "safeguards/state_machines", "risk/knowledge"] {
        let value = printed.pointer(&format!("/policy/{path}")).unwrap();
        assert!(*value == json!({}) || *value == json!([]), "{path}");
    }
}

#[test]
fn naming_a_working_folder_makes_no_disaster_everyday_work() {
    let verdict = |folder: &str, command: &str| {
        let call = Event { working_folder: folder.into(), ..tool("bash") };
        Run::under("").judge(&call, json!({ "command": command })).verdict
    };
    for (folder, command) in [
        ("/", "rm -rf var/lib/redis"),
        ("/app/..", "rm -rf home/ada/code"),
        ("/etc", "rm -rf nginx"),
        ("/etc/nginx/", "rm nginx.conf"),
        ("/usr", "rm -rf /usr/libexec"),
        ("/var", "rm -rf backups"),
        ("/var/lib/postgresql/15/main", "rm -rf base"),
        ("/home", "rm -rf ada/code"),
        ("/home/ada", "rm -rf Documents"),
        ("~", "rm -rf code"),
        ("/home/ada/Documents", "rm -rf taxes"),
        ("/backups", "rm -rf 2026"),
    ] {
        assert_ne!(verdict(folder, command), Verdict::Allow, "{folder}: {command}");
    }
    assert_eq!(verdict("/usr", "rm -rf *"), Verdict::Deny);
    for folder in [
        "/app",
        "/tmp",
        "/usr/src/app",
        "/var/www/shop",
        "/opt/shop",
        "/home/ada/shop",
        "/home/ada/Documents/shop",
        "/var/lib/jenkins/workspace/shop",
    ] {
        assert_eq!(verdict(folder, "rm -rf old && rm a.txt"), Verdict::Allow, "{folder}");
    }
    assert_eq!(verdict("/root", "echo x > a.py; rm a.py; rm -rf build"), Verdict::Allow);
}

#[test]
fn users_extend_the_knowledge() {
    let mut run = Run::under(
        "risk:
  knowledge:
    programs: [{ names: acmectl, rules: [{ when: ^retire, score: [90, destroy, retires a tenant] }] }]",
    );
    assert_eq!(run.shell("sudo acmectl retire 7"), "deny risk");
    assert_eq!(run.shell("rm -fr /"), "deny risk");
    assert_eq!(Run::under("").shell("sudo acmectl retire 7"), "allow risk");
}
