//! What a call's release leaves in its session.

use std::collections::BTreeSet;
use std::sync::Arc;

use portcullis_capability::Chain;
use portcullis_gate_core::provenance::spoken;
use portcullis_gate_core::{Call, Digest, Effect, Memory};
use portcullis_judge::Assessment;
use portcullis_receipt::event::Recalled;

use super::{ECHO_WINDOW, Lesson, MAX_CALL_VALUES, SessionKey, bearer};
use crate::Snapshot;
use crate::error::Result;
use crate::ledger::Ledger;

/// Worked out before the write lock is taken. It is empty under a policy that remembers nothing.
#[derive(Default)]
pub(crate) struct Traces {
    labels: BTreeSet<String>,
    /// The values in the call, which a result must not turn into trusted ones.
    said: Vec<Digest>,
    /// What the call's result can teach.
    pub lesson: Option<Box<Lesson>>,
}

impl Traces {
    pub fn new(
        secret: &[u8; 32],
        snapshot: &Arc<Snapshot>,
        call: &Call,
        chain: Option<&Chain>,
        assessment: &Assessment,
    ) -> Self {
        let labels = assessment.labels.clone();
        if assessment.verdict.effect == Effect::Deny || !snapshot.wants_results() {
            return Self {
                labels,
                ..Self::default()
            };
        }
        let session = SessionKey::of(secret, call, chain);
        let forms = spoken(&call.arguments);
        let said = if forms.len() > MAX_CALL_VALUES {
            vec![session.said_too_much()]
        } else {
            forms.iter().map(|form| session.said(form)).collect()
        };
        let lesson = Lesson::new(snapshot, session, assessment.feeds.clone());
        Self {
            labels,
            said,
            lesson: lesson.map(Box::new),
        }
    }

    /// Writes them, in the transaction of the receipt `seq` that releases the call.
    pub fn leave(
        &self,
        ledger: &Ledger<'_>,
        call: &Call,
        chain: Option<&Chain>,
        seq: u64,
    ) -> Result<()> {
        for label in &self.labels {
            ledger
                .tx
                .add_label(bearer(call, chain), label, ledger.log, seq)?;
        }
        ledger.remember(Digest::default(), &self.said, ECHO_WINDOW)
    }

    /// The names that the receipt of a decision on this `memory` cites, if there are any.
    pub fn cited(&self, memory: &Memory, is_released: bool) -> Option<Recalled> {
        let recalled = Recalled {
            labels: memory.labels.iter().cloned().collect(),
            sources: memory.values.keys().cloned().collect(),
            adds: self
                .labels
                .iter()
                .filter(|_| is_released)
                .cloned()
                .collect(),
        };
        Some(recalled).filter(|it| *it != Recalled::default())
    }
}
