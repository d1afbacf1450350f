//! The gate's state in one SQLite file that any number of processes share.
//!
//! A [`Store`] reads. Every change goes through a [`Tx`], which holds the file's one write lock
//! from its first read to its synced commit. The store keeps no policy logic, but it does refuse a
//! receipt that releases an unapproved hold or reports the outcome of a call that never ran.

mod charges;
mod connection;
mod controls;
mod documents;
mod holds;
mod log;
mod policies;
mod sql;

pub use charges::Counter;
pub use connection::{LOCK_DEADLINE, Store, Tx};
pub use controls::Pin;
pub use documents::Document;
pub use holds::HoldRecord;
pub use log::{Head, Kept, StoredCheckpoint, Tally};
pub use policies::{Enforcer, LoadRecord};

/// Why the store could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The file is locked, full, unreadable or corrupt.
    #[error("the store failed: {0}")]
    Sqlite(#[from] rusqlite::Error),
    /// The file could not be created.
    #[error("the store could not be opened: {0}")]
    Io(#[from] std::io::Error),
    /// A row does not hold what was written to it.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// A later release wrote it.
    #[error("the store has format version {0}, which needs a newer Portcullis")]
    Newer(u32),
    /// The change would break an invariant.
    #[error("the store refuses {0}")]
    Refused(&'static str),
}

impl StoreError {
    /// The error for stored data that cannot be read back.
    pub fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// The result of a store operation.
pub type Result<T> = std::result::Result<T, StoreError>;
