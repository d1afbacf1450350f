//! What is remembered of sessions: their labels, and digests of values.

use std::collections::BTreeMap;

use portcullis_gate_core::{Digest, Millis};
use serde::Serialize;

use crate::sql::digest;
use crate::{Result, Store, Tx};

/// Whose labels.
#[derive(Clone, Copy, Debug)]
pub struct Bearer<'a> {
    /// The agent.
    pub agent: &'a str,
    /// Its session, if one is named.
    pub session: Option<&'a str>,
    /// The root of its capability, if it has one.
    pub root: Option<Digest>,
}

/// A label that a session has.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Labelled {
    /// The agent.
    pub agent: String,
    /// Its session, if one was named.
    pub session: Option<String>,
    /// The label.
    pub label: String,
    /// A receipt that released a call which added it.
    pub seq: u64,
}

impl Store {
    /// Whether a label was added to this session, or under this capability's root. Where no session
    /// is named, then or now, it may have been any of the agent's.
    pub fn has_label(&self, bearer: Bearer<'_>, label: &str) -> Result<bool> {
        let (agent, root) = (bearer.agent, bearer.root.map(|root| root.0));
        match bearer.session.filter(|name| !name.is_empty()) {
            Some(session) => self.exists(
                "SELECT 1 FROM labels WHERE label = ?1 AND agent = ?2 AND session IN (?4, '')
                 UNION ALL SELECT 1 FROM labels WHERE root = ?3 AND label = ?1 LIMIT 1",
                (label, agent, root, session),
            ),
            None => self.exists(
                "SELECT 1 FROM labels WHERE label = ?1 AND agent = ?2
                 UNION ALL SELECT 1 FROM labels WHERE root = ?3 AND label = ?1 LIMIT 1",
                (label, agent, root),
            ),
        }
    }

    /// Every session's labels, by agent and session.
    pub fn labels(&self) -> Result<Vec<Labelled>> {
        let sql = "SELECT agent, nullif(session, ''), label, min(seq) FROM labels
                   GROUP BY agent, session, label ORDER BY agent, session, label";
        self.all(sql, (), |row| {
            Ok(Labelled {
                agent: row.get(0)?,
                session: row.get(1)?,
                label: row.get(2)?,
                seq: row.get(3)?,
            })
        })
    }

    /// Those of the keys that are remembered until after `since`, each with that time.
    pub fn remembered(&self, keys: &[Digest], since: Millis) -> Result<BTreeMap<Digest, Millis>> {
        let keys: Vec<_> = keys.iter().map(|key| key.0).collect();
        let sql = "SELECT key, until FROM remembered WHERE key = ?1 AND until > ?2";
        let mut rows = self.for_keys(sql, &keys, [since], |row| {
            Ok((digest(row, 0)?, row.get(1)?))
        })?;
        // Of several gates' rows for one key, the latest stands.
        rows.sort();
        Ok(rows.into_iter().collect())
    }

    /// How many keys on a shelf are remembered until after `now`.
    pub fn shelved(&self, shelf: Digest, now: Millis) -> Result<usize> {
        let sql = "SELECT count(*) FROM remembered WHERE shelf = ? AND until > ?";
        Ok(self
            .one(sql, (shelf.0, now), |row| row.get(0))?
            .unwrap_or(0))
    }

    /// The released call whose outcome is still to be reported under `key`.
    pub fn awaited(&self, key: Digest) -> Result<Option<u64>> {
        self.one("SELECT seq FROM awaited WHERE key = ?", [key.0], |row| {
            row.get(0)
        })
    }
}

impl Tx<'_> {
    /// Labels a session, for the call that receipt `seq` of this `log` releases.
    pub fn add_label(&self, bearer: Bearer<'_>, label: &str, log: u32, seq: u64) -> Result<()> {
        let (session, root) = (
            bearer.session.unwrap_or_default(),
            bearer.root.unwrap_or_default(),
        );
        let row = (label, bearer.agent, session, root.0, log, seq);
        self.insert("labels", "ON CONFLICT DO NOTHING", row)
    }

    /// Removes the labels of one of an agent's sessions, or of all. False if there was none.
    pub fn clear_labels(&self, agent: &str, session: Option<&str>) -> Result<bool> {
        self.lock_common()?;
        let sql = "DELETE FROM labels WHERE agent = ? AND session = coalesce(?, session)";
        Ok(self.change(sql, (agent, session))? > 0)
    }

    /// Remembers keys until a time, for the gate that writes `log`.
    pub fn remember(&self, shelf: Digest, keys: &[Digest], until: Millis, log: u32) -> Result<()> {
        let keys: Vec<_> = keys.iter().map(|key| key.0).collect();
        let sql = "UPDATE remembered SET until = ?2 WHERE key = ?1 AND log = ?3 AND until < ?2";
        self.for_keys(sql, &keys, (until, log), |_| Ok(()))?;
        keys.iter().try_for_each(|key| {
            let row = (key, log, shelf.0, until);
            self.insert("remembered", "ON CONFLICT DO NOTHING", row)
        })
    }

    /// Deletes at most `most` of a log's keys that lapsed before a time.
    pub fn forget(&self, before: Millis, most: usize, log: u32) -> Result<()> {
        self.execute(
            "DELETE FROM remembered WHERE log = ?1 AND key IN
               (SELECT key FROM remembered WHERE log = ?1 AND until < ?2 LIMIT ?3 + 0)",
            (log, before, most),
        )
    }
}
