//! The folder that all of a machine's gates, hooks and consoles share.

use std::fs::{DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use portcullis_store::Store;

use crate::error::{GateError, Result};

/// Where the store and the keys are. Naming it creates nothing.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Home {
    path: PathBuf,
}

impl Home {
    /// The home in this folder.
    pub fn at(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self {
            path: std::path::absolute(path).map_err(GateError::file(path))?,
        })
    }

    /// The home that `PORTCULLIS_HOME` names, or else the one in the platform's data folder.
    pub fn from_environment() -> Result<Self> {
        match std::env::var_os("PORTCULLIS_HOME") {
            Some(path) if path.is_empty() => Err(GateError::Invalid(
                "PORTCULLIS_HOME is set, but blank".into(),
            )),
            Some(path) => Self::at(path),
            None => Self::at(
                dirs::data_dir()
                    .ok_or(GateError::NoHome)?
                    .join("portcullis"),
            ),
        }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The SQLite file.
    pub fn store_path(&self) -> PathBuf {
        self.path.join("portcullis.db")
    }

    pub(crate) fn keys_path(&self) -> PathBuf {
        self.path.join("keys")
    }

    /// A new connection to the store. The folder is made, for its owner only, on first use.
    pub(crate) fn connect(&self) -> Result<Store> {
        let operators = self.keys_path().join("operators");
        if !operators.is_dir() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&operators)
                .map_err(GateError::file(&operators))?;
            // The folder may have been there before, open to others. One that holds more is not ours to close.
            if self
                .path
                .read_dir()
                .is_ok_and(|entries| entries.count() == 1)
            {
                std::fs::set_permissions(&self.path, Permissions::from_mode(0o700))
                    .map_err(GateError::file(&self.path))?;
            }
        }
        Ok(Store::open(&self.store_path())?)
    }

    /// Tells other processes that a console is open, until the file is dropped.
    pub fn attend(&self) -> Result<File> {
        let file = self.attendance()?;
        file.lock_shared().map_err(GateError::file(&self.path))?;
        Ok(file)
    }

    /// Whether a console is open on this home.
    pub fn is_attended(&self) -> bool {
        // A console's lock is shared; another process that is only asking holds an exclusive one.
        self.attendance().is_ok_and(|file| {
            matches!(file.try_lock(), Err(TryLockError::WouldBlock))
                && file.try_lock_shared().is_ok()
        })
    }

    fn attendance(&self) -> Result<File> {
        let path = self.path.join("console.lock");
        OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(GateError::file(&path))
    }
}
