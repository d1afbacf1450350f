//! The receipts outside a selection that an audit of it needs.

use std::collections::BTreeSet;
use std::ops::Range;

use portcullis_receipt::event::{HoldId, HoldStep};
use portcullis_receipt::{Event, Receipt};
use portcullis_store::Store;

use super::view::View;
use crate::error::Result;

/// Some ranges of places, and what their receipts rest on.
pub(super) struct Chosen {
    /// In order, and apart.
    ranges: Vec<Range<u64>>,
    support: BTreeSet<u64>,
}

/// What is wanted and not yet looked for.
#[derive(Default)]
pub(super) struct Sought {
    pub places: BTreeSet<u64>,
    /// Holds, each with its opening and every step, so that no second use of it can hide.
    pub holds: BTreeSet<HoldId>,
    /// Whether a hold that is only opened among the chosen brings its steps too.
    pub steps_of_opened: bool,
}

impl Chosen {
    /// These ranges, what is `sought`, and all that those refer to, directly or not.
    pub fn new(
        store: &Store,
        view: &View,
        ranges: Vec<Range<u64>>,
        mut sought: Sought,
    ) -> Result<Self> {
        let support = BTreeSet::new();
        let mut chosen = Self { ranges, support };
        let others = chosen.others(view);
        if others.is_empty() {
            return Ok(chosen);
        }
        for range in &chosen.ranges {
            view.scan(store, range, |it| chosen.follow(&it.receipt, &mut sought))?;
        }
        let mut found = BTreeSet::new();
        loop {
            while let Some(place) = sought.places.pop_first() {
                if !chosen.contains(place) {
                    chosen.support.insert(place);
                    if let Some(receipt) = store.receipt(place)? {
                        chosen.follow(&receipt, &mut sought);
                    }
                }
            }
            sought.holds.retain(|hold| !found.contains(hold));
            if sought.holds.is_empty() {
                return Ok(chosen);
            }
            for range in &others {
                view.scan(store, range, |stored| {
                    if hold_of(&stored.receipt).is_some_and(|hold| sought.holds.contains(&hold)) {
                        sought.places.insert(stored.seq);
                    }
                })?;
            }
            found.append(&mut sought.holds);
        }
    }

    pub fn contains(&self, place: u64) -> bool {
        self.is_in_range(place) || self.support.contains(&place)
    }

    pub fn is_in_range(&self, place: u64) -> bool {
        let passed = self.ranges.partition_point(|range| range.end <= place);
        let range = self.ranges.get(passed);
        range.is_some_and(|range| range.contains(&place))
    }

    /// The places of the logs that are outside the ranges.
    fn others(&self, view: &View) -> Vec<Range<u64>> {
        let mut others = Vec::new();
        for log in &view.logs {
            let Range { mut start, end } = log.places();
            for range in self.ranges.iter().filter(|range| range.start < end) {
                others.push(start..range.start);
                start = start.max(range.end);
            }
            others.push(start..end);
            others.retain(|range| !range.is_empty());
        }
        others
    }

    fn follow(&self, receipt: &Receipt, sought: &mut Sought) {
        let Ok(body) = receipt.body() else { return };
        let named = body.event.refers_to();
        sought
            .places
            .extend(named.filter(|place| !self.contains(*place)));
        sought.holds.extend(body.event.advances().cloned());
        let Event::Decision(decision) = body.event else {
            return;
        };
        match decision.hold {
            Some(HoldStep::Ended(hold)) => sought.holds.insert(hold),
            Some(HoldStep::Opened(_)) if sought.steps_of_opened => {
                sought.holds.insert(receipt.id().short())
            }
            Some(
                HoldStep::Opened(_)
                | HoldStep::Delegated(_)
                | HoldStep::Joined(_)
                | HoldStep::Released { .. },
            )
            | None => false,
        };
    }
}

/// The hold that a receipt opens or advances.
fn hold_of(receipt: &Receipt) -> Option<HoldId> {
    let event = receipt.body().ok()?.event;
    if let Event::Decision(decision) = &event
        && let Some(HoldStep::Opened(_)) = decision.hold
    {
        return Some(receipt.id().short());
    }
    event.advances().cloned()
}
