//! A window on the logs. It holds a few thousand rows, however long they are, and asks for more as
//! the cursor nears either edge. A search is the same thing with a filter.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use portcullis_receipt::place;
use portcullis_store::{Extent, Order};

use crate::Filter;
use crate::model::{Page, Query, Row};

const MAX_ROWS: usize = 4000;
/// How many receipts one request covers: going back without a filter, and otherwise.
const SHORT_PAGE: usize = 256;
const LONG_PAGE: usize = 1500;
/// A window that has fallen this many receipts behind starts again at the end.
const MAX_LAG: u64 = 30_000;

#[derive(Default)]
pub struct Stream {
    /// The rows that pass the filter among the `covered` receipts, by time.
    pub rows: VecDeque<Row>,
    /// For each log, by its number.
    covered: BTreeMap<u32, Range<u64>>,
    pub filter: Filter,
    /// The first row on screen.
    pub top: usize,
    /// The selected row while paused. Otherwise the stream follows the newest.
    cursor: Option<usize>,
    is_placed: bool,
    /// The request that is out, unless the window has started again since.
    asked: Option<Query>,
    pub is_loading: bool,
    /// Whether the last request failed, so that the next must wait.
    pub has_failed: bool,
}

impl Stream {
    pub fn is_following(&self) -> bool {
        self.cursor.is_none()
    }

    pub fn place(&self) -> Option<usize> {
        let last = self.rows.len().checked_sub(1)?;
        Some(self.cursor.map_or(last, |cursor| cursor.min(last)))
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.place()?)
    }

    pub fn select(&mut self, place: usize) {
        self.cursor = Some(place.min(self.rows.len().saturating_sub(1)));
    }

    pub fn step(&mut self, steps: isize) {
        self.select(
            self.place()
                .unwrap_or_default()
                .saturating_add_signed(steps),
        );
    }

    pub fn pause(&mut self) {
        self.step(0);
    }

    pub fn follow(&mut self) {
        self.cursor = None;
    }

    pub fn go_to_start(&mut self) {
        self.start_at([]);
        self.cursor = Some(0);
    }

    pub fn set_filter(&mut self, filter: Filter) {
        if filter != self.filter {
            (self.filter, self.cursor, self.is_placed) = (filter, None, false);
            self.asked = None;
        }
    }

    /// A log that has none of these places starts at its first receipt.
    fn start_at(&mut self, places: impl IntoIterator<Item = u64>) {
        self.rows.clear();
        self.covered = places
            .into_iter()
            .map(|it| (place::log(it), it..it))
            .collect();
        (self.top, self.is_placed, self.asked) = (0, true, None);
    }

    /// The places on one side of the window, in each log that has any.
    fn beyond(&self, logs: &[Extent], order: Order) -> Vec<Range<u64>> {
        let beyond = |Extent { places, .. }: &Extent| {
            let covered = self.covered.get(&place::log(places.start));
            let covered = covered.cloned().unwrap_or_default();
            match order {
                Order::OldestFirst => covered.end.max(places.start)..places.end,
                Order::NewestFirst => places.start..covered.start.min(places.end),
            }
        };
        logs.iter()
            .map(beyond)
            .filter(|it| !it.is_empty())
            .collect()
    }

    /// How many receipts are newer than the window or, going back, older.
    pub fn unread(&self, logs: &[Extent], order: Order) -> u64 {
        self.beyond(logs, order)
            .iter()
            .map(|it| it.end - it.start)
            .sum()
    }

    /// Keeps the cursor on screen, and says what to read next.
    pub fn settle(&mut self, logs: &[Extent], height: usize) -> Option<Query> {
        let is_far_behind = self.is_following() && self.unread(logs, Order::OldestFirst) > MAX_LAG;
        // The store has been restored from a backup.
        let has_shrunk = logs.iter().any(|Extent { places, .. }| {
            let covered = self.covered.get(&place::log(places.start));
            covered.is_some_and(|it| it.end > places.end)
        });
        if !self.is_placed || is_far_behind || has_shrunk {
            self.start_at(logs.iter().map(|log| log.places.end));
            self.is_placed = !logs.is_empty();
        }
        let place = self.place().unwrap_or_default();
        self.top = self
            .top
            .clamp((place + 1).saturating_sub(height.max(1)), place)
            .min(self.rows.len().saturating_sub(height));
        if self.is_loading || self.has_failed {
            return None;
        }
        let is_near_end = self.is_following() || place + height >= self.rows.len();
        let (order, count) = if is_near_end && self.unread(logs, Order::OldestFirst) > 0 {
            (Order::OldestFirst, LONG_PAGE)
        } else if place >= 2 * height {
            return None;
        } else if self.filter.keeps_all() {
            (Order::NewestFirst, SHORT_PAGE)
        } else {
            (Order::NewestFirst, LONG_PAGE)
        };
        let (ranges, filter) = (self.beyond(logs, order), self.filter.clone());
        self.is_loading = !ranges.is_empty();
        self.asked = self.is_loading.then_some(Query {
            ranges,
            order,
            count,
            filter,
        });
        self.asked.clone()
    }

    /// Takes in a page, unless the window has started again since it was asked for.
    pub fn receive(&mut self, query: &Query, page: Option<Page>) {
        (self.is_loading, self.has_failed) = (false, page.is_none());
        let is_wanted = self.asked.take().as_ref() == Some(query);
        let Some(Page { rows, rest }) = page.filter(|_| is_wanted) else {
            return;
        };
        for (asked, rest) in query.ranges.iter().zip(rest) {
            let covered = self
                .covered
                .entry(place::log(asked.start))
                .or_insert(asked.start..asked.start);
            match query.order {
                Order::OldestFirst => covered.end = rest.start,
                Order::NewestFirst => covered.start = rest.end,
            }
        }
        let (old_place, selected) = (self.place(), self.selected().map(Row::turn));
        match query.order {
            Order::OldestFirst => self.rows.extend(rows),
            Order::NewestFirst => rows.into_iter().for_each(|row| self.rows.push_front(row)),
        }
        // A gate whose clock is behind writes rows that belong before the last.
        self.rows.make_contiguous().sort_by_key(Row::turn);
        self.shed(query.order);
        if let Some((old_place, selected)) = old_place.zip(selected) {
            let place = self.rows.partition_point(|row| row.turn() < selected);
            self.top = (self.top + place).saturating_sub(old_place);
            self.cursor = self.cursor.map(|_| place);
        }
    }

    /// Drops the rows at the far end from those just read.
    fn shed(&mut self, order: Order) {
        while self.rows.len() > MAX_ROWS {
            let dropped = match order {
                Order::OldestFirst => self.rows.pop_front(),
                Order::NewestFirst => self.rows.pop_back(),
            };
            let Some(Row { seq, .. }) = dropped else {
                return;
            };
            let covered = self.covered.entry(place::log(seq)).or_default();
            match order {
                Order::OldestFirst => covered.start = seq + 1,
                Order::NewestFirst => covered.end = seq,
            }
        }
    }
}
