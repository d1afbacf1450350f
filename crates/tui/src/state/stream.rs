//! A window on the log. It holds a few thousand rows, however long the log is, and asks for more as
//! the cursor nears either edge. A search is the same thing with a filter.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Filter;
use crate::model::{Query, Row};

const MAX_ROWS: usize = 4000;
/// How many receipts one request covers: going back without a filter, and otherwise.
const SHORT_PAGE: u64 = 256;
const LONG_PAGE: u64 = 1500;
/// A window that has fallen this many receipts behind starts again at the end.
const MAX_LAG: u64 = 30_000;

#[derive(Default)]
pub struct Stream {
    /// The rows that pass the filter among the `covered` receipts.
    pub rows: VecDeque<Row>,
    pub covered: Range<u64>,
    pub filter: Filter,
    /// The first row on screen.
    pub top: usize,
    /// The selected row while paused. Otherwise the stream follows the newest.
    cursor: Option<usize>,
    is_placed: bool,
    pub is_loading: bool,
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
        self.start_at(0);
        self.cursor = Some(0);
    }

    pub fn set_filter(&mut self, filter: Filter) {
        if filter != self.filter {
            (self.filter, self.cursor, self.is_placed) = (filter, None, false);
        }
    }

    fn start_at(&mut self, seq: u64) {
        self.rows.clear();
        (self.covered, self.top, self.is_placed) = (seq..seq, 0, true);
    }

    /// Keeps the cursor on screen, and says what to read next from a log of `size` receipts.
    pub fn settle(&mut self, size: u64, height: usize) -> Option<Query> {
        let lag = size.saturating_sub(self.covered.end);
        if !self.is_placed || (self.is_following() && lag > MAX_LAG) {
            self.start_at(size);
            self.is_placed = size > 0;
        }
        let place = self.place().unwrap_or_default();
        self.top = self
            .top
            .clamp((place + 1).saturating_sub(height.max(1)), place)
            .min(self.rows.len().saturating_sub(height));
        if self.is_loading {
            return None;
        }
        let Range { start, end } = self.covered;
        let is_near_end = self.is_following() || place + height >= self.rows.len();
        let range = if end < size && is_near_end {
            end..size.min(end + LONG_PAGE)
        } else if start > 0 && place < 2 * height {
            let page = if self.filter.keeps_all() {
                SHORT_PAGE
            } else {
                LONG_PAGE
            };
            start.saturating_sub(page)..start
        } else {
            return None;
        };
        self.is_loading = true;
        let filter = self.filter.clone();
        Some(Query { range, filter })
    }

    /// Takes in a page, unless the window has moved or the filter changed since it was asked for.
    pub fn receive(&mut self, Query { range, filter }: Query, rows: Vec<Row>) {
        self.is_loading = false;
        if filter != self.filter {
            return;
        }
        if range.start == self.covered.end {
            self.covered.end = range.end;
            self.rows.extend(rows);
            let excess = self.rows.len().saturating_sub(MAX_ROWS);
            if let Some(dropped) = self.rows.drain(..excess).next_back() {
                self.covered.start = dropped.seq + 1;
            }
            self.top = self.top.saturating_sub(excess);
            self.cursor = self.cursor.map(|cursor| cursor.saturating_sub(excess));
        } else if range.end == self.covered.start {
            self.covered.start = range.start;
            self.top += rows.len();
            self.cursor = self.cursor.map(|cursor| cursor + rows.len());
            rows.into_iter()
                .rev()
                .for_each(|row| self.rows.push_front(row));
            if let Some(dropped) = self.rows.get(MAX_ROWS) {
                self.covered.end = dropped.seq;
                self.rows.truncate(MAX_ROWS);
            }
        }
    }
}
