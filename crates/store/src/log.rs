//! Receipts, the values kept beside them, and checkpoints.

use std::ops::Range;

use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::signing::Signature;
use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::{Decision, Event, HoldStep};
use portcullis_receipt::{Frontier, LogKey, Receipt, place};

use crate::sql::{digest, from_json, to_json};
use crate::value::Row;
use crate::{Result, Store, StoreError, Tx};

/// The last receipt.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Head {
    /// Its place.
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
    /// A log's last receipt, if it has begun.
    pub fn head(&self, log: u32) -> Result<Option<Head>> {
        self.one(
            "SELECT seq, id, time FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq DESC LIMIT 1",
            bounds(log),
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

    /// The receipts in a range of places, in order. Read a long log a range at a time.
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
        self.one(sql, [low, high], |row| row.get(0))
    }

    /// What is kept beside a receipt, unless it has expired by `now`.
    pub fn kept(&self, seq: u64, now: Millis) -> Result<Option<Vec<u8>>> {
        self.one(
            "SELECT kept FROM receipts WHERE seq = ? AND kept_until > ?",
            (seq, now),
            |row| row.get(0),
        )
    }

    /// Each key of a log, oldest first, with the receipt that brought it in.
    pub fn log_keys(&self, log: u32) -> Result<Vec<(u64, LogKey)>> {
        self.all(
            "SELECT seq, key FROM log_keys WHERE seq >= ? AND seq < ? ORDER BY seq",
            bounds(log),
            |row| Ok((row.get(0)?, from_json(row, 1)?)),
        )
    }

    /// The latest checkpoint of a log that covers no receipt from place `end` on.
    pub fn checkpoint_within(&self, end: u64) -> Result<Option<StoredCheckpoint>> {
        let sql = "SELECT time, note, frontier FROM checkpoints WHERE size > ? AND size <= ? ORDER BY size DESC LIMIT 1";
        self.one(sql, [place::of(place::log(end), 0), end], |row| {
            Ok(StoredCheckpoint {
                time: row.get(0)?,
                note: row.get(1)?,
                frontier: from_json(row, 2)?,
            })
        })
    }

    /// The place after a log's latest checkpoint, and when that was signed.
    pub fn checkpointed(&self, log: u32) -> Result<Option<(u64, Millis)>> {
        self.one(
            "SELECT size, time FROM checkpoints WHERE size >= ? AND size < ? ORDER BY size DESC LIMIT 1",
            bounds(log),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    /// The counts of the decisions under each log's latest checkpoint.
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
        Ok(self
            .receipt(seq)?
            .as_ref()
            .map(decision_in)
            .transpose()?
            .flatten())
    }
}

fn decision_in(receipt: &Receipt) -> Result<Option<Decision>> {
    let Event::Decision(decision) = receipt.body().map_err(StoreError::damaged)?.event else {
        return Ok(None);
    };
    Ok(Some(*decision))
}

/// The first place of a log, and of the next.
pub(crate) fn bounds(log: u32) -> [u64; 2] {
    let places = place::all(log);
    [places.start, places.end]
}

fn read_receipt(row: &Row<'_>) -> Result<Receipt> {
    Ok(Receipt {
        bytes: row.get(0)?,
        signature: Signature(row.get(1)?),
    })
}

impl Tx<'_> {
    /// Finds out in one go which of these receipts released a call.
    pub fn look_for_releases(&self, places: &[u64]) -> Result<()> {
        let sql = "SELECT bytes, signature, seq FROM receipts WHERE seq = ?1";
        let released = self.for_keys(sql, places, (), |row| {
            let releases =
                decision_in(&read_receipt(row)?)?.is_some_and(|decision| decision.releases());
            Ok(releases.then_some(row.get::<u64>(2)?))
        })?;
        self.memo().releases.extend(released.into_iter().flatten());
        Ok(())
    }

    /// Whether the receipt at `seq` is there, and released a call.
    pub fn releases(&self, seq: u64) -> Result<bool> {
        if !self.memo().releases.contains(&seq) {
            self.look_for_releases(&[seq])?;
        }
        Ok(self.memo().releases.contains(&seq))
    }

    /// Refuses an event that must never be recorded, and uses up the approval that it releases.
    pub fn admit(&self, event: &Event) -> Result<()> {
        if let Event::Outcome(outcome) = event
            && !self.releases(outcome.of)?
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

    /// Appends a receipt. A place can be taken only once, so the chain cannot fork.
    pub fn append(&self, head: Head, receipt: &Receipt, kept: Option<Kept<'_>>) -> Result<()> {
        let (until, values) = kept.map(|kept| (kept.until, kept.bytes)).unzip();
        self.insert(
            "receipts",
            "",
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

    /// Notes the key that the receipt at `seq` brought in.
    pub fn add_log_key(&self, seq: u64, key: &LogKey) -> Result<()> {
        self.execute("INSERT INTO log_keys VALUES (?, ?)", (seq, to_json(key)?))
    }

    /// Adds a checkpoint to a log, with the counts of the decisions that it newly covers.
    pub fn add_checkpoint(
        &self,
        log: u32,
        checkpoint: &StoredCheckpoint,
        tallies: &[Tally],
    ) -> Result<()> {
        let StoredCheckpoint {
            time,
            note,
            frontier,
        } = checkpoint;
        self.lock_common()?;
        self.execute(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?)",
            (
                place::of(log, frontier.size()),
                time,
                note,
                to_json(frontier)?,
            ),
        )?;
        tallies.iter().try_for_each(|tally| {
            self.execute(
                "INSERT INTO tallies VALUES (?, ?, ?, ?)
                 ON CONFLICT (policy, rule, effect) DO UPDATE SET count = tallies.count + excluded.count",
                (tally.policy.0, &tally.rule, to_json(&tally.effect)?, tally.count),
            )
        })
    }
}
