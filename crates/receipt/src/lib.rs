//! Signed receipts.

pub mod event;
