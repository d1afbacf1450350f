//! The logs as they were at one moment. Receipts never change, so they can then be read at leisure,
//! with no transaction open while the gates go on writing.

use std::collections::VecDeque;
use std::ops::Range;

use portcullis_receipt::tree::Gap;
use portcullis_receipt::{Checkpoint, LogKeys, place};
use portcullis_store::{Store, StoreError, Stored, StoredCheckpoint};

use super::STRIDE;
use crate::error::Result;
use crate::{Desk, GateError};

/// The fewest receipts that are read at a time, when many logs are read side by side.
const SMALLEST_PAGE: usize = 32;

pub(super) struct View {
    /// By number.
    pub logs: Vec<LogView>,
    /// How many archives there have been.
    pub archives: u32,
}

pub(super) struct LogView {
    pub number: u32,
    pub name: String,
    pub origin: Option<String>,
    pub size: u64,
    /// Its latest.
    pub checkpoint: Option<StoredCheckpoint>,
    pub archived: Vec<Gap>,
}

/// The next part of a log.
pub(super) enum Piece<'a> {
    Receipt(Stored),
    Archived(&'a Gap),
}

impl Desk {
    /// Signs a checkpoint of the home's own log, and gives a view in which that log ends there,
    /// unless other receipts may rest on later ones. `also` reads more of the same moment.
    pub(super) fn signed_view<T>(
        &self,
        also: impl FnOnce(&Store) -> Result<T>,
    ) -> Result<(View, LogKeys, T)> {
        let (signed, keys) = self.checkpoint_with_keys()?;
        let origin = Checkpoint::unverified(&signed.note)
            .map_err(StoreError::damaged)?
            .origin;
        self.store().snapshot(|store| {
            let mut view = View::read(store)?;
            let is_alone = view.is_alone();
            let own = view.logs.iter_mut().find(|log| log.number == self.log());
            let own = own.ok_or(StoreError::damaged("it does not list this gate's log"))?;
            let current = store
                .log_keys(own.number)?
                .pop()
                .map(|(_, key)| key.receipt);
            if is_alone {
                (own.size, own.checkpoint) = (signed.frontier.size(), Some(signed));
            } else if current != Some(keys.receipt.public()) {
                let problem = "the log's key was rotated just now; try again";
                return Err(GateError::Invalid(problem.into()));
            }
            own.origin = Some(origin);
            Ok((view, keys, also(store)?))
        })
    }
}

impl View {
    /// Call it within a snapshot.
    pub fn read(store: &Store) -> Result<Self> {
        let mut archived = store.archived()?;
        let mut logs = Vec::new();
        for log in store.logs()? {
            let head = store.head(log.number)?;
            logs.push(LogView {
                number: log.number,
                name: log.name,
                origin: log.key.map(|key| key.origin),
                size: head.map_or(0, |head| place::seq(head.seq) + 1),
                checkpoint: store.checkpoint_within(place::all(log.number).end - 1)?,
                archived: archived.gaps.remove(&log.number).unwrap_or_default(),
            });
        }
        Ok(Self {
            logs,
            archives: archived.number,
        })
    }

    /// Whether there is one log, with nothing archived.
    pub fn is_alone(&self) -> bool {
        self.logs.len() == 1 && self.archives == 0
    }

    pub fn log(&self, number: u32) -> Option<&LogView> {
        let index = self.logs.binary_search_by_key(&number, |log| log.number);
        self.logs.get(index.ok()?)
    }

    /// How many receipts to read at a time from each log, when all are read side by side.
    pub fn page_size(&self) -> usize {
        (STRIDE as usize / self.logs.len().max(1)).max(SMALLEST_PAGE)
    }

    /// Visits the receipts in these places that are not archived.
    pub fn scan(
        &self,
        store: &Store,
        places: &Range<u64>,
        mut visit: impl FnMut(Stored),
    ) -> Result<()> {
        for log in &self.logs {
            let mut cursor = log.cursor(store, places.clone(), STRIDE as usize);
            while let Some(stored) = cursor.next_receipt()? {
                visit(stored);
            }
        }
        Ok(())
    }
}

impl LogView {
    pub fn place(&self, seq: u64) -> u64 {
        place::of(self.number, seq)
    }

    pub fn places(&self) -> Range<u64> {
        self.place(0)..self.place(self.size)
    }

    /// How many receipts its latest checkpoint covers.
    pub fn vouched(&self) -> u64 {
        self.checkpoint.as_ref().map_or(0, |it| it.frontier.size())
    }

    pub fn is_archived(&self, seq: u64) -> bool {
        let gap = self.archived_from(seq).first();
        gap.is_some_and(|gap| gap.from <= seq)
    }

    fn archived_from(&self, seq: u64) -> &[Gap] {
        let passed = self.archived.partition_point(|gap| gap.to <= seq);
        self.archived.get(passed..).unwrap_or_default()
    }

    /// Reads what it has of these places, so many receipts at a time.
    pub fn cursor<'a>(&'a self, store: &'a Store, places: Range<u64>, page: usize) -> Cursor<'a> {
        let own = self.places();
        let rest = places.start.max(own.start)..places.end.min(own.end);
        Cursor {
            store,
            log: self.number,
            gaps: self.archived_from(rest.start - own.start),
            rest,
            page: VecDeque::new(),
            page_size: page,
        }
    }
}

/// Reads part of one log in order. Archived receipts that are not yet deleted are passed over.
pub(super) struct Cursor<'a> {
    store: &'a Store,
    log: u32,
    rest: Range<u64>,
    gaps: &'a [Gap],
    page: VecDeque<Stored>,
    page_size: usize,
}

impl<'a> Cursor<'a> {
    pub fn next_piece(&mut self) -> Result<Option<Piece<'a>>> {
        if self.page.is_empty() && !self.rest.is_empty() {
            self.page = self.store.page(self.rest.clone(), self.page_size)?.into();
        }
        let next = self
            .page
            .front()
            .map_or(self.rest.end, |stored| stored.seq + 1);
        if let Some((gap, later)) = self.gaps.split_first()
            && place::of(self.log, gap.from) < next
        {
            self.gaps = later;
            self.rest.start = self.rest.start.max(place::of(self.log, gap.to));
            let passed = self.page.partition_point(|it| it.seq < self.rest.start);
            self.page.drain(..passed);
            return Ok(Some(Piece::Archived(gap)));
        }
        self.rest.start = next;
        Ok(self.page.pop_front().map(Piece::Receipt))
    }

    pub fn next_receipt(&mut self) -> Result<Option<Stored>> {
        while let Some(piece) = self.next_piece()? {
            if let Piece::Receipt(stored) = piece {
                return Ok(Some(stored));
            }
        }
        Ok(None)
    }
}
