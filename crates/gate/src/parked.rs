//! A held call that its caller waits on by name, perhaps at another gate or after a restart.

use portcullis_gate_core::{Call, Digest, Millis, json};
use portcullis_judge::Verdict;
use portcullis_receipt::event::HoldId;
use portcullis_store::StoreError;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Cited, Desk, Gate, Held, Notice, Proposal};

/// How long after its hold has lapsed a caller can still be told so.
const GRACE: Millis = 10 * 60 * 1000;

/// The rest of the call is in the receipt that opened its hold, and in what is kept beside that.
#[derive(Deserialize, Serialize)]
struct Parked {
    hold: HoldId,
    /// Calls of several sessions can share one hold.
    session: Option<String>,
    awaits_pin: bool,
    /// The caller runs its own call on an allow. Without this, whoever can write to the store could
    /// have another one decided in its place.
    seal: Digest,
}

impl Gate {
    /// Leaves a held call in the store under its proposal's `outcome_key`, for [`Self::resume`].
    pub fn park(&self, held: &Held) -> Result<()> {
        let Some(key) = &held.proposal.outcome_key else {
            return Ok(());
        };
        let parked = Parked {
            hold: held.id.clone(),
            session: held.call().session.clone(),
            awaits_pin: held.awaits_pin,
            seal: self.seal(key, &held.id, held.call()),
        };
        let record = serde_json::to_string(&parked).map_err(StoreError::damaged)?;
        let (key, until) = (Digest::of(key), held.expires_at.saturating_add(GRACE));
        self.committer
            .run(move |ledger| Ok(ledger.tx.park(key, &record, until, ledger.now)?))
    }

    /// The call that any gate of this store parked under `key`, as `propose` puts it. `None` if
    /// there is none, or its arguments are no longer kept.
    pub fn resume(
        &self,
        desk: &Desk,
        key: &str,
        propose: impl FnOnce(Call) -> Proposal,
    ) -> Result<Option<Held>> {
        let Some(text) = desk.store().parked(Digest::of(key), desk.now()?)? else {
            return Ok(None);
        };
        let parked: Parked = serde_json::from_str(&text).map_err(StoreError::damaged)?;
        let record = desk.hold(&parked.hold)?;
        let (Some(call), Some(private)) = (desk.call(record.seq)?, desk.private(record.seq)?)
        else {
            return Ok(None);
        };
        let proposal = propose(Call {
            session: parked.session,
            ..call
        });
        if parked.seal != self.seal(key, &record.id, &proposal.call) {
            return Ok(None);
        }
        let opening = desk.opening(&record)?;
        let verdict = Verdict {
            detail: private.detail,
            ..Verdict::deny(opening.reason)
        };
        let notice = Notice {
            rule: opening.rule,
            reason: verdict.explanation(),
            notes: record.notes,
            receipt: Some(Cited {
                seq: record.seq,
                id: record.receipt,
            }),
            hold: Some(record.id.clone()),
            policy: opening.policy,
        };
        Ok(Some(Held {
            id: record.id,
            notice,
            expires_at: record.hold.expires_at,
            delegated: false,
            awaits_pin: parked.awaits_pin,
            proposal: Box::new(proposal),
        }))
    }

    fn seal(&self, key: &str, hold: &str, call: &Call) -> Digest {
        let Call {
            agent,
            server,
            session,
            method,
            tool,
            arguments,
            cwd,
        } = call;
        let names = serde_json::json!([
            "parked", key, hold, agent, server, session, method, tool, cwd
        ]);
        Digest::of_parts(&[
            &self.shared.secret,
            names.to_string().as_bytes(),
            json::canonical(arguments).as_bytes(),
        ])
    }
}
