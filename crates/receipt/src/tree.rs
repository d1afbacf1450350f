//! The Merkle tree of RFC 6962, built in one pass with a few hashes in memory.

use std::ops::Range;

use portcullis_gate_core::Digest;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The right edge of a tree: enough to extend it and to give its root.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Frontier {
    size: u64,
    /// The root of one full subtree for each bit set in `size`, largest first.
    hashes: Vec<Digest>,
}

impl Frontier {
    /// How many leaves the tree has.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Appends a leaf's hash.
    pub fn push(&mut self, leaf: Digest) {
        self.push_subtree(0, leaf);
    }

    /// The tree's root.
    pub fn root(&self) -> Digest {
        let smallest_first = self.hashes.iter().rev().copied();
        smallest_first
            .reduce(|right, left| node_hash(&left, &right))
            .unwrap_or_else(|| Digest::of(""))
    }

    /// One that was read back might have the right root and yet not extend to the right tree.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.hashes.len() == self.size.count_ones() as usize
    }

    /// Appends the leaves that a gap stands for. False if it does not start here, or is malformed.
    #[must_use]
    pub fn push_gap(&mut self, gap: &Gap) -> bool {
        let fits = gap.from == self.size && gap.is_well_formed();
        if fits {
            for (height, hash) in gap.subtrees() {
                self.push_subtree(height, hash);
            }
        }
        fits
    }

    /// Appends a full subtree of `2^height` leaves, to a tree whose size is a multiple of that.
    pub(crate) fn push_subtree(&mut self, height: u32, mut hash: Digest) {
        for _ in 0..(self.size >> height).trailing_ones() {
            if let Some(left) = self.hashes.pop() {
                hash = node_hash(&left, &hash);
            }
        }
        self.hashes.push(hash);
        self.size = self.size.saturating_add(1 << height);
    }
}

/// Leaves that are left out, as the roots of the fewest full subtrees that cover them.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Gap {
    /// The first leaf.
    pub from: u64,
    /// The first leaf after the gap.
    pub to: u64,
    hashes: Vec<Digest>,
}

impl Gap {
    /// No leaves yet.
    pub fn starting_at(from: u64) -> Self {
        Self {
            from,
            to: from,
            hashes: Vec::new(),
        }
    }

    /// Appends a leaf's hash.
    pub fn push(&mut self, leaf: Digest) {
        self.push_subtree(0, leaf);
    }

    /// Appends the gap that starts where this one ends.
    pub fn extend(&mut self, next: &Self) {
        for (height, hash) in next.subtrees() {
            self.push_subtree(height, hash);
        }
    }

    /// The height and root of each subtree, from left to right.
    pub(crate) fn subtrees(&self) -> impl Iterator<Item = (u32, Digest)> {
        heights(self.from..self.to).zip(self.hashes.iter().copied())
    }

    fn is_well_formed(&self) -> bool {
        self.from < self.to && heights(self.from..self.to).count() == self.hashes.len()
    }

    fn push_subtree(&mut self, height: u32, mut hash: Digest) {
        self.to = self.to.saturating_add(1 << height);
        let fitting = (self.to - self.from).checked_ilog2().unwrap_or_default();
        for _ in height..self.to.trailing_zeros().min(fitting) {
            if let Some(left) = self.hashes.pop() {
                hash = node_hash(&left, &hash);
            }
        }
        self.hashes.push(hash);
    }
}

/// The heights of the fewest full subtrees that cover these leaves, from left to right.
fn heights(mut leaves: Range<u64>) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let fitting = leaves.end.checked_sub(leaves.start)?.checked_ilog2()?;
        let height = fitting.min(leaves.start.trailing_zeros());
        leaves.start += 1 << height;
        Some(height)
    })
}

/// The hash of the leaf whose entry is these parts, joined.
pub fn leaf_hash(entry: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new_with_prefix([0]);
    for part in entry {
        hasher.update(part);
    }
    Digest(hasher.finalize().into())
}

pub(crate) fn node_hash(left: &Digest, right: &Digest) -> Digest {
    let hasher = Sha256::new_with_prefix([1]).chain_update(left.0);
    Digest(hasher.chain_update(right.0).finalize().into())
}
