//! The gate through its public interface, on a real store and disk.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod approvals;
mod capabilities;
mod fleet;
mod guard;
mod holds;
mod limits;
mod log;
mod migrations;
mod outages;
mod paths;
mod pins;
mod releases;
mod reload;
mod rig;
mod sessions;
mod transfer;
