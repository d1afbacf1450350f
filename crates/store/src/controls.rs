//! Small tables that a decision consults: stops, revocations, pins, nonces and awaited outcomes.

use portcullis_gate_core::{Digest, Millis};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::sql::digest;
use crate::{Result, Store, Tx};

/// The definition that a tool is held to.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Pin {
    /// The server; empty if it has no name.
    pub server: String,
    /// The tool.
    pub tool: String,
    /// The digest of the accepted definition.
    pub pinned: Digest,
    /// The digest of the definition last seen.
    pub offered: Digest,
}

impl Store {
    /// Whether the emergency stop covers this agent.
    pub fn is_stopped(&self, agent: &str) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM stops WHERE agent = ? UNION ALL SELECT 1 FROM stops WHERE agent IS NULL",
            [agent],
        )
    }

    /// The stops in force; `None` stands for all agents.
    pub fn stops(&self) -> Result<Vec<Option<String>>> {
        self.all("SELECT agent FROM stops ORDER BY agent", (), |row| {
            Ok(row.get(0)?)
        })
    }

    /// Whether a capability link has been revoked.
    pub fn is_revoked(&self, link: Digest) -> Result<bool> {
        self.exists("SELECT 1 FROM revocations WHERE link = ?", [link.0])
    }

    /// One tool's pin.
    pub fn pin(&self, server: &str, tool: &str) -> Result<Option<Pin>> {
        self.one(
            "SELECT * FROM pins WHERE server = ? AND tool = ?",
            [server, tool],
            read_pin,
        )
    }

    /// The tools whose definitions have changed since they were accepted.
    pub fn changed_pins(&self) -> Result<Vec<Pin>> {
        self.all("SELECT * FROM pins WHERE offered != pinned", (), read_pin)
    }
}

fn read_pin(row: &Row<'_>) -> Result<Pin> {
    Ok(Pin {
        server: row.get(0)?,
        tool: row.get(1)?,
        pinned: digest(row, 2)?,
        offered: digest(row, 3)?,
    })
}

impl Tx<'_> {
    /// Pulls or lifts the emergency stop of one agent, or the one for all agents.
    pub fn set_stopped(&self, agent: Option<&str>, stopped: bool) -> Result<()> {
        self.execute("DELETE FROM stops WHERE agent IS ?", [agent])?;
        if stopped {
            self.execute("INSERT INTO stops VALUES (?)", [agent])
        } else {
            Ok(())
        }
    }

    /// Revokes a capability link for good.
    pub fn revoke(&self, link: Digest) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO revocations VALUES (?)", [link.0])
    }

    /// Adds or replaces a pin.
    pub fn set_pin(&self, pin: &Pin) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO pins VALUES (?, ?, ?, ?)",
            (&pin.server, &pin.tool, pin.pinned.0, pin.offered.0),
        )
    }

    /// Remembers a nonce until it is too old to be accepted anyway. False if it was already used.
    pub fn claim_nonce(&self, nonce: Digest, until: Millis, now: Millis) -> Result<bool> {
        self.execute(
            "DELETE FROM nonces WHERE nonce IN (SELECT nonce FROM nonces WHERE until < ? LIMIT 8)",
            [now],
        )?;
        Ok(self.change(
            "INSERT OR IGNORE INTO nonces VALUES (?, ?)",
            (nonce.0, until),
        )? == 1)
    }

    /// Notes that the outcome of the call released at `seq` will be reported under `key`.
    pub fn await_outcome(&self, key: Digest, seq: u64) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO awaited VALUES (?, ?)", (key.0, seq))
    }

    /// The released call that `key` stands for. It can be taken once.
    pub fn take_awaited(&self, key: Digest) -> Result<Option<u64>> {
        self.one(
            "DELETE FROM awaited WHERE key = ? RETURNING seq",
            [key.0],
            |row| Ok(row.get(0)?),
        )
    }
}
