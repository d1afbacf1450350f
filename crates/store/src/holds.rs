//! Held calls.

use portcullis_gate_core::hold::{Hold, HoldState, Operator};
use portcullis_gate_core::{Digest, Millis};
use portcullis_receipt::event::{Approval, HoldId};
use serde::{Deserialize, Serialize};

use crate::sql::{digest, from_json, to_json};
use crate::value::Row;
use crate::{Result, Store, StoreError, Topic, Tx};

/// A hold, with what is needed to show, answer and release it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct HoldRecord {
    /// Its name.
    pub id: HoldId,
    /// The receipt that opened it, beside which the call's arguments are kept.
    pub seq: u64,
    /// That receipt's id.
    pub receipt: Digest,
    /// Shows the fleet's other gates that one of them wrote that receipt. It is a keyed digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<Digest>,
    /// What identifies the exact call.
    pub binding: Digest,
    /// Its state.
    pub hold: Hold,
    /// The operators that the policy listed when it was opened.
    pub operators: Vec<Operator>,
    /// The answers so far, in order.
    pub answers: Vec<Approval>,
    /// What the operators wrote for the agent.
    pub notes: Vec<String>,
    /// Whether the agent has heard that it was denied.
    pub denial_told: bool,
    /// When the call's arguments are erased, unless the hold is still open then.
    pub retained_until: Millis,
}

impl Store {
    /// One hold.
    pub fn hold(&self, id: &str) -> Result<Option<HoldRecord>> {
        let record = self.one("SELECT record FROM holds WHERE id = ?", [id], read_hold)?;
        match record {
            Some(record) if record.id != id => Err(misnamed()),
            record => Ok(record),
        }
    }

    /// The holds that are pending or approved at `now`, oldest first.
    pub fn open_holds(&self, now: Millis) -> Result<Vec<HoldRecord>> {
        // The sum keeps the planner from walking every hold for the sake of their order.
        let sql = "SELECT record FROM holds
                   WHERE state IN ('pending', 'approved') AND expires_at > ? ORDER BY number + 0";
        self.all(sql, [now], read_hold)
    }

    /// The latest holds in any state, newest first.
    pub fn recent_holds(&self, count: usize) -> Result<Vec<HoldRecord>> {
        self.all(
            "SELECT record FROM holds ORDER BY number DESC LIMIT ?",
            [count],
            read_hold,
        )
    }
}

/// An operator answers a name, and signs a receipt's id. Nobody may put another behind that name.
fn read_hold(row: &Row<'_>) -> Result<HoldRecord> {
    let record: HoldRecord = from_json(row, 0)?;
    let is_named_right = record.id == record.receipt.short();
    is_named_right.then_some(record).ok_or_else(misnamed)
}

fn misnamed() -> StoreError {
    StoreError::damaged("a hold has the name of another")
}

impl Tx<'_> {
    /// Finds out in one go which of these calls have no hold that still counts at `now`.
    pub fn look_for_holds(&self, bindings: &[Digest], now: Millis) -> Result<()> {
        let sql = "SELECT binding FROM holds WHERE binding = ?1 AND expires_at > ?2";
        let keys: Vec<_> = bindings.iter().map(|binding| binding.0).collect();
        let held = self.for_keys(sql, &keys, [now], |row| digest(row, 0))?;
        self.memo()
            .unheld
            .extend(bindings.iter().filter(|binding| !held.contains(binding)));
        Ok(())
    }

    /// One hold, which no other gate can change until this transaction ends.
    pub fn hold(&self, id: &str) -> Result<Option<HoldRecord>> {
        self.lock_common()?;
        Store::hold(self, id)
    }

    /// False if [`Tx::look_for_holds`] found none for this call. Asking takes no lock.
    pub fn may_be_held(&self, binding: Digest) -> bool {
        !self.memo().unheld.contains(&binding)
    }

    /// The most recent hold of one exact call. No other gate can add one until this transaction ends.
    pub fn latest_hold(&self, binding: Digest) -> Result<Option<HoldRecord>> {
        self.lock_common()?;
        let sql = "SELECT record FROM holds WHERE binding = ? ORDER BY number DESC LIMIT 1";
        self.one(sql, [binding.0], read_hold)
    }

    /// How many open holds an agent has at `now`.
    pub fn open_holds_of(&self, agent: &str, now: Millis) -> Result<usize> {
        self.lock_common()?;
        let sql = "SELECT count(*) FROM holds WHERE state IN ('pending', 'approved') AND expires_at > ? AND agent = ?";
        Ok(self
            .one(sql, (now, agent), |row| row.get(0))?
            .unwrap_or_default())
    }

    /// Adds a hold that nobody has answered.
    pub fn add_hold(&self, record: &HoldRecord) -> Result<()> {
        let HoldRecord {
            id,
            seq,
            binding,
            hold,
            ..
        } = record;
        if !matches!(hold.state, HoldState::Pending | HoldState::Delegated) {
            return Err(StoreError::Refused("a new hold that is already answered"));
        }
        self.lock_common()?;
        self.memo().unheld.remove(binding);
        self.execute(
            "INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT coalesce(max(number), 0) + 1 FROM holds))",
            (
                seq,
                id,
                binding.0,
                &hold.requester.agent,
                hold.state.name(),
                hold.expires_at,
                to_json(record)?,
            ),
        )
    }

    /// Replaces a hold, if its stored state can lead to the new one. Its call's arguments outlast
    /// their retention only while it is open.
    pub fn update_hold(&self, record: &HoldRecord) -> Result<()> {
        let HoldRecord { id, hold, .. } = record;
        let from = match hold.state {
            HoldState::Used => HoldState::Approved,
            HoldState::Denied if record.denial_told => HoldState::Denied,
            HoldState::Pending
            | HoldState::Approved
            | HoldState::Denied
            | HoldState::Expired
            | HoldState::Cancelled
            | HoldState::Delegated => HoldState::Pending,
        };
        self.lock_common()?;
        self.memo().news = Topic::Answers;
        let changed = self.change(
            "UPDATE holds SET state = ?, expires_at = ?, record = ? WHERE id = ? AND state = ?",
            (
                hold.state.name(),
                hold.expires_at,
                to_json(record)?,
                id,
                from.name(),
            ),
        )?;
        if changed != 1 {
            return Err(StoreError::Refused(
                "a step that the hold's state does not allow",
            ));
        }
        let open_until = hold.state.is_open().then_some(hold.expires_at);
        self.execute(
            "UPDATE receipts SET kept_until = ? WHERE seq = ? AND kept_until IS NOT NULL",
            (open_until.max(Some(record.retained_until)), record.seq),
        )?;
        self.schedule_erasure(record.seq..record.seq + 1)
    }
}
