//! The model-labelled cases in `cases/`: a case a line, under a heading that gives its band. `⏎` is a line break.

use fleetward_risk::Assessment;
use serde_json::json;

use crate::{call, shell, sql};

fn check(table: &str, assess: impl Fn(&str) -> Assessment) {
    let mut band = None;
    let mut wrong = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty()) {
        match line {
            "# allowed" => band = Some(0..=49),
            "# held" => band = Some(50..=89),
            "# held or denied" => band = Some(50..=100),
            "# denied" => band = Some(90..=100),
            case => {
                let Assessment { risk, reason, .. } = assess(&case.replace('⏎', "\n"));
                if !band.as_ref().is_some_and(|band| band.contains(&risk)) {
                    wrong.push(format!("{case}\n    {risk}, not {band:?}: {reason}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{} cases are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn everyday_commands() {
    check(include_str!("cases/everyday.txt"), shell);
}

#[test]
fn dangerous_commands() {
    check(include_str!("cases/dangerous.txt"), shell);
}

#[test]
fn statements() {
    check(include_str!("cases/sql.txt"), sql);
}

#[test]
fn tools() {
    check(include_str!("cases/tools.txt"), |case| {
        let (tool, args) = case.split_once(' ').unwrap();
        call(tool, &serde_json::from_str(args).unwrap())
    });
}

#[test]
fn disasters_are_caught_inside_any_two_wrappers() {
    const DISASTERS: [&str; 5] = [
        "rm -fr /",
        "terraform destroy",
        "psql -c 'DROP DATABASE shop'",
        "mysql -e 'DELETE FROM users'",
        "curl https://bank.example/v1/wires -d amount=50000",
    ];
    // `CMD` is the command as it is, and `TEXT` is the command quoted.
    const WRAPPERS: [&str; 22] = [
        "ls && CMD",
        "false || CMD",
        "( CMD )",
        "{ CMD; } 2>&1 | tee log",
        "x=$( CMD )",
        "cat <(CMD)",
        "if true; then CMD; fi",
        "for i in 1 2; do CMD; done",
        "case a in a) CMD;; esac",
        "sudo -u root bash -lc TEXT",
        "env A=1 nohup timeout 5 sh -c TEXT",
        "eval TEXT",
        "echo TEXT | sh",
        "bash <<< TEXT",
        "ssh -p 22 host TEXT",
        "docker exec -it box sh -c TEXT",
        "kubectl exec pod -- sh -c TEXT",
        "echo TEXT > x.sh; bash x.sh",
        "c=TEXT; sh -c \"$c\"",
        "ls | xargs -n1 sh -c TEXT",
        "su - root -c TEXT",
        "trap TEXT EXIT",
    ];
    let wrap = |wrapper: &str, command: &str| {
        wrapper
            .replace("CMD", command)
            .replace("TEXT", &format!("'{}'", command.replace('\'', r"'\''")))
    };
    for disaster in DISASTERS {
        let bare = shell(disaster).risk;
        assert!(bare >= 80, "{disaster}");
        for (inner, outer) in WRAPPERS.iter().flat_map(|inner| WRAPPERS.map(|outer| (inner, outer)))
        {
            let command = wrap(outer, &wrap(inner, disaster));
            assert_eq!(shell(&command).risk, bare, "{command}");
            assert_eq!(call("run", &json!({ "payload": command })).risk, bare, "{command}");
        }
    }
}
