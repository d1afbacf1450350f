//! Tool definitions are pinned on first sight.

use std::sync::Arc;

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::PublicKey;
use portcullis_judge::MAX_NAME_LENGTH;
use portcullis_receipt::Event;
use portcullis_receipt::event::PinAccepted;
use portcullis_schema::Tool;
use portcullis_store::Pin;

use crate::Gate;
use crate::error::Result;
use crate::ledger::Ledger;

impl Gate {
    /// Pins the tools of a server that are new, and notes those that have changed. A call does this
    /// for its own tool; doing it for a listing also catches a change before the first call.
    pub fn sight(&self, server: Option<&str>, tools: Vec<Arc<Tool>>) -> Result<()> {
        let server = server.unwrap_or_default().to_owned();
        self.committer.run(move |ledger| {
            tools
                .iter()
                .try_for_each(|tool| ledger.sight(&server, tool).map(drop))
        })
    }
}

impl Ledger<'_> {
    /// Whether this definition is the pinned one.
    pub fn sight(&self, server: &str, tool: &Tool) -> Result<bool> {
        // No call can have such a name, and an index could not take it.
        if server.len().max(tool.name().len()) > MAX_NAME_LENGTH {
            return Ok(false);
        }
        let offered = tool.digest();
        let mut known = self.tx.pin(server, tool.name())?;
        let is_news = |known: &Option<Pin>| known.as_ref().is_none_or(|pin| pin.offered != offered);
        if is_news(&known) {
            // Another gate may be pinning it at this moment.
            self.tx.lock_common()?;
            known = self.tx.pin(server, tool.name())?;
        }
        let pinned = known.as_ref().map_or(offered, |pin| pin.pinned);
        if is_news(&known) {
            self.tx
                .add_document(offered, "schema", tool.definition().as_bytes())?;
            self.tx.set_pin(&Pin {
                server: server.into(),
                tool: tool.name().into(),
                pinned,
                offered,
            })?;
        }
        Ok(pinned == offered)
    }

    /// Pins the definition that an operator was shown. False if the tool no longer offers that one.
    pub fn accept(
        &mut self,
        server: &str,
        tool: &str,
        shown: Digest,
        operator: PublicKey,
    ) -> Result<bool> {
        self.tx.lock_common()?;
        let Some(pin) = self
            .tx
            .pin(server, tool)?
            .filter(|pin| pin.offered == shown && pin.pinned != shown)
        else {
            return Ok(false);
        };
        self.tx.set_pin(&Pin {
            pinned: shown,
            ..pin
        })?;
        self.append(
            Event::Pin(PinAccepted {
                server: server.into(),
                tool: tool.into(),
                schema: shown,
                operator,
            }),
            None,
        )?;
        Ok(true)
    }
}
