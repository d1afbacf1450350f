//! Checks an export's links, keys, checkpoints, disclosures and seal, in one pass and with bounded
//! memory. What the receipts say is for the caller to judge; `portcullis-judge` audits that.

mod fault;
mod kept;
mod lines;
mod unvouched;

use std::io::BufRead;

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::{Domain, Signature};
use serde::Serialize;

pub use self::fault::{Failure, Fault};
use self::kept::Kept;
use self::lines::{Hashes, Lines};
use self::unvouched::{Place, Unvouched};
use crate::export::{Document, Line, Sealed};
use crate::receipt::LINE_START;
use crate::tree::Gap;
use crate::{Body, Checkpoint, Disclosed, Disclosure, Event, Frontier, LogKey, VERSION};

/// What to check beyond the default.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// Each receipt's own signature, although the checkpoints vouch for them all.
    pub every_signature: bool,
    /// That the log extends this signed note, which was kept out of the gate's reach.
    pub checkpoint: Option<String>,
}

/// One thing in an export. It is not known to be authentic until [`Verifier::finish`] succeeds.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every item is a receipt")]
pub enum Item {
    /// A receipt and its id.
    Receipt(Digest, Body),
    /// A document, whose digest is as yet only a claim.
    Document(Document),
    /// Values of the decision just before, which match its commitment.
    Disclosed(Disclosed),
}

/// What a sound export holds.
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Summary {
    /// The log's name.
    pub origin: String,
    /// How many receipts the log had.
    pub size: u64,
    /// How many of them the export holds.
    pub receipts: u64,
    /// How many checkpoints it holds.
    pub checkpoints: u64,
    /// How many times the key changed.
    pub rotations: u64,
    /// Whether each receipt's own signature was checked.
    pub every_signature: bool,
    /// The size of the kept checkpoint that the log extends. Without one, a rollback or fork of the
    /// whole log could not have been seen.
    pub extends: Option<u64>,
}

/// Reads and checks one export.
#[derive(Debug)]
pub struct Verifier<R> {
    lines: Lines<R>,
    /// The key that the caller trusts, until the log is seen to use it.
    awaited: Option<LogKey>,
    key: LogKey,
    tree: Frontier,
    /// The id of the last receipt; unknown after a gap.
    prev: Option<Digest>,
    /// The commitment of the decision on the line before.
    commitment: Option<Digest>,
    /// The size of the last checkpoint.
    vouched: u64,
    unvouched: Unvouched,
    kept: Option<Kept>,
    sealed: Sealed,
    complete: bool,
    summary: Summary,
}

impl<R: BufRead> Verifier<R> {
    /// Starts on an export. `key` is any key that the log has had, obtained from elsewhere.
    pub fn new(input: R, key: &LogKey, checks: Checks) -> Result<Self, Failure> {
        let lines = Lines::new(input).map_err(|error| Failure {
            line: 0,
            receipt: None,
            cause: error.into(),
        })?;
        let mut verifier = Self {
            lines,
            awaited: None,
            key: key.clone(),
            tree: Frontier::default(),
            prev: Some(Digest::default()),
            commitment: None,
            vouched: 0,
            unvouched: Unvouched::default(),
            kept: None,
            sealed: Sealed::default(),
            complete: false,
            summary: Summary {
                origin: key.origin.clone(),
                every_signature: checks.every_signature,
                ..Summary::default()
            },
        };
        let kept = checks.checkpoint.map(|note| Kept::new(note, &key.origin));
        verifier.kept = kept.transpose().map_err(|f| verifier.blame(None, f))?;
        verifier.header().map_err(|f| verifier.blame(None, f))?;
        Ok(verifier)
    }

    /// The next item, or `None` after the seal.
    pub fn next_item(&mut self) -> Result<Option<Item>, Failure> {
        while self.lines.advance().map_err(|f| self.blame(None, f))? {
            if self.complete {
                return Err(self.blame(None, Fault::OutOfPlace("a line after the seal")));
            }
            if self.lines.current().starts_with(LINE_START) {
                return self.receipt().map(Some);
            }
            if let Some(item) = self.other_line()? {
                return Ok(Some(item));
            }
        }
        if self.complete {
            Ok(None)
        } else {
            Err(self.blame(None, Fault::CutShort))
        }
    }

    /// Checks the rest of the export.
    pub fn finish(mut self) -> Result<Summary, Failure> {
        while self.next_item()?.is_some() {}
        let size = self.tree.size();
        let extends = self
            .kept
            .as_ref()
            .map(|kept| kept.conclude(size, &self.key));
        Ok(Summary {
            size,
            extends: extends.transpose().map_err(|f| self.blame(None, f))?,
            ..self.summary
        })
    }

    /// The failure to report for a fault on the present line. If a receipt since the last
    /// checkpoint was altered, that came first and is reported instead.
    pub fn blame<C: From<Fault>>(&self, receipt: Option<u64>, cause: C) -> Failure<C> {
        match self.unvouched.check() {
            Err(forgery) => forgery.convert(),
            Ok(()) => Failure {
                line: self.lines.number(),
                receipt,
                cause,
            },
        }
    }

    fn header(&mut self) -> Result<(), Fault> {
        if !self.lines.advance()? {
            return Err(Fault::NotAnExport);
        }
        let Ok(Line::Export { v, origin }) = serde_json::from_slice(self.lines.current()) else {
            return Err(Fault::NotAnExport);
        };
        if v != VERSION {
            return Err(Fault::Version(v));
        }
        if origin != self.key.origin {
            return Err(Fault::OtherLog {
                expected: self.key.origin.clone(),
                found: origin,
            });
        }
        self.sealed.add(self.lines.current());
        self.compare_with_kept()
    }

    fn receipt(&mut self) -> Result<Item, Failure> {
        let seq = self.tree.size();
        let Some((Hashes { id, leaf }, body)) = self.lines.take_receipt() else {
            return Err(self.blame(Some(seq), self.damaged(Fault::BadFrame)));
        };
        let body = body.map_err(|f| self.blame(Some(seq), f.into()))?;
        self.tree.push(leaf);

        if (seq, body.seq) == (0, 0) {
            self.first_key(&body).map_err(|f| self.blame(Some(0), f))?;
        }
        let place = Place {
            seq,
            line: self.lines.number(),
            key: self.key.receipt,
        };
        if self.summary.every_signature || matches!(body.event, Event::Key(_)) {
            let checked = place.check(self.lines.current());
            checked.map_err(|failure| self.blame(Some(seq), failure.cause))?;
        } else {
            self.unvouched.push(self.lines.current(), place)?;
        }
        self.follow(seq, id, &body)
            .map_err(|f| self.blame(Some(seq), f))?;
        self.compare_with_kept().map_err(|f| self.blame(None, f))?;
        Ok(Item::Receipt(id, body))
    }

    /// The caller may hold a later key. Then the first is believed only once rotations lead from it
    /// to the caller's, and the seal checks that they did.
    fn first_key(&mut self, body: &Body) -> Result<(), Fault> {
        match &body.event {
            Event::Key(first) if first.key == self.key => Ok(()),
            Event::Key(first) if first.key.origin == self.key.origin => {
                self.awaited = Some(std::mem::replace(&mut self.key, first.key.clone()));
                Ok(())
            }
            _ => Err(Fault::NoFirstKey),
        }
    }

    fn follow(&mut self, seq: u64, id: Digest, body: &Body) -> Result<(), Fault> {
        if body.seq != seq {
            return Err(Fault::OutOfOrder(body.seq));
        }
        if self.prev.replace(id).is_some_and(|prev| prev != body.prev) {
            return Err(Fault::BrokenLink);
        }
        self.summary.receipts += 1;
        self.commitment = None;
        if let Event::Decision(decision) = &body.event {
            self.commitment = Some(decision.commitment);
        }
        if let Event::Key(rotation) = &body.event
            && seq > 0
        {
            if !rotation.follows(&self.key, body.prev) {
                return Err(Fault::BadRotation);
            }
            self.key = rotation.key.clone();
            self.awaited.take_if(|awaited| *awaited == rotation.key);
            self.summary.rotations += 1;
        }
        Ok(())
    }

    fn other_line(&mut self) -> Result<Option<Item>, Failure> {
        let line = serde_json::from_slice(self.lines.current())
            .map_err(|error| self.blame(None, self.damaged(error.into())))?;
        let sealed_so_far = self.sealed.digest();
        self.sealed.add(self.lines.current());
        let commitment = self.commitment.take();
        let outcome = match line {
            Line::Document(document) => return Ok(Some(Item::Document(document))),
            Line::Disclosure(parts) => return self.disclosure(&parts, commitment).map(Some),
            Line::Checkpoint(note) => return self.checkpoint(&note).map(|()| None),
            Line::Gap(gap) => self.gap(&gap),
            Line::Seal(signature) => self.seal(sealed_so_far, &signature),
            Line::Export { .. } => Err(Fault::OutOfPlace("a second header")),
        };
        outcome.map(|()| None).map_err(|f| self.blame(None, f))
    }

    fn disclosure(&self, parts: &Disclosure, commitment: Option<Digest>) -> Result<Item, Failure> {
        let stray = Fault::OutOfPlace("a disclosure that follows no decision");
        let commitment = commitment.ok_or_else(|| self.blame(None, stray))?;
        let seq = self.tree.size().checked_sub(1);
        let disclosed = parts.open(commitment).map(Item::Disclosed);
        disclosed.ok_or_else(|| self.blame(seq, Fault::BadDisclosure))
    }

    fn checkpoint(&mut self, note: &str) -> Result<(), Failure> {
        let size = self.tree.size();
        let claim = Checkpoint::unverified(note);
        if let Some(larger) = claim.ok().filter(|claim| claim.size > size) {
            return Err(self.blame(Some(size), Fault::Missing(larger.size)));
        }
        let checkpoint = Checkpoint::open(note, &self.key)
            .map_err(|error| self.blame(None, Fault::BadCheckpoint(error)))?;
        if checkpoint.size < size {
            return Err(self.blame(None, Fault::OutOfPlace("an earlier checkpoint")));
        }
        if !checkpoint.describes(&self.tree) {
            return Err(self.blame(Some(self.vouched), Fault::WrongRoot(size)));
        }
        self.vouched = size;
        self.unvouched.clear();
        self.summary.checkpoints += 1;
        Ok(())
    }

    fn gap(&mut self, gap: &Gap) -> Result<(), Fault> {
        if !self.tree.push_gap(gap) {
            return Err(Fault::BadGap);
        }
        self.prev = None;
        self.compare_with_kept()
    }

    fn seal(&mut self, sealed: Digest, signature: &Signature) -> Result<(), Fault> {
        if self.awaited.is_some() {
            return Err(Fault::UntrustedKey);
        }
        if self.vouched == 0 || self.vouched != self.tree.size() {
            return Err(Fault::Unvouched);
        }
        self.complete = self
            .key
            .receipt
            .verifies(Domain::Seal, &sealed.0, signature);
        self.complete.then_some(()).ok_or(Fault::BadSeal)
    }

    fn compare_with_kept(&mut self) -> Result<(), Fault> {
        let kept = self.kept.as_mut();
        kept.map_or(Ok(()), |kept| kept.compare(&self.tree, &self.key))
    }

    /// The fault of a line that cannot be read.
    fn damaged(&self, otherwise: Fault) -> Fault {
        if self.lines.is_unfinished() {
            Fault::CutShort
        } else {
            otherwise
        }
    }
}
