//! What differs between SQLite and PostgreSQL. Nothing here knows of holds, limits or receipts.

#[cfg(feature = "postgres")]
pub(crate) mod postgres;
pub(crate) mod sqlite;

use std::fmt::Debug;

use portcullis_gate_core::Digest;

use crate::value::{Row, Value};
use crate::{Result, Topic};

pub(crate) type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<()>;

/// What a transaction is for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Purpose {
    /// Reads of one state, for as long as they take.
    Snapshot,
    /// Changes, within the deadline.
    Write,
    /// Changes that may take long. Only one such runs at a time.
    Bulk,
}

/// One connection. The locks do nothing by default, as a SQLite writer has the whole file to itself.
pub(crate) trait Backend: Debug + Send {
    /// Runs a statement, and counts the rows that it changed.
    fn run(&self, sql: &str, params: &[Value<'_>], visit: Visit<'_>) -> Result<usize>;
    fn run_for_keys(
        &self,
        sql: &str,
        keys: &[Value<'_>],
        rest: &[Value<'_>],
        visit: Visit<'_>,
    ) -> Result<()>;
    fn insert(&self, table: &str, on_conflict: &str, row: Vec<Value<'_>>) -> Result<()>;

    fn begin(&self, purpose: Purpose) -> Result<()>;
    /// After an error, the changes may or may not have been made.
    fn commit(&self, news: Topic) -> Result<()>;
    /// Ends the transaction, if one is open.
    fn roll_back(&self);

    /// Locks a log and then some keys, until the transaction ends.
    fn lock(&self, _log: u32, _keys: &[Digest]) -> Result<()> {
        Ok(())
    }

    /// Takes the common lock, which comes after all others. Without `wait`, it may give false.
    fn lock_common(&self, _wait: bool) -> Result<bool> {
        Ok(true)
    }

    /// The format's version; zero where there are no tables.
    fn version(&self) -> Result<usize>;
    fn set_version(&self, version: usize) -> Result<()>;
    fn prepare_for_tables(&self) -> Result<()> {
        Ok(())
    }
    /// Runs a script that is written in SQLite's types.
    fn define(&self, script: &str) -> Result<()>;

    fn generation(&self, topic: Topic) -> Result<i64>;

    /// Rids the back end's own journal of erased values, where it can.
    fn scrub(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Whether several machines share it.
    fn is_fleet(&self) -> bool {
        false
    }

    /// Tells other machines that a console is open, for as long as this connection is.
    fn attend(&self) -> Result<()> {
        Ok(())
    }

    fn is_attended(&self) -> Result<bool> {
        Ok(false)
    }
}
