//! Each parser, with sound inputs to start from and what must hold for any input.

mod calls;
mod content;
mod files;
mod llm;
mod records;
mod wire;

use std::sync::LazyLock;

use fleetward_core::Config;

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if a property does not hold.
    pub check: fn(&[u8]),
}

pub static ALL: &[Target] = &[
    calls::SHELL,
    calls::CODE,
    calls::SQL,
    calls::SQL_FILTER,
    calls::TOOL_ARGUMENTS,
    content::REDACTION,
    content::DIGEST,
    content::MARKS,
    content::INERT_TEXT,
    records::EVENT_JSON,
    records::EVENT_PROTOBUF,
    records::OTLP,
    files::REPLAY,
    files::CONFIGURATION,
    wire::SSE,
    wire::MCP,
    llm::REQUEST,
    llm::ANSWER,
];

/// With the memory firewall on, since it reads content that nothing else does.
static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    Config::parse("fleetward.yaml", include_str!("../../seeds/fleetward.yaml")).unwrap()
});

/// One seed a line, in which `⏎` is a line break. A line that starts with `# ` is a heading.
fn lines(table: &str) -> Vec<Vec<u8>> {
    let seeds = table.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    seeds.map(|line| line.replace('⏎', "\n").into_bytes()).collect()
}

fn text(input: &[u8]) -> String {
    String::from_utf8_lossy(input).into_owned()
}
