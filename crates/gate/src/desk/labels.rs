//! Clearing the labels of sessions.

use portcullis_receipt::Event;
use portcullis_receipt::event::LabelsCleared;

use super::{Desk, Signer};
use crate::error::Result;

impl Desk {
    /// Removes the labels of one of an agent's sessions, or of all. False if there was none.
    pub fn clear_labels(
        &self,
        agent: &str,
        session: Option<&str>,
        signer: &Signer,
    ) -> Result<bool> {
        let cleared = LabelsCleared {
            agent: agent.into(),
            session: session.map(Into::into),
            operator: signer.key.public(),
        };
        self.committer.run(move |ledger| {
            let had_any = ledger
                .tx
                .clear_labels(&cleared.agent, cleared.session.as_deref())?;
            if had_any {
                ledger.append(Event::LabelsCleared(cleared), None)?;
            }
            Ok(had_any)
        })
    }
}
