//! Archived receipts: what stands in their place, reading a log around them, and deleting them
//! with the rows that only they needed.

use std::collections::BTreeMap;
use std::ops::Range;

use portcullis_gate_core::signing::Signature;
use portcullis_gate_core::{Digest, Millis};
use portcullis_receipt::Receipt;
use portcullis_receipt::tree::Gap;

use crate::sql::{digest, from_json, to_json};
use crate::{Counter, Document, HoldRecord, Result, Store, Tx};

/// Every archived receipt, as the store has it. Only an
/// [`Archive`](portcullis_receipt::Archive) receipt vouches for it.
#[derive(Clone, Debug, Default)]
pub struct Archived {
    /// How many archives there have been.
    pub number: u32,
    /// The runs of archived receipts in each log, in order.
    pub gaps: BTreeMap<u32, Vec<Gap>>,
}

/// A receipt with what its row says of it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its place.
    pub seq: u64,
    /// Its time.
    pub time: Millis,
    /// The receipt.
    pub receipt: Receipt,
}

impl Store {
    /// What has been archived.
    pub fn archived(&self) -> Result<Archived> {
        let sql = "SELECT number, gaps FROM archives ORDER BY number DESC LIMIT 1";
        let latest = self.one(sql, (), |row| {
            Ok(Archived {
                number: row.get(0)?,
                gaps: from_json(row, 1)?,
            })
        })?;
        Ok(latest.unwrap_or_default())
    }

    /// The first `count` receipts in a range of places, however far apart they are.
    pub fn page(&self, range: Range<u64>, count: usize) -> Result<Vec<Stored>> {
        let sql = "SELECT seq, time, bytes, signature FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq LIMIT ?";
        self.all(sql, (range.start, range.end, count), |row| {
            Ok(Stored {
                seq: row.get(0)?,
                time: row.get(1)?,
                receipt: Receipt {
                    bytes: row.get(2)?,
                    signature: Signature(row.get(3)?),
                },
            })
        })
    }

    /// The holds that can still affect a call at `now`, and each later hold of the same call,
    /// which hides them.
    pub fn holds_in_play(&self, now: Millis) -> Result<Vec<HoldRecord>> {
        let sql = "SELECT later.record FROM holds AS live
                   JOIN holds AS later ON later.binding = live.binding AND later.number >= live.number
                   WHERE live.expires_at > ? AND live.state IN ('pending', 'approved', 'denied')";
        self.all(sql, [now], |row| from_json(row, 0))
    }

    /// The next policies and capabilities, by digest. Only they can set limits.
    pub fn rules_after(&self, after: Option<Digest>, count: usize) -> Result<Vec<Document>> {
        let sql = "SELECT digest, kind, bytes FROM documents
                   WHERE digest > ? AND kind IN ('policy', 'capability') ORDER BY digest LIMIT ?";
        self.all(sql, (after.unwrap_or_default().0, count), |row| {
            Ok(Document {
                digest: digest(row, 0)?,
                kind: row.get(1)?,
                bytes: row.get(2)?,
            })
        })
    }

    /// The next awaited outcomes, by key, each with the receipt that released its call.
    pub fn awaited_after(&self, after: Option<Digest>, count: usize) -> Result<Vec<(Digest, u64)>> {
        let sql = "SELECT key, seq FROM awaited WHERE key > ? ORDER BY key LIMIT ?";
        self.all(sql, (after.unwrap_or_default().0, count), |row| {
            Ok((digest(row, 0)?, row.get(1)?))
        })
    }

    /// The next charges, by total and then by time.
    pub fn charges_after(
        &self,
        after: Option<(Counter, Millis)>,
        count: usize,
    ) -> Result<Vec<(Counter, Millis)>> {
        let sql = "SELECT counter, part, time FROM charges WHERE (counter, part, time) > (?, ?, ?)
                   ORDER BY counter, part, time LIMIT ?";
        let after = after.map(|(counter, time)| (counter.limit, counter.part, time));
        let (limit, part, time) = after.unwrap_or_default();
        self.all(sql, (limit.0, part.0, time, count), |row| {
            let (limit, part) = (digest(row, 0)?, digest(row, 1)?);
            Ok((Counter { limit, part }, row.get(2)?))
        })
    }
}

impl Tx<'_> {
    /// Makes this what is archived. False if another archive has taken its number.
    pub fn add_archive(&self, Archived { number, gaps }: &Archived) -> Result<bool> {
        self.lock_common()?;
        let sql = "INSERT INTO archives VALUES (?, ?) ON CONFLICT DO NOTHING";
        if self.change(sql, (number, to_json(gaps)?))? == 0 {
            return Ok(false);
        }
        self.execute("UPDATE archives SET gaps = '{}' WHERE number < ?", [number])?;
        Ok(true)
    }

    /// Deletes archived receipts, the holds that they opened and the checkpoints that end in them.
    pub fn prune(&self, places: Range<u64>) -> Result<()> {
        self.lock_common()?;
        let statements = [
            "DELETE FROM holds WHERE seq >= ? AND seq < ?",
            "DELETE FROM checkpoints WHERE size > ? AND size <= ?",
            "DELETE FROM receipts WHERE seq >= ? AND seq < ?",
        ];
        for sql in statements {
            self.execute(sql, [places.start, places.end])?;
        }
        Ok(())
    }

    /// Stops awaiting an outcome, unless its key now stands for another call. The key must be among
    /// the transaction's [`Needs`](crate::Needs).
    pub fn prune_awaited(&self, key: Digest, seq: u64) -> Result<()> {
        self.require_lock(key)?;
        self.execute(
            "DELETE FROM awaited WHERE key = ? AND seq = ?",
            (key.0, seq),
        )
    }

    /// Deletes a total's charges before the one at `time`, which includes their sum. A window that
    /// starts at or after `time` adds up as before, and any other to more.
    pub fn prune_charges(&self, counter: Counter, time: Millis) -> Result<()> {
        self.execute(
            "DELETE FROM charges WHERE counter = ? AND part = ? AND time < ?",
            (counter.limit.0, counter.part.0, time),
        )
    }
}
