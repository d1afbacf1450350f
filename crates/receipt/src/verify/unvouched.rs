//! A log's receipts since its last checkpoint. A later checkpoint must vouch for them; they are kept
//! only so that, when something fails, their own signatures can show the first bad one.

use std::ops::Range;

use portcullis_gate_core::signing::PublicKey;

use crate::Receipt;

#[derive(Debug, Default)]
pub struct Unvouched {
    /// Their lines, end to end.
    text: Vec<u8>,
    receipts: Vec<(Range<usize>, Spot)>,
}

/// Where a receipt stood, and the key that should have signed it.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub place: u64,
    pub line: u64,
    pub key: PublicKey,
}

impl Unvouched {
    /// Gives the bytes by which its memory grew.
    pub fn push(&mut self, line: &[u8], spot: Spot) -> usize {
        let (start, before) = (self.text.len(), self.text.capacity());
        self.text.extend_from_slice(line);
        self.receipts.push((start..self.text.len(), spot));
        self.text.capacity() - before
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.receipts.clear();
    }

    /// The first with a bad signature.
    pub fn forgery(&self) -> Option<Spot> {
        let mut receipts = self.receipts.iter();
        let line = |span: &Range<usize>| self.text.get(span.clone()).unwrap_or_default();
        let (_, spot) = receipts.find(|(span, spot)| !spot.is_signed(line(span)))?;
        Some(*spot)
    }
}

impl Spot {
    #[must_use]
    pub fn is_signed(&self, line: &[u8]) -> bool {
        Receipt::from_line(line).is_some_and(|receipt| receipt.is_signed_by(&self.key))
    }
}
