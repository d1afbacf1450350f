//! The decisions of the past, for drafting a policy and for trying one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use portcullis_gate_core::{Call, Digest, Millis, Policy};
use portcullis_judge::Facts;
use portcullis_judge::replay::{Gap, Record, Replay};
use portcullis_receipt::event::Decision;
use portcullis_receipt::{Event, place};
use portcullis_store::{Entry, Extent, Order, Walk};
use serde::Deserialize;

use super::Desk;
use crate::Private;
use crate::error::Result;
use crate::links::DiskLinks;

/// How many receipts are read at a time.
const READ_AHEAD: usize = 512;
/// How many versions of a policy its history goes back.
const MOST_VERSIONS: usize = 10_000;

/// Which decisions to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct HistoryFilter {
    /// Those from this time on.
    pub since: Option<Millis>,
    /// Those made under any version of the policy with this path or name.
    pub under: Option<String>,
    /// Those of this agent.
    pub agent: Option<String>,
    /// Those of calls to this server.
    pub server: Option<String>,
}

/// The decisions of every gate, oldest first. It holds a few hundred at a time.
pub struct History {
    /// How many receipts so far could not be read at all.
    pub unreadable: u64,
    /// Before this, there may be calls that it does not give.
    start: Millis,
    filter: HistoryFilter,
    versions: BTreeSet<Digest>,
    walk: Walk,
}

impl Desk {
    /// Another desk on the same home, for another thread.
    pub fn reopen(&self) -> Result<Self> {
        Ok(Self {
            store: self.home().connect()?,
            committer: Arc::clone(&self.committer),
        })
    }

    /// The decisions up to now.
    pub fn history(&self, filter: HistoryFilter) -> Result<History> {
        let (mut starts, mut start) = (Vec::new(), Millis::MIN);
        if let Some(since) = filter.since {
            for Extent { places, .. } in self.store.extents()? {
                let first = self.store.place_at(places, since)?;
                if place::seq(first) > 0 {
                    start = since;
                }
                starts.push(first..first);
            }
        }
        let mut history = History {
            start,
            unreadable: 0,
            filter,
            versions: BTreeSet::new(),
            walk: Walk::new(starts, Order::OldestFirst, READ_AHEAD),
        };
        history.catch_up(self)?;
        Ok(history)
    }

    /// The decision at one place, if it is one.
    pub fn record(&self, seq: u64) -> Result<Option<Record>> {
        let place = std::iter::once(seq..seq + 1).collect();
        let mut walk = Walk::new(place, Order::OldestFirst, 1).with_values(self.now()?);
        let entry = walk.next(&self.store)?;
        Ok(
            entry.and_then(|entry| match entry.receipt.body().ok()?.event {
                Event::Decision(decision) => Some(record(entry, *decision, Millis::MAX)),
                _ => None,
            }),
        )
    }

    /// The digests that the policy with this path or name has had, at any gate.
    pub fn versions(&self, policy: &str) -> Result<BTreeSet<Digest>> {
        let loads = self.store.policy_loads(policy, MOST_VERSIONS)?;
        Ok(loads.iter().filter_map(|it| it.load.policy).collect())
    }

    /// A document that a receipt cites, as a [`Replay`] asks for it.
    pub fn fetch(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        Ok(self.store.document(digest)?.map(|document| document.bytes))
    }
}

impl History {
    /// The next decision, unless all up to the last catching up have been given.
    pub fn next(&mut self, desk: &Desk) -> Result<Option<Record>> {
        while let Some(entry) = self.walk.next(&desk.store)? {
            if entry.follows_gap {
                self.start = self.start.max(entry.time);
            }
            let Ok(body) = entry.receipt.body() else {
                self.unreadable += 1;
                continue;
            };
            if let Event::Decision(decision) = body.event
                && self.wants(&decision)
            {
                return Ok(Some(record(entry, *decision, self.start)));
            }
        }
        Ok(None)
    }

    /// Takes in the receipts that have been written since.
    pub fn catch_up(&mut self, desk: &Desk) -> Result<()> {
        let rest = self.walk.rest().into_iter();
        let reached: BTreeMap<_, _> = rest.map(|it| (place::log(it.start), it.start)).collect();
        let ranges = desk.store.extents()?.into_iter().map(|extent| {
            let log = place::log(extent.places.start);
            reached.get(&log).copied().unwrap_or(place::of(log, 0))..extent.places.end
        });
        // A load's receipt comes before those that cite it, so the versions are read second.
        if let Some(policy) = &self.filter.under {
            self.versions = desk.versions(policy)?;
        }
        self.walk =
            Walk::new(ranges.collect(), Order::OldestFirst, READ_AHEAD).with_values(desk.now()?);
        Ok(())
    }

    fn wants(&self, decision: &Decision) -> bool {
        let HistoryFilter {
            under,
            agent,
            server,
            ..
        } = &self.filter;
        (under.is_none()
            || decision
                .policy
                .is_some_and(|it| self.versions.contains(&it)))
            && agent.as_ref().is_none_or(|agent| *agent == decision.agent)
            && (server.is_none() || *server == decision.server)
    }
}

/// A replay under a candidate with this path or name.
pub fn replay(candidate: Policy, name: &str) -> Replay {
    let folder = Path::new(name).parent().filter(|it| it.is_absolute());
    let folder = folder.and_then(Path::to_str).map(Into::into);
    Replay::new(candidate, folder, Box::new(DiskLinks::default()))
}

fn record(entry: Entry, decision: Decision, whole_since: Millis) -> Record {
    let kept = entry.kept.ok_or(Gap::Expired);
    Record {
        seq: entry.seq,
        id: entry.receipt.id(),
        time: entry.time,
        whole_since,
        values: kept.and_then(|bytes| values(&decision, &bytes).ok_or(Gap::Damaged)),
        decision,
    }
}

fn values(decision: &Decision, kept: &[u8]) -> Option<(Call, Facts)> {
    let private = Private::opened(kept, decision)?;
    let facts = Facts::deserialize(&private.facts).ok()?;
    let call = decision.call(private.arguments, facts.cwd.clone());
    Some((call, facts))
}

impl Private {
    /// The values kept beside a decision, if they are those that it commits to.
    pub fn opened(kept: &[u8], decision: &Decision) -> Option<Self> {
        let private = Self::decode(kept).ok()?;
        (private.opening().commitment() == decision.commitment).then_some(private)
    }
}
