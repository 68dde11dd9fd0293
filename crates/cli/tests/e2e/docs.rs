//! The examples in the manual work.

use crate::harness::*;

const PAGES: &[&str] = &[
    include_str!("../../../../README.md"),
    include_str!("../../../../docs/api.md"),
    include_str!("../../../../docs/approvals.md"),
    include_str!("../../../../docs/configuration.md"),
    include_str!("../../../../docs/gate.md"),
    include_str!("../../../../docs/judges.md"),
    include_str!("../../../../docs/memory.md"),
    include_str!("../../../../docs/retention.md"),
    include_str!("../../../../docs/sql.md"),
];

fn examples(language: &str) -> Vec<&'static str> {
    let blocks = PAGES.iter().flat_map(|page| page.split("```").skip(1).step_by(2));
    let found: Vec<_> =
        blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect();
    assert!(!found.is_empty());
    found
}

#[test]
fn every_configuration_parses() {
    for yaml in examples("yaml") {
        fleetward_core::Config::parse("example", yaml).unwrap();
    }
}

#[tokio::test]
async fn every_script_runs() {
    let plane = Plane::start(Backend::Embedded, "").await;
    let binaries =
        std::path::Path::new(env!("CARGO_BIN_EXE_fleetward")).parent().unwrap().display();
    for script in examples("sh") {
        let mut sh = tokio::process::Command::new("/bin/sh");
        sh.args(["-euc", script])
            .current_dir(plane.folder.path())
            .env_clear()
            .env("PATH", format!("{binaries}:/usr/bin:/bin"));
        let ran = sh
            .env("FLEETWARD_URL", plane.url())
            .env("FLEETWARD_TOKEN", ADMIN_TOKEN)
            .output()
            .await
            .unwrap();
        assert!(ran.status.success(), "{script}{ran:?}");
    }
}
