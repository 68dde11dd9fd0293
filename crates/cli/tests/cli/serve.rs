use std::net::TcpListener;

use rustix::process::Signal;

use crate::harness::{Plane, Ran, Shell, assert_says};

#[test]
fn a_signal_drains_it_and_a_kill_outlives_the_restart() {
    let mut plane = Plane::start();
    plane.ok("kill --agent billing --reason test");
    for signal in [Signal::TERM, Signal::INT] {
        plane.server.signal(signal);
        assert_eq!(plane.server.wait().code(), Some(0));

        let serve = plane.command("serve");
        plane = Plane::start_with(plane.shell, serve);
        assert_eq!(plane.denial("billing", "new"), "killed");
    }
}

#[test]
fn it_says_where_the_tokens_are_and_what_to_try() {
    let plane = Plane::start();
    let folder = plane.path("data");
    assert_says(&plane.server.stdout.with("admin.token"), &[folder.to_str().unwrap()]);
    let hint = plane.server.stdout.with("fleetward status");
    assert_says(&plane.ok(hint.split_once("fleetward ").unwrap().1), &["embedded", "0 live"]);
    assert!(folder.join("fleetward.db").exists());
}

#[test]
fn the_admin_token_comes_from_the_environment_and_empty_variables_are_unset() {
    let shell = Shell::new();
    let mut serve = shell.command("serve");
    serve.env("FLEETWARD_ADMIN_TOKEN", "a-token-of-our-own");
    for name in ["KAFKA", "REDIS_URL", "POSTGRES_URL", "CONFIG", "REMEDIATORS", "LOG"] {
        serve.env(format!("FLEETWARD_{name}"), "");
    }
    let plane = Plane::start_with(shell, serve);
    assert_eq!(plane.json("status --token a-token-of-our-own")["backend"], "embedded");
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let shell = Shell::new();
    shell.write("typo.yaml", "defaults:\n  mood: observe\n");
    assert_says(&shell.fails("serve --role gate"), &["--role needs the cluster"]);
    assert_says(
        &shell.fails("serve --role judge"),
        &["gateway, detector, gate, recorder and proxy"],
    );
    assert_says(&shell.fails("serve --kafka unused"), &["--redis-url", "FLEETWARD_POSTGRES_URL"]);
    assert_says(&shell.fails("serve --config typo.yaml"), &["typo.yaml", "mood"]);
    assert_says(&shell.fails("serve --listen 7420"), &["a host and a port"]);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_says(&shell.fails(&format!("serve --listen {address}")), &[&address]);
}

#[test]
fn help_keeps_secrets() {
    let shell = Shell::new();
    let mut help = shell.command("serve --help");
    for name in ["TOKEN", "ADMIN_TOKEN", "REDIS_URL", "POSTGRES_URL", "REMEDIATORS"] {
        help.env(format!("FLEETWARD_{name}"), "hunter2");
    }
    let help = Ran::of(&mut help).succeeded();
    assert_says(&help, &["FLEETWARD_POSTGRES_URL"]);
    assert!(!help.contains("hunter2"), "{help}");
}
