//! What is known of the service's API keys, for all gates of the store.

use portcullis_gate_core::Digest;

use crate::sql::digest;
use crate::{Result, Store, Topic, Tx};

/// One key, as it was last changed.
#[derive(Clone, Debug)]
pub struct KeyRow {
    /// Higher than that of every earlier change of any key.
    pub revision: u64,
    /// The gate's record of it.
    pub record: String,
    /// Shows that a gate wrote the record.
    pub seal: Digest,
}

impl Store {
    /// The keys that have changed since a revision, in order. Revisions start at 1.
    pub fn api_keys(&self, since: u64) -> Result<Vec<KeyRow>> {
        self.all(
            "SELECT revision, record, seal FROM api_keys WHERE revision > ? ORDER BY revision",
            [since],
            |row| {
                Ok(KeyRow {
                    revision: row.get(0)?,
                    record: row.get(1)?,
                    seal: digest(row, 2)?,
                })
            },
        )
    }
}

impl Tx<'_> {
    /// Adds a key's record, or with `replace` changes it. False if there is one that stays.
    pub fn put_api_key(&self, id: &str, record: &str, seal: Digest, replace: bool) -> Result<bool> {
        self.lock_common()?;
        if !replace && self.exists("SELECT 1 FROM api_keys WHERE id = ?", [id])? {
            return Ok(false);
        }
        self.memo().news = Topic::Answers;
        self.execute(
            "INSERT INTO api_keys
             VALUES (?, (SELECT coalesce(max(revision), 0) + 1 FROM api_keys), ?, ?)
             ON CONFLICT (id) DO UPDATE
             SET revision = excluded.revision, record = excluded.record, seal = excluded.seal",
            (id, record, seal.0),
        )?;
        Ok(true)
    }
}
