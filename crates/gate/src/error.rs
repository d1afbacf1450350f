//! What can go wrong around a decision.

use std::io;
use std::path::{Path, PathBuf};

use portcullis_gate_core::hold::HoldError;
use portcullis_store::StoreError;

/// A failure of the gate itself, or a request of an operator that cannot be met.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A file in the home could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// An export could not be written.
    #[error("cannot write the export: {0}")]
    Output(io::Error),
    /// A key file is not the one that belongs there.
    #[error("the key {} is damaged, or belongs to another log; restore it from a backup", .0.display())]
    BadKey(PathBuf),
    /// The keys say that a log was begun, and the store has none.
    #[error("{} has a log key but no receipts; bring them with `portcullis store restore` or `store move`, or start a new home", .0.display())]
    LostLog(PathBuf),
    /// The database has a fleet, and the home has no key in it.
    #[error("{} is not a gate of the fleet in that database; on one that is, run `portcullis fleet add NAME --out DIR`, and use that folder as the home", .0.display())]
    NotAMember(PathBuf),
    /// No home was given, and the platform names no data folder.
    #[error("there is no data folder to keep the gate's home in; give `--home`")]
    NoHome,
    /// The system gave no random bytes.
    #[error("no random bytes are to be had: {0}")]
    Random(#[from] getrandom::Error),
    /// The transaction that this work shared with others failed.
    #[error("{0}")]
    Uncommitted(String),
    /// No hold has this id.
    #[error("there is no hold `{0}`")]
    NoSuchHold(String),
    /// The hold does not take this answer.
    #[error(transparent)]
    Hold(#[from] HoldError),
    /// An operator's request does not make sense.
    #[error("{0}")]
    Invalid(String),
}

impl GateError {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File {
            path: path.into(),
            cause,
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, GateError>;
