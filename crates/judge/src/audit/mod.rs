//! The full check of an export: that it is authentic, and that what it records was in order.

mod chains;
mod documents;
mod finding;
mod holds;
mod replay;
#[cfg(test)]
mod tests;

use std::io::BufRead;

use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::Decision;
use portcullis_receipt::export::citations;
use portcullis_receipt::verify::{Checks, Failure, Item, Summary, Verifier};
use portcullis_receipt::{Body, Disclosed, Event, LogKey};
use serde::Serialize;

use self::chains::Chains;
use self::documents::Documents;
pub use self::finding::Finding;
use self::holds::Holds;
pub use self::replay::Replay;

/// Checks an export against the log's published key, and stops at the first thing wrong.
pub fn audit(
    export: impl BufRead,
    key: &LogKey,
    checks: Checks,
) -> Result<Report, Failure<Finding>> {
    let mut verifier = Verifier::new(export, key, checks).map_err(Failure::convert)?;
    let mut audit = Audit::default();
    while let Some(item) = verifier.next_item().map_err(Failure::convert)? {
        let (seq, outcome) = match item {
            Item::Receipt(id, body) => (Some(body.seq), audit.receipt(id, body)),
            Item::Document(document) => (None, audit.documents.add(document)),
            Item::Disclosed(values) => (
                audit.last.as_ref().map(|(seq, _)| *seq),
                audit.disclosed(values),
            ),
        };
        outcome.map_err(|finding| verifier.blame(seq, finding))?;
    }
    Ok(Report {
        log: verifier.finish().map_err(Failure::convert)?,
        ..audit.report
    })
}

/// What a sound export shows.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The log, and how much of it the export holds.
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
    /// Its receipt.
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
    time: Option<Millis>,
    /// The latest decision, which a disclosure may follow.
    last: Option<(u64, Box<Decision>)>,
    report: Report,
}

impl Audit {
    fn receipt(
        &mut self,
        id: Digest,
        Body {
            seq, time, event, ..
        }: Body,
    ) -> Result<(), Finding> {
        if self.time.replace(time) > Some(time) {
            return Err(Finding::Backdated);
        }
        citations(&event)
            .try_for_each(|(kind, digest)| self.documents.text(kind, digest).map(drop))?;
        match event {
            Event::Decision(decision) => {
                self.chains.check(&decision, time, &self.documents)?;
                self.holds.decided(seq, id, time, &decision)?;
                self.report.count(&decision);
                self.last = Some((seq, decision));
                Ok(())
            }
            Event::Outcome(outcome) => self.holds.ended(&outcome),
            Event::Approval(approval) => self.holds.answered(&approval, time),
            Event::Cancellation { hold } => self.holds.cancelled(&hold, time),
            Event::Revocation { link } => {
                self.chains.revoked.insert(link);
                Ok(())
            }
            Event::Policy(_)
            | Event::Stop(_)
            | Event::Pin(_)
            | Event::Operator(_)
            | Event::Member(_)
            | Event::LabelsCleared(_)
            | Event::Key(_)
            | Event::MergeReview(_)
            | Event::FixProof(_) => Ok(()),
        }
    }

    fn disclosed(&mut self, values: Disclosed) -> Result<(), Finding> {
        let Some((seq, decision)) = self.last.take() else {
            return Ok(());
        };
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
