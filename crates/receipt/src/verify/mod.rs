//! Checks an export's links, keys, checkpoints, disclosures and seal, in one pass and with bounded
//! memory. What the receipts say is for the caller to judge; `portcullis-judge` audits that.

mod fault;
mod kept;
mod lines;
mod log;
mod roster;
mod summary;
mod unvouched;

use std::io::BufRead;

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::{Domain, Signature};

pub use self::fault::{Failure, Fault};
use self::kept::Kept;
use self::lines::{Hashes, Lines};
use self::roster::Roster;
pub use self::summary::{Earlier, LogSummary, Summary};
use self::unvouched::Spot;
use crate::export::{Document, FLEET_VERSION, Line, Sealed};
use crate::receipt::LINE_START;
use crate::{Body, Disclosed, Disclosure, Event, LogKey, Mark, VERSION, place};

/// What to check beyond the default.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// Each receipt's own signature, although the checkpoints vouch for them all.
    pub every_signature: bool,
    /// That the logs extend these marks, which were kept out of the gates' reach.
    pub marks: Vec<Mark>,
}

/// One thing in an export. It is not known to be authentic until [`Verifier::finish`] succeeds.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every item is a receipt")]
pub enum Item {
    /// A receipt's place, its id, and what it says.
    Receipt(u64, Digest, Body),
    /// A document, whose digest is as yet only a claim.
    Document(Document),
    /// Values of the decision just before, which match its commitment.
    Disclosed(Disclosed),
}

/// Reads and checks one export.
#[derive(Debug)]
pub struct Verifier<R> {
    lines: Lines<R>,
    /// Whether it has the first format, which holds one log and none of the lines for several.
    is_alone: bool,
    every_signature: bool,
    first_key: LogKey,
    /// The key that the caller trusts, until log 0 is seen to use it.
    awaited: Option<LogKey>,
    logs: Roster,
    /// The commitment of the decision on the line before.
    commitment: Option<Digest>,
    /// For an archive, how many receipts the later export gave as archived.
    archived_later: Option<u64>,
    sealed: Sealed,
    complete: bool,
}

impl<R: BufRead> Verifier<R> {
    /// Starts on an export. `key` is any key that log 0 has had, obtained from elsewhere.
    pub fn new(input: R, key: &LogKey, checks: Checks) -> Result<Self, Failure> {
        let kept = checks.marks.into_iter().map(Kept::Mark).collect();
        Self::start(input, key, checks.every_signature, kept)
    }

    /// Starts on the archive that must hold what a later export gave as archived last.
    pub fn of_archive(input: R, earlier: Earlier) -> Result<Self, Failure> {
        Ok(Self {
            archived_later: Some(earlier.archived),
            ..Self::start(input, &earlier.key, earlier.every_signature, earlier.kept)?
        })
    }

    fn start(input: R, key: &LogKey, every: bool, kept: Vec<Kept>) -> Result<Self, Failure> {
        let mut verifier = Self {
            lines: Lines::new(input).map_err(Fault::from)?,
            is_alone: true,
            every_signature: every,
            first_key: key.clone(),
            awaited: None,
            logs: Roster::new(key, kept)?,
            commitment: None,
            archived_later: None,
            sealed: Sealed::default(),
            complete: false,
        };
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

    /// Checks the rest of the export, on its own.
    pub fn finish(self) -> Result<Summary, Failure> {
        let (summary, earlier) = self.finish_before_archive()?;
        earlier.forgo().map(|()| summary)
    }

    /// Checks the rest of the export. Give the second result to [`Verifier::of_archive`], or else
    /// call [`Earlier::forgo`].
    pub fn finish_before_archive(mut self) -> Result<(Summary, Earlier), Failure> {
        while self.next_item()?.is_some() {}
        let mut summary = Summary {
            origin: self.first_key.origin.clone(),
            every_signature: self.every_signature,
            sealed_by: self.logs.current.summary.log,
            ..Summary::default()
        };
        let mut kept: Vec<_> = self.logs.cuts().cloned().map(Kept::Cut).collect();
        for log in self.logs.all() {
            let left = log.left_for_archive();
            kept.extend(left.map_err(|f| self.failure(log.summary.log, None, f))?);
            summary.add(LogSummary {
                size: log.tree.size(),
                archived: log.cut.receipts,
                ..log.summary.clone()
            });
        }
        self.logs.check_unclaimed()?;
        if self
            .archived_later
            .is_some_and(|later| summary.archived >= later)
        {
            return Err(Fault::OtherArchive.into());
        }
        let earlier = Earlier {
            key: self.first_key,
            every_signature: self.every_signature,
            archived: summary.archived,
            kept,
        };
        Ok((summary, earlier))
    }

    /// Whether the export has given the receipt at this place as archived.
    pub fn is_archived(&self, at: u64) -> bool {
        let log = self.logs.get(place::log(at));
        log.is_some_and(|log| log.is_archived(place::seq(at)))
    }

    /// Whether a gate has been enrolled so far.
    pub fn is_fleet(&self) -> bool {
        self.logs.all().nth(1).is_some()
    }

    /// The failure to report for a fault on the present line. If a receipt since a last checkpoint
    /// was altered, that came first and is reported instead.
    pub fn blame<C: From<Fault>>(&self, receipt: Option<u64>, cause: C) -> Failure<C> {
        let forgeries = self.logs.all().filter_map(|log| log.unvouched.forgery());
        match forgeries.min_by_key(|spot| spot.line) {
            Some(Spot { place, line, .. }) => Failure {
                line,
                ..self.failure(place::log(place), Some(place), Fault::BadSignature.into())
            },
            None => self.failure(self.logs.current.summary.log, receipt, cause),
        }
    }

    fn failure<C>(&self, log: u32, receipt: Option<u64>, cause: C) -> Failure<C> {
        Failure {
            line: self.lines.number(),
            gate: self.logs.get(log).and_then(|log| log.summary.name.clone()),
            receipt,
            cause,
        }
    }

    fn header(&mut self) -> Result<(), Fault> {
        if !self.lines.advance()? {
            return Err(Fault::NotAnExport);
        }
        let Ok(Line::Export { v, origin }) = serde_json::from_slice(self.lines.current()) else {
            return Err(Fault::NotAnExport);
        };
        if ![VERSION, FLEET_VERSION].contains(&v) {
            return Err(Fault::Version(v));
        }
        if origin != self.first_key.origin {
            return Err(Fault::OtherLog {
                expected: self.first_key.origin.clone(),
                found: origin,
            });
        }
        self.is_alone = v == VERSION;
        self.sealed.add(self.lines.current());
        self.logs.current.compare_with_kept()
    }

    fn receipt(&mut self) -> Result<Item, Failure> {
        let seq = self.logs.current.tree.size();
        let place = self.logs.current.place(seq);
        let Some((Hashes { id, leaf }, body)) = self.lines.take_receipt() else {
            return Err(self.blame(Some(place), self.damaged(Fault::BadFrame)));
        };
        let body = body.map_err(|f| self.blame(Some(place), f.into()))?;
        self.logs.current.tree.push(leaf);
        self.accept(place, id, &body)
            .map_err(|f| self.blame(Some(place), f))?;
        let compared = self.logs.current.compare_with_kept();
        compared.map_err(|f| self.blame(None, f))?;
        Ok(Item::Receipt(place, id, body))
    }

    fn accept(&mut self, place: u64, id: Digest, body: &Body) -> Result<(), Fault> {
        if (place::seq(place), body.seq) == (0, 0) {
            self.first_key(place, body)?;
        }
        let spot = Spot {
            place,
            line: self.lines.number(),
            key: self.logs.current.key.receipt,
        };
        let brings_key = matches!(body.event, Event::Key(_) | Event::Member(_));
        if !(self.every_signature || brings_key || self.logs.current.in_tail) {
            self.logs.await_checkpoint(self.lines.current(), spot);
        } else if !spot.is_signed(self.lines.current()) {
            return Err(Fault::BadSignature);
        }
        self.logs.current.follow(id, body)?;
        self.commitment = None;
        if let Event::Decision(decision) = &body.event {
            self.commitment = Some(decision.commitment);
        } else if let Event::Key(change) = &body.event {
            let is_log_0 = place::log(place) == 0;
            self.awaited.take_if(|key| is_log_0 && *key == change.key);
        } else if let Event::Member(member) = &body.event {
            self.logs.enrol(member)?;
        } else if let Event::Archive(archive) = &body.event {
            self.logs.note_archive(archive);
        }
        Ok(())
    }

    /// The caller may hold a later key of log 0. Then the first is believed only once rotations
    /// lead from it to the caller's, and the seal checks that they did.
    fn first_key(&mut self, place: u64, body: &Body) -> Result<(), Fault> {
        let expected = &mut self.logs.current.key;
        match &body.event {
            Event::Key(first) if first.key == *expected => Ok(()),
            Event::Key(first) if place == 0 && first.key.origin == expected.origin => {
                self.awaited = Some(std::mem::replace(expected, first.key.clone()));
                self.first_key = first.key.clone();
                Ok(())
            }
            _ => Err(Fault::NoFirstKey),
        }
    }

    fn other_line(&mut self) -> Result<Option<Item>, Failure> {
        let line = serde_json::from_slice(self.lines.current())
            .map_err(|error| self.blame(None, self.damaged(error.into())))?;
        if !matches!(line, Line::Seal(_)) {
            self.sealed.add(self.lines.current());
        }
        let commitment = self.commitment.take();
        let log = &mut self.logs.current;
        let outcome = match line {
            Line::Document(document) => return Ok(Some(Item::Document(document))),
            Line::Disclosure(parts) => return self.disclosure(&parts, commitment).map(Some),
            Line::Seal(signature) => return self.seal(&signature).map(|()| None),
            Line::Checkpoint(note) => {
                let checked = log.checkpoint(&note).map(|()| None);
                return checked.map_err(|(receipt, fault)| self.blame(receipt, fault));
            }
            Line::Gap(gap) => log.omit(&gap),
            Line::Export { .. } => Err(Fault::OutOfPlace("a second header")),
            Line::At(_) | Line::Archived(_) | Line::Tail(_) | Line::End { .. } if self.is_alone => {
                Err(Fault::OutOfPlace("a line of a later format"))
            }
            Line::At(at) => return self.turn_to(at).map(|()| None),
            Line::Archived(gap) => log.archive(&gap),
            Line::Tail(size) => log.begin_tail(size),
            Line::End { size, root } => log.end(size, root),
        };
        outcome.map(|()| None).map_err(|f| self.blame(None, f))
    }

    fn turn_to(&mut self, at: u64) -> Result<(), Failure> {
        self.logs.turn_to(at).map_err(|fault| {
            let Some(log) = self.logs.get(place::log(at)) else {
                return self.failure(place::log(at), None, fault);
            };
            self.blame(Some(log.place(log.tree.size())), fault)
        })
    }

    fn disclosure(&self, parts: &Disclosure, commitment: Option<Digest>) -> Result<Item, Failure> {
        let stray = Fault::OutOfPlace("a disclosure that follows no decision");
        let commitment = commitment.ok_or_else(|| self.blame(None, stray))?;
        let log = &self.logs.current;
        let place = log.place(log.tree.size()).checked_sub(1);
        let disclosed = parts.open(commitment).map(Item::Disclosed);
        disclosed.ok_or_else(|| self.blame(place, Fault::BadDisclosure))
    }

    fn seal(&mut self, signature: &Signature) -> Result<(), Failure> {
        if self.awaited.is_some() {
            return Err(self.failure(0, None, Fault::UntrustedKey));
        }
        for log in self.logs.all() {
            let closed = log.close(self.is_alone && log.summary.log == 0);
            closed.map_err(|fault| self.failure(log.summary.log, None, fault))?;
        }
        let key = self.logs.current.key.receipt;
        if !key.verifies(Domain::Seal, &self.sealed.digest().0, signature) {
            return Err(self.failure(0, None, Fault::BadSeal));
        }
        self.logs.check_cuts()?;
        self.complete = true;
        Ok(())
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
