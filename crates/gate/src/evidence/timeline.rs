//! Reading all logs as one, by time.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use portcullis_gate_core::Millis;
use portcullis_store::{Store, Stored};

use super::view::View;
use crate::error::Result;

/// The receipts of every gate in a span of time. It remembers how far it has read.
#[derive(Debug)]
pub struct Timeline {
    since: Option<Millis>,
    until: Option<Millis>,
    /// The next place of each log.
    next: BTreeMap<u32, u64>,
}

impl Timeline {
    /// From `since` on, and before `until`.
    pub fn new(since: Option<Millis>, until: Option<Millis>) -> Self {
        let next = BTreeMap::new();
        Self { since, until, next }
    }

    /// Visits the receipts written since the last call, oldest first, each with its gate's name.
    pub fn read<B>(
        &mut self,
        store: &Store,
        mut visit: impl FnMut(&str, &Stored) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        let view = store.snapshot(View::read)?;
        let mut heads = BTreeMap::new();
        for log in &view.logs {
            let from = |time: Option<Millis>, otherwise| {
                time.map_or(Ok(otherwise), |time| store.place_at(log.places(), time))
            };
            let start = match self.next.get(&log.number) {
                Some(next) => *next,
                None => from(self.since, 0)?,
            };
            let end = from(self.until, log.places().end)?;
            self.next.insert(log.number, end);
            let mut cursor = log.cursor(store, start..end, view.page_size());
            if let Some(first) = cursor.next_receipt()? {
                heads.insert((first.time, log.number), (first, log, cursor));
            }
        }
        while let Some((_, (stored, log, mut cursor))) = heads.pop_first() {
            if self.since.is_none_or(|since| stored.time >= since)
                && let ControlFlow::Break(found) = visit(&log.name, &stored)
            {
                return Ok(Some(found));
            }
            if let Some(next) = cursor.next_receipt()? {
                heads.insert((next.time, log.number), (next, log, cursor));
            }
        }
        Ok(None)
    }
}
