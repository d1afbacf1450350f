//! Backing a home up, restoring it, and moving its store to PostgreSQL.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use portcullis_gate_core::{Millis, Policy, PolicySource};
use portcullis_receipt::Event;
use portcullis_receipt::event::Stop;
use portcullis_store::{Store, StoreError, Tx};
use serde::{Deserialize, Serialize};

use super::config::checked_url;
use super::files::{copy_folder, fill_new_folder, write_whole};
use super::{CONSOLE_LOCK_FILE, Home, STORE_FILE};
use crate::committer::Committer;
use crate::error::{GateError, Result};
use crate::system_clock;
use crate::trial::{FLEET, limit_key};

const FORMAT_VERSION: u32 = 1;
const MANIFEST_FILE: &str = "backup.json";
/// Not the store's usual name, so that no gate can be started on a backup by mistake.
const COPY_FILE: &str = "backup.db";

/// What a backup says of itself.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Backup {
    version: u32,
    /// When it was taken.
    pub time: Millis,
    /// Whether it is of a fleet's database.
    pub fleet: bool,
}

impl Home {
    /// Copies the home's keys and files, and the whole store at one moment, into a new folder.
    /// Gates keep running.
    pub fn back_up(&self, folder: &Path) -> Result<Backup> {
        let store = self.connect_to_existing()?;
        let backup = Backup {
            version: FORMAT_VERSION,
            time: system_clock()(),
            fleet: store.is_fleet(),
        };
        fill_new_folder(folder, self.path(), |draft| {
            let mut copy = Store::open(&draft.join(COPY_FILE))?;
            store.copy_into(&mut copy)?.commit()?;
            copy_folder(self.path(), draft, &|name| {
                name.starts_with(STORE_FILE) || name == CONSOLE_LOCK_FILE
            })?;
            // The key may have been rotated between the two copies.
            Home::at(draft)?.check_key_of(&copy)?;
            let manifest = serde_json::to_vec(&backup).map_err(StoreError::damaged)?;
            write_whole(&draft.join(MANIFEST_FILE), &manifest)
        })?;
        Ok(backup)
    }

    /// Fills an empty store from a backup: the one at `url`, or else the home's. A home without
    /// keys gets the backup's files too.
    ///
    /// What happened after the backup is unknown to it: approvals used, totals charged, links
    /// revoked. So open holds are dropped, and the emergency stop is pulled.
    pub fn restore(&self, folder: &Path, url: Option<&str>) -> Result<Backup> {
        let url = url.map(checked_url).transpose()?;
        let backup = read_manifest(folder)?;
        let source = Store::open(&folder.join(COPY_FILE))?;
        if !self.has_log_key() {
            fill_new_folder(self.path(), folder, |draft| {
                copy_folder(folder, draft, &|name| {
                    name.starts_with(COPY_FILE) || name == MANIFEST_FILE
                })
            })?;
        }
        self.check_key_of(&source).map_err(|_| {
            GateError::Invalid(
                "this home's key is not the one of the backup's log; restore into a new home"
                    .into(),
            )
        })?;
        if url.is_some() && self.store_url()?.is_none() && self.has_store() {
            return Err(GateError::Invalid(
                "this home has a store; restore into a new home".into(),
            ));
        }
        let url = url.or(self.store_url()?);
        let mut target = match &url {
            Some(url) => Store::connect(url)?,
            None if backup.fleet => {
                return Err(GateError::Invalid(
                    "a fleet's backup needs a PostgreSQL store; give its URL".into(),
                ));
            }
            None => self.connect()?,
        };
        let tx = source.copy_into(&mut target)?;
        if tx.is_fleet() && !backup.fleet {
            share_totals(&tx)?;
        }
        tx.drop_open_holds()?;
        tx.set_stopped(None, true)?;
        tx.commit()?;
        url.iter().try_for_each(|url| self.set_store_url(url))?;
        Committer::open(self.clone(), system_clock())?.run(|ledger| {
            let operator = ledger.pen.keys.receipt.public();
            ledger
                .append(
                    Event::Stop(Stop {
                        agent: None,
                        stopped: true,
                        operator,
                    }),
                    None,
                )
                .map(drop)
        })?;
        Ok(backup)
    }

    /// Moves the SQLite store, whole, into an empty PostgreSQL database, and points the home at
    /// it. The file stays, and takes no more receipts. If this is interrupted, run it again.
    pub fn move_store(&self, url: &str) -> Result<()> {
        let url = checked_url(url)?;
        if self.store_url()?.is_some_and(|current| current != url) {
            return Err(GateError::Invalid(
                "this home's store is on PostgreSQL already".into(),
            ));
        }
        if !self.store_path().is_file() {
            return Err(self.no_store());
        }
        let (mut source, mut target) = (Store::open(&self.store_path())?, Store::connect(&url)?);
        if let Some(moved) = target.head(0)? {
            // An earlier run may have got as far as its commit.
            let last = source.head(0)?.ok_or_else(|| self.no_store())?;
            if moved != last && self.store_url()?.is_none() {
                return Err(StoreError::Refused("to be filled, as it has receipts already").into());
            }
            self.check_key_of(&target)?;
            source.set_retired(true)?;
            return self.set_store_url(&url);
        }
        source.set_retired(true)?;
        let copied = source.copy_into(&mut target).map_err(GateError::from);
        match copied.and_then(|tx| share_totals(&tx).map(|()| tx)) {
            // If the commit's fate is unknown, the file must stay retired.
            Ok(tx) => tx.commit()?,
            Err(error) => {
                return source
                    .set_retired(false)
                    .map_err(GateError::from)
                    .and(Err(error));
            }
        }
        self.set_store_url(&url)
    }

    fn connect_to_existing(&self) -> Result<Store> {
        if self.has_store() {
            self.connect()
        } else {
            Err(self.no_store())
        }
    }

    fn no_store(&self) -> GateError {
        GateError::Invalid(format!("{} has no store", self.path().display()))
    }

    /// Fails unless the home has the key with which its log in `store` goes on.
    fn check_key_of(&self, store: &Store) -> Result<()> {
        let (_, key) = store
            .log_keys(self.log()?)?
            .pop()
            .ok_or_else(|| self.no_store())?;
        self.log_keys(&key).map(drop)
    }
}

fn read_manifest(folder: &Path) -> Result<Backup> {
    let invalid = |problem| GateError::Invalid(format!("{} {problem}", folder.display()));
    let text = fs::read(folder.join(MANIFEST_FILE))
        .ok()
        .filter(|_| folder.join(COPY_FILE).is_file());
    let backup = text.and_then(|text| serde_json::from_slice::<Backup>(&text).ok());
    let backup = backup.ok_or_else(|| invalid("is not a folder that `store backup` made"))?;
    (backup.version == FORMAT_VERSION)
        .then_some(backup)
        .ok_or_else(|| invalid("needs a newer Portcullis"))
}

/// Hands the totals that belonged to each policy's path over to the fleet.
fn share_totals(tx: &Tx<'_>) -> Result<()> {
    for path in tx.policy_paths()? {
        let loads = tx.policy_loads(&path, usize::MAX)?;
        let mut ids = BTreeSet::new();
        for digest in BTreeSet::from_iter(loads.iter().filter_map(|record| record.load.policy)) {
            let document = tx
                .document(digest)?
                .ok_or(StoreError::damaged("a policy's text is missing"))?;
            let source: PolicySource =
                serde_json::from_slice(&document.bytes).map_err(StoreError::damaged)?;
            let policy = Policy::from_source(&source).map_err(StoreError::damaged)?;
            ids.extend(policy.limits.iter().map(|limit| (limit.id.clone(), false)));
            let repeats = policy
                .rules
                .all()
                .iter()
                .filter(|rule| rule.no_repeat_within.is_some());
            ids.extend(repeats.map(|rule| (rule.id.clone(), true)));
        }
        for (id, is_repeat) in ids {
            tx.merge_totals(
                limit_key(&path, &id, is_repeat),
                limit_key(FLEET, &id, is_repeat),
            )?;
        }
    }
    Ok(())
}
