//! The store as one file.

use std::cell::OnceCell;
use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use super::{Backend, Purpose, Visit};
use crate::value::{Cells, Value};
use crate::{DEADLINE, Result, StoreError, Topic};

/// SQLite's own back-off grows to 100 ms, during which busier writers keep taking the lock.
const LOCK_RETRY: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct Sqlite {
    connection: Connection,
    /// The file and SQLite's two beside it, each with its inode once it is known to be open.
    files: [(PathBuf, OnceCell<u64>); 3],
}

impl Sqlite {
    /// Opens the file, and creates it, for its owner only, if it is not there.
    pub fn open(path: &Path) -> Result<Self> {
        // Closing a file drops all of this process's locks on it. So an existing one is left to
        // SQLite, and no other thread may connect before a new one is closed.
        static CREATING: Mutex<()> = Mutex::new(());
        let creating = CREATING.lock();
        match OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
        {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        drop(creating);
        let mut connection = Connection::open(path)?;
        connection.busy_handler(Some(wait_for_lock()))?;
        connection.set_prepared_statement_cache_capacity(64);
        // The log only grows, so a larger cache would fill with pages that are never read again.
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA cache_size = -512",
        )?;
        let path = fs::canonicalize(path)?;
        let files = ["", "-wal", "-shm"].map(|ending| {
            let mut name = path.clone().into_os_string();
            name.push(ending);
            (name.into(), OnceCell::new())
        });
        Ok(Self { connection, files })
    }

    /// SQLite goes on writing to a file that has been deleted or replaced. Nobody would ever read
    /// those receipts, and no stop or revocation would reach this connection.
    fn check_files(&self) -> Result<()> {
        for (path, opened) in &self.files {
            let is_same = match inode(path) {
                Ok(inode) => *opened.get_or_init(|| inode) == inode,
                Err(_) => opened.get().is_none(),
            };
            if !is_same {
                return Err(StoreError::damaged(format!(
                    "{} was removed or replaced while in use; restart the gate",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    fn execute(&self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.run(sql, params, &mut |_| Ok(())).map(drop)
    }

    fn number(&self, sql: &str) -> Result<i64> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row((), |row| row.get(0))?)
    }
}

impl Backend for Sqlite {
    fn run(&self, sql: &str, params: &[Value<'_>], visit: Visit<'_>) -> Result<usize> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(self.connection.changes().try_into().unwrap_or(usize::MAX))
    }

    fn run_for_keys(
        &self,
        sql: &str,
        keys: &[Value<'_>],
        rest: &[Value<'_>],
        visit: Visit<'_>,
    ) -> Result<()> {
        keys.iter().try_for_each(|key| {
            self.run(sql, &[std::slice::from_ref(key), rest].concat(), visit)
                .map(drop)
        })
    }

    fn insert(&self, table: &str, on_conflict: &str, row: Vec<Value<'_>>) -> Result<()> {
        let marks = ", ?".repeat(row.len().saturating_sub(1));
        self.execute(
            &format!("INSERT INTO {table} VALUES (?{marks}) {on_conflict}"),
            &row,
        )
    }

    fn begin(&self, purpose: Purpose) -> Result<()> {
        match purpose {
            Purpose::Snapshot => self.execute("BEGIN", &[]),
            Purpose::Write | Purpose::Bulk => self.execute("BEGIN IMMEDIATE", &[]),
        }
    }

    fn commit(&self, _news: Topic) -> Result<()> {
        self.check_files()?;
        self.execute("COMMIT", &[])
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit() {
            // If this fails, so does the next `begin`, and calls are denied.
            let _ = self.execute("ROLLBACK", &[]);
        }
    }

    fn version(&self) -> Result<usize> {
        let version = self.number("PRAGMA user_version")?;
        // The first read opens all three.
        self.check_files()?;
        version.try_into().map_err(StoreError::damaged)
    }

    fn set_version(&self, version: usize) -> Result<()> {
        Ok(self
            .connection
            .pragma_update(None, "user_version", version)?)
    }

    fn prepare_for_tables(&self) -> Result<()> {
        // The switch to WAL can fail at once with "busy", without asking the busy handler.
        let started = Instant::now();
        while let Err(error) = self.connection.pragma_update(None, "journal_mode", "WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || started.elapsed() > DEADLINE
            {
                return Err(error.into());
            }
            sleep(LOCK_RETRY);
        }
        Ok(())
    }

    fn define(&self, script: &str) -> Result<()> {
        Ok(self.connection.execute_batch(script)?)
    }

    fn generation(&self, _topic: Topic) -> Result<i64> {
        self.number("PRAGMA data_version")
    }

    fn scrub(&mut self) -> Result<bool> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let is_busy = self.number("PRAGMA wal_checkpoint(TRUNCATE)");
        self.connection.busy_handler(Some(wait_for_lock()))?;
        Ok(is_busy? == 0)
    }
}

/// Once a file's times have been asked for, Linux stamps its next write finely, and the sync after
/// that must write the file system's journal too.
#[cfg(target_os = "linux")]
fn inode(path: &Path) -> rustix::io::Result<u64> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::INO).map(|file| file.stx_ino)
}

#[cfg(not(target_os = "linux"))]
fn inode(path: &Path) -> rustix::io::Result<u64> {
    rustix::fs::stat(path).map(|file| file.st_ino)
}

fn wait_for_lock() -> impl FnMut(i32) -> bool + Send {
    let mut started = Instant::now();
    move |earlier_attempts| {
        if earlier_attempts == 0 {
            started = Instant::now();
        }
        sleep(LOCK_RETRY);
        started.elapsed() < DEADLINE
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(assign)
    }
}

impl Cells for rusqlite::Row<'_> {
    fn width(&self) -> usize {
        self.as_ref().column_count()
    }

    fn cell(&self, column: usize) -> Result<Value<'_>> {
        Ok(match self.get_ref(column)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Text(text) => {
                Value::Text(str::from_utf8(text).map_err(StoreError::damaged)?.into())
            }
            ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
            ValueRef::Real(_) => return Err(StoreError::damaged("a column holds a fraction")),
        })
    }
}
