//! The signed statement that receipts were moved to an archive, without which their absence from a
//! log is a fault.

use portcullis_gate_core::{Digest, Millis};
use serde::{Deserialize, Serialize};

use crate::Frontier;
use crate::tree::Gap;

/// Old receipts were written to a file, and may be pruned.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Archive {
    /// It counts the archives, from 1.
    pub number: u32,
    /// The file holds receipts dated before this.
    pub before: Millis,
    /// What this archive and the earlier ones have taken from each log, in the order of the logs.
    pub cuts: Vec<Cut>,
}

/// Exactly which receipts of one log are archived.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Cut {
    /// The log's number.
    pub log: u32,
    /// The size of the log up to its last archived receipt.
    pub size: u64,
    /// Its root at that size.
    pub root: Digest,
    /// How many receipts are archived.
    pub receipts: u64,
    /// A running digest of their ranges, so that none of the receipts between can be taken too.
    pub ranges: Digest,
}

impl Archive {
    /// How many receipts this archive and the earlier ones have taken.
    pub fn receipts(&self) -> u64 {
        let counts = self.cuts.iter().map(|cut| cut.receipts);
        counts.fold(0, u64::saturating_add)
    }
}

impl Cut {
    /// Nothing of this log.
    pub fn of(log: u32) -> Self {
        Self {
            log,
            ..Self::default()
        }
    }

    /// Adds the next run of archived receipts, with which `tree` ends.
    pub fn add(&mut self, gap: &Gap, tree: &Frontier) {
        let (from, to) = (gap.from.to_be_bytes(), gap.to.to_be_bytes());
        self.ranges = Digest::of_parts(&[&self.ranges.0, &from, &to]);
        self.receipts += gap.to.saturating_sub(gap.from);
        (self.size, self.root) = (tree.size(), tree.root());
    }
}
