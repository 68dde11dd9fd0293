//! Detection as a whole: events go through admission, the windows and the gate.
//!
//! The traces are model-written and model-labelled. Tests named `fs_` (false stop) and `ml_`
//! (missed loop) follow faults reported in agent runtimes.

#![cfg(test)]

mod corpus;
mod cost;
mod custom;
mod drift;
mod errors;
mod formats;
mod healthy;
mod plane;
mod routines;
mod stuck;
mod sweeps;
mod waits;
mod windows;
