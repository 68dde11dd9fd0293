//! One input, under a bound on time and stack.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, panic, thread};

use crate::targets::Target;

/// That of the threads on which the plane runs these parsers.
const STACK_BYTES: usize = 2 << 20;
/// Loose enough for an unoptimised build on a busy machine.
const PATIENCE: Duration = Duration::from_secs(20);
const SHRINK_FOR: Duration = Duration::from_secs(5);

thread_local!(static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) });

pub enum Fault {
    Broken(String),
    Slow,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broken(why) => f.write_str(why),
            Self::Slow => write!(f, "it took over {PATIENCE:?}"),
        }
    }
}

/// Shrinking would print hundreds.
pub fn keep_panics_quiet() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| match thread::current().name() {
        Some("main") => usual(info),
        _ => LAST_PANIC.set(info.to_string()),
    }));
}

pub fn run(target: &'static Target, input: &[u8]) -> Result<(), Fault> {
    let ((done, outcome), input) = (mpsc::channel(), input.to_vec());
    let trial = move || {
        let held = panic::catch_unwind(|| (target.check)(&input));
        let _ = done.send(held.map_err(|_| Fault::Broken(LAST_PANIC.take())));
    };
    thread::Builder::new().name(target.name.into()).stack_size(STACK_BYTES).spawn(trial).unwrap();
    outcome.recv_timeout(PATIENCE).unwrap_or(Err(Fault::Slow))
}

/// Takes ever smaller stretches out of `input`, as long as it still breaks a property.
pub fn shrink(target: &'static Target, mut input: Vec<u8>, mut fault: Fault) -> (Vec<u8>, Fault) {
    let (started, mut length, mut start) = (Instant::now(), input.len() / 2, 0);
    while matches!(fault, Fault::Broken(_)) && length > 0 && started.elapsed() < SHRINK_FOR {
        let Some(rest) = input.get(start + length..) else {
            (length, start) = (length / 2, 0);
            continue;
        };
        let shorter = [&input[..start], rest].concat();
        match run(target, &shorter) {
            Err(still @ Fault::Broken(_)) => (input, fault) = (shorter, still),
            _ => start += length,
        }
    }
    (input, fault)
}
