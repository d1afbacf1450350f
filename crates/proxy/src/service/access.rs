//! API keys. The store has a record of each, with the key's digest and never the key.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use portcullis_gate::{Desk, GateError};
use portcullis_gate_core::{Digest, Millis};
use portcullis_receipt::event::Access;
pub use portcullis_remote::operators::Role;
use portcullis_remote::wire::KEY_PREFIX;
use portcullis_store::{StoreError, Topic};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{Rejection, ServiceError};
use crate::sync::lock;

const FORMAT_VERSION: u32 = 1;
/// News of a change can be late or lost, so the store is also read this often.
const MAX_AGE: Duration = Duration::from_secs(1);
/// An unknown key may be a new one. A stranger can have the store read only this often.
const MIN_AGE: Duration = Duration::from_millis(20);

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
    /// Whether an agent's key is held by the application that runs the agent, out of its reach.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub application: bool,
    /// When it was issued.
    pub issued_at: Millis,
    /// When it ends, if it does.
    pub expires_at: Option<Millis>,
}

impl Grant {
    /// Its role, or `application`.
    pub fn kind(&self) -> &'static str {
        if self.application {
            "application"
        } else {
            self.role.name()
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Record {
    version: u32,
    grant: Grant,
    digest: Digest,
    #[serde(default)]
    revoked: bool,
}

/// The API keys of a store. A change at any of its gates counts from the next request.
pub struct Keys(Mutex<Known>);

struct Known {
    desk: Desk,
    by_id: HashMap<String, Record>,
    revision: u64,
    generation: Option<i64>,
    read_at: Instant,
    has_failed: bool,
}

impl Keys {
    /// Reads the keys of a desk's store. Any in its home's `keys/access` move there.
    pub fn open(desk: Desk) -> Result<Self, ServiceError> {
        let files = desk.home().path().join("keys/access");
        let mut known = Known {
            desk,
            by_id: HashMap::new(),
            revision: 0,
            generation: None,
            read_at: Instant::now(),
            has_failed: false,
        };
        known.import(&files)?;
        known.read()?;
        Ok(Self(Mutex::new(known)))
    }

    /// Issues a key. The secret that comes back is kept nowhere.
    pub fn issue(
        &self,
        name: &str,
        role: Role,
        application: bool,
        now: Millis,
        expires_at: Option<Millis>,
    ) -> Result<(Grant, String), ServiceError> {
        let id = random()?.short();
        let key = format!("{KEY_PREFIX}{id}_{}", random()?);
        let record = Record {
            version: FORMAT_VERSION,
            digest: Digest::of(&key),
            revoked: false,
            grant: Grant {
                id,
                name: name.into(),
                role,
                application,
                issued_at: now,
                expires_at,
            },
        };
        lock(&self.0).write(&record)?;
        Ok((record.grant, key))
    }

    /// Every key that has not been revoked, oldest first.
    pub fn list(&self) -> Vec<Grant> {
        let known = lock(&self.0);
        let mut grants: Vec<_> = known.by_id.values().map(|it| it.grant.clone()).collect();
        grants.sort_by_key(|grant| grant.issued_at);
        grants
    }

    /// Revokes a key. False if none has this id.
    pub fn revoke(&self, id: &str) -> Result<bool, ServiceError> {
        let mut known = lock(&self.0);
        let Some(record) = known.by_id.get(&id.trim().to_ascii_lowercase()).cloned() else {
            return Ok(false);
        };
        known.write(&Record {
            revoked: true,
            ..record
        })?;
        Ok(true)
    }

    /// What a key grants, if it is one that is in force. With `if_stale`, a store that cannot be
    /// read counts as it was last.
    pub(super) fn recognise(
        &self,
        key: &str,
        now: Millis,
        if_stale: bool,
    ) -> Result<Option<Grant>, Rejection> {
        let Some((id, _)) = key
            .strip_prefix(KEY_PREFIX)
            .and_then(|it| it.split_once('_'))
        else {
            return Ok(None);
        };
        let is_it = |record: &Record| record.digest.0.ct_eq(&Digest::of(key).0).into();
        let record = self.in_force(id, now, if_stale)?;
        Ok(record.filter(is_it).map(|record| record.grant))
    }

    /// Whether the key with this id is still in force.
    pub(super) fn stands(&self, id: &str, now: Millis) -> Result<bool, Rejection> {
        Ok(self.in_force(id, now, false)?.is_some())
    }

    fn in_force(&self, id: &str, now: Millis, if_stale: bool) -> Result<Option<Record>, Rejection> {
        let mut known = lock(&self.0);
        known.refresh(id);
        if known.has_failed && !if_stale {
            // The caller may be a stranger, who is not told why.
            return Err(Rejection::Unavailable(
                "the gate's store cannot be read".into(),
            ));
        }
        let has_ended = |record: &Record| record.grant.expires_at.is_some_and(|end| end <= now);
        Ok(known.by_id.get(id).filter(|it| !has_ended(it)).cloned())
    }
}

impl Known {
    fn refresh(&mut self, wanted: &str) {
        let age = self.read_at.elapsed();
        // Those who queued behind a read that failed must not each wait as long again.
        if self.has_failed && age < MAX_AGE {
            return;
        }
        let is_due = age >= MAX_AGE || (age >= MIN_AGE && !self.by_id.contains_key(wanted));
        let outcome = match self.desk.store().generation_of(Topic::Answers) {
            Ok(generation)
                if self.generation.replace(generation) == Some(generation) && !is_due =>
            {
                return;
            }
            Ok(_) => self.read(),
            Err(error) => Err(error.into()),
        };
        self.read_at = Instant::now();
        self.has_failed = outcome.is_err();
    }

    fn read(&mut self) -> Result<(), GateError> {
        for row in self.desk.access_records(self.revision)? {
            let record = parse(row.record.as_bytes()).map_err(StoreError::damaged)?;
            if record.revoked {
                self.by_id.remove(&record.grant.id);
            } else {
                self.by_id.insert(record.grant.id.clone(), record);
            }
            self.revision = row.revision;
        }
        Ok(())
    }

    fn write(&mut self, record: &Record) -> Result<(), GateError> {
        let access = Access {
            key: record.grant.id.clone(),
            holder: record.grant.name.clone(),
            role: record.grant.kind().into(),
            expires_at: record.grant.expires_at,
            revoked: record.revoked,
        };
        let text = serde_json::to_string(record).map_err(StoreError::damaged)?;
        self.desk.record_access(access, text)?;
        self.read()
    }

    /// A copy of a file cannot bring back a key that the store has as revoked.
    fn import(&mut self, folder: &Path) -> Result<(), ServiceError> {
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries.map_err(ServiceError::file(folder))?,
        };
        for entry in entries {
            let path = entry.map_err(ServiceError::file(folder))?.path();
            if path.extension().is_some_and(|it| it == "json") {
                let record = fs::read(&path).and_then(|bytes| parse(&bytes));
                self.write(&record.map_err(ServiceError::file(&path))?)?;
                fs::remove_file(&path).map_err(ServiceError::file(&path))?;
            }
        }
        Ok(())
    }
}

fn parse(bytes: &[u8]) -> io::Result<Record> {
    let record: Record = serde_json::from_slice(bytes)?;
    if record.version == FORMAT_VERSION {
        Ok(record)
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
