//! Why an export fails.

use std::{fmt, io};

use crate::export::{FLEET_VERSION, MAX_LINE};
use crate::{BadBody, NoteError};

/// The first thing wrong with an export, and where.
#[derive(Debug)]
pub struct Failure<C = Fault> {
    /// The line of the file, from 1; 0 if it concerns no one line.
    pub line: u64,
    /// The gate whose log it concerns, unless that is log 0.
    pub gate: Option<String>,
    /// The place of the first bad receipt, if the fault lies with one.
    pub receipt: Option<u64>,
    /// What is wrong.
    pub cause: C,
}

/// What can be wrong with an export's form, signatures or tree.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The file could not be read.
    #[error("the export could not be read: {0}")]
    Unreadable(#[from] io::Error),
    /// It does not start as an export does.
    #[error(
        "this is not an export as `log export` writes it: one JSON object a line, of which the first names the log"
    )]
    NotAnExport,
    /// It has another version of the format.
    #[error("the export has format version {0}, and this program reads up to {FLEET_VERSION}")]
    Version(u32),
    /// A line is over the limit.
    #[error("the line is longer than {} MiB", MAX_LINE >> 20)]
    LineTooLong,
    /// A line is none that an export has.
    #[error("the line is damaged or reformatted, and must stay as `log export` wrote it: {0}")]
    Malformed(#[from] serde_json::Error),
    /// A receipt's line has lost its frame.
    #[error("its line is damaged, cut short or reformatted")]
    BadFrame,
    /// A receipt's bytes cannot be read.
    #[error(transparent)]
    BadBody(#[from] BadBody),
    /// A line of this kind cannot come here.
    #[error("{0} is out of place")]
    OutOfPlace(&'static str),
    /// The export is of another log than the key.
    #[error("the export is of the log {found}, but the key is that of {expected}")]
    OtherLog {
        /// The key's origin.
        expected: String,
        /// The export's.
        found: String,
    },
    /// The export is consistent, but with keys that the verifier was not given.
    #[error("the given key is none of this log's keys")]
    UntrustedKey,
    /// A receipt's signature is bad.
    #[error("it was altered or forged: the log's key did not sign it")]
    BadSignature,
    /// Another receipt stands in this one's place.
    #[error("it is missing or out of order: receipt {0} is in its place")]
    OutOfOrder(u64),
    /// A receipt does not cite the one before it.
    #[error("it does not follow from the receipt before it: the log was forked")]
    BrokenLink,
    /// Receipt 0 does not name the log's key.
    #[error("the first receipt does not name this log's key")]
    NoFirstKey,
    /// A rotation lacks the new key's signature.
    #[error("the new key did not sign this rotation")]
    BadRotation,
    /// A gap does not start where the tree ends, or has the wrong number of hashes.
    #[error("the gap does not fit the receipts before it")]
    BadGap,
    /// A disclosure is not of the values that the decision committed to.
    #[error("the disclosed values are not those that it committed to")]
    BadDisclosure,
    /// A checkpoint in the export was refused.
    #[error("a checkpoint is bad: {0}")]
    BadCheckpoint(NoteError),
    /// A checkpoint covers receipts that are not before it.
    #[error("it is missing: a checkpoint here covers {0} receipts")]
    Missing(u64),
    /// A checkpoint is of other receipts.
    #[error("the receipts from here on are not those that the checkpoint of size {0} covers")]
    WrongRoot(u64),
    /// The file ends before its seal.
    #[error("the export is cut short: it has no seal")]
    CutShort,
    /// The seal does not follow a checkpoint of the whole tree.
    #[error("no checkpoint covers the last receipts")]
    Unvouched,
    /// The seal is bad.
    #[error("the seal does not match: a line other than a receipt was changed, added or removed")]
    BadSeal,
    /// The checkpoint that the verifier kept is not one of this log.
    #[error("the given checkpoint cannot be used: {0}")]
    BadKeptCheckpoint(NoteError),
    /// The kept checkpoint was not signed by the key that the log had at its size.
    #[error(
        "the given checkpoint is not signed by the key that this log had then: \
         it is damaged, or the log was rolled back or forked from before a rotation"
    )]
    KeptByAnotherKey,
    /// The log is shorter than the verifier knows it to have been.
    #[error(
        "the log was rolled back, or the export is older than the checkpoint: \
         it has {size} receipts, and the checkpoint covers {kept}"
    )]
    RolledBack {
        /// The size of the export's log.
        size: u64,
        /// The size of the kept checkpoint.
        kept: u64,
    },
    /// The log is not the one that the verifier saw before.
    #[error("the log was forked: its first {0} receipts are not those of the given checkpoint")]
    Forked(u64),
    /// The kept checkpoint's size falls inside a gap.
    #[error(
        "the export leaves out the receipts around the given checkpoint, of size {0}: \
         ask for one made with `log export --checkpoint`"
    )]
    CheckpointInGap(u64),
    /// The kept checkpoint's size falls among archived receipts.
    #[error(
        "the given checkpoint, of size {0}, ends among archived receipts: give their archives with --archive"
    )]
    CheckpointArchived(u64),
    /// A member receipt reuses a log's number or key, or is outside the limits.
    #[error("it enrols log {0} a second time, or with a number, name or key that it cannot have")]
    BadMember(u32),
    /// The export has a log that no receipt before it enrols.
    #[error("log {0} is not enrolled: no receipt of the fleet vouches for its key")]
    Unenrolled(u32),
    /// An enrolled log is absent, or has no end.
    #[error("log {0} is missing from the export, or cut short")]
    MissingLog(u32),
    /// A log does not end as the exporter saw it end.
    #[error(
        "the log is not the one of {0} receipts that was exported: some are missing or changed"
    )]
    OtherEnd(u64),
    /// The kept checkpoints cover a log that the export knows nothing of.
    #[error(
        "the given checkpoint covers {0}, which is gone: the fleet was rolled back to before it was enrolled"
    )]
    LostLog(String),
    /// Receipts are given as archived that no archive receipt lists.
    #[error(
        "receipts were deleted: they are given as archived, and no signed receipt says that exactly those are"
    )]
    Deleted,
    /// An archive is not the one that holds the receipts that a later export gives as archived.
    #[error(
        "it is not the archive that comes before: give each archive once, oldest first, and leave none out between"
    )]
    OtherArchive,
}

impl Fault {
    /// Whether it leaves open if the export is sound, rather than showing that it is not.
    pub fn is_inconclusive(&self) -> bool {
        matches!(
            self,
            Self::Unreadable(_)
                | Self::Version(_)
                | Self::CheckpointInGap(_)
                | Self::CheckpointArchived(_)
                | Self::BadKeptCheckpoint(_)
        )
    }
}

impl From<Fault> for Failure {
    /// A fault of the export as a whole.
    fn from(cause: Fault) -> Self {
        Self {
            line: 0,
            gate: None,
            receipt: None,
            cause,
        }
    }
}

impl<C> Failure<C> {
    /// The same failure, with its cause converted.
    pub fn convert<D: From<C>>(self) -> Failure<D> {
        Failure {
            line: self.line,
            gate: self.gate,
            receipt: self.receipt,
            cause: self.cause.into(),
        }
    }
}

impl<C: fmt::Display> fmt::Display for Failure<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(gate) = &self.gate {
            write!(f, "gate `{gate}`, ")?;
        }
        match self.receipt {
            Some(seq) => write!(f, "receipt {seq} (line {}): {}", self.line, self.cause),
            None if self.line > 0 => write!(f, "line {}: {}", self.line, self.cause),
            None => self.cause.fmt(f),
        }
    }
}

impl<C: std::error::Error> std::error::Error for Failure<C> {}
