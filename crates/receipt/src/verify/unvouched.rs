//! The receipts since the last checkpoint. Their own signatures are checked only when something
//! fails, to find the first bad one.

use std::ops::Range;

use portcullis_gate_core::signing::PublicKey;

use super::{Failure, Fault};
use crate::Receipt;

/// How many bytes of receipts wait for a checkpoint. Past that, they are checked without one.
const CAPACITY: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct Unvouched {
    /// Their lines, end to end.
    text: Vec<u8>,
    receipts: Vec<(Range<usize>, Place)>,
}

/// Where a receipt stood, and the key that should have signed it.
#[derive(Debug)]
pub struct Place {
    pub seq: u64,
    pub line: u64,
    pub key: PublicKey,
}

impl Unvouched {
    pub fn push(&mut self, line: &[u8], place: Place) -> Result<(), Failure> {
        let start = self.text.len();
        self.text.extend_from_slice(line);
        self.receipts.push((start..self.text.len(), place));
        if self.text.len() > CAPACITY {
            self.check()?;
            self.clear();
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.receipts.clear();
    }

    /// Fails at the first bad signature.
    pub fn check(&self) -> Result<(), Failure> {
        let mut receipts = self.receipts.iter();
        receipts.try_for_each(|(span, place)| {
            place.check(self.text.get(span.clone()).unwrap_or_default())
        })
    }
}

impl Place {
    pub fn check(&self, line: &[u8]) -> Result<(), Failure> {
        if Receipt::from_line(line).is_some_and(|receipt| receipt.is_signed_by(&self.key)) {
            return Ok(());
        }
        Err(Failure {
            line: self.line,
            receipt: Some(self.seq),
            cause: Fault::BadSignature,
        })
    }
}
