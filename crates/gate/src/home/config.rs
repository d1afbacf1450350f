//! Which store a home uses, and which of its logs.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use portcullis_receipt::LogKey;
use serde::{Deserialize, Serialize};

use super::Home;
use super::files::write_whole;
use crate::error::{GateError, Result};

const FORMAT_VERSION: u32 = 1;

pub(crate) const CONFIG_FILE: &str = "config.toml";
pub(crate) const MEMBER_FILE: &str = "member.json";

/// It is not `Debug`, as the URL may hold a password.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Config {
    version: Option<u32>,
    store: Option<String>,
}

/// What a gate that was added to a fleet knows of it, apart from the database.
#[derive(Deserialize, Serialize)]
struct Membership {
    version: u32,
    log: u32,
    fleet_key: LogKey,
}

impl Home {
    /// The PostgreSQL URL in the home's `config.toml`. Without one, the store is a SQLite file.
    pub fn store_url(&self) -> Result<Option<String>> {
        let path = self.path().join(CONFIG_FILE);
        let invalid = |problem: &str| GateError::Invalid(format!("{}: {problem}", path.display()));
        let Some(text) = read_if_there(&path)? else {
            return Ok(None);
        };
        // The whole error would quote the line, and so the password.
        let config: Config = toml::from_str(&text).map_err(|error| invalid(error.message()))?;
        if config
            .version
            .is_some_and(|version| version != FORMAT_VERSION)
        {
            return Err(invalid("its `version` needs a newer Portcullis"));
        }
        config
            .store
            .map(|url| checked_url(&url).map_err(|error| invalid(&error.to_string())))
            .transpose()
    }

    pub(crate) fn set_store_url(&self, url: &str) -> Result<()> {
        let config = Config {
            version: Some(FORMAT_VERSION),
            store: Some(url.into()),
        };
        let text =
            toml::to_string(&config).map_err(|error| GateError::Invalid(error.to_string()))?;
        write_whole(&self.path().join(CONFIG_FILE), text.as_bytes())
    }

    /// Whether there is a store to open, without making one.
    pub fn has_store(&self) -> bool {
        !matches!(self.store_url(), Ok(None)) || self.store_path().is_file()
    }

    /// The number of the home's log.
    pub(crate) fn log(&self) -> Result<u32> {
        Ok(self.membership()?.map_or(0, |member| member.log))
    }

    /// Log 0's key when this gate was added to its fleet. Absent in log 0's own home.
    pub fn fleet_key(&self) -> Result<Option<LogKey>> {
        Ok(self.membership()?.map(|member| member.fleet_key))
    }

    pub(crate) fn set_membership(&self, log: u32, fleet_key: LogKey) -> Result<()> {
        let member = Membership {
            version: FORMAT_VERSION,
            log,
            fleet_key,
        };
        let text =
            serde_json::to_vec(&member).map_err(|error| GateError::Invalid(error.to_string()))?;
        write_whole(&self.member_path(), &text)
    }

    fn membership(&self) -> Result<Option<Membership>> {
        let parse = |text: String| {
            let member = serde_json::from_str::<Membership>(&text).ok();
            member
                .filter(|member| member.version == FORMAT_VERSION)
                .ok_or(GateError::BadKey(self.member_path()))
        };
        read_if_there(&self.member_path())?.map(parse).transpose()
    }

    fn member_path(&self) -> PathBuf {
        self.keys_path().join(MEMBER_FILE)
    }
}

/// A URL as it was typed, in the form that the driver takes.
pub(crate) fn checked_url(url: &str) -> Result<String> {
    match url.trim().split_once("://") {
        Some((scheme, rest)) if ["postgres", "postgresql"].contains(&&*scheme.to_lowercase()) => {
            Ok(format!("postgres://{rest}"))
        }
        _ => Err(GateError::Invalid(
            "a store's URL starts with `postgres://`".into(),
        )),
    }
}

fn read_if_there(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(GateError::file(path)),
    }
}
