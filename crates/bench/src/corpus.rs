//! Real events, from the recorded runs in `FLEETWARD_TEST_CORPUS`.

use std::env;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::Result;
use flate2::read::MultiGzDecoder;
use fleetward::proto::{Event, Lineage};
use fleetward_core::replay;

use crate::workload::AGENT;

/// None if the variable is not set.
pub fn files() -> Result<Vec<PathBuf>> {
    let Some(corpus) = env::var_os("FLEETWARD_TEST_CORPUS") else { return Ok(Vec::new()) };
    let mut files: Vec<_> = PathBuf::from(corpus)
        .join("dev")
        .read_dir()?
        .map(|file| Ok(file?.path()))
        .collect::<Result<_>>()?;
    files.sort();
    Ok(files)
}

/// The runs take turns, as they would in a fleet.
pub fn events() -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for file in files()? {
        for recording in replay::read(BufReader::new(MultiGzDecoder::new(File::open(file)?))) {
            let as_ours =
                |event| Event { agent: AGENT.into(), lineage: Some(Lineage::default()), ..event };
            events.extend(recording?.events().map(as_ours).enumerate());
        }
    }
    events.sort_by_key(|(turn, _)| *turn);
    Ok(events.into_iter().map(|(_, event)| event).collect())
}
