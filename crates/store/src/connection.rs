//! Opening the store, and reading it as a whole.

use std::path::Path;
use std::time::Duration;

use portcullis_gate_core::Millis;

use crate::Result;
use crate::backend::sqlite::Sqlite;
use crate::backend::{Backend, Purpose};

/// How long a writer waits for SQLite's lock, and how long a transaction on PostgreSQL may take.
pub const DEADLINE: Duration = Duration::from_secs(5);

/// How far a gate's clock may be from its PostgreSQL server's.
pub const MAX_CLOCK_SKEW: Millis = 2000;

/// One connection to the store. One to PostgreSQL is made anew whenever it has broken.
#[derive(Debug)]
pub struct Store {
    pub(crate) backend: Box<dyn Backend>,
}

/// A kind of change to wait for.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Topic {
    /// Any commit.
    #[default]
    Anything,
    /// One that may end a call's wait: to a hold or a pin.
    Answers,
}

impl Store {
    /// Opens a SQLite file, and creates it, for its owner only, if it is not there.
    pub fn open(path: &Path) -> Result<Self> {
        Self::on(Sqlite::open(path)?)
    }

    /// Connects to the PostgreSQL database at a URL, and makes the tables if they are not there.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str) -> Result<Self> {
        Self::on(crate::backend::postgres::Postgres::connect(url)?)
    }

    /// Fails: this build has no PostgreSQL.
    #[cfg(not(feature = "postgres"))]
    pub fn connect(_url: &str) -> Result<Self> {
        Err(crate::StoreError::Address(
            "this program was built without the `postgres` feature".into(),
        ))
    }

    fn on(backend: impl Backend + 'static) -> Result<Self> {
        let mut store = Self {
            backend: Box::new(backend),
        };
        store.migrate()?;
        Ok(store)
    }

    /// Whether it is on PostgreSQL, where several gates can share it.
    pub fn is_fleet(&self) -> bool {
        self.backend.is_fleet()
    }

    /// Runs several reads against one state of the store.
    pub fn snapshot<T, E: From<crate::StoreError>>(
        &self,
        read: impl FnOnce(&Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        struct Reading<'a>(&'a Store);
        impl Drop for Reading<'_> {
            fn drop(&mut self) {
                self.0.backend.roll_back();
            }
        }
        self.backend.begin(Purpose::Snapshot)?;
        let _reading = Reading(self);
        read(self)
    }

    /// A number that changes whenever another connection commits, and sometimes besides. It is
    /// cheap to poll: on PostgreSQL, notifications move it and no query is sent.
    pub fn generation(&self) -> Result<i64> {
        self.generation_of(Topic::Anything)
    }

    /// The same, for one kind of change.
    pub fn generation_of(&self, topic: Topic) -> Result<i64> {
        self.backend.generation(topic)
    }

    /// Empties SQLite's write-ahead file, where erased values linger. False if someone is using it.
    pub fn scrub(&mut self) -> Result<bool> {
        self.backend.scrub()
    }

    /// Tells the fleet's other machines that a console is open, until this is dropped.
    pub fn attend(&self) -> Result<()> {
        self.backend.attend()
    }

    /// Whether another connection of the fleet has said so.
    pub fn is_attended(&self) -> Result<bool> {
        self.backend.is_attended()
    }
}
