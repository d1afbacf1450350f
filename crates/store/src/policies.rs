//! The policies that the home has seen in use, and who enforces them.

use portcullis_gate_core::Millis;
use portcullis_receipt::event::PolicyLoad;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::sql::{from_json, to_json};
use crate::{Result, Store, Tx};

/// A load of a policy whose result differed from the one before.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct LoadRecord {
    /// When.
    pub time: Millis,
    /// What was found.
    pub load: PolicyLoad,
}

/// Something that enforces a policy.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Enforcer {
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
            |row| Ok(row.get(0)?),
        )
    }

    /// Every file that a policy was ever loaded from, includes too.
    pub fn policy_files(&self) -> Result<Vec<String>> {
        self.all("SELECT path FROM policy_files", (), |row| Ok(row.get(0)?))
    }

    /// The latest loads of one policy, newest first.
    pub fn policy_loads(&self, path: &str, count: usize) -> Result<Vec<LoadRecord>> {
        self.all(
            "SELECT time, load FROM policy_loads WHERE path = ? ORDER BY seq DESC LIMIT ?",
            (path, count),
            read_load,
        )
    }

    /// Those who have said that they enforce a policy.
    pub fn enforcers(&self, path: &str) -> Result<Vec<Enforcer>> {
        self.all(
            "SELECT path, name, pid FROM enforcers WHERE path = ?",
            [path],
            |row| {
                Ok(Enforcer {
                    path: row.get(0)?,
                    name: row.get(1)?,
                    pid: row.get(2)?,
                })
            },
        )
    }
}

fn read_load(row: &Row<'_>) -> Result<LoadRecord> {
    Ok(LoadRecord {
        time: row.get(0)?,
        load: from_json(row, 1)?,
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
        self.execute("INSERT OR IGNORE INTO policy_files VALUES (?)", [path])
    }

    /// Adds an enforcer, unless it is there.
    pub fn add_enforcer(&self, enforcer: &Enforcer) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO enforcers VALUES (?, ?, ?)",
            (&enforcer.path, &enforcer.name, enforcer.pid),
        )
    }

    /// Removes an enforcer.
    pub fn remove_enforcer(&self, enforcer: &Enforcer) -> Result<()> {
        let sql = "DELETE FROM enforcers WHERE path = ? AND name = ? AND pid = ?";
        self.execute(sql, (&enforcer.path, &enforcer.name, enforcer.pid))
    }
}
