//! An export: all or part of one log, as JSON Lines that end in a checkpoint and a seal.

use std::fmt;
use std::io::{self, Write};

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::{Domain, Signature};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::tree::Gap;
use crate::{Checkpoint, Disclosure, Event, Frontier, LogKeys, Receipt, VERSION};

/// The longest line that an export may have, in bytes.
pub const MAX_LINE: usize = 128 << 20;

/// Writes an export. Give it every receipt of the log in order, to include or to omit.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    origin: String,
    tree: Frontier,
    gap: Option<Gap>,
    /// The size of the last checkpoint written.
    vouched: u64,
    sealed: Sealed,
}

/// Something that receipts cite by digest.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Document {
    /// What it is, which says how its digest is computed.
    pub kind: DocumentKind,
    /// The digest that receipts cite.
    pub digest: Digest,
    /// Its content.
    pub text: String,
}

/// What a document is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DocumentKind {
    /// A policy with its includes.
    Policy,
    /// A tool's definition.
    Schema,
    /// The prover's statement.
    Proof,
    /// A capability's token, cited by the id of its last link.
    Capability,
}

/// The documents that an event cites, which an export of its receipt must hold.
pub fn citations(event: &Event) -> impl Iterator<Item = (DocumentKind, Digest)> {
    use DocumentKind::{Capability, Policy, Proof, Schema};

    let digests = match event {
        Event::Decision(call) => [
            call.policy,
            call.schema,
            call.proof,
            call.chain.last().copied(),
        ],
        Event::Policy(load) => [load.policy, None, None, None],
        Event::MergeReview(review) => [review.policy, None, None, None],
        Event::Pin(pin) => [None, Some(pin.schema), None, None],
        Event::Outcome(_)
        | Event::Approval(_)
        | Event::Cancellation { .. }
        | Event::Stop(_)
        | Event::Revocation { .. }
        | Event::Operator(_)
        | Event::Member(_)
        | Event::LabelsCleared(_)
        | Event::Key(_)
        | Event::FixProof(_) => [None; 4],
    };
    let kinds = [Policy, Schema, Proof, Capability].into_iter();
    kinds
        .zip(digests)
        .filter_map(|(kind, digest)| Some((kind, digest?)))
}

/// Every line but a receipt's, which has [a fixed frame](Receipt::to_line).
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    Export { v: u32, origin: String },
    Gap(Gap),
    Document(Document),
    Disclosure(Disclosure),
    Checkpoint(String),
    Seal(Signature),
}

/// The running digest that the seal signs. It leaves out the receipts, which the last checkpoint
/// covers, so that they are hashed only once.
#[derive(Debug, Default)]
pub(crate) struct Sealed(Sha256);

impl<W: Write> Writer<W> {
    /// Starts an export of the log named `origin`.
    pub fn new(out: W, origin: &str) -> io::Result<Self> {
        let mut writer = Self {
            out,
            origin: origin.into(),
            tree: Frontier::default(),
            gap: None,
            vouched: 0,
            sealed: Sealed::default(),
        };
        writer.line(&Line::Export {
            v: VERSION,
            origin: origin.into(),
        })?;
        Ok(writer)
    }

    /// The tree of the receipts included or omitted so far.
    pub fn tree(&self) -> &Frontier {
        &self.tree
    }

    /// Includes the next receipt. Key changes must all be included.
    pub fn receipt(&mut self, receipt: &Receipt) -> io::Result<()> {
        self.end_gap()?;
        self.tree.push(receipt.leaf());
        self.write(&receipt.to_line())
    }

    /// Leaves the next receipt out. A run of them takes at most 128 hashes.
    pub fn omit(&mut self, receipt: &Receipt) {
        let (leaf, seq) = (receipt.leaf(), self.tree.size());
        let gap = self.gap.get_or_insert_with(|| Gap::starting_at(seq));
        gap.push(leaf);
        self.tree.push(leaf);
    }

    /// Ends a run of omitted receipts here, so that a verifier can compute the root at this size.
    pub fn end_gap(&mut self) -> io::Result<()> {
        match self.gap.take() {
            Some(gap) => self.line(&Line::Gap(gap)),
            None => Ok(()),
        }
    }

    /// Adds a document, which must come before the first receipt that cites it.
    pub fn document(&mut self, document: Document) -> io::Result<()> {
        self.line(&Line::Document(document))
    }

    /// Discloses values of the decision just included.
    pub fn disclosure(&mut self, disclosure: Disclosure) -> io::Result<()> {
        self.line(&Line::Disclosure(disclosure))
    }

    /// Adds a checkpoint that was signed when the log had the present size.
    pub fn checkpoint(&mut self, note: String) -> io::Result<()> {
        self.end_gap()?;
        self.vouched = self.tree.size();
        self.line(&Line::Checkpoint(note))
    }

    /// Ends the export with the log's present keys. If no checkpoint of the whole tree has been
    /// added, this signs one.
    pub fn seal(mut self, keys: &LogKeys) -> io::Result<()> {
        if self.vouched < self.tree.size() {
            self.checkpoint(Checkpoint::sign(&self.origin, &self.tree, keys))?;
        }
        let seal = keys.receipt.sign(Domain::Seal, &self.sealed.digest().0);
        self.line(&Line::Seal(seal))?;
        self.out.flush()
    }

    fn line(&mut self, line: &Line) -> io::Result<()> {
        let bytes = serde_json::to_vec(line)?;
        self.sealed.add(&bytes);
        self.write(&bytes)
    }

    fn write(&mut self, line: &[u8]) -> io::Result<()> {
        if line.len() > MAX_LINE {
            let limit = MAX_LINE >> 20;
            return Err(io::Error::other(format!("a line is over {limit} MiB")));
        }
        self.out.write_all(line)?;
        self.out.write_all(b"\n")
    }
}

impl Sealed {
    pub fn add(&mut self, line: &[u8]) {
        self.0.update(line);
        self.0.update(b"\n");
    }

    pub fn digest(&self) -> Digest {
        Digest(self.0.clone().finalize().into())
    }
}

impl fmt::Display for DocumentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Policy => "policy",
            Self::Schema => "tool definition",
            Self::Proof => "proof",
            Self::Capability => "capability",
        })
    }
}
