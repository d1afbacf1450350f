//! The full check of an export: that it is authentic, and that what it records was in order.

mod chains;
mod documents;
mod finding;
mod history;
mod holds;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::BufRead;

use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::Decision;
use portcullis_receipt::export::citations;
use portcullis_receipt::verify::{Checks, Failure, Item, Summary};
use portcullis_receipt::{Body, Disclosed, Event, LogKey, place};
use serde::Serialize;

use self::chains::{Chains, Moment};
use self::documents::Documents;
pub use self::finding::Finding;
pub use self::history::History;
use self::holds::Holds;
pub use self::replay::Replay;

/// How far apart two gates' receipts of one moment may be dated: the difference of their clocks, and
/// the wait for a commit.
pub const MAX_SKEW: Millis = 60_000;

/// How many bytes of documents and disclosed values an export may hold.
const MOST_HELD: usize = 1 << 30;

/// Checks an export against log 0's published key, and stops at the first thing wrong.
pub fn audit(
    export: impl BufRead,
    key: &LogKey,
    checks: Checks,
) -> Result<Report, Failure<Finding>> {
    let (report, history) = History::audit(export, key, checks)?;
    history.finish().map(|()| report)
}

/// What a sound export shows.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The logs, and how much of them the export holds.
    #[serde(flatten)]
    pub log: Summary,
    /// How many calls were allowed, with or without an approval.
    pub allowed: u64,
    /// How many times a call was held.
    pub held: u64,
    /// How many calls were denied.
    pub denied: u64,
    /// How many held calls ran. Each had its approvals.
    pub approved: u64,
    /// How many held calls were handed to a host's own prompt, whose answer no receipt records.
    pub delegated: u64,
    /// The calls whose values were disclosed.
    pub disclosed: Vec<Examined>,
}

/// A call whose disclosed values match its receipt.
#[derive(Debug, Serialize)]
pub struct Examined {
    /// Its receipt's place.
    pub seq: u64,
    /// Its tool, or else its method.
    pub call: String,
    /// What was decided.
    pub decision: Effect,
    /// What was disclosed.
    #[serde(flatten)]
    pub values: Disclosed,
    /// What came of deciding it again, if everything was disclosed.
    pub replay: Option<Replay>,
}

#[derive(Default)]
struct Audit {
    documents: Documents,
    chains: Chains,
    holds: Holds,
    /// The time of each log's last receipt.
    times: BTreeMap<u32, Millis>,
    /// The bytes of documents and disclosed values so far.
    held: usize,
    /// The latest decision, which a disclosure may follow.
    last: Option<(u64, Box<Decision>)>,
    report: Report,
}

impl Audit {
    /// On a finding, also gives the receipt that it concerns, if any.
    fn take(&mut self, item: Item) -> Result<(), (Option<u64>, Finding)> {
        match item {
            Item::Receipt(at, id, body) => self.receipt(at, id, body).map_err(|f| (Some(at), f)),
            Item::Document(document) => self
                .hold_on_to(document.text.len())
                .and_then(|()| self.documents.add(document))
                .map_err(|finding| (None, finding)),
            Item::Disclosed(values) => {
                let at = self.last.as_ref().map(|(at, _)| *at);
                self.disclosed(values).map_err(|finding| (at, finding))
            }
        }
    }

    fn hold_on_to(&mut self, bytes: usize) -> Result<(), Finding> {
        self.held += bytes;
        (self.held <= MOST_HELD)
            .then_some(())
            .ok_or(Finding::TooLarge)
    }

    fn receipt(&mut self, seq: u64, id: Digest, body: Body) -> Result<(), Finding> {
        let Body { time, event, .. } = body;
        if self.times.insert(place::log(seq), time) > Some(time) {
            return Err(Finding::Backdated);
        }
        citations(&event)
            .try_for_each(|(kind, digest)| self.documents.text(kind, digest).map(drop))?;
        match event {
            Event::Decision(decision) => {
                self.chains
                    .check(&decision, Moment { seq, time }, &self.documents)?;
                self.holds.decided(seq, id, time, &decision)?;
                self.report.count(&decision);
                self.last = Some((seq, decision));
                Ok(())
            }
            Event::Outcome(outcome) => {
                self.holds.ended(&outcome);
                Ok(())
            }
            Event::Approval(approval) => self.holds.answered(&approval, time),
            Event::Cancellation { hold } => self.holds.cancelled(&hold, time),
            Event::Revocation { link } => self.chains.revoke(link, Moment { seq, time }),
            Event::Policy(_)
            | Event::Stop(_)
            | Event::Pin(_)
            | Event::Operator(_)
            | Event::Member(_)
            | Event::Archive(_)
            | Event::LabelsCleared(_)
            | Event::Access(_)
            | Event::Key(_)
            | Event::MergeReview(_)
            | Event::FixProof(_) => Ok(()),
        }
    }

    fn disclosed(&mut self, values: Disclosed) -> Result<(), Finding> {
        let Some((seq, decision)) = self.last.take() else {
            return Ok(());
        };
        let parts = [Some(&values.arguments), values.facts.as_ref()];
        self.hold_on_to(
            parts
                .into_iter()
                .flatten()
                .map(|it| it.to_string().len())
                .sum(),
        )?;
        let replay = self.replay(seq, &decision, &values)?;
        self.report.disclosed.push(Examined {
            seq,
            call: decision.tool.unwrap_or(decision.method),
            decision: decision.decision,
            values,
            replay,
        });
        Ok(())
    }
}

impl Report {
    fn count(&mut self, decision: &Decision) {
        match decision.decision {
            Effect::Allow => {
                self.allowed += 1;
                self.approved += u64::from(decision.hold.is_some());
            }
            Effect::Hold => {
                self.held += 1;
                self.delegated += u64::from(decision.releases());
            }
            Effect::Deny => self.denied += 1,
        }
    }
}
