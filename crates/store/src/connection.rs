//! Opening the file, and transactions.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};

use crate::{Result, StoreError};

const FORMAT_VERSION: u32 = 1;

/// How long a writer waits for the lock before it gives up.
pub const LOCK_DEADLINE: Duration = Duration::from_secs(5);

/// SQLite's own back-off grows to 100 ms, during which busier writers keep taking the lock.
const LOCK_RETRY: Duration = Duration::from_millis(1);

/// One connection to the store.
#[derive(Debug)]
pub struct Store {
    pub(crate) connection: Connection,
}

/// A write transaction. It is rolled back unless committed.
#[derive(Debug)]
pub struct Tx<'a> {
    store: &'a mut Store,
}

impl Store {
    /// Opens the store, and creates it, for its owner only, if it is not there.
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
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON",
        )?;
        let mut store = Self { connection };
        if store.format_version()? != FORMAT_VERSION {
            store.create_tables()?;
        }
        Ok(store)
    }

    fn format_version(&self) -> Result<u32> {
        Ok(self
            .connection
            .pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    fn create_tables(&mut self) -> Result<()> {
        // The switch to WAL can fail at once with "busy", without asking the busy handler.
        let started = Instant::now();
        while let Err(error) = self.connection.pragma_update(None, "journal_mode", "WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || started.elapsed() > LOCK_DEADLINE
            {
                return Err(error.into());
            }
            sleep(LOCK_RETRY);
        }
        let tx = self.begin()?;
        match tx.format_version()? {
            0 => {
                tx.connection.execute_batch(include_str!("schema.sql"))?;
                tx.connection
                    .pragma_update(None, "user_version", FORMAT_VERSION)?;
                tx.commit()
            }
            FORMAT_VERSION => Ok(()),
            newer => Err(StoreError::Newer(newer)),
        }
    }

    /// Takes the write lock, waiting up to [`LOCK_DEADLINE`].
    pub fn begin(&mut self) -> Result<Tx<'_>> {
        self.execute("BEGIN IMMEDIATE", ())?;
        Ok(Tx { store: self })
    }

    /// Runs several reads against one state of the store.
    pub fn snapshot<T, E: From<StoreError>>(
        &self,
        read: impl FnOnce(&Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _reading = self
            .connection
            .unchecked_transaction()
            .map_err(StoreError::from)?;
        read(self)
    }

    /// A number that changes whenever another connection commits. Cheap enough to poll.
    pub fn generation(&self) -> Result<i64> {
        Ok(self
            .one("PRAGMA data_version", (), |row| Ok(row.get(0)?))?
            .unwrap_or_default())
    }

    /// Empties the write-ahead file, where erased values linger. False if someone is using it.
    pub fn scrub(&mut self) -> Result<bool> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let is_busy = self
            .connection
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| {
                row.get::<_, bool>(0)
            });
        self.connection.busy_handler(Some(wait_for_lock()))?;
        Ok(!is_busy?)
    }
}

fn wait_for_lock() -> impl FnMut(i32) -> bool + Send {
    let mut started = Instant::now();
    move |earlier_attempts| {
        if earlier_attempts == 0 {
            started = Instant::now();
        }
        sleep(LOCK_RETRY);
        started.elapsed() < LOCK_DEADLINE
    }
}

impl Tx<'_> {
    /// Returns once the changes are on disk.
    pub fn commit(self) -> Result<()> {
        self.execute("COMMIT", ())
    }
}

impl Deref for Tx<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if !self.connection.is_autocommit() {
            // If this fails, so does the next `begin`, and calls are denied.
            let _ = self.execute("ROLLBACK", ());
        }
    }
}
