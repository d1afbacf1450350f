//! Counts and running totals, for display.

use portcullis_gate_core::{Call, Decimal, Limit, Subject};
use portcullis_receipt::place;
use portcullis_store::{Enforcer, Extent, Tally};
use serde::{Deserialize, Serialize};

use super::Desk;
use crate::error::Result;
use crate::ledger::{bodies, tally};
use crate::policy::is_alive;
use crate::trial::{limit_key, totals_owner};

/// How many of a limit's totals are looked at.
const MOST_COUNTERS: usize = 500;

/// One running total of a limit.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Gauge {
    /// Whose it is, for a limit with `for_each`. An argument's value is absent once it has expired.
    pub part: Vec<Option<String>>,
    /// What has passed in the window.
    pub used: Decimal,
}

impl Desk {
    /// How often each rule gave each decision at any gate, and how many receipts that covers.
    /// Several entries may be about the same rule.
    pub fn tallies(&self) -> Result<(Vec<Tally>, u64)> {
        self.store.snapshot(|store| {
            let (mut tallies, mut size) = (store.tallies()?, 0);
            for Extent { places, .. } in store.extents()? {
                let checkpointed = store.checkpointed(place::log(places.start))?;
                let covered = checkpointed.map_or(places.start, |(end, _)| end);
                tallies.extend(tally(bodies(&store.receipts(covered..places.end)?)?));
                size += place::seq(places.end);
            }
            Ok((tallies, size))
        })
    }

    /// The totals of a limit of the policy named `policy`, fullest first.
    pub fn gauges(&self, policy: &str, limit: &Limit) -> Result<Vec<Gauge>> {
        let since = self.now()?.saturating_sub(limit.total.per);
        let mut gauges = Vec::new();
        for (counter, seq) in self.store.counters(
            limit_key(
                totals_owner(policy, self.store.is_fleet()),
                &limit.id,
                false,
            ),
            since,
            MOST_COUNTERS,
        )? {
            let call = if limit.for_each.is_empty() {
                None
            } else {
                self.call(seq)?
            };
            let value = |partition: &portcullis_gate_core::Partition| {
                partition.value(Subject::from(call.as_ref()?))
            };
            gauges.push(Gauge {
                part: limit.for_each.iter().map(value).collect(),
                used: self.store.used(counter, since)?,
            });
        }
        gauges.sort_by(|a, b| b.used.cmp(&a.used));
        Ok(gauges)
    }

    /// The call that a receipt decided. Its arguments are null once they have expired.
    pub fn call(&self, seq: u64) -> Result<Option<Call>> {
        let Some(decision) = self.decision(seq)? else {
            return Ok(None);
        };
        let private = self.private(seq)?;
        let cwd = private
            .as_ref()
            .and_then(|private| Some(private.facts.get("cwd")?.as_str()?.into()));
        let arguments = private.map(|private| private.arguments).unwrap_or_default();
        Ok(Some(decision.call(arguments, cwd)))
    }

    /// Who enforces a policy now, at this gate.
    pub fn enforcers(&self, policy: &str) -> Result<Vec<Enforcer>> {
        Ok(self
            .store
            .enforcers()?
            .into_iter()
            .filter(|it| it.log == self.log() && it.path == policy && is_alive(it))
            .collect())
    }
}
