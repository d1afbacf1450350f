//! Appending to the log, inside one transaction.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use portcullis_gate_core::{Digest, Millis, text};
use portcullis_judge::MAX_NAME_LENGTH;
use portcullis_receipt::{Body, Checkpoint, Event, Frontier, KeyChange, LogKeys, Receipt, place};
use portcullis_store::{Head, Kept, StoreError, StoredCheckpoint, Tally, Tx};

use crate::Home;
use crate::error::Result;

/// A checkpoint is signed after this many receipts, or with the first one after this long.
const CHECKPOINT_RECEIPTS: u64 = 1024;
const CHECKPOINT_AGE: Millis = 60_000;

/// Where the gate gets the time.
pub type Clock = Arc<dyn Fn() -> Millis + Send + Sync>;

/// The system's wall clock.
pub fn system_clock() -> Clock {
    Arc::new(|| {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |span| span.as_millis().try_into().unwrap_or(Millis::MAX))
    })
}

/// The log's current key.
pub(crate) struct Pen {
    pub origin: String,
    pub keys: LogKeys,
}

impl Pen {
    fn first(keys: LogKeys) -> Arc<Self> {
        Arc::new(Self {
            origin: keys.public().origin,
            keys,
        })
    }
}

/// The home's log, with its lock held.
pub(crate) struct Ledger<'a> {
    pub tx: Tx<'a>,
    pub home: &'a Home,
    pub log: u32,
    /// The gate's time. It never goes below the last receipt's, so a clock that steps back revives nothing.
    pub now: Millis,
    pub pen: Arc<Pen>,
    head: Option<Head>,
}

/// A receipt that has been appended, and is not yet committed.
pub(crate) struct Appended {
    pub seq: u64,
    pub id: Digest,
    pub receipt: Receipt,
}

impl<'a> Ledger<'a> {
    /// Reads the head. `known` is the pen last used, which will do if it is still the log's.
    pub fn new(
        tx: Tx<'a>,
        home: &'a Home,
        log: u32,
        clock: Millis,
        known: Option<&(Option<Head>, Arc<Pen>)>,
    ) -> Result<Self> {
        let Some(head) = tx.head(log)? else {
            let pen = Pen::first(home.create_keys()?);
            let mut ledger = Self {
                tx,
                home,
                log,
                now: clock,
                pen,
                head: None,
            };
            ledger.record_key(KeyChange::first(&ledger.pen.keys))?;
            return Ok(ledger);
        };
        let pen = match known {
            Some((seen, pen)) if *seen == Some(head) => Arc::clone(pen),
            Some((Some(seen), _)) if seen.seq >= head.seq => {
                let damage = "it has lost receipts that this gate wrote; if it was restored, restart the gate";
                return Err(StoreError::damaged(damage).into());
            }
            _ => take_over(&tx, home, head, known.map(|(_, pen)| pen))?,
        };
        Ok(Self {
            tx,
            home,
            log,
            now: clock.max(head.time),
            pen,
            head: Some(head),
        })
    }

    /// Writes the first receipt of a new gate's log.
    pub fn begin_other_log(&mut self, log: u32, keys: LogKeys) -> Result<()> {
        let own = (self.log, Arc::clone(&self.pen), self.head);
        (self.log, self.pen, self.head) = (log, Pen::first(keys), None);
        let begun = self.record_key(KeyChange::first(&self.pen.keys));
        (self.log, self.pen, self.head) = own;
        begun
    }

    /// Signs and appends a receipt.
    pub fn append(&mut self, event: Event, kept: Option<Kept<'_>>) -> Result<Appended> {
        self.tx.admit(&event)?;
        let (seq, prev) = (
            self.end(),
            self.head.map(|head| head.id).unwrap_or_default(),
        );
        if place::log(seq + 1) != self.log {
            return Err(StoreError::Refused("more receipts in this log, which is full").into());
        }
        let receipt = Receipt::sign(
            place::seq(seq),
            prev,
            self.now,
            event,
            &self.pen.keys.receipt,
        );
        let head = Head {
            seq,
            id: receipt.id(),
            time: self.now,
        };
        self.tx.append(head, &receipt, kept)?;
        // Values that last longer are scheduled by the checkpoint that falls due before they do.
        if kept.is_some_and(|kept| kept.until.saturating_sub(self.now) < CHECKPOINT_AGE) {
            self.tx.schedule_erasure(seq..seq + 1)?;
        }
        self.head = Some(head);
        Ok(Appended {
            seq,
            id: head.id,
            receipt,
        })
    }

    /// Hands the log over to a new key.
    pub fn rotate(&mut self) -> Result<()> {
        let covered = self.checkpoint()?;
        let keys = self.home.stage_log_keys()?;
        let prev = self.head.map(|head| head.id).unwrap_or_default();
        self.record_key(KeyChange::rotation(
            &self.pen.origin,
            &self.pen.keys,
            &keys,
            prev,
        ))?;
        self.pen = Arc::new(Pen {
            origin: self.pen.origin.clone(),
            keys,
        });
        self.extend(covered.frontier).map(drop)
    }

    fn record_key(&mut self, change: KeyChange) -> Result<()> {
        let key = change.key.clone();
        let appended = self.append(Event::Key(change), None)?;
        Ok(self.tx.add_log_key(appended.seq, &key)?)
    }

    /// The place of the next receipt.
    fn end(&self) -> u64 {
        self.head
            .map_or(place::of(self.log, 0), |head| head.seq + 1)
    }

    fn size(&self) -> u64 {
        place::seq(self.end())
    }

    /// Signs a checkpoint over the whole log, unless the latest one covers it.
    pub fn checkpoint(&mut self) -> Result<StoredCheckpoint> {
        let Some(latest) = self.tx.checkpoint_within(self.end())? else {
            return self.extend(Frontier::default());
        };
        let key = self.pen.keys.public_for(&self.pen.origin);
        if !Checkpoint::open(&latest.note, &key)
            .is_ok_and(|signed| signed.describes(&latest.frontier))
        {
            return Err(StoreError::damaged(
                "its latest checkpoint is not the one that was signed",
            )
            .into());
        }
        if latest.frontier.size() == self.size() {
            Ok(latest)
        } else {
            self.extend(latest.frontier)
        }
    }

    /// A checkpoint vouches for its receipts, so they must lead, link by link, to the signed head.
    fn extend(&mut self, mut frontier: Frontier) -> Result<StoredCheckpoint> {
        let uncovered = place::of(self.log, frontier.size())..self.end();
        let fresh = self.tx.receipts(uncovered.clone())?;
        let bodies = bodies(&fresh)?;
        let expected = bodies
            .iter()
            .skip(1)
            .map(|body| body.prev)
            .chain(self.head.map(|head| head.id));
        if !fresh.iter().map(Receipt::id).eq(expected)
            || !bodies
                .iter()
                .map(|body| body.seq)
                .eq(frontier.size()..self.size())
        {
            return Err(StoreError::damaged("receipts have been changed or removed").into());
        }
        fresh
            .iter()
            .for_each(|receipt| frontier.push(receipt.leaf()));
        let note = Checkpoint::sign(&self.pen.origin, &frontier, &self.pen.keys);
        let checkpoint = StoredCheckpoint {
            time: self.now,
            note,
            frontier,
        };
        let tallies = tally(bodies);
        self.tx.schedule_erasure(uncovered)?;
        self.tx.add_checkpoint(self.log, &checkpoint, &tallies)?;
        Ok(checkpoint)
    }

    /// Signs a checkpoint if one is due.
    pub fn checkpoint_if_due(&mut self) -> Result<()> {
        let (covered, signed_at) = self
            .tx
            .checkpointed(self.log)?
            .unwrap_or((place::of(self.log, 0), 0));
        let uncovered = self
            .end()
            .checked_sub(covered)
            .ok_or(StoreError::damaged("receipts under a checkpoint are gone"))?;
        if uncovered >= CHECKPOINT_RECEIPTS
            || (uncovered > 0 && self.now.saturating_sub(signed_at) >= CHECKPOINT_AGE)
        {
            self.checkpoint()?;
            self.tx.schedule_erasure_for_idle_gates(self.now)?;
        }
        Ok(())
    }

    /// Commits, and gives what the next transaction can reuse.
    pub fn commit(self) -> Result<(Option<Head>, Arc<Pen>)> {
        self.tx.commit()?;
        Ok((self.head, self.pen))
    }
}

/// The pen with which to go on from a head that another process wrote, once that head is checked.
fn take_over(
    tx: &Tx<'_>,
    home: &Home,
    head: Head,
    last_used: Option<&Arc<Pen>>,
) -> Result<Arc<Pen>> {
    let keys = tx.log_keys(place::log(head.seq))?;
    let (_, current) = keys
        .last()
        .ok_or(StoreError::damaged("the log has no key"))?;
    // A rotation is the last receipt that the old key signs.
    let signer = keys
        .iter()
        .rfind(|(since, _)| *since < head.seq)
        .map_or(current, |(_, key)| key);
    if !tx
        .receipt(head.seq)?
        .is_some_and(|receipt| receipt.id() == head.id && receipt.is_signed_by(&signer.receipt))
    {
        return Err(StoreError::damaged("its last receipt is not signed by the log's key").into());
    }
    match last_used.filter(|pen| pen.keys.receipt.public() == current.receipt) {
        Some(pen) => Ok(Arc::clone(pen)),
        None => Ok(Arc::new(Pen {
            keys: home.log_keys(current)?,
            origin: current.origin.clone(),
        })),
    }
}

pub(crate) fn bodies(receipts: &[Receipt]) -> Result<Vec<Body>> {
    Ok(receipts
        .iter()
        .map(Receipt::body)
        .collect::<std::result::Result<_, _>>()
        .map_err(StoreError::damaged)?)
}

/// Counts the decisions among some receipts.
pub(crate) fn tally(bodies: Vec<Body>) -> Vec<Tally> {
    let mut counts = BTreeMap::new();
    for body in bodies {
        if let Event::Decision(decision) = body.event {
            let key = (
                decision.policy.unwrap_or_default(),
                // A capability's holder can name a rule, and an index cannot take any length.
                text::clip(&decision.rule.unwrap_or_default(), MAX_NAME_LENGTH).into_owned(),
                decision.decision,
            );
            *counts.entry(key).or_default() += 1;
        }
    }
    counts
        .into_iter()
        .map(|((policy, rule, effect), count)| Tally {
            policy,
            rule,
            effect,
            count,
        })
        .collect()
}
