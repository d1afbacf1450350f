//! Where a receipt is among the logs of a fleet, as one number.
//!
//! Receipt 17 of log 2 is at 2000000000017. On one machine there is only log 0, where a place is
//! just a sequence number. Every place is exact as a JSON number.

use std::ops::Range;

/// How many receipts one log can hold.
pub const LOG_CAPACITY: u64 = 1_000_000_000_000;

/// How many logs a fleet can have.
pub const MAX_LOGS: u32 = 9000;

/// The place of receipt `seq` of a log.
pub fn of(log: u32, seq: u64) -> u64 {
    LOG_CAPACITY.saturating_mul(log.into()).saturating_add(seq)
}

/// The log that a place is in.
pub fn log(place: u64) -> u32 {
    (place / LOG_CAPACITY).try_into().unwrap_or(u32::MAX)
}

/// A place's sequence number in its log.
pub fn seq(place: u64) -> u64 {
    place % LOG_CAPACITY
}

/// Every place of a log.
pub fn all(log: u32) -> Range<u64> {
    of(log, 0)..of(log, LOG_CAPACITY)
}
