//! The ledger holds every decision, and an auditor need trust nothing but the public keys.

mod keys;
mod tampering;

use std::process::Output;

use fleetward_proto::{Decision, LedgerPage};
use futures::future::join_all;
use prost::Message;
use serde_json::{Value, json};

use crate::harness::*;

on_both_backends! {
    a_proof_says_who_did_what_and_needs_no_server,
    the_ledger_verifies_while_it_is_written_and_after_a_crash,
    an_export_verifies_with_no_server,
    denials_and_expired_holds_are_signed_as_what_they_were,
}

/// Runs the command line in the plane's folder. With no `url` there is nothing for it to call.
async fn command(plane: &Plane, url: Option<&str>, line: &str) -> Output {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_fleetward"));
    command.args(line.split(' ')).current_dir(plane.folder.path()).env_clear();
    command.env("FLEETWARD_URL", url.unwrap_or("not a URL")).env("FLEETWARD_TOKEN", ADMIN_TOKEN);
    command.output().await.unwrap()
}

/// The exit code, and all that was printed.
fn outcome(output: Output) -> (i32, String) {
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

async fn online(plane: &Plane, line: &str) -> (i32, String) {
    outcome(command(plane, Some(plane.url()), line).await)
}

async fn offline(plane: &Plane, line: &str) -> (i32, String) {
    outcome(command(plane, None, line).await)
}

#[track_caller]
fn assert_ends((code, printed): (i32, String), expected: i32, says: &str) {
    assert!(code == expected && printed.contains(says), "exit {code}, not `{says}`:\n{printed}");
}

/// Keeps what a command prints in a file.
async fn save(plane: &Plane, args: &[&str], file: &str) -> String {
    let printed = plane.cli(args).await;
    write(plane, file, &printed);
    printed
}

fn write(plane: &Plane, file: &str, content: &str) {
    std::fs::write(plane.folder.path().join(file), content).unwrap();
}

pub fn literal(plane: &Plane, bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    match plane.stores.backend() {
        Backend::Embedded => format!("X'{hex}'"),
        Backend::Cluster => format!("'\\x{hex}'"),
    }
}

pub async fn pages(plane: &Plane) -> Vec<LedgerPage> {
    let export = plane.cli(&["ledger", "export"]).await;
    export.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each is a batch of its own in the chain `control`.
async fn give_orders(plane: &Plane, numbers: std::ops::RangeInclusive<u32>) {
    for number in numbers {
        plane.restrict("kill", json!({ "agent": format!("agent-{number}") })).await;
    }
}

async fn check(plane: &Plane, agent: &str, command: &str) -> Value {
    let call =
        json!({ "agent": agent, "run": agent, "tool": "bash", "args": { "command": command } });
    plane.call("check", call).await
}

async fn a_proof_says_who_did_what_and_needs_no_server(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let answers = [check(&plane, "intern", "ls").await, check(&plane, "payroll", "cat pay").await];
    plane.settle().await;
    save(&plane, &["ledger", "keys"], "keys.json").await;

    let mut proved = Vec::new();
    for answer in &answers {
        save(&plane, &["proof", &text(&answer["decision"])], "proof.json").await;
        let output = command(&plane, None, "proof verify proof.json --keys keys.json --json").await;
        assert!(output.status.success(), "{output:?}");
        proved.push(serde_json::from_slice::<Decision>(&output.stdout).unwrap());
    }
    let who: Vec<_> = proved.iter().map(|it| [&it.agent, &it.tool, &it.asked_by]).collect();
    assert_eq!(who, [["intern", "bash", "admin"], ["payroll", "bash", "admin"]]);
    assert_ne!(proved[0].args_digest, proved[1].args_digest);

    let mut proof = plane.call("get_proof", json!({ "id": proved[0].id })).await;
    proof["body"] = plane.call("get_proof", json!({ "id": proved[1].id })).await["body"].take();
    write(&plane, "proof.json", &proof.to_string());
    let verify = "proof verify proof.json --keys keys.json";
    assert_ends(offline(&plane, verify).await, 1, "the proof does not verify");
    assert_ends(online(&plane, "proof dec_0").await, 1, "there is no decision `dec_0`");
}

async fn the_ledger_verifies_while_it_is_written_and_after_a_crash(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    assert_ends(online(&plane, "ledger verify").await, 0, "sound: 0 decisions");

    let writer = async |number: u32| {
        for step in 0..25 {
            check(&plane, &format!("writer-{number}"), &format!("ls {step}")).await;
            give_orders(&plane, number * 100 + step..=number * 100 + step).await;
        }
    };
    let verifier = eventually("every decision is verified", async || {
        let verified = online(&plane, "ledger verify").await;
        assert_ends(verified.clone(), 0, "sound");
        verified.1.contains(" 200 decisions").then_some(())
    });
    tokio::join!(join_all((0..4).map(writer)), verifier);
    save(&plane, &["ledger", "heads"], "heads.json").await;

    check(&plane, "last", "ls").await;
    plane.crash_and_restart().await;
    give_orders(&plane, 1000..=1000).await;
    plane.settle().await;
    assert_ends(
        online(&plane, "ledger verify --heads heads.json").await,
        0,
        "sound: 202 decisions",
    );
}

async fn an_export_verifies_with_no_server(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    give_orders(&plane, 1..=3).await;
    check(&plane, "billing", "ls").await;
    plane.settle().await;
    save(&plane, &["ledger", "keys"], "keys.json").await;
    let export = save(&plane, &["ledger", "export"], "ledger.jsonl").await;
    let verify = "ledger verify ledger.jsonl --keys keys.json";
    assert_ends(offline(&plane, verify).await, 0, "sound: 4 decisions in 2 chains");

    let [opening, control, last] = export.lines().collect::<Vec<_>>()[..] else {
        panic!("{export}")
    };
    let mut edited: LedgerPage = serde_json::from_str(control).unwrap();
    edited.entries[1].body.pop();
    let edited = serde_json::to_string(&edited).unwrap();
    let half_written = last.split_at(last.len() / 2).0;
    for (lines, says) in [
        (&[opening, &edited, last][..], "chain control, entry 2: edited"),
        (&[opening, last], "chain control, entries 1 to 3: cut off"),
        (&[opening, control, half_written], "line 3: not a page"),
        (&[opening, control, half_written], "broken: 3 decisions"),
        (&[], "does not start as an export does"),
    ] {
        write(&plane, "ledger.jsonl", &lines.join("\n"));
        assert_ends(offline(&plane, verify).await, 1, says);
    }
    write(&plane, "ledger.jsonl", &format!("\u{feff}{export}").replace('\n', "\r\n"));
    assert_ends(offline(&plane, verify).await, 0, "is sound");
}

async fn denials_and_expired_holds_are_signed_as_what_they_were(backend: Backend) {
    let policy = "policy:
      agents: { billing: {} }
      rules: [{ name: ask-first, when: 'true', then: hold }]
      holds: { deadline: 1s }";
    let plane = Plane::start(backend, policy).await;
    assert_eq!(check(&plane, "stranger", "ls").await["verdict"], "deny");
    assert_eq!(check(&plane, "billing", "ls").await["verdict"], "hold");
    plane.sql_becomes("SELECT state FROM holds", &["expired"]).await;
    plane.settle().await;

    assert_ends(online(&plane, "ledger verify").await, 0, "sound: 3 decisions");
    let entries = pages(&plane).await.into_iter().flat_map(|page| page.entries);
    let decisions = entries.map(|entry| Decision::decode(&entry.body[..]).unwrap());
    let mut signed: Vec<_> = decisions.map(|it| format!("{} {}", it.agent, it.verdict())).collect();
    signed.sort();
    assert_eq!(signed, ["billing expire", "billing hold", "stranger deny"]);
}
