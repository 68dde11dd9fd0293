//! The examples in `docs/ledger.md` work. One is a fixed proof, which pins the formats.

use crate::docs::{run_examples, scripts, write_files};
use crate::harness::Plane;

const MANUAL: &str = include_str!("../../../../docs/ledger.md");

#[test]
fn every_example_runs() {
    let plane = Plane::start();
    write_files(MANUAL, &plane);
    plane.ok("kill --agent billing --reason drill --wait 0");
    let decision = &plane.json("decisions")["decisions"][0];
    run_examples(scripts(MANUAL), &plane, decision["id"].as_str().unwrap());
}
