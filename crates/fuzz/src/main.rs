//! Damages sound inputs at random, and checks what must hold of each parser for any input.
//!
//! It needs no instrumented build, and so is not guided by coverage. A seed gives the same cases
//! on any machine.

#![allow(clippy::unwrap_used, reason = "a panic is how a property fails")]

mod mutate;
mod targets;
mod trial;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fastrand::Rng;

use self::targets::{ALL, Target};

/// Feeds damaged input to Fleetward's parsers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask fuzz --")]
struct Args {
    /// Only these parsers [default: all]
    #[arg(value_parser = ALL.iter().map(|target| target.name).collect::<Vec<_>>())]
    parsers: Vec<String>,
    /// For all parsers together
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Stop each parser after this many cases
    #[arg(long)]
    cases: Option<usize>,
    /// [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// Try only this file, such as one that a failure has left
    #[arg(long, value_name = "FILE", requires = "parsers")]
    input: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let is_wanted = |name| args.parsers.is_empty() || args.parsers.iter().any(|it| it == name);
    let targets: Vec<_> = ALL.iter().filter(|target| is_wanted(target.name)).collect();
    if let Some(file) = &args.input {
        let input = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        targets.iter().for_each(|target| (target.check)(&input));
        return Ok(());
    }
    trial::keep_panics_quiet();
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let time = Duration::from_secs(args.seconds) / targets.len() as u32;
    let folder = tempfile::Builder::new().prefix("fleetward-fuzz-").tempdir()?.keep();
    println!("Seed {seed}. An input that fails or crashes is left in {}", folder.display());

    let mut failures = 0;
    for target in targets {
        let file = folder.join(target.name);
        match fuzz(target, seed, args.cases.unwrap_or(usize::MAX), time, &file)? {
            Ok(cases) => println!("{:<12} {cases} cases", target.name),
            Err(why) => {
                failures += 1;
                println!("{:<12} FAILED: {why}", target.name);
            }
        }
    }
    ensure!(failures == 0, "{failures} failed; try one again with PARSER --input FILE");
    Ok(fs::remove_dir_all(folder)?)
}

/// How many cases passed, or why one did not. That one is then in `file`.
fn fuzz(
    target: &'static Target,
    seed: u64,
    most_cases: usize,
    time: Duration,
    file: &Path,
) -> Result<Result<usize, String>> {
    let (seeds, mut rng, started) = ((target.seeds)(), Rng::with_seed(seed), Instant::now());
    let mut cases = 0;
    while cases < most_cases && started.elapsed() < time {
        let input = mutate::damaged(&mut rng, &seeds);
        // Written first, since nothing can be done after a stack overflow.
        fs::write(file, &input)?;
        if let Err(fault) = trial::run(target, &input) {
            let (input, fault) = trial::shrink(target, input, fault);
            fs::write(file, &input)?;
            let shown = format!("{:?}", String::from_utf8_lossy(&input));
            return Ok(Err(format!("{:.1000}\n  on {shown:.1000}", fault.to_string())));
        }
        cases += 1;
    }
    Ok(Ok(cases))
}
