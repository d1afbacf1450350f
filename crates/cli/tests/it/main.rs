//! Tests of the built `portcullis` command.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice,
    reason = "a test fails by panicking"
)]

mod actions;
mod approvals;
mod cap;
mod check;
mod demo;
mod evidence;
mod faults;
mod fleet;
mod hooks;
mod policy;
mod prove;
mod provenance;
mod proxy;
mod sandbox;
mod service;
mod stop;
mod workbench;
