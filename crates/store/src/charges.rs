//! Running totals over sliding windows.

use portcullis_gate_core::{Decimal, Digest, Millis};

use crate::sql::digest;
use crate::{Result, Store, StoreError, Tx};

/// One running total.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Counter {
    /// The limit that it belongs to.
    pub limit: Digest,
    /// The agent, session or value that it is for.
    pub part: Digest,
}

impl Counter {
    pub(crate) fn key(&self) -> Digest {
        Digest::of_parts(&[&self.limit.0, &self.part.0])
    }
}

/// A total as a transaction has it.
#[derive(Debug)]
pub(crate) struct Running {
    time: Millis,
    total: Decimal,
    /// The total at the start of the window last asked about.
    before: Option<(Millis, Decimal)>,
    /// The last receipt of this transaction that added to it.
    charged_by: Option<u64>,
}

impl Store {
    /// The sum of what was charged after `since`. It takes two lookups, however full the window.
    pub fn used(&self, counter: Counter, since: Millis) -> Result<Decimal> {
        Ok(&self.total_at(counter, Millis::MAX)?.1 - &self.total_at(counter, since)?.1)
    }

    /// The last charge up to `time`: when it was, and the total that it made.
    fn total_at(&self, counter: Counter, time: Millis) -> Result<(Millis, Decimal)> {
        let sql = "SELECT time, total FROM charges WHERE counter = ? AND part = ? AND time <= ? ORDER BY time DESC LIMIT 1";
        let total = self.one(sql, (counter.limit.0, counter.part.0, time), |row| {
            Ok((
                row.get(0)?,
                row.get::<String>(1)?.parse().map_err(StoreError::damaged)?,
            ))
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
                Ok((digest(row, 0)?, row.get::<Millis>(1)?, row.get(2)?))
            })?;
            let Some((part, time, seq)) = next else { break };
            counters.extend((time > since).then_some((Counter { limit, part }, seq)));
            below = part;
        }
        Ok(counters)
    }
}

impl Tx<'_> {
    /// The sum of what was charged after `since`, in this transaction too.
    pub fn used(&self, counter: Counter, since: Millis) -> Result<Decimal> {
        self.with_total(counter, |running| {
            let before = match running.before.take() {
                Some((time, total)) if time == since => total,
                _ => self.total_at(counter, since)?.1,
            };
            let used = &running.total - &before;
            running.before = Some((since, before));
            Ok(used)
        })
    }

    /// Adds to a total, for the call released by receipt `seq`.
    pub fn charge(&self, counter: Counter, amount: &Decimal, now: Millis, seq: u64) -> Result<()> {
        self.with_total(counter, |running| {
            // Another gate's clock may be ahead, and the latest row must have the whole total.
            running.time = running.time.max(now);
            running.total = &running.total + amount;
            running.charged_by = Some(seq);
            Ok(())
        })
    }

    fn with_total<T>(
        &self,
        counter: Counter,
        then: impl FnOnce(&mut Running) -> Result<T>,
    ) -> Result<T> {
        if let Some(running) = self.memo().totals.get_mut(&counter) {
            return then(running);
        }
        self.require_lock(counter.key())?;
        let (time, total) = self.total_at(counter, Millis::MAX)?;
        let running = Running {
            time,
            total,
            before: None,
            charged_by: None,
        };
        then(self.memo().totals.entry(counter).or_insert(running))
    }

    pub(crate) fn write_totals(&self) -> Result<()> {
        for (counter, running) in &self.memo().totals {
            let Some(seq) = running.charged_by else {
                continue;
            };
            self.insert(
                "charges",
                "ON CONFLICT (counter, part, time) DO UPDATE SET total = excluded.total, seq = excluded.seq",
                (counter.limit.0, counter.part.0, running.time, running.total.to_string(), seq),
            )?;
        }
        Ok(())
    }
}
