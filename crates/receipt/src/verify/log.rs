//! One log of an export: its key, its chain and its tree.

use std::ops::Range;

use portcullis_gate_core::Digest;

use super::kept::Kept;
use super::unvouched::Unvouched;
use super::{Fault, LogSummary};
use crate::place::LOG_CAPACITY;
use crate::tree::Gap;
use crate::{Body, Checkpoint, Cut, Event, Frontier, LogKey, place};

#[derive(Debug)]
pub struct Log {
    pub summary: LogSummary,
    pub key: LogKey,
    pub tree: Frontier,
    /// The id of the last receipt; unknown after a gap.
    prev: Option<Digest>,
    /// The size of the last checkpoint.
    pub vouched: u64,
    /// Whether the receipts since that checkpoint stand on their own signatures.
    pub in_tail: bool,
    pub unvouched: Unvouched,
    /// The size at which the export ended it.
    ended: Option<u64>,
    /// What it has yet to be compared with.
    kept: Vec<Kept>,
    /// The size up to which this file must leave out only what is archived.
    whole_to: u64,
    pub cut: Cut,
    archived: Vec<Range<u64>>,
}

impl Log {
    pub fn new(log: u32, name: Option<String>, key: LogKey, kept: Vec<Kept>) -> Self {
        let cuts = kept.iter().filter(|kept| matches!(kept, Kept::Cut(_)));
        let marks = kept.iter().filter(|kept| matches!(kept, Kept::Mark(_)));
        Self {
            summary: LogSummary {
                log,
                name,
                origin: key.origin.clone(),
                extends: marks.map(Kept::size).max(),
                ..LogSummary::default()
            },
            key,
            tree: Frontier::default(),
            prev: Some(Digest::default()),
            vouched: 0,
            in_tail: false,
            unvouched: Unvouched::default(),
            ended: None,
            whole_to: cuts.map(Kept::size).max().unwrap_or_default(),
            kept,
            cut: Cut::of(log),
            archived: Vec::new(),
        }
    }

    pub fn place(&self, seq: u64) -> u64 {
        place::of(self.summary.log, seq)
    }

    /// Checks that the receipt whose leaf was just added follows from those before it.
    pub fn follow(&mut self, id: Digest, body: &Body) -> Result<(), Fault> {
        if body.seq != self.tree.size() - 1 || body.seq >= LOG_CAPACITY {
            return Err(Fault::OutOfOrder(self.place(body.seq)));
        }
        if self.prev.replace(id).is_some_and(|prev| prev != body.prev) {
            return Err(Fault::BrokenLink);
        }
        self.summary.receipts += 1;
        if let Event::Key(rotation) = &body.event
            && body.seq > 0
        {
            if !rotation.follows(&self.key, body.prev) {
                return Err(Fault::BadRotation);
            }
            self.key = rotation.key.clone();
            // Only the new key's checkpoint shows that it accepts this history, gaps and all.
            self.in_tail = false;
            self.summary.rotations += 1;
        }
        Ok(())
    }

    /// On a fault, also gives the first receipt that it concerns, if any.
    pub fn checkpoint(&mut self, note: &str) -> Result<(), (Option<u64>, Fault)> {
        let size = self.tree.size();
        let claim = Checkpoint::unverified(note);
        if let Some(larger) = claim.ok().filter(|claim| claim.size > size) {
            return Err((Some(self.place(size)), Fault::Missing(larger.size)));
        }
        let checkpoint =
            Checkpoint::open(note, &self.key).map_err(|e| (None, Fault::BadCheckpoint(e)))?;
        if checkpoint.size < size {
            return Err((None, Fault::OutOfPlace("an earlier checkpoint")));
        }
        if !checkpoint.describes(&self.tree) {
            return Err((Some(self.place(self.vouched)), Fault::WrongRoot(size)));
        }
        self.vouched = size;
        self.unvouched.clear();
        self.summary.checkpoints += 1;
        Ok(())
    }

    pub fn begin_tail(&mut self, size: u64) -> Result<(), Fault> {
        self.in_tail = size == self.vouched && size == self.tree.size();
        self.in_tail.then_some(()).ok_or(Fault::Unvouched)
    }

    pub fn omit(&mut self, gap: &Gap) -> Result<(), Fault> {
        if gap.from < self.whole_to {
            return Err(Fault::OtherArchive);
        }
        self.skip(gap)
    }

    pub fn archive(&mut self, gap: &Gap) -> Result<(), Fault> {
        self.skip(gap)?;
        self.cut.add(gap, &self.tree);
        self.archived.push(gap.from..gap.to);
        Ok(())
    }

    fn skip(&mut self, gap: &Gap) -> Result<(), Fault> {
        if gap.to >= LOG_CAPACITY || !self.tree.push_gap(gap) {
            return Err(Fault::BadGap);
        }
        self.prev = None;
        self.compare_with_kept()
    }

    pub fn is_archived(&self, seq: u64) -> bool {
        let after = self.archived.partition_point(|range| range.end <= seq);
        let range = self.archived.get(after);
        range.is_some_and(|range| range.contains(&seq))
    }

    /// Call whenever the tree has grown.
    pub fn compare_with_kept(&mut self) -> Result<(), Fault> {
        let mut index = 0;
        while let Some(kept) = self.kept.get(index) {
            if kept.is_met(&self.tree, self.prev, &self.key)? {
                self.kept.swap_remove(index);
            } else {
                index += 1;
            }
        }
        Ok(())
    }

    /// Takes the exporter's word, which the seal covers, that the log ends here.
    pub fn end(&mut self, size: u64, root: Digest) -> Result<(), Fault> {
        if size != self.tree.size() || root != self.tree.root() {
            return Err(Fault::OtherEnd(size));
        }
        self.ended = Some(size);
        Ok(())
    }

    /// Checks that all of it has come, and is signed. A lone log ends with its checkpoint.
    pub fn close(&self, is_alone: bool) -> Result<(), Fault> {
        let size = self.tree.size();
        if !is_alone && (size == 0 || self.ended != Some(size)) {
            return Err(Fault::MissingLog(self.summary.log));
        }
        let is_signed = size > 0 && (self.vouched == size || self.in_tail);
        is_signed.then_some(()).ok_or(Fault::Unvouched)
    }

    /// The marks that fall among its archived receipts. Any other that it has not met is a fault.
    pub fn left_for_archive(&self) -> Result<Vec<Kept>, Fault> {
        let among_archived = |kept: &Kept| {
            matches!(kept, Kept::Mark(_)) && self.is_archived(kept.size().saturating_sub(1))
        };
        match self.kept.iter().find(|kept| !among_archived(kept)) {
            Some(kept) => Err(kept.unmet(self.tree.size(), &self.key)),
            None => Ok(self.kept.clone()),
        }
    }
}
