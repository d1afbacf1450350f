//! Held calls whose callers may come back to any gate.

use portcullis_gate_core::{Digest, Millis};

use crate::{Result, Store, Tx};

impl Store {
    /// What was parked under `key`, unless its time is up.
    pub fn parked(&self, key: Digest, now: Millis) -> Result<Option<String>> {
        self.one(
            "SELECT record FROM parked WHERE key = ? AND until > ?",
            (key.0, now),
            |row| row.get(0),
        )
    }
}

impl Tx<'_> {
    /// Parks a record in place of any under the same key, and forgets those whose time is up.
    pub fn park(&self, key: Digest, record: &str, until: Millis, now: Millis) -> Result<()> {
        self.lock_common()?;
        self.execute("DELETE FROM parked WHERE until <= ?", [now])?;
        self.execute(
            "INSERT INTO parked VALUES (?, ?, ?)
             ON CONFLICT (key) DO UPDATE SET record = excluded.record, until = excluded.until",
            (key.0, record, until),
        )
    }
}
