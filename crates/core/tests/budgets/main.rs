//! Budgets and prices, with a store that is a few maps and a clock that jumps.

#![allow(clippy::unwrap_used, reason = "tests")]

mod prices;
mod rules;
mod store;
