//! Detectors, and the windows they keep.
//!
//! [`Windows`] turns each event into what a [`Detector`] is shown, a [`Seen`], and turns what the
//! detectors suspect into findings. Nothing here reads content: only digests and plain fields.

mod alarm;
mod baseline;
mod condition;
mod cost;
mod custom;
mod definitions;
mod dependencies;
mod detector;
mod drift;
mod errors;
mod exchange;
mod history;
mod loops;
mod meter;
mod pace;
mod pairing;
mod retrace;
mod run;
mod settings;
mod step;
mod stepper;
mod table;
mod tree;
mod trend;
mod windows;

pub use self::baseline::{Baseline, Spike};
pub use self::condition::Condition;
pub use self::definitions::DefinitionSettings;
pub use self::detector::{Detector, Seen, Suspicion};
pub use self::retrace::{Reading, StepCounter, number, retrace};
pub use self::settings::{
    CostSettings, CustomDetector, DetectorSettings, DriftSettings, ErrorSettings, LoopSettings,
    Positive,
};
pub use self::step::{Novelty, Step};
pub use self::stepper::StepKind;
pub(crate) use self::stepper::Stepper;
pub use self::table::Unreadable;
pub use self::trend::{Direction, Trend};
pub use self::windows::{Place, Windows};
