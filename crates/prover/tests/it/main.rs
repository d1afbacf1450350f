//! Tests of the prover. They need Z3, which `cargo xtask ci` provides.
#![cfg(z3)]
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod actions;
mod ask;
mod brute_force;
mod claims;
mod diff;
mod generate;
mod lint;
mod memory;
mod random_memory;
mod totals;
