//! The merge gate, on real git repositories with scripted reviewers.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod answers;
mod fix_proof;
mod guard;
mod isolation;
mod review;
mod support;
