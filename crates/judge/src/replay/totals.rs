//! Running totals over sliding windows, in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use portcullis_gate_core::{Decimal, Digest, Millis};

use crate::Charge;

/// The most charges that are remembered. Beyond that, those nearest their end are forgotten.
const MAX_CHARGES: usize = 200_000;

#[derive(Default)]
pub(super) struct Totals {
    sums: BTreeMap<Digest, Decimal>,
    endings: BinaryHeap<Reverse<(Millis, Digest, Decimal)>>,
    /// Until then, some total lacks a charge that was forgotten.
    pub short_until: Millis,
}

/// Charges with one key draw on one total.
pub(super) fn key(charge: &Charge) -> Digest {
    let (link, per) = (
        charge.link.unwrap_or_default(),
        charge.total.per.to_be_bytes(),
    );
    let sum = charge.total.sum.as_ref().map(|keys| keys.join("."));
    let (sum, is_repeat) = (sum.unwrap_or_default(), [charge.is_repeat.into()]);
    let mut parts = vec![
        &link.0,
        charge.id.as_bytes(),
        &is_repeat,
        &per,
        sum.as_bytes(),
    ];
    parts.extend(charge.part.iter().map(String::as_bytes));
    Digest::of_parts(&parts)
}

impl Totals {
    pub fn advance(&mut self, now: Millis) {
        while self
            .endings
            .peek()
            .is_some_and(|Reverse((end, ..))| *end <= now)
        {
            self.forget_one();
        }
    }

    pub fn used(&self, key: Digest) -> Decimal {
        self.sums.get(&key).cloned().unwrap_or_default()
    }

    pub fn add(&mut self, charges: &[Charge], now: Millis) {
        for charge in charges {
            let (key, end) = (key(charge), now.saturating_add(charge.total.per));
            self.sums.insert(key, &self.used(key) + &charge.amount);
            self.endings
                .push(Reverse((end, key, charge.amount.clone())));
            if self.endings.len() > MAX_CHARGES {
                self.short_until = self.short_until.max(self.forget_one());
            }
        }
    }

    /// Says when that charge was to end.
    fn forget_one(&mut self) -> Millis {
        let Some(Reverse((end, key, amount))) = self.endings.pop() else {
            return 0;
        };
        match &self.used(key) - &amount {
            rest if rest > Decimal::default() => self.sums.insert(key, rest),
            _ => self.sums.remove(&key),
        };
        end
    }
}
