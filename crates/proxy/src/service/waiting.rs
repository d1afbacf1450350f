//! The held calls that their callers may still wait on. The holds themselves are in the store, so
//! a call that is forgotten here only has to be repeated.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use portcullis_gate::{Held, MAX_OPEN_HOLDS, system_clock};
use portcullis_gate_core::Millis;

use super::Caller;
use crate::sync::lock;

/// Each repeat of a held call is a decision of its own. Past these, a caller's oldest is forgotten.
const MOST_CALLS: usize = 20 * MAX_OPEN_HOLDS;
const MOST_BYTES: usize = 64 << 20;
/// How long after its hold has lapsed a caller can still be told so.
const GRACE: Millis = 10 * 60 * 1000;

/// A held call. Whoever takes it out and has it decided is the only one to hear the decision.
pub type Slot = Arc<Mutex<Option<Held>>>;

#[derive(Default)]
pub struct Waiting {
    by_caller: Mutex<HashMap<String, VecDeque<Entry>>>,
}

struct Entry {
    id: String,
    slot: Slot,
    bytes: usize,
    forget_at: Millis,
}

impl Waiting {
    /// Keeps a held call, whose request had `bytes` bytes.
    pub fn keep(&self, caller: &Caller, id: &str, held: Held, bytes: usize) {
        let now = system_clock()();
        let mut by_caller = lock(&self.by_caller);
        by_caller.retain(|_, entries| {
            entries.retain(|entry| now < entry.forget_at);
            !entries.is_empty()
        });
        let entries = by_caller.entry(caller.id.clone()).or_default();
        let mut total = bytes + entries.iter().map(|entry| entry.bytes).sum::<usize>();
        while (entries.len() >= MOST_CALLS || total > MOST_BYTES)
            && let Some(oldest) = entries.pop_front()
        {
            total -= oldest.bytes;
        }
        entries.push_back(Entry {
            id: id.into(),
            forget_at: held.expires_at.saturating_add(GRACE),
            slot: Arc::new(Mutex::new(Some(held))),
            bytes,
        });
    }

    pub fn find(&self, caller: &Caller, id: &str) -> Option<Slot> {
        let by_caller = lock(&self.by_caller);
        let entry = by_caller.get(&caller.id)?.iter().find(|it| it.id == id)?;
        Some(Arc::clone(&entry.slot))
    }

    pub fn forget(&self, caller: &Caller, id: &str) {
        if let Some(entries) = lock(&self.by_caller).get_mut(&caller.id) {
            entries.retain(|entry| entry.id != id);
        }
    }
}
