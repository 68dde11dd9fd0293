//! TLS, passwords and JWTs, on every connection.

mod doctor;
mod issuer;
mod jwt;
mod port;
mod services;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::*;

type Environment = Vec<(&'static str, String)>;

fn variables(pairs: &[(&'static str, &str)]) -> Environment {
    pairs.iter().map(|(name, value)| (*name, value.to_string())).collect()
}

/// Makes a new CA in the plane's folder, with a certificate for a server and one for a client.
fn certificates(plane: &Plane, name: &str, days: u32) -> PathBuf {
    let folder = plane.folder.path().join(name);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/certificates.sh");
    let made = std::process::Command::new(script).arg(&folder).arg(days.to_string()).output();
    assert!(made.as_ref().unwrap().status.success(), "{made:?}");
    folder
}

fn write(plane: &Plane, name: &str, text: &str) {
    let (draft, file) = (plane.folder.path().join("draft"), plane.folder.path().join(name));
    std::fs::write(&draft, text).unwrap();
    std::fs::rename(draft, file).unwrap();
}

struct Ended {
    succeeded: bool,
    stdout: String,
    /// Both stdout and stderr.
    said: String,
}

/// Runs a command in the plane's folder.
async fn fleetward(plane: &Plane, environment: &Environment, line: &str) -> Ended {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetward"));
    command.args(line.split_whitespace()).current_dir(plane.folder.path()).kill_on_drop(true);
    command.env_clear().envs(environment.clone()).env("FLEETWARD_DATA", "data");
    let output = tokio::time::timeout(std::time::Duration::from_mins(2), command.output()).await;
    let output = output.unwrap_or_else(|_| panic!("`{line}` did not end")).unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let said = stdout.clone() + &String::from_utf8_lossy(&output.stderr);
    Ended { succeeded: output.status.success(), stdout, said }
}

impl Ended {
    #[track_caller]
    fn well(&self, saying: &str) {
        assert!(self.succeeded && self.said.contains(saying), "no `{saying}` in {}", self.said);
    }

    #[track_caller]
    fn badly(&self, saying: &str) {
        assert!(!self.succeeded && self.said.contains(saying), "no `{saying}` in {}", self.said);
    }

    /// What `doctor --json` says of one check.
    fn health(&self, subject: &str, check: &str) -> Vec<String> {
        let all = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let wanted = all.filter(|it| it["subject"] == subject && it["check"] == check);
        wanted.map(|it| text(&it["health"])).collect()
    }
}

fn note_by(agent: &str) -> Value {
    with(&run(agent, "r1"), json!({ "tool": "note" }))
}
