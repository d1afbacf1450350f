//! The logs of an export. Log 0's key is given; every other log is known only through the receipt
//! that enrolled it.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;
use std::mem;

use portcullis_gate_core::Digest;

use super::Fault;
use super::kept::Kept;
use super::log::Log;
use super::unvouched::{Spot, Unvouched};
use crate::event::Member;
use crate::place::MAX_LOGS;
use crate::{Archive, Cut, LogKey, NoteError, place};

/// How many bytes of receipts are kept, over all logs, to name the first bad one.
const MOST_UNVOUCHED: usize = 16 << 20;
/// The most bytes that a gate's name, or its log's, may have.
const LONGEST_NAME: usize = 1024;

#[derive(Debug)]
pub struct Roster {
    /// The log that lines now belong to.
    pub current: Box<Log>,
    others: BTreeMap<u32, Box<Log>>,
    origins: BTreeSet<String>,
    /// What is known of logs that have not been enrolled.
    unclaimed: Vec<Kept>,
    /// The digest of the cuts of each archive receipt.
    archives: BTreeSet<Digest>,
    unvouched: usize,
}

impl Roster {
    pub fn new(key: &LogKey, mut kept: Vec<Kept>) -> Result<Self, Fault> {
        let own = claim(&mut kept, 0, key);
        // Checkpoints that say nothing of log 0 are more likely another fleet's than proof of a loss.
        let is_mark = |kept: &Kept| matches!(kept, Kept::Mark(_));
        if kept.iter().all(is_mark) && own.is_empty() && !kept.is_empty() {
            return Err(Fault::BadKeptCheckpoint(NoteError::OtherLog));
        }
        Ok(Self {
            current: Box::new(Log::new(0, None, key.clone(), own)),
            others: BTreeMap::new(),
            origins: [key.origin.clone()].into(),
            unclaimed: kept,
            archives: BTreeSet::new(),
            unvouched: 0,
        })
    }

    pub fn get(&self, log: u32) -> Option<&Log> {
        let current = (self.current.summary.log == log).then_some(&self.current);
        current.or_else(|| self.others.get(&log)).map(Box::as_ref)
    }

    /// Every log, by number.
    pub fn all(&self) -> impl Iterator<Item = &Log> {
        let number = self.current.summary.log;
        let before = self.others.range(..number).map(|(_, log)| log);
        let after = self.others.range(number..).map(|(_, log)| log);
        before.chain([&self.current]).chain(after).map(Box::as_ref)
    }

    pub fn enrol(&mut self, Member { log, name, key }: &Member) -> Result<(), Fault> {
        let fits = *log < MAX_LOGS && name.len().max(key.origin.len()) <= LONGEST_NAME;
        if !fits || self.get(*log).is_some() || !self.origins.insert(key.origin.clone()) {
            return Err(Fault::BadMember(*log));
        }
        let kept = claim(&mut self.unclaimed, *log, key);
        let member = Log::new(*log, Some(name.clone()), key.clone(), kept);
        self.others.insert(*log, Box::new(member));
        Ok(())
    }

    /// Goes on with the log that has come as far as this place.
    pub fn turn_to(&mut self, at: u64) -> Result<(), Fault> {
        let number = place::log(at);
        if number != self.current.summary.log {
            let next = self.others.remove(&number);
            let last = mem::replace(&mut self.current, next.ok_or(Fault::Unenrolled(number))?);
            self.others.insert(last.summary.log, last);
        }
        let is_there = self.current.tree.size() == place::seq(at);
        is_there.then_some(()).ok_or(Fault::OutOfOrder(at))
    }

    pub fn await_checkpoint(&mut self, line: &[u8], spot: Spot) {
        if line.len() < MOST_UNVOUCHED {
            self.unvouched += self.current.unvouched.push(line, spot);
        }
        if self.unvouched > MOST_UNVOUCHED {
            for log in once(&mut self.current).chain(self.others.values_mut()) {
                log.unvouched = Unvouched::default();
            }
            self.unvouched = 0;
        }
    }

    pub fn note_archive(&mut self, archive: &Archive) {
        self.archives.insert(digest(archive.cuts.iter()));
    }

    /// What is archived of each log that has lost anything.
    pub fn cuts(&self) -> impl Iterator<Item = &Cut> {
        let cuts = self.all().map(|log| &log.cut);
        cuts.filter(|cut| cut.receipts > 0)
    }

    /// Checks that the receipts given as archived are exactly those of a signed archive receipt.
    pub fn check_cuts(&self) -> Result<(), Fault> {
        let is_signed =
            self.cuts().next().is_none() || self.archives.contains(&digest(self.cuts()));
        is_signed.then_some(()).ok_or(Fault::Deleted)
    }

    /// Checks that the verifier knows of no log that the export lacks.
    pub fn check_unclaimed(&self) -> Result<(), Fault> {
        match self.unclaimed.first() {
            Some(Kept::Mark(mark)) => Err(Fault::LostLog(mark.subject())),
            Some(Kept::Cut(_)) => Err(Fault::OtherArchive),
            None => Ok(()),
        }
    }
}

fn claim(kept: &mut Vec<Kept>, log: u32, key: &LogKey) -> Vec<Kept> {
    let own = kept.extract_if(.., |kept| kept.is_of(log, &key.origin));
    own.collect()
}

fn digest<'a>(cuts: impl Iterator<Item = &'a Cut>) -> Digest {
    cuts.fold(Digest::default(), |so_far, cut| {
        let counts = [cut.log.into(), cut.size, cut.receipts].map(u64::to_be_bytes);
        Digest::of_parts(&[&so_far.0, counts.as_flattened(), &cut.root.0, &cut.ranges.0])
    })
}
