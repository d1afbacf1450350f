//! Times and counts, for people.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use portcullis_gate_core::Millis;

/// A length of time in its two largest units, such as `59m 07s`.
pub fn span(length: Millis) -> String {
    let seconds = length.max(0) / 1000;
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    if days > 0 {
        format!("{days}d {:02}h", hours % 24)
    } else if hours > 0 {
        format!("{hours}h {:02}m", minutes % 60)
    } else if minutes > 0 {
        format!("{minutes}m {:02}s", seconds % 60)
    } else {
        format!("{seconds}s")
    }
}

/// A number with its thousands set apart.
pub(crate) fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

/// A number and a noun that agrees with it.
pub(crate) fn several(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number as u64))
}

/// The time of day.
pub(crate) fn clock(time: Millis, zone: &TimeZone) -> String {
    formatted(time, zone, "%H:%M:%S")
}

/// The date.
pub(crate) fn day(time: Millis, zone: &TimeZone) -> String {
    formatted(time, zone, "%Y-%m-%d")
}

/// The date and the time of day.
pub(crate) fn moment(time: Millis, zone: &TimeZone) -> String {
    formatted(time, zone, "%Y-%m-%d %H:%M:%S")
}

fn formatted(time: Millis, zone: &TimeZone, format: &str) -> String {
    match Timestamp::from_millisecond(time) {
        Ok(time) => time
            .to_zoned_datetime(zone.clone())
            .strftime(format)
            .to_string(),
        Err(_) => time.to_string(),
    }
}
