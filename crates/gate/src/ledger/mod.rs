//! Appending to the log, inside one transaction.

mod checkpoints;
mod signing;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use checkpoints::{bodies, tally};
use portcullis_gate_core::Millis;
use portcullis_receipt::{Event, KeyChange, LogKey, LogKeys, Receipt, place};
use portcullis_store::{Head, Kept, StoreError, Tx};

use crate::Home;
use crate::error::Result;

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
    /// The place after the latest checkpoint and its time, or those of an earlier one.
    checkpointed: Option<(u64, Millis)>,
    unsigned: Vec<signing::Waiting>,
}

/// What one transaction leaves for the next, which holds if nobody else has appended since.
pub(crate) struct Known {
    head: Option<Head>,
    pen: Arc<Pen>,
    checkpointed: Option<(u64, Millis)>,
}

/// A receipt that has been appended, and is not yet committed.
pub(crate) struct Appended {
    pub seq: u64,
    pub receipt: Receipt,
}

impl<'a> Ledger<'a> {
    /// Reads the head.
    pub fn new(
        tx: Tx<'a>,
        home: &'a Home,
        log: u32,
        clock: Millis,
        known: Option<&Known>,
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
                checkpointed: None,
                unsigned: Vec::new(),
            };
            ledger.record_key(KeyChange::first(&ledger.pen.keys))?;
            return Ok(ledger);
        };
        let (pen, checkpointed) = match known {
            Some(known) if known.head == Some(head) => (Arc::clone(&known.pen), known.checkpointed),
            Some(Known {
                head: Some(seen), ..
            }) if seen.seq >= head.seq => {
                let damage = "it has lost receipts that this gate wrote; if it was restored, restart the gate";
                return Err(StoreError::damaged(damage).into());
            }
            _ => (
                take_over(&tx, home, head, known.map(|known| &known.pen))?,
                None,
            ),
        };
        Ok(Self {
            tx,
            home,
            log,
            now: clock.max(head.time),
            pen,
            head: Some(head),
            checkpointed,
            unsigned: Vec::new(),
        })
    }

    /// Writes the first receipt of a new gate's log.
    pub fn begin_other_log(&mut self, log: u32, keys: LogKeys) -> Result<()> {
        self.sign_all()?;
        let own = (self.log, Arc::clone(&self.pen), self.head);
        (self.log, self.pen, self.head) = (log, Pen::first(keys), None);
        let begun = self.record_key(KeyChange::first(&self.pen.keys));
        (self.log, self.pen, self.head) = own;
        begun
    }

    /// Signs and appends a receipt.
    pub fn append(&mut self, event: Event, kept: Option<Kept<'_>>) -> Result<Appended> {
        self.sign_all()?;
        let (head, unsigned) = self.link(event)?;
        let receipt = unsigned.sign(&self.pen.keys.receipt);
        self.store(head, &receipt, kept)?;
        Ok(Appended {
            seq: head.seq,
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

    /// Commits, and gives what the next transaction can reuse.
    pub fn commit(mut self) -> Result<Known> {
        self.sign_all()?;
        self.tx.commit()?;
        Ok(Known {
            head: self.head,
            pen: self.pen,
            checkpointed: self.checkpointed,
        })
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
    // Only the current key is compared with the home's, so any other row may have been planted.
    // An earlier key counts for one receipt: the rotation to which the current one consented.
    let earlier = keys.iter().nth_back(1);
    let is_ours = |receipt: &Receipt| {
        receipt.is_signed_by(&current.receipt)
            || earlier.is_some_and(|(_, old)| successor(old, receipt).as_ref() == Some(current))
    };
    if !tx
        .receipt(head.seq)?
        .is_some_and(|receipt| receipt.id() == head.id && is_ours(&receipt))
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

/// The key that `old` handed over to in this receipt, if it did.
pub(crate) fn successor(old: &LogKey, receipt: &Receipt) -> Option<LogKey> {
    let body = receipt.body().ok()?;
    let Event::Key(change) = body.event else {
        return None;
    };
    (receipt.is_signed_by(&old.receipt) && change.follows(old, body.prev)).then_some(change.key)
}
