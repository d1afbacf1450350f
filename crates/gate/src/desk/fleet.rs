//! The gates that share a store.

use std::path::Path;

use portcullis_gate_core::Millis;
use portcullis_receipt::event::Member;
use portcullis_receipt::{Event, LogKey, LogKeys, place};
use portcullis_store::{Enforcer, LoadRecord};
use serde::{Deserialize, Serialize};

use super::Desk;
use super::signer::checked_name;
use crate::error::Result;
use crate::home::files::{copy_folder, fill_new_folder};
use crate::home::{LOG_KEY_FILES, MEMBER_FILE};
use crate::ledger::Ledger;
use crate::policy::is_alive;
use crate::{GateError, Home};

/// One gate of a fleet, as the store has it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct GateStatus {
    /// The number of its log.
    pub log: u32,
    /// Its name.
    pub name: String,
    /// How many receipts it has written.
    pub receipts: u64,
    /// When it wrote the last.
    pub last_seen: Option<Millis>,
    /// Its latest load of each policy that something there enforces.
    pub policies: Vec<LoadRecord>,
    /// What enforces them. Another gate's processes may have ended.
    pub enforcers: Vec<Enforcer>,
}

impl Desk {
    /// Every gate, by the number of its log. On SQLite there is one.
    pub fn gates(&self) -> Result<Vec<GateStatus>> {
        self.store.snapshot(|store| {
            let (loads, mut enforcers) = (store.latest_loads()?, store.enforcers()?);
            enforcers.retain(|enforcer| enforcer.log != self.log() || is_alive(enforcer));
            let mut gates = Vec::new();
            for log in store.logs()? {
                let head = store.head(log.number)?;
                let enforcers: Vec<_> = enforcers
                    .iter()
                    .filter(|it| it.log == log.number)
                    .cloned()
                    .collect();
                let is_enforced = |record: &&LoadRecord| {
                    record.log == log.number
                        && enforcers.iter().any(|it| it.path == record.load.path)
                };
                gates.push(GateStatus {
                    log: log.number,
                    name: log.name,
                    receipts: head.map_or(0, |head| place::seq(head.seq) + 1),
                    last_seen: head.map(|head| head.time),
                    policies: loads.iter().filter(is_enforced).cloned().collect(),
                    enforcers,
                });
            }
            Ok(gates)
        })
    }

    /// Adds a gate to the fleet, and makes its home in a new folder: a log key of its own, and
    /// copies of this home's other keys and of its store's URL.
    pub fn add_gate(&self, name: &str, folder: &Path) -> Result<Member> {
        let name = checked_name("a gate", name)?.to_owned();
        let url = self.home().store_url()?.ok_or_else(|| {
            GateError::Invalid(
                "a fleet needs PostgreSQL; first run `portcullis store move URL`".into(),
            )
        })?;
        let fleet_key = self.home().fleet_key()?.map_or_else(|| self.key(), Ok)?;
        fill_new_folder(folder, self.home().path(), |draft| {
            let home = Home::at(draft)?;
            let is_own = |file: &str| LOG_KEY_FILES.contains(&file) || file == MEMBER_FILE;
            copy_folder(&self.home().keys_path(), &home.keys_path(), &is_own)?;
            home.set_store_url(&url)?;
            let keys = home.stage_log_keys()?;
            home.log_keys(&keys.public())?;
            self.committer
                .run(move |ledger| ledger.enrol(name, keys, &home, fleet_key))?
        })
    }
}

impl Ledger<'_> {
    fn enrol(
        &mut self,
        name: String,
        keys: LogKeys,
        home: &Home,
        fleet_key: LogKey,
    ) -> Result<Result<Member>> {
        self.tx.lock_common()?;
        let logs = self.tx.logs()?;
        let log = logs.last().map_or(0, |last| last.number).saturating_add(1);
        if logs
            .iter()
            .any(|log| log.name.to_lowercase() == name.to_lowercase())
        {
            return Ok(Err(GateError::Invalid(format!(
                "the fleet has a gate called `{name}` already"
            ))));
        }
        if log >= place::MAX_LOGS {
            return Ok(Err(GateError::Invalid(format!(
                "a fleet has at most {} gates",
                place::MAX_LOGS
            ))));
        }
        home.set_membership(log, fleet_key)?;
        let member = Member {
            log,
            name,
            key: keys.public(),
        };
        self.tx.add_log(log, &member.name)?;
        self.append(Event::Member(member.clone()), None)?;
        self.begin_other_log(log, keys)?;
        Ok(Ok(member))
    }
}
