//! The folder that all of a machine's gates, hooks and consoles share.

mod config;
pub(crate) mod files;
pub(crate) mod keyring;
mod transfer;

use std::fs::{File, OpenOptions, Permissions, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use config::CONFIG_FILE;
pub(crate) use config::MEMBER_FILE;
pub(crate) use keyring::LOG_KEY_FILES;
use portcullis_store::Store;
pub use transfer::Backup;

use crate::error::{GateError, Result};

const STORE_FILE: &str = "portcullis.db";
const CONSOLE_LOCK_FILE: &str = "console.lock";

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

    /// The SQLite file, which is the store unless [`Home::store_url`] names another.
    pub fn store_path(&self) -> PathBuf {
        self.path.join(STORE_FILE)
    }

    pub(crate) fn keys_path(&self) -> PathBuf {
        self.path.join("keys")
    }

    /// A new connection to the store. The folder is made, for its owner only, on first use.
    pub(crate) fn connect(&self) -> Result<Store> {
        let url = self.store_url()?;
        let operators = self.keys_path().join("operators");
        if !operators.is_dir() {
            files::make_folder(&operators)?;
            // The folder may have been there before, open to others. One that holds more is not ours to close.
            let ours = 1 + usize::from(self.path.join(CONFIG_FILE).exists());
            if self
                .path
                .read_dir()
                .is_ok_and(|entries| entries.count() == ours)
            {
                std::fs::set_permissions(&self.path, Permissions::from_mode(0o700))
                    .map_err(GateError::file(&self.path))?;
            }
        }
        match url {
            Some(url) => Ok(Store::connect(&url)?),
            None if self.log()? != 0 => Err(GateError::Invalid(format!(
                "{} is a gate of a fleet, and needs the fleet's `store` in its {CONFIG_FILE}",
                self.path.display()
            ))),
            None => Ok(Store::open(&self.store_path())?),
        }
    }

    /// Tells this machine's other processes that a console is open, until the file is dropped.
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
        let path = self.path.join(CONSOLE_LOCK_FILE);
        OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(GateError::file(&path))
    }
}
