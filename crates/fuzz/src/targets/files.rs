//! Files that people give us. A byte order mark and Windows' line ends must change nothing.

use fleetward_core::{Config, admit, replay};
use fleetward_proto::Timestamp;

use super::records::{self, OTLP};
use super::{CONFIG, Target, lines, text};

const MANUAL: [&str; 7] = [
    include_str!("../../../../docs/budgets.md"),
    include_str!("../../../../docs/configuration.md"),
    include_str!("../../../../docs/detectors.md"),
    include_str!("../../../../docs/gate.md"),
    include_str!("../../../../docs/memory.md"),
    include_str!("../../../../docs/notifications.md"),
    include_str!("../../../../docs/policy.md"),
];

/// An error names a line of the file, and whatever is read can be replayed.
pub const REPLAY: Target = Target {
    name: "replay",
    seeds: || {
        let exported = records::events().into_iter().map(|event| {
            serde_json::to_vec(&admit::admit(event, &CONFIG, Timestamp::default()).unwrap())
        });
        let exported = exported.map(Result::unwrap).collect();
        [lines(include_str!("../../seeds/runs.jsonl")), (OTLP.seeds)(), exported].concat()
    },
    check: |input| {
        let (plain, from_windows) = both_ways(input);
        let outline = |file: &[u8]| {
            let lines = file.split(|byte| *byte == b'\n').count() as u64;
            let runs = replay::read(file).map(|read| match read {
                Ok(run) => {
                    replay::checks(&run, &CONFIG);
                    let report = replay::run(&run, &CONFIG);
                    assert!(report.stopped_at.is_none_or(|step| step <= report.steps));
                    Some((report.steps, report.stopped_at))
                }
                Err(error) => {
                    assert!((1..=lines).contains(&error.line), "{error}");
                    None
                }
            });
            Vec::from_iter(runs)
        };
        if input != plain.as_bytes() {
            outline(input);
        }
        assert_eq!(outline(plain.as_bytes()), outline(from_windows.as_bytes()));
    },
};

/// A configuration that is accepted can be run with.
pub const CONFIGURATION: Target = Target {
    name: "config",
    seeds: || {
        let examples = MANUAL.iter().flat_map(|page| page.split("```yaml").skip(1));
        let examples =
            examples.filter_map(|rest| Some(rest.split_once('\n')?.1.split_once("```")?.0));
        examples.map(Vec::from).collect()
    },
    check: |input| {
        let (plain, from_windows) = both_ways(input);
        let [config, other] = [plain, from_windows].map(|yaml| Config::parse("f.yaml", &yaml).ok());
        assert_eq!(config.as_ref().map(|it| &it.version), other.as_ref().map(|it| &it.version));
        if let Some(config) = config {
            records::events().into_iter().for_each(|event| records::pass_through(event, &config));
        }
    },
};

fn both_ways(input: &[u8]) -> (String, String) {
    let plain = text(input).replace(['\r', '\u{feff}'], "");
    let from_windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    (plain, from_windows)
}
