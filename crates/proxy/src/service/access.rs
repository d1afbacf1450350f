//! API keys. The home has a file for each, with the key's digest and never the key.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use portcullis_gate::Home;
use portcullis_gate_core::{Digest, Millis};
pub use portcullis_remote::operators::Role;
use portcullis_remote::wire::KEY_PREFIX;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::ServiceError;

const FORMAT_VERSION: u32 = 1;
const ID_LENGTH: usize = 12;

/// What is known of an issued key. None of it is secret.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The part of the key that names it.
    pub id: String,
    /// The agent or operator.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// When it was issued.
    pub issued_at: Millis,
    /// When it ends, if it does.
    pub expires_at: Option<Millis>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct KeyFile {
    version: u32,
    grant: Grant,
    digest: Digest,
}

/// The API keys of a home. A change counts from the next request.
pub struct Keys {
    folder: PathBuf,
}

impl Keys {
    /// Names the keys of a home, and creates nothing.
    pub fn of(home: &Home) -> Self {
        Self {
            folder: home.path().join("keys/access"),
        }
    }

    /// Issues a key. The secret that comes back is kept nowhere.
    pub fn issue(
        &self,
        name: &str,
        role: Role,
        now: Millis,
        expires_at: Option<Millis>,
    ) -> Result<(Grant, String), ServiceError> {
        let id = random()?.short();
        let key = format!("{KEY_PREFIX}{id}_{}", random()?);
        let file = KeyFile {
            version: FORMAT_VERSION,
            digest: Digest::of(&key),
            grant: Grant {
                id,
                name: name.into(),
                role,
                issued_at: now,
                expires_at,
            },
        };
        self.write(&file)
            .map_err(ServiceError::file(&self.folder))?;
        Ok((file.grant, key))
    }

    fn write(&self, key: &KeyFile) -> io::Result<()> {
        let mut folder = DirBuilder::new();
        folder.recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        writeln!(file, "{}", serde_json::to_string(key)?)?;
        file.as_file().sync_all()?;
        file.persist_noclobber(
            self.path(&key.grant.id)
                .ok_or(io::ErrorKind::InvalidInput)?,
        )?;
        File::open(&self.folder)?.sync_all()
    }

    /// Every key that has not been revoked, oldest first.
    pub fn list(&self) -> Result<Vec<Grant>, ServiceError> {
        let entries = match self.folder.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(ServiceError::file(&self.folder))?,
        };
        let mut grants = Vec::new();
        for entry in entries {
            let path = entry.map_err(ServiceError::file(&self.folder))?.path();
            if path.extension().is_some_and(|it| it == "json") {
                grants.push(read(&path).map_err(ServiceError::file(&path))?.grant);
            }
        }
        grants.sort_by_key(|grant| grant.issued_at);
        Ok(grants)
    }

    /// Revokes a key. False if none has this id.
    pub fn revoke(&self, id: &str) -> Result<bool, ServiceError> {
        let Some(path) = self.path(&id.trim().to_ascii_lowercase()) else {
            return Ok(false);
        };
        match fs::remove_file(&path).and_then(|()| File::open(&self.folder)?.sync_all()) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(ServiceError::file(&path)(error)),
        }
    }

    /// What a key grants, if it is one that is in force.
    pub(super) fn recognise(&self, key: &str, now: Millis) -> Option<Grant> {
        let (id, _) = key.strip_prefix(KEY_PREFIX)?.split_once('_')?;
        let file = self.in_force(id, now)?;
        bool::from(file.digest.0.ct_eq(&Digest::of(key).0)).then_some(file.grant)
    }

    /// Whether the key with this id is still in force.
    pub(super) fn stands(&self, id: &str, now: Millis) -> bool {
        self.in_force(id, now).is_some()
    }

    fn in_force(&self, id: &str, now: Millis) -> Option<KeyFile> {
        let file = read(&self.path(id)?).ok()?;
        let has_ended = file.grant.expires_at.is_some_and(|end| end <= now);
        (!has_ended).then_some(file)
    }

    fn path(&self, id: &str) -> Option<PathBuf> {
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| self.folder.join(format!("{id}.json")))
    }
}

fn read(path: &Path) -> io::Result<KeyFile> {
    let file: KeyFile = serde_json::from_slice(&fs::read(path)?)?;
    if file.version == FORMAT_VERSION {
        Ok(file)
    } else {
        Err(io::Error::other("it is of a later format version"))
    }
}

/// 256 random bits.
pub(super) fn random() -> io::Result<Digest> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Digest(bytes))
}
