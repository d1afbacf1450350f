//! What a sound export holds, and what it leaves for an archive to show.

use serde::Serialize;

use super::kept::Kept;
use super::{Failure, Fault};
use crate::{Archive, LogKey};

/// What a sound export holds, over all its logs.
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Summary {
    /// The name of log 0.
    pub origin: String,
    /// How many receipts the logs had.
    pub size: u64,
    /// How many of them the export holds.
    pub receipts: u64,
    /// How many of the others a signed receipt says are archived.
    pub archived: u64,
    /// How many checkpoints it holds.
    pub checkpoints: u64,
    /// How many times a key changed.
    pub rotations: u64,
    /// Whether each receipt's own signature was checked.
    pub every_signature: bool,
    /// How many receipts the kept checkpoints cover, which the logs extend. Without them, a
    /// rollback or fork could not have been seen.
    pub extends: Option<u64>,
    /// The log whose key sealed the export.
    pub sealed_by: u32,
    /// Each log.
    pub logs: Vec<LogSummary>,
}

/// What an export holds of one log. The counts are as in [`Summary`].
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct LogSummary {
    /// Its number.
    pub log: u32,
    /// Its gate, as it was enrolled. Nobody enrols log 0.
    pub name: Option<String>,
    /// Its name in checkpoints.
    pub origin: String,
    /// How many receipts it had.
    pub size: u64,
    /// How many of them the export holds.
    pub receipts: u64,
    /// How many are archived.
    pub archived: u64,
    /// How many checkpoints the export holds.
    pub checkpoints: u64,
    /// How many times its key changed.
    pub rotations: u64,
    /// The size of the kept checkpoint that it extends.
    pub extends: Option<u64>,
}

/// What the archive before an export must show, for the two to join up.
#[derive(Clone, Debug)]
pub struct Earlier {
    /// A genuine key of log 0, from no later than the archive.
    pub(super) key: LogKey,
    pub(super) every_signature: bool,
    pub(super) archived: u64,
    pub(super) kept: Vec<Kept>,
}

impl Summary {
    pub(super) fn add(&mut self, log: LogSummary) {
        self.size += log.size;
        self.receipts += log.receipts;
        self.archived += log.archived;
        self.checkpoints += log.checkpoints;
        self.rotations += log.rotations;
        if let Some(kept) = log.extends {
            *self.extends.get_or_insert_default() += kept;
        }
        self.logs.push(log);
    }
}

impl Earlier {
    /// What the file of an archive must show, before that receipt is signed.
    pub fn of(archive: &Archive, key: LogKey) -> Self {
        Self {
            key,
            every_signature: false,
            archived: archive.receipts(),
            kept: archive.cuts.iter().cloned().map(Kept::Cut).collect(),
        }
    }

    /// How many receipts are in that archive and those before it.
    pub fn archived(&self) -> u64 {
        self.archived
    }

    /// Does without the archive, unless a kept checkpoint can only be compared with it.
    pub fn forgo(&self) -> Result<(), Failure> {
        match self.kept.iter().find(|kept| matches!(kept, Kept::Mark(_))) {
            Some(mark) => Err(Fault::CheckpointArchived(mark.size()).into()),
            None => Ok(()),
        }
    }
}
