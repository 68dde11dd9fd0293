//! How often the default policy would stop healthy recorded runs. `--nocapture` shows the figures.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use flate2::read::MultiGzDecoder;
use fleetward_core::Config;
use fleetward_core::replay::{self, Outcome};

#[test]
#[ignore = "needs FLEETWARD_TEST_CORPUS"]
fn at_most_one_solved_run_in_a_hundred_meets_a_hold_or_a_denial() {
    let corpus =
        std::env::var_os("FLEETWARD_TEST_CORPUS").expect("FLEETWARD_TEST_CORPUS is not set");
    let config = Config::default();
    let mut all_solved = 0;
    for entry in PathBuf::from(corpus).join("dev").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let input = BufReader::new(MultiGzDecoder::new(File::open(&path).unwrap()));
        let runs = replay::read(input).map(Result::unwrap);
        let checks: Vec<_> = runs
            .filter(|run| run.outcome == Some(Outcome::Solved))
            .map(|run| replay::checks(&run, &config))
            .collect();
        let stopped: Vec<_> = checks.iter().filter_map(|it| it.verdicts.first()).collect();
        let (source, solved) = (path.file_name().unwrap().display(), checks.len());
        println!("{source}: {} of {solved} solved runs", stopped.len());
        assert!(stopped.len() * 100 <= solved, "{source}: {stopped:#?}");
        all_solved += solved;
    }
    assert!(all_solved > 0, "the corpus has no solved runs");
}
