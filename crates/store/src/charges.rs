//! Running totals over sliding windows.

use portcullis_gate_core::{Decimal, Digest, Millis};

use crate::sql::digest;
use crate::{Result, Store, StoreError, Tx};

/// One running total.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Counter {
    /// The limit that it belongs to.
    pub limit: Digest,
    /// The agent, session or value that it is for.
    pub part: Digest,
}

impl Store {
    /// The sum of what was charged after `since`. It takes two lookups, however full the window.
    pub fn used(&self, counter: Counter, since: Millis) -> Result<Decimal> {
        Ok(&self.total_at(counter, Millis::MAX)? - &self.total_at(counter, since)?)
    }

    fn total_at(&self, counter: Counter, time: Millis) -> Result<Decimal> {
        let sql = "SELECT total FROM charges WHERE counter = ? AND part = ? AND time <= ? ORDER BY time DESC LIMIT 1";
        let total = self.one(sql, (counter.limit.0, counter.part.0, time), |row| {
            row.get::<_, String>(0)?
                .parse()
                .map_err(StoreError::damaged)
        })?;
        Ok(total.unwrap_or_default())
    }

    /// A limit's counters that were charged after `since`, each with the receipt that last did so.
    /// At most `most` counters are looked at.
    pub fn counters(
        &self,
        limit: Digest,
        since: Millis,
        most: usize,
    ) -> Result<Vec<(Counter, u64)>> {
        let sql = "SELECT part, time, seq FROM charges WHERE counter = ? AND part < ? ORDER BY part DESC, time DESC LIMIT 1";
        let (mut below, mut counters) = (Digest([u8::MAX; 32]), Vec::new());
        for _ in 0..most {
            let next = self.one(sql, [limit.0, below.0], |row| {
                Ok((digest(row, 0)?, row.get::<_, Millis>(1)?, row.get(2)?))
            })?;
            let Some((part, time, seq)) = next else { break };
            counters.extend((time > since).then_some((Counter { limit, part }, seq)));
            below = part;
        }
        Ok(counters)
    }
}

impl Tx<'_> {
    /// Adds to a total, for the call released by receipt `seq`. `now` must never go backwards.
    pub fn charge(&self, counter: Counter, amount: &Decimal, now: Millis, seq: u64) -> Result<()> {
        let total = &self.total_at(counter, Millis::MAX)? + amount;
        self.execute(
            "INSERT OR REPLACE INTO charges VALUES (?, ?, ?, ?, ?)",
            (counter.limit.0, counter.part.0, now, total.to_string(), seq),
        )
    }
}
