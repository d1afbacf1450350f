//! Decisions a second, since the console opened.

use std::collections::BTreeMap;

use portcullis_gate_core::Millis;

/// How many seconds are remembered.
const HISTORY: i64 = 300;
/// How many whole seconds the current rate is the mean of.
const MEAN_OF: usize = 5;

#[derive(Default)]
pub struct Rate {
    total: Option<u64>,
    by_second: BTreeMap<i64, u64>,
}

impl Rate {
    /// Notes how many decisions there have been in all.
    pub(super) fn record(&mut self, now: Millis, total: u64) {
        let second = now / 1000;
        if let Some(before) = self.total.replace(total) {
            *self.by_second.entry(second).or_default() += total.saturating_sub(before);
        }
        self.by_second.retain(|past, _| second - past < HISTORY);
    }

    /// The counts of the last seconds, ending with the one under way.
    pub fn recent(&self, now: Millis, seconds: usize) -> Vec<u64> {
        let count = |ago| self.by_second.get(&(now / 1000 - ago as i64));
        (0..seconds)
            .rev()
            .map(|ago| count(ago).copied().unwrap_or_default())
            .collect()
    }

    pub fn per_second(&self, now: Millis) -> f64 {
        self.recent(now - 1000, MEAN_OF).iter().sum::<u64>() as f64 / MEAN_OF as f64
    }
}
