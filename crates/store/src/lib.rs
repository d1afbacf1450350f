//! The gate's state: in one SQLite file that any number of processes share or, with the `postgres`
//! feature, in a PostgreSQL database that a fleet shares. Every query is written once, for both.
//!
//! A [`Store`] reads. Every change goes through a [`Tx`], which holds its locks from its first read
//! to its synced commit. The store keeps no policy logic, but it does refuse a receipt that releases
//! an unapproved hold or reports the outcome of a call that never ran.
//!
//! Every `seq` here is a [place](portcullis_receipt::place), which also says which log it is in.

mod api_keys;
mod backend;
mod charges;
mod connection;
mod controls;
mod documents;
mod erasure;
mod fleet;
mod history;
mod holds;
mod log;
mod migrations;
mod parked;
mod policies;
mod prune;
mod sessions;
mod sql;
mod transaction;
mod transfer;
mod value;

pub use api_keys::KeyRow;
pub use charges::Counter;
pub use connection::{DEADLINE, MAX_CLOCK_SKEW, Store, Topic};
pub use controls::Pin;
pub use documents::Document;
pub use fleet::Log;
pub use history::{Entry, Extent, Order, Walk};
pub use holds::HoldRecord;
pub use log::{Head, Kept, StoredCheckpoint, Tally};
pub use migrations::FORMAT_VERSION;
pub use policies::{Enforcer, LoadRecord};
pub use prune::{Archived, Stored};
pub use sessions::{Bearer, Labelled};
pub use transaction::{Needs, Tx};

/// Why the store could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The file is locked, full, unreadable or corrupt.
    #[error("the store failed: {0}")]
    Sqlite(#[from] rusqlite::Error),
    /// The server cannot be reached, or refused a statement.
    #[error("the PostgreSQL store failed: {0}")]
    Postgres(String),
    /// The server missed the deadline.
    #[error("the PostgreSQL store gave no answer within {} seconds", DEADLINE.as_secs())]
    Timeout,
    /// The URL cannot be used.
    #[error("the store's URL cannot be used: {0}")]
    Address(String),
    /// Gates that disagree about the time would disagree about limits and expiry.
    #[error(
        "this machine's clock and the PostgreSQL server's are {0} seconds apart; set both right"
    )]
    Clock(i64),
    /// The file could not be created.
    #[error("the store could not be opened: {0}")]
    Io(#[from] std::io::Error),
    /// A row does not hold what was written to it.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// A later release wrote it.
    #[error("the store has format version {0}, which needs a newer Portcullis")]
    Newer(usize),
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
