//! Small tables that a decision consults: stops, revocations, pins, nonces and awaited outcomes.

use std::collections::btree_map::Entry;

use portcullis_gate_core::{Digest, Millis};

use serde::{Deserialize, Serialize};

use crate::sql::digest;
use crate::value::Row;
use crate::{Result, Store, Topic, Tx};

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
    /// The stops in force; `None` stands for all agents.
    pub fn stops(&self) -> Result<Vec<Option<String>>> {
        self.all(
            "SELECT agent FROM stops ORDER BY agent NULLS FIRST",
            (),
            |row| row.get(0),
        )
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
    /// Whether the emergency stop covers this agent.
    pub fn is_stopped(&self, agent: &str) -> Result<bool> {
        let mut memo = self.memo();
        let stops = match &mut memo.stops {
            Some(stops) => stops,
            unread => unread.insert(self.stops()?),
        };
        Ok(stops
            .iter()
            .any(|stop| stop.as_deref().is_none_or(|name| name == agent)))
    }

    /// Pulls or lifts the emergency stop of one agent, or the one for all agents.
    pub fn set_stopped(&self, agent: Option<&str>, stopped: bool) -> Result<()> {
        self.lock_common()?;
        self.memo().stops = None;
        self.execute(
            "DELETE FROM stops WHERE agent IS NOT DISTINCT FROM ?",
            [agent],
        )?;
        if stopped {
            self.execute("INSERT INTO stops VALUES (?)", [agent])
        } else {
            Ok(())
        }
    }

    /// Those of a capability's links that have been revoked.
    pub fn revoked(&self, links: impl IntoIterator<Item = Digest>) -> Result<Vec<Digest>> {
        let mut revoked = Vec::new();
        for link in links {
            let is_revoked = match self.memo().revoked.entry(link) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => *unknown.insert(self.is_revoked(link)?),
            };
            revoked.extend(is_revoked.then_some(link));
        }
        Ok(revoked)
    }

    /// Revokes a capability link for good.
    pub fn revoke(&self, link: Digest) -> Result<()> {
        self.lock_common()?;
        self.memo().revoked.insert(link, true);
        self.execute(
            "INSERT INTO revocations VALUES (?) ON CONFLICT DO NOTHING",
            [link.0],
        )
    }

    /// One tool's pin. To change it, take the common lock first.
    pub fn pin(&self, server: &str, tool: &str) -> Result<Option<Pin>> {
        Ok(match self.memo().pins.entry((server.into(), tool.into())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(Store::pin(self, server, tool)?).clone(),
        })
    }

    /// Adds or replaces a pin.
    pub fn set_pin(&self, pin: &Pin) -> Result<()> {
        self.lock_common()?;
        let mut memo = self.memo();
        memo.pins.clear();
        memo.news = Topic::Answers;
        self.execute(
            "INSERT INTO pins VALUES (?, ?, ?, ?)
             ON CONFLICT (server, tool) DO UPDATE SET pinned = excluded.pinned, offered = excluded.offered",
            (&pin.server, &pin.tool, pin.pinned.0, pin.offered.0),
        )
    }

    /// Remembers a nonce until it is too old to be accepted anyway. False if it was already used.
    pub fn claim_nonce(&self, nonce: Digest, until: Millis) -> Result<bool> {
        self.require_lock(nonce)?;
        self.memo().claimed_nonces += 1;
        Ok(self.change(
            "INSERT INTO nonces VALUES (?, ?) ON CONFLICT DO NOTHING",
            (nonce.0, until),
        )? == 1)
    }

    /// Notes that the outcome of the call released at `seq` will be reported under `key`.
    pub fn await_outcome(&self, key: Digest, seq: u64) -> Result<()> {
        self.require_lock(key)?;
        self.memo().awaited.insert(key, seq);
        Ok(())
    }

    /// The released call that `key` stands for. It can be taken once.
    pub fn take_awaited(&self, key: Digest) -> Result<Option<u64>> {
        self.require_lock(key)?;
        let stored = self.one(
            "DELETE FROM awaited WHERE key = ? RETURNING seq",
            [key.0],
            |row| row.get(0),
        )?;
        Ok(self.memo().awaited.remove(&key).or(stored))
    }

    pub(crate) fn write_awaited(&self) -> Result<()> {
        self.memo().awaited.iter().try_for_each(|(key, seq)| {
            self.insert(
                "awaited",
                "ON CONFLICT (key) DO UPDATE SET seq = excluded.seq",
                (key.0, seq),
            )
        })
    }
}
