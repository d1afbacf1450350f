//! The inclusion and consistency proofs of RFC 6962, and their C2SP text forms.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use portcullis_gate_core::Digest;

use crate::tree::{Gap, node_hash};
use crate::{Checkpoint, Frontier};

/// Builds a proof from one pass over a tree's leaves.
#[derive(Debug)]
pub struct Prover {
    subtrees: Vec<(Range<u64>, Frontier)>,
    next: u64,
}

impl Prover {
    /// For the proof that leaf `index` is in the tree of `size` leaves.
    pub fn inclusion(index: u64, size: u64) -> Self {
        Self::of(inclusion_path(index, size))
    }

    /// For the proof that the tree of `size` leaves extends that of the first `old`.
    pub fn consistency(old: u64, size: u64) -> Self {
        Self::of(consistency_path(old, size))
    }

    fn of(path: Vec<Range<u64>>) -> Self {
        let empty = path.into_iter().map(|leaves| (leaves, Frontier::default()));
        Self {
            subtrees: empty.collect(),
            next: 0,
        }
    }

    /// Takes the next leaf's hash, starting with leaf 0.
    pub fn push(&mut self, leaf: Digest) {
        self.push_subtree(0, leaf);
    }

    /// Takes the leaves of a gap. A proof that needs some of them apart from the others will not hold.
    pub fn push_gap(&mut self, gap: &Gap) {
        for (height, hash) in gap.subtrees() {
            self.push_subtree(height, hash);
        }
    }

    fn push_subtree(&mut self, height: u32, hash: Digest) {
        let mut subtrees = self.subtrees.iter_mut();
        if let Some((_, tree)) = subtrees.find(|(leaves, _)| leaves.contains(&self.next)) {
            tree.push_subtree(height, hash);
        }
        self.next = self.next.saturating_add(1 << height);
    }

    /// The proof, once every leaf has been pushed.
    pub fn finish(self) -> Vec<Digest> {
        self.subtrees.iter().map(|(_, tree)| tree.root()).collect()
    }
}

/// Whether `proof` shows that `leaf` is at `index` in the checkpoint's tree.
#[must_use]
pub fn includes(tree: &Checkpoint, index: u64, leaf: Digest, proof: &[Digest]) -> bool {
    let path = inclusion_path(index, tree.size);
    let root = path.iter().zip(proof).fold(leaf, |below, (leaves, hash)| {
        if leaves.start > index {
            node_hash(&below, hash)
        } else {
            node_hash(hash, &below)
        }
    });
    index < tree.size && path.len() == proof.len() && root == tree.root
}

/// Whether `proof` shows that the tree of `new` only appends to that of `old`.
#[must_use]
pub fn extends(new: &Checkpoint, old: &Checkpoint, proof: &[Digest]) -> bool {
    let path = consistency_path(old.size, new.size);
    if old.origin != new.origin || old.size > new.size || path.len() != proof.len() {
        return false;
    }
    if old.size == 0 {
        return old.describes(&Frontier::default());
    }
    // Unless the old tree is itself a subtree of the new, the proof starts with its last subtree.
    let mut steps = path.iter().zip(proof).peekable();
    let last_old = steps.next_if(|(leaves, _)| leaves.end == old.size);
    let mut old_root = last_old.map_or(old.root, |(_, hash)| *hash);
    let mut new_root = old_root;
    for (leaves, hash) in steps {
        if leaves.start >= old.size {
            new_root = node_hash(&new_root, hash);
        } else {
            old_root = node_hash(hash, &old_root);
            new_root = node_hash(hash, &new_root);
        }
    }
    old_root == old.root && new_root == new.root
}

/// An inclusion proof and its checkpoint, in the `tlog-proof` format.
pub fn portable(index: u64, proof: &[Digest], note: &str) -> String {
    let hashes = in_base64(proof);
    format!("c2sp.org/tlog-proof@v1\nindex {index}\n{hashes}\n{note}")
}

/// A consistency proof and its checkpoint, as the body of a witness's `add-checkpoint` request.
pub fn for_witness(old: u64, proof: &[Digest], note: &str) -> String {
    format!("old {old}\n{}\n{note}", in_base64(proof))
}

fn in_base64(proof: &[Digest]) -> String {
    let line = |hash: &Digest| BASE64_STANDARD.encode(hash.0) + "\n";
    proof.iter().map(line).collect()
}

/// The siblings on the way from a leaf to the root.
fn inclusion_path(index: u64, size: u64) -> Vec<Range<u64>> {
    let (mut path, _) = descend(size, index, |leaves| leaves.end - leaves.start <= 1);
    path.reverse();
    path
}

/// The old tree's last full subtree, unless that is all of it, then its siblings up to the root.
fn consistency_path(old: u64, size: u64) -> Vec<Range<u64>> {
    if old == 0 || old > size {
        return Vec::new();
    }
    let (mut path, last_old) = descend(size, old - 1, |leaves| leaves.end == old);
    if last_old.start > 0 {
        path.push(last_old);
    }
    path.reverse();
    path
}

/// Walks from the root towards a leaf, and gives the siblings passed and the subtree arrived at.
fn descend(
    size: u64,
    leaf: u64,
    arrived: impl Fn(&Range<u64>) -> bool,
) -> (Vec<Range<u64>>, Range<u64>) {
    let (mut siblings, mut here) = (Vec::new(), 0..size);
    while !arrived(&here) {
        let middle = here.start + (1 << (here.end - here.start - 1).ilog2());
        let (left, right) = (here.start..middle, middle..here.end);
        let (next, sibling) = if leaf < middle {
            (left, right)
        } else {
            (right, left)
        };
        siblings.push(sibling);
        here = next;
    }
    (siblings, here)
}
