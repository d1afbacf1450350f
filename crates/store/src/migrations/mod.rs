//! The store's format. Each version is one script, in SQLite's types, that both back ends run.

use crate::{Result, Store, StoreError};

const SCRIPTS: &[&str] = &[
    include_str!("1-tables.sql"),
    include_str!("2-fleet.sql"),
    include_str!("3-sessions.sql"),
    include_str!("4-archives.sql"),
    include_str!("5-service.sql"),
];

/// The format that this release writes.
pub const FORMAT_VERSION: usize = SCRIPTS.len();

impl Store {
    /// Brings the tables up to date, all at once or not at all.
    pub(crate) fn migrate(&mut self) -> Result<()> {
        if self.backend.version()? == FORMAT_VERSION {
            return Ok(());
        }
        self.backend.prepare_for_tables()?;
        let tx = self.begin_bulk()?;
        let version = tx.backend.version()?;
        for script in SCRIPTS.get(version..).ok_or(StoreError::Newer(version))? {
            tx.backend.define(script)?;
        }
        tx.backend.set_version(FORMAT_VERSION)?;
        tx.commit()
    }
}
