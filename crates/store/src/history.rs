//! Reading all the logs as one, in the order of their receipts' times.

use std::collections::{BinaryHeap, VecDeque};
use std::mem;
use std::ops::Range;

use portcullis_gate_core::Millis;
use portcullis_gate_core::signing::Signature;
use portcullis_receipt::{Receipt, place};
use serde::{Deserialize, Serialize};

use crate::{Result, Store};

/// Values longer than this are not read ahead, in bytes.
const LONGEST_READ_AHEAD: usize = 16 << 10;
/// The fewest receipts that are read from a log at a time.
const LEAST_CHUNK: usize = 8;

/// The receipts that a log has now. Its first ones may have been pruned.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Extent {
    /// The gate's name.
    pub name: String,
    /// From its first place to just after its last.
    pub places: Range<u64>,
}

/// Which way to read.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Order {
    /// From the start of each range.
    OldestFirst,
    /// From the end.
    NewestFirst,
}

/// A receipt, as a [`Walk`] meets it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its place.
    pub seq: u64,
    /// Its time, as the store has it.
    pub time: Millis,
    /// The receipt.
    pub receipt: Receipt,
    /// What is kept beside it, if the walk asked and it has not expired.
    pub kept: Option<Vec<u8>>,
    /// Whether the walk has passed over places with no receipt to come to it.
    pub follows_gap: bool,
}

/// Merges ranges of places, each within one log, by time. Each log keeps its own order.
#[derive(Debug)]
pub struct Walk {
    lanes: Vec<Lane>,
    /// The lanes that have a receipt ready, with the one whose turn it is on top.
    ready: BinaryHeap<(Millis, i64, usize)>,
    unready: Vec<usize>,
    order: Order,
    chunk: usize,
    kept_at: Millis,
}

#[derive(Debug)]
struct Lane {
    rest: Range<u64>,
    /// Each with the length of its kept values.
    ahead: VecDeque<(Entry, usize)>,
}

impl Store {
    /// Every log that has a receipt, by number.
    pub fn extents(&self) -> Result<Vec<Extent>> {
        let sql = "SELECT name,
                   (SELECT min(seq) FROM receipts WHERE seq >= number * ?1 AND seq < (number + 1) * ?1),
                   (SELECT max(seq) FROM receipts WHERE seq >= number * ?1 AND seq < (number + 1) * ?1)
                   FROM logs ORDER BY number";
        let extents = self.all(sql, [place::LOG_CAPACITY], |row| {
            let (name, first) = (row.get(0)?, row.get::<Option<u64>>(1)?);
            let places = first.zip(row.get::<Option<u64>>(2)?);
            Ok(places.map(|(first, last)| Extent {
                name,
                places: first..last + 1,
            }))
        })?;
        Ok(extents.into_iter().flatten().collect())
    }

    /// The receipts among these places that have at most `longest` bytes.
    pub fn short_receipts(&self, places: Range<u64>, longest: usize) -> Result<Vec<Receipt>> {
        let sql = "SELECT bytes, signature FROM receipts
                   WHERE seq >= ? AND seq < ? AND length(bytes) <= CAST(? AS BIGINT)";
        self.all(sql, (places.start, places.end, longest), |row| {
            Ok(Receipt {
                bytes: row.get(0)?,
                signature: Signature(row.get(1)?),
            })
        })
    }

    /// The time of the first receipt among these places.
    fn first_time(&self, places: Range<u64>) -> Result<Option<Millis>> {
        let sql = "SELECT time FROM receipts WHERE seq >= ? AND seq < ? ORDER BY seq LIMIT 1";
        self.one(sql, [places.start, places.end], |row| row.get(0))
    }

    /// The place, among those of one log, from which no receipt is earlier than `time`. A recent
    /// one takes few steps to find.
    pub fn place_at(&self, places: Range<u64>, time: Millis) -> Result<u64> {
        let (mut low, mut high, mut stride) = (places.start, places.end, 1_u64);
        while low < high {
            let probe = high.saturating_sub(stride).max(low.midpoint(high));
            if self
                .first_time(probe..places.end)?
                .is_some_and(|it| it < time)
            {
                low = probe + 1;
            } else {
                (high, stride) = (probe, stride.saturating_mul(4));
            }
        }
        Ok(low)
    }
}

impl Walk {
    /// A walk that reads about `ahead` receipts at a time.
    pub fn new(ranges: Vec<Range<u64>>, order: Order, ahead: usize) -> Self {
        let lane = |rest| Lane {
            rest,
            ahead: VecDeque::new(),
        };
        Self {
            unready: (0..ranges.len()).collect(),
            chunk: (ahead / ranges.len().max(1)).max(LEAST_CHUNK),
            lanes: ranges.into_iter().map(lane).collect(),
            ready: BinaryHeap::new(),
            order,
            kept_at: Millis::MAX,
        }
    }

    /// Also reads the values that are still kept at `now`.
    #[must_use]
    pub fn with_values(self, now: Millis) -> Self {
        Self {
            kept_at: now,
            ..self
        }
    }

    /// The next receipt. After an error it can be asked again, and nothing is lost.
    pub fn next(&mut self, store: &Store) -> Result<Option<Entry>> {
        while let Some(&index) = self.unready.last() {
            self.make_ready(index, store)?;
            self.unready.pop();
        }
        let turn = self.ready.peek().map(|(.., index)| *index);
        let Some((index, lane)) = turn.and_then(|it| Some((it, self.lanes.get_mut(it)?))) else {
            return Ok(None);
        };
        if let Some((entry, LONGEST_READ_AHEAD..)) = lane.ahead.front_mut() {
            entry.kept = store.kept(entry.seq, self.kept_at)?;
        }
        self.ready.pop();
        self.unready.push(index);
        let Some((mut entry, _)) = lane.ahead.pop_front() else {
            return Ok(None);
        };
        entry.follows_gap = match self.order {
            Order::OldestFirst => mem::replace(&mut lane.rest.start, entry.seq + 1) != entry.seq,
            Order::NewestFirst => mem::replace(&mut lane.rest.end, entry.seq) != entry.seq + 1,
        };
        Ok(Some(entry))
    }

    /// What is left of each range.
    pub fn rest(&self) -> Vec<Range<u64>> {
        self.lanes.iter().map(|lane| lane.rest.clone()).collect()
    }

    fn make_ready(&mut self, index: usize, store: &Store) -> Result<()> {
        let Some(lane) = self.lanes.get_mut(index).filter(|it| !it.rest.is_empty()) else {
            return Ok(());
        };
        if lane.ahead.is_empty() {
            lane.ahead = read(store, &lane.rest, self.order, self.chunk, self.kept_at)?.into();
        }
        let next = lane.ahead.front().map(|(entry, _)| entry.time);
        match (next, self.order) {
            (Some(time), Order::OldestFirst) => self.ready.push((!time, -(index as i64), index)),
            (Some(time), Order::NewestFirst) => self.ready.push((time, index as i64, index)),
            (None, Order::OldestFirst) => lane.rest.start = lane.rest.end,
            (None, Order::NewestFirst) => lane.rest.end = lane.rest.start,
        }
        Ok(())
    }
}

fn read(
    store: &Store,
    places: &Range<u64>,
    order: Order,
    most: usize,
    kept_at: Millis,
) -> Result<Vec<(Entry, usize)>> {
    let direction = match order {
        Order::OldestFirst => "ASC",
        Order::NewestFirst => "DESC",
    };
    // With a bare parameter for its limit, SQLite would compile the statement anew each time.
    let sql = format!(
        "SELECT seq, time, bytes, signature,
         CASE WHEN kept_until > ?3 AND length(kept) < {LONGEST_READ_AHEAD} THEN kept END,
         CASE WHEN kept_until > ?3 THEN CAST(length(kept) AS BIGINT) END
         FROM receipts WHERE seq >= ?1 AND seq < ?2 ORDER BY seq {direction} LIMIT CAST(?4 AS BIGINT)"
    );
    store.all(&sql, (places.start, places.end, kept_at, most), |row| {
        let entry = Entry {
            seq: row.get(0)?,
            time: row.get(1)?,
            receipt: Receipt {
                bytes: row.get(2)?,
                signature: Signature(row.get(3)?),
            },
            kept: row.get(4)?,
            follows_gap: false,
        };
        Ok((entry, row.get::<Option<usize>>(5)?.unwrap_or_default()))
    })
}
