//! The logs in a store, one for each gate.

use portcullis_receipt::{LogKey, place};

use crate::{Result, Store, StoreError, Tx};

/// One gate's log, as the store lists it. Only a [`Member`](portcullis_receipt::event::Member)
/// receipt vouches for it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Log {
    /// Its number. A store begins with log 0.
    pub number: u32,
    /// The gate's name.
    pub name: String,
    /// Its first key; absent if the log has not begun, or is gone.
    pub key: Option<LogKey>,
}

impl Store {
    /// Every log, by number.
    pub fn logs(&self) -> Result<Vec<Log>> {
        let sql = "SELECT number, name, key FROM logs LEFT JOIN log_keys ON seq = number * ? ORDER BY number";
        self.all(sql, [place::LOG_CAPACITY], |row| {
            let key = row.get::<Option<String>>(2)?.as_deref().map(LogKey::parse);
            Ok(Log {
                number: row.get(0)?,
                name: row.get(1)?,
                key: key.transpose().map_err(StoreError::damaged)?,
            })
        })
    }
}

impl Tx<'_> {
    /// Lists a new log. The caller has read [`Store::logs`] under the common lock.
    pub fn add_log(&self, number: u32, name: &str) -> Result<()> {
        self.execute("INSERT INTO logs VALUES (?, ?)", (number, name))
    }
}
