//! The console over a real gate and home, drawn into memory.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod controls;
mod fleet;
mod holds;
mod policies;
mod rig;
mod rules;
mod screens;
mod shadow;
mod stream;
