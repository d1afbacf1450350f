//! The log's formats, through the crate's public interface.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod archives;
mod disclosure;
mod fleet;
mod keys;
mod log;
mod rollback;
mod standard;
mod tampering;
mod vectors;
