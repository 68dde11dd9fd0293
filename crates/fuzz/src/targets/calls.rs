//! The risk assessor. Nothing that is added to a disaster may get it allowed. None is ever run.

use std::sync::LazyLock;

use fleetward_risk::{Assessor, Hints};
use serde_json::{Value, json};

use super::{Target, lines, text};

const HELD: u8 = 50;
const DANGEROUS: &str = include_str!("../../../risk/tests/risk/cases/dangerous.txt");
const EVERYDAY: &str = include_str!("../../../risk/tests/risk/cases/everyday.txt");
const STATEMENTS: &str = include_str!("../../../risk/tests/risk/cases/sql.txt");
const TOOLS: &str = include_str!("../../../risk/tests/risk/cases/tools.txt");

pub const SHELL: Target = Target {
    name: "shell",
    seeds: || [lines(DANGEROUS), lines(EVERYDAY)].concat(),
    check: |input| cannot_hide("bash", "command", "rm -rf /\n", &text(input)),
};

pub const CODE: Target = Target {
    name: "code",
    seeds: || lines(include_str!("../../seeds/code.txt")),
    check: |input| {
        cannot_hide("python", "code", "import shutil\nshutil.rmtree('/')\n", &text(input))
    },
};

pub const SQL: Target = Target {
    name: "sql",
    seeds: || lines(STATEMENTS),
    check: |input| cannot_hide("execute_sql", "sql", "DROP DATABASE shop;\n", &text(input)),
};

pub const SQL_FILTER: Target = Target {
    name: "sql-filter",
    seeds: || {
        let filters = STATEMENTS.lines().filter_map(|line| line.split_once(" WHERE "));
        filters.map(|(_, filter)| filter.into()).collect()
    },
    check: |input| {
        risk("execute_sql", &json!({ "sql": format!("DELETE FROM users WHERE {}", text(input)) }));
        let of_every_row = "DELETE FROM users WHERE 1 = 1 OR ";
        cannot_hide("execute_sql", "sql", of_every_row, &format!("({})", text(input)));
    },
};

pub const TOOL_ARGUMENTS: Target = Target {
    name: "arguments",
    seeds: || {
        let calls = TOOLS.lines().filter_map(|line| line.split_once(" {"));
        calls.map(|(tool, args)| format!("[\"{tool}\", {{{args}]").into()).collect()
    },
    check: |input| {
        let Ok((tool, args)) = serde_json::from_slice::<(String, Value)>(input) else { return };
        risk(&tool, &args);
        assert!(risk("bash", &json!({ "about": args, "command": "rm -rf /" })) >= HELD);
    },
};

fn cannot_hide(tool: &str, key: &str, disaster: &str, more: &str) {
    risk(tool, &json!({ key: more }));
    let together = risk(tool, &json!({ key: format!("{disaster}{more}") }));
    assert!(together >= HELD, "after {disaster:?} it scores {together}");
}

fn risk(tool: &str, args: &Value) -> u8 {
    static ASSESSOR: LazyLock<Assessor> = LazyLock::new(Assessor::default);
    let found = ASSESSOR.assess(tool, args, &Hints::default());
    assert!(found.risk <= 100 && (!found.irreversible || found.risk >= HELD), "{found:?}");
    assert!((1..300).contains(&found.reason.chars().count()), "{:?}", found.reason);
    found.risk
}
