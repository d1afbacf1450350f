//! Checking the receipts that an export leaves out, since its verifier cannot.

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::PublicKey;
use portcullis_receipt::{Body, Event, Receipt};

/// Follows one log. What is left out must lead, link by link, to a receipt that is signed.
#[derive(Default)]
pub(super) struct Omissions {
    /// The last receipt's id, and whether it was left out.
    last: Option<(Digest, bool)>,
    /// From the last key receipt, which every export includes.
    key: Option<PublicKey>,
}

impl Omissions {
    /// False if this receipt does not follow the last, and one of the two is left out.
    pub fn follow(&mut self, receipt: &Receipt, body: Option<&Body>, is_omitted: bool) -> bool {
        if let Some(Event::Key(change)) = body.map(|body| &body.event) {
            self.key = Some(change.key.receipt);
        }
        let last = self.last.replace((receipt.id(), is_omitted));
        last.filter(|(_, was_omitted)| is_omitted || *was_omitted)
            .is_none_or(|(id, _)| body.is_some_and(|body| body.prev == id))
    }

    /// Whether the log's key signed this receipt.
    pub fn is_signed(&self, receipt: &Receipt) -> bool {
        self.key.is_some_and(|key| receipt.is_signed_by(&key))
    }

    /// The next receipt comes after archived ones.
    pub fn skip(&mut self) {
        self.last = None;
    }
}
