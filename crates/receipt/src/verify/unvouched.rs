//! The receipts since the last checkpoint. Their own signatures are checked only when something
//! fails, to find the first bad one.

use std::collections::VecDeque;

use portcullis_gate_core::signing::PublicKey;

use super::{Failure, Fault};
use crate::Receipt;

/// How many bytes of receipts wait for a checkpoint. Past that, the oldest are checked at once.
const CAPACITY: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct Unvouched {
    waiting: VecDeque<Claimed>,
    bytes: usize,
}

/// A receipt, where it stood and the key that should have signed it.
#[derive(Debug)]
pub struct Claimed {
    pub receipt: Receipt,
    pub seq: u64,
    pub line: u64,
    pub key: PublicKey,
}

impl Unvouched {
    pub fn push(&mut self, claimed: Claimed) -> Result<(), Failure> {
        self.bytes += claimed.size();
        self.waiting.push_back(claimed);
        while self.bytes > CAPACITY
            && let Some(oldest) = self.waiting.pop_front()
        {
            self.bytes -= oldest.size();
            oldest.check()?;
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
        self.bytes = 0;
    }

    pub fn first_forgery(&self) -> Option<Failure> {
        self.waiting.iter().find_map(|each| each.check().err())
    }
}

impl Claimed {
    pub fn check(&self) -> Result<(), Failure> {
        if self.receipt.is_signed_by(&self.key) {
            return Ok(());
        }
        Err(Failure {
            line: self.line,
            receipt: Some(self.seq),
            cause: Fault::BadSignature,
        })
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.receipt.bytes.len()
    }
}
