//! What goes wrong is said with its cause and its fix.

use std::io;

use tokio::net::TcpSocket;

use crate::harness::{Plane, Ran, Shell, assert_says};
use crate::samples;

#[test]
fn no_server() {
    // Bound but not listening: the port is ours, and refuses every connection.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let shell = Shell::new();

    let said = shell.fails(&format!("status --url {address} --token t"));
    assert_says(&said, &["cannot reach", &address, "refused", "fleetward serve", "--url"]);
    assert_says(
        &shell.fails(&format!("status --url {address}")),
        &["admin.token", "FLEETWARD_TOKEN"],
    );
}

#[test]
fn a_bad_token_and_unknown_names() {
    let plane = Plane::start();
    assert_says(&plane.fails("status --token wrong"), &["does not accept", "FLEETWARD_TOKEN"]);
    for (line, list) in [
        ("timeline nope", "fleetward runs"),
        ("escalations show nope", "fleetward escalations"),
        ("escalations resolve nope --real", "fleetward escalations"),
        ("restrictions show nope", "fleetward restrictions"),
        ("tokens revoke nope", "fleetward tokens"),
    ] {
        assert_says(&plane.fails(line), &["nope", list]);
    }
}

#[test]
fn a_bad_configuration() {
    let shell = Shell::new();
    shell.write("good.yaml", samples::OBSERVE);
    shell.write("typo.yaml", "defaults:\n  mode: obsreve\n");
    assert_says(&shell.ok("config check good.yaml"), &["is valid"]);
    assert_says(&shell.fails("config check typo.yaml"), &["typo.yaml", "obsreve", "observe"]);
    assert_says(&shell.fails("config check gone.yaml"), &["cannot read gone.yaml", "No such file"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let shell = Shell::new();
    shell.write("runs.jsonl", samples::healthy("a", 2));
    for line in ["completions bash", "replay runs.jsonl --json", "replay runs.jsonl"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(shell.command(line).stdout(writer));
        assert!(ran.status.success() && !ran.stderr.contains("pipe"), "{line}: {ran:?}");
    }
}
