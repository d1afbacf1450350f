//! The policies that the store has seen in use, and who enforces them.

use portcullis_gate_core::Millis;
use portcullis_receipt::event::PolicyLoad;
use portcullis_receipt::place;
use serde::{Deserialize, Serialize};

use crate::log::bounds;
use crate::sql::{from_json, to_json};
use crate::value::Row;
use crate::{Result, Store, Tx};

/// A load of a policy whose result differed from the one before.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct LoadRecord {
    /// The log of the gate that loaded it.
    #[serde(default)]
    pub log: u32,
    /// When.
    pub time: Millis,
    /// What was found.
    pub load: PolicyLoad,
}

/// Something that enforces a policy.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Enforcer {
    /// The log of its gate.
    #[serde(default)]
    pub log: u32,
    /// The policy's path.
    pub path: String,
    /// What it is, such as `proxy git`.
    pub name: String,
    /// Its process, which may have ended; zero for one that starts afresh for each call.
    pub pid: u32,
}

impl Store {
    /// The path of every policy ever loaded.
    pub fn policy_paths(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT DISTINCT path FROM policy_loads ORDER BY path",
            (),
            |row| row.get(0),
        )
    }

    /// Every file that a policy was ever loaded from, includes too.
    pub fn policy_files(&self) -> Result<Vec<String>> {
        self.all("SELECT path FROM policy_files", (), |row| row.get(0))
    }

    /// The latest loads of one policy by any gate, newest first.
    pub fn policy_loads(&self, path: &str, count: usize) -> Result<Vec<LoadRecord>> {
        let sql = "SELECT seq, time, load FROM policy_loads WHERE path = ? ORDER BY time DESC, seq DESC LIMIT ?";
        self.all(sql, (path, count), read_load)
    }

    /// One gate's latest load of a policy.
    pub fn latest_load(&self, log: u32, path: &str) -> Result<Option<LoadRecord>> {
        let sql = "SELECT seq, time, load FROM policy_loads WHERE path = ? AND seq >= ? AND seq < ? ORDER BY seq DESC LIMIT 1";
        let [start, end] = bounds(log);
        self.one(sql, (path, start, end), read_load)
    }

    /// Each gate's latest load of each policy, by gate and path.
    pub fn latest_loads(&self) -> Result<Vec<LoadRecord>> {
        let sql = "SELECT seq, time, load FROM policy_loads
                   WHERE seq IN (SELECT max(seq) FROM policy_loads GROUP BY seq / ?1, path) ORDER BY seq / ?1, path";
        self.all(sql, [place::LOG_CAPACITY], read_load)
    }

    /// Those who have said that they enforce a policy, at any gate.
    pub fn enforcers(&self) -> Result<Vec<Enforcer>> {
        self.all("SELECT path, name, pid, log FROM enforcers", (), |row| {
            Ok(Enforcer {
                path: row.get(0)?,
                name: row.get(1)?,
                pid: row.get(2)?,
                log: row.get(3)?,
            })
        })
    }
}

fn read_load(row: &Row<'_>) -> Result<LoadRecord> {
    Ok(LoadRecord {
        log: place::log(row.get(0)?),
        time: row.get(1)?,
        load: from_json(row, 2)?,
    })
}

impl Tx<'_> {
    /// Notes the load that the receipt at `seq` records.
    pub fn add_policy_load(&self, seq: u64, time: Millis, load: &PolicyLoad) -> Result<()> {
        self.execute(
            "INSERT INTO policy_loads VALUES (?, ?, ?, ?)",
            (seq, &load.path, time, to_json(load)?),
        )
    }

    /// Notes a file that a policy was loaded from.
    pub fn add_policy_file(&self, path: &str) -> Result<()> {
        self.lock_common()?;
        self.execute(
            "INSERT INTO policy_files VALUES (?) ON CONFLICT DO NOTHING",
            [path],
        )
    }

    /// Adds an enforcer, unless it is there.
    pub fn add_enforcer(&self, enforcer: &Enforcer) -> Result<()> {
        self.execute(
            "INSERT INTO enforcers VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (enforcer.log, &enforcer.path, &enforcer.name, enforcer.pid),
        )
    }

    /// Removes an enforcer.
    pub fn remove_enforcer(&self, enforcer: &Enforcer) -> Result<()> {
        let sql = "DELETE FROM enforcers WHERE log = ? AND path = ? AND name = ? AND pid = ?";
        self.execute(
            sql,
            (enforcer.log, &enforcer.path, &enforcer.name, enforcer.pid),
        )
    }
}
