//! Write transactions, and the locks that keep a fleet's apart.
//!
//! On SQLite a transaction has the whole file. On PostgreSQL it locks its own log, then the totals
//! and keys that its work [`Needs`], and last, only if it changes anything else, one common lock.
//! An ordinary decision never takes that one, so gates commit side by side.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use portcullis_gate_core::Digest;

use crate::backend::Purpose;
use crate::charges::Running;
use crate::{Counter, Pin, Result, Store, StoreError, Topic};

/// What some work will touch, said beforehand so that it is locked in order and read in one go.
#[derive(Debug, Default)]
pub struct Needs {
    /// Totals that it may read or charge. No other can be.
    pub counters: Vec<Counter>,
    /// Nonces that it may claim, and keys under which it may await or take an outcome. No other can be.
    pub keys: Vec<Digest>,
    /// Calls whose holds it will look for.
    pub bindings: Vec<Digest>,
    /// Receipts whose outcome it will record.
    pub releases: Vec<u64>,
}

impl Needs {
    /// Adds those of other work in the same transaction.
    pub fn merge(&mut self, other: Self) {
        self.counters.extend(other.counters);
        self.keys.extend(other.keys);
        self.bindings.extend(other.bindings);
        self.releases.extend(other.releases);
    }
}

/// A write transaction. It is rolled back unless committed.
#[derive(Debug)]
pub struct Tx<'a> {
    store: &'a mut Store,
    memo: RefCell<Memo>,
}

/// What a transaction has locked and read, so that the calls that share it ask only once.
#[derive(Debug, Default)]
pub(crate) struct Memo {
    locked: BTreeSet<Digest>,
    has_common_lock: bool,
    pub news: Topic,
    pub stops: Option<Vec<Option<String>>>,
    pub revoked: BTreeMap<Digest, bool>,
    pub pins: BTreeMap<(String, String), Option<Pin>>,
    pub documents: BTreeSet<Digest>,
    pub unheld: BTreeSet<Digest>,
    pub releases: BTreeSet<u64>,
    pub totals: BTreeMap<Counter, Running>,
    pub awaited: BTreeMap<Digest, u64>,
    pub claimed_nonces: usize,
}

impl Store {
    /// Begins a write to one log, with the locks that `needs` calls for. It gives up after
    /// [`DEADLINE`](crate::DEADLINE).
    pub fn begin(&mut self, log: u32, needs: &Needs) -> Result<Tx<'_>> {
        let tx = self.begin_for(Purpose::Write)?;
        let counters = needs.counters.iter().map(Counter::key);
        let locked: BTreeSet<_> = counters.chain(needs.keys.iter().copied()).collect();
        tx.backend
            .lock(log, &Vec::from_iter(locked.iter().copied()))?;
        tx.memo().locked = locked;
        Ok(tx)
    }

    /// Begins a write that may take long, and is not to a log that a gate is using.
    pub(crate) fn begin_bulk(&mut self) -> Result<Tx<'_>> {
        self.begin_for(Purpose::Bulk)
    }

    fn begin_for(&mut self, purpose: Purpose) -> Result<Tx<'_>> {
        self.backend.begin(purpose)?;
        Ok(Tx {
            store: self,
            memo: RefCell::default(),
        })
    }
}

impl Tx<'_> {
    pub(crate) fn memo(&self) -> RefMut<'_, Memo> {
        self.memo.borrow_mut()
    }

    /// Refuses to touch what was not locked at the start.
    pub(crate) fn require_lock(&self, key: Digest) -> Result<()> {
        let is_locked = self.memo().locked.contains(&key);
        is_locked
            .then_some(())
            .ok_or(StoreError::Refused("work that did not say what it needs"))
    }

    /// Keeps every other gate from changing holds, pins and the like until this transaction ends.
    /// Take it before reading something in order to change it.
    pub fn lock_common(&self) -> Result<()> {
        self.take_common_lock(true).map(drop)
    }

    pub(crate) fn take_common_lock(&self, wait: bool) -> Result<bool> {
        let mut memo = self.memo();
        if !memo.has_common_lock && self.backend.lock_common(wait)? {
            memo.has_common_lock = true;
            memo.pins.clear();
        }
        Ok(memo.has_common_lock)
    }

    /// Returns once the changes are on disk. After an error they may or may not be.
    pub fn commit(self) -> Result<()> {
        self.write_totals()?;
        self.write_awaited()?;
        self.backend.commit(self.memo().news)
    }
}

impl Deref for Tx<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        self.backend.roll_back();
    }
}
