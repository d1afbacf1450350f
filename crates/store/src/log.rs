//! Receipts, the values kept beside them, and checkpoints.

use std::ops::Range;

use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::signing::Signature;
use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::{Decision, Event, HoldStep};
use portcullis_receipt::{Frontier, LogKey, Receipt};
use rusqlite::Row;

use crate::sql::{digest, from_json, to_json};
use crate::{Result, Store, StoreError, Tx};

/// The last receipt.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Head {
    /// Its place in the log.
    pub seq: u64,
    /// Its id.
    pub id: Digest,
    /// Its time, which no later receipt goes below.
    pub time: Millis,
}

/// What is kept beside a receipt for a while.
#[derive(Clone, Copy, Debug)]
pub struct Kept<'a> {
    /// The values, opaque to the store.
    pub bytes: &'a [u8],
    /// When to erase them.
    pub until: Millis,
}

/// A signed checkpoint, and what is needed to extend its tree.
#[derive(Clone, Debug)]
pub struct StoredCheckpoint {
    /// When it was signed.
    pub time: Millis,
    /// The signed note.
    pub note: String,
    /// The tree's right edge.
    pub frontier: Frontier,
}

/// How often one rule of one policy gave one decision.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Tally {
    /// The policy's digest; zero if none was loaded.
    pub policy: Digest,
    /// The rule; empty if none decided.
    pub rule: String,
    /// The decision.
    pub effect: Effect,
    /// How often.
    pub count: u64,
}

impl Store {
    /// The last receipt, if the log has begun.
    pub fn head(&self) -> Result<Option<Head>> {
        self.one(
            "SELECT seq, id, time FROM receipts ORDER BY seq DESC LIMIT 1",
            (),
            |row| {
                Ok(Head {
                    seq: row.get(0)?,
                    id: digest(row, 1)?,
                    time: row.get(2)?,
                })
            },
        )
    }

    /// One receipt.
    pub fn receipt(&self, seq: u64) -> Result<Option<Receipt>> {
        self.one(
            "SELECT bytes, signature FROM receipts WHERE seq = ?",
            [seq],
            read_receipt,
        )
    }

    /// The receipts in a range of sequence numbers, in order. Read a long log a range at a time.
    pub fn receipts(&self, range: Range<u64>) -> Result<Vec<Receipt>> {
        let sql = "SELECT bytes, signature FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq";
        self.all(sql, [range.start, range.end], read_receipt)
    }

    /// The latest receipt whose id starts with these hex digits. It searches from the newest, since
    /// an index on ids would cost every commit a random write.
    pub fn find_receipt(&self, id_start: &str) -> Result<Option<u64>> {
        let bound = |filler: &str| {
            format!(
                "{id_start}{}",
                filler.repeat(64usize.saturating_sub(id_start.len()))
            )
            .parse()
        };
        let (Ok(Digest(low)), Ok(Digest(high))) = (bound("0"), bound("f")) else {
            return Ok(None);
        };
        let sql = "SELECT seq FROM receipts WHERE id BETWEEN ? AND ? ORDER BY seq DESC LIMIT 1";
        self.one(sql, [low, high], |row| Ok(row.get(0)?))
    }

    /// What is kept beside a receipt, unless it has expired by `now`.
    pub fn kept(&self, seq: u64, now: Millis) -> Result<Option<Vec<u8>>> {
        self.one(
            "SELECT kept FROM receipts WHERE seq = ? AND kept_until > ?",
            (seq, now),
            |row| Ok(row.get(0)?),
        )
    }

    /// Each key of the log, oldest first, with the receipt that brought it in.
    pub fn log_keys(&self) -> Result<Vec<(u64, LogKey)>> {
        self.all("SELECT seq, key FROM log_keys ORDER BY seq", (), |row| {
            Ok((row.get(0)?, from_json(row, 1)?))
        })
    }

    /// The latest checkpoint that covers at most `size` receipts.
    pub fn checkpoint_within(&self, size: u64) -> Result<Option<StoredCheckpoint>> {
        let sql = "SELECT time, note, frontier FROM checkpoints WHERE size <= ? ORDER BY size DESC LIMIT 1";
        self.one(sql, [size], |row| {
            Ok(StoredCheckpoint {
                time: row.get(0)?,
                note: row.get(1)?,
                frontier: from_json(row, 2)?,
            })
        })
    }

    /// The size and time of the latest checkpoint.
    pub fn checkpointed(&self) -> Result<Option<(u64, Millis)>> {
        self.one(
            "SELECT size, time FROM checkpoints ORDER BY size DESC LIMIT 1",
            (),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    /// The counts of the decisions under the latest checkpoint.
    pub fn tallies(&self) -> Result<Vec<Tally>> {
        self.all(
            "SELECT policy, rule, effect, count FROM tallies",
            (),
            |row| {
                Ok(Tally {
                    policy: digest(row, 0)?,
                    rule: row.get(1)?,
                    effect: from_json(row, 2)?,
                    count: row.get(3)?,
                })
            },
        )
    }

    /// The decision that a receipt records, if it records one.
    pub fn decision(&self, seq: u64) -> Result<Option<Decision>> {
        let body = self
            .receipt(seq)?
            .map(|receipt| receipt.body())
            .transpose()
            .map_err(StoreError::damaged)?;
        Ok(body.and_then(|body| {
            if let Event::Decision(decision) = body.event {
                Some(*decision)
            } else {
                None
            }
        }))
    }
}

fn read_receipt(row: &Row<'_>) -> Result<Receipt> {
    Ok(Receipt {
        bytes: row.get(0)?,
        signature: Signature(row.get(1)?),
    })
}

impl Tx<'_> {
    /// Refuses an event that must never be recorded, and uses up the approval that it releases.
    pub fn admit(&self, event: &Event) -> Result<()> {
        if let Event::Outcome(outcome) = event
            && !self
                .decision(outcome.of)?
                .is_some_and(|decision| decision.releases())
        {
            return Err(StoreError::Refused(
                "an outcome for a call that was not released",
            ));
        }
        if let Event::Decision(decision) = event
            && let Some(HoldStep::Released { id, .. }) = &decision.hold
        {
            let mut record = self
                .hold(id)?
                .ok_or(StoreError::Refused("to release an unknown hold"))?;
            record.hold.state = HoldState::Used;
            self.update_hold(&record)?;
        }
        Ok(())
    }

    /// Appends a receipt. A sequence number can be taken only once, so the chain cannot fork.
    pub fn append(&self, head: Head, receipt: &Receipt, kept: Option<Kept<'_>>) -> Result<()> {
        let (until, values) = kept.map(|kept| (kept.until, kept.bytes)).unzip();
        self.execute(
            "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                head.seq,
                head.id.0,
                head.time,
                receipt.signature.0,
                &receipt.bytes,
                until,
                values,
            ),
        )
    }

    /// Has the values kept beside these receipts erased when they expire.
    pub fn schedule_erasure(&self, range: Range<u64>) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO expiries
             SELECT kept_until, seq FROM receipts WHERE seq >= ? AND seq < ? AND kept_until IS NOT NULL",
            [range.start, range.end],
        )
    }

    /// Carries out at most `batch` erasures that are due, and says how many.
    pub fn erase_expired(&self, now: Millis, batch: usize) -> Result<usize> {
        // With a bare parameter for its limit, SQLite would compile the statement anew each time.
        let due: Vec<(Millis, u64)> = self.all(
            "SELECT until, seq FROM expiries WHERE until <= ?1 LIMIT ?2 + 0",
            (now, batch),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        for &(until, seq) in &due {
            self.execute(
                "DELETE FROM expiries WHERE until = ? AND seq = ?",
                (until, seq),
            )?;
            // An approval may have put the date back since.
            self.execute("UPDATE receipts SET kept = NULL, kept_until = NULL WHERE seq = ? AND kept_until <= ?", (seq, now))?;
        }
        Ok(due.len())
    }

    /// Notes the key that the receipt at `seq` brought in.
    pub fn add_log_key(&self, seq: u64, key: &LogKey) -> Result<()> {
        self.execute("INSERT INTO log_keys VALUES (?, ?)", (seq, to_json(key)?))
    }

    /// Adds a checkpoint, with the counts of the decisions that it newly covers.
    pub fn add_checkpoint(&self, checkpoint: &StoredCheckpoint, tallies: &[Tally]) -> Result<()> {
        let StoredCheckpoint {
            time,
            note,
            frontier,
        } = checkpoint;
        self.execute(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?)",
            (frontier.size(), time, note, to_json(frontier)?),
        )?;
        tallies.iter().try_for_each(|tally| {
            self.execute(
                "INSERT INTO tallies VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
                (tally.policy.0, &tally.rule, to_json(&tally.effect)?, tally.count),
            )
        })
    }
}
