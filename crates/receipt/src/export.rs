//! An export: all or part of a log, or of a fleet's logs, as JSON Lines that end in a seal.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::{fmt, mem};

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::{Domain, Signature};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::tree::Gap;
use crate::{Checkpoint, Disclosure, Event, Frontier, LogKeys, Receipt, VERSION, place};

/// The longest line that an export may have, in bytes.
pub const MAX_LINE: usize = 128 << 20;

/// The version of the format of an export that has several logs, or archived receipts.
pub const FLEET_VERSION: u32 = 2;

/// Writes an export. Give it every receipt of each log in order, to include or to omit.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    origin: String,
    is_alone: bool,
    /// The log that receipts now belong to.
    log: Lane,
    others: BTreeMap<u32, Lane>,
    /// The log that a reader takes lines to belong to.
    announced: u32,
    sealed: Sealed,
}

/// How far one log has come.
#[derive(Debug, Default)]
struct Lane {
    number: u32,
    tree: Frontier,
    /// Omitted receipts that are not yet written.
    gap: Option<Gap>,
    /// The size of the last checkpoint written.
    vouched: u64,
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
        | Event::Archive(_)
        | Event::LabelsCleared(_)
        | Event::Access(_)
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
    At(u64),
    Archived(Gap),
    Tail(u64),
    End { size: u64, root: Digest },
    Seal(Signature),
}

/// The running digest that the seal signs. It leaves out the receipts, which a log's last
/// checkpoint or its end covers, so that they are hashed only once.
#[derive(Debug, Default)]
pub(crate) struct Sealed(Sha256);

impl<W: Write> Writer<W> {
    /// Starts an export of the one log named `origin`, with nothing archived.
    pub fn new(out: W, origin: &str) -> io::Result<Self> {
        Self::start(out, origin, VERSION)
    }

    /// Starts an export that may have more logs and archived receipts. `origin` names log 0.
    pub fn of_fleet(out: W, origin: &str) -> io::Result<Self> {
        Self::start(out, origin, FLEET_VERSION)
    }

    fn start(out: W, origin: &str, v: u32) -> io::Result<Self> {
        let mut writer = Self {
            out,
            origin: origin.into(),
            is_alone: v == VERSION,
            log: Lane::default(),
            others: BTreeMap::new(),
            announced: 0,
            sealed: Sealed::default(),
        };
        let origin = origin.into();
        writer.line(&Line::Export { v, origin })?;
        Ok(writer)
    }

    /// Goes on with this log, whose member receipt must have been included.
    pub fn turn_to(&mut self, number: u32) {
        if number != self.log.number {
            let next = self.others.remove(&number).unwrap_or(Lane {
                number,
                ..Lane::default()
            });
            let last = mem::replace(&mut self.log, next);
            self.others.insert(last.number, last);
        }
    }

    /// The tree of the log's receipts so far.
    pub fn tree(&self) -> &Frontier {
        &self.log.tree
    }

    /// Includes the next receipt. Key, member and archive receipts must all be included.
    pub fn receipt(&mut self, receipt: &Receipt) -> io::Result<()> {
        self.end_gap()?;
        self.log.tree.push(receipt.leaf());
        self.write(&receipt.to_line())
    }

    /// Leaves the next receipt out. A run of them takes at most 128 hashes.
    pub fn omit(&mut self, receipt: &Receipt) {
        let (leaf, seq) = (receipt.leaf(), self.log.tree.size());
        let gap = self.log.gap.get_or_insert_with(|| Gap::starting_at(seq));
        gap.push(leaf);
        self.log.tree.push(leaf);
    }

    /// Stands in for the next receipts, which are archived. False if they are not the next.
    pub fn archived(&mut self, gap: &Gap) -> io::Result<bool> {
        self.end_gap()?;
        self.line(&Line::Archived(gap.clone()))?;
        Ok(self.log.tree.push_gap(gap))
    }

    /// Ends a run of omitted receipts here, so that a verifier can compute the root at this size.
    pub fn end_gap(&mut self) -> io::Result<()> {
        let (log, gap) = (self.log.number, self.log.gap.take());
        if mem::replace(&mut self.announced, log) != log {
            let written = gap.as_ref().map_or(self.log.tree.size(), |gap| gap.from);
            self.line(&Line::At(place::of(log, written)))?;
        }
        gap.map_or(Ok(()), |gap| self.line(&Line::Gap(gap)))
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
        self.log.vouched = self.log.tree.size();
        self.line(&Line::Checkpoint(note))
    }

    /// Says that no checkpoint covers the rest of the log, so that each receipt's own signature must.
    /// It follows the log's last checkpoint at once.
    pub fn begin_tail(&mut self) -> io::Result<()> {
        self.end_gap()?;
        self.line(&Line::Tail(self.log.tree.size()))
    }

    /// Says that the log ends here. An export of a fleet must do so for each log.
    pub fn end_log(&mut self) -> io::Result<()> {
        self.end_gap()?;
        let (size, root) = (self.log.tree.size(), self.log.tree.root());
        self.line(&Line::End { size, root })
    }

    /// Ends the export with the present keys of the log last turned to. For a lone log, this signs
    /// a checkpoint of the whole tree if none has been added.
    pub fn seal(mut self, keys: &LogKeys) -> io::Result<()> {
        if self.is_alone && self.log.vouched < self.log.tree.size() {
            self.checkpoint(Checkpoint::sign(&self.origin, &self.log.tree, keys))?;
        }
        self.end_gap()?;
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
