//! Reading holds, and the calls behind decisions.

use portcullis_capability::{Chain, Token};
use portcullis_gate::Desk;
use portcullis_gate_core::Digest;
use portcullis_gate_core::hold::GroundKind;
use portcullis_receipt::event::Decision;
use portcullis_store::HoldRecord;
use serde::Deserialize;
use serde_json::Value;

use super::log::{self, STRIDE};
use super::{Result, figures};
use crate::model::{Card, Judged, Link, Listed, Queued, Row};

/// How many of an agent's earlier calls a card shows, and how far back they are looked for.
const EARLIER_CALLS: usize = 5;
const EARLIER_HORIZON: u64 = 4000;
/// How many holds a list of all goes back.
const RECENT: usize = 200;

/// The pending holds. Those that are `known` already need not be read from the log again.
pub(super) fn queue(desk: &Desk, known: &[Queued]) -> Result<Vec<Queued>> {
    let mut queue = Vec::new();
    for record in desk.pending()? {
        let place = known.binary_search_by_key(&record.seq, |queued| queued.row.seq);
        let row = match place.ok().and_then(|place| known.get(place)) {
            Some(queued) => queued.row.clone(),
            None => log::opening_row(desk, record.seq)?,
        };
        queue.push(Queued {
            row,
            risk: record.hold.risk(),
            expires_at: record.hold.expires_at,
            approvals: record.hold.approved_by.len(),
            id: record.id,
        });
    }
    Ok(queue)
}

/// All about one hold, whatever its state.
pub fn card(desk: &Desk, id: &str) -> Result<Card> {
    let record = desk.hold(id)?;
    let call = held_call(desk, &record)?;
    let mut grounds = record.hold.grounds.iter();
    let change = match grounds.find(|ground| ground.kind == GroundKind::Pin) {
        Some(ground) => figures::change_to(desk, &call.decision, ground.fingerprint)?,
        None => None,
    };
    Ok(Card {
        state: record.hold.state_at(desk.now()?),
        before: earlier_calls(desk, &call.decision.agent, record.seq)?,
        record,
        call,
        change,
    })
}

/// The pending holds, or with `all` the latest in any state, oldest first.
pub fn listed(desk: &Desk, all: bool) -> Result<Vec<Listed>> {
    let mut records = match all {
        true => desk.store().recent_holds(RECENT)?,
        false => desk.pending()?,
    };
    records.sort_by_key(|record| record.seq);
    let now = desk.now()?;
    let list = |record| {
        let call = held_call(desk, &record)?;
        Ok(Listed { record, call, now })
    };
    records.into_iter().map(list).collect()
}

fn held_call(desk: &Desk, record: &HoldRecord) -> Result<Judged> {
    Ok(judged(desk, record.seq, desk.opening(record)?)?.0)
}

/// A decided call, and the facts that it was decided on if those are still kept.
pub(super) fn judged(desk: &Desk, seq: u64, decision: Decision) -> Result<(Judged, Option<Value>)> {
    let (arguments, facts, detail) = match desk.private(seq) {
        Ok(Some(private)) => (Ok(private.arguments), Some(private.facts), private.detail),
        Ok(None) => (Err("they are no longer kept".into()), None, None),
        Err(error) => (Err(error.to_string()), None, None),
    };
    let fact = |name| facts.as_ref()?.get(name);
    let judged = Judged {
        arguments,
        cwd: fact("cwd").and_then(Value::as_str).map(Into::into),
        redirects: fact("links")
            .and_then(|links| Deserialize::deserialize(links).ok())
            .unwrap_or_default(),
        detail,
        chain: chain(desk, &decision.chain)?,
        decision,
    };
    Ok((judged, facts))
}

/// A chain is stored whole, under the id of its last link.
fn chain(desk: &Desk, ids: &[Digest]) -> Result<Vec<Link>> {
    let Some(last) = ids.last() else {
        return Ok(Vec::new());
    };
    let stored = desk.store().document(*last)?.and_then(|document| {
        let token = Token::parse(str::from_utf8(&document.bytes).ok()?).ok()?;
        // The receipt vouches for the links by their ids, so the issuer is not in question.
        token.verify(|_| true).ok()
    });
    let mut links = Vec::new();
    for id in ids {
        let link = stored.iter().flat_map(Chain::links).find(|it| it.id == *id);
        links.push(Link {
            id: *id,
            revoked: desk.store().is_revoked(*id)?,
            terms: link.map(|link| link.terms.clone()),
            rules: link.map(|link| link.policy.in_words()).unwrap_or_default(),
        });
    }
    Ok(links)
}

fn earlier_calls(desk: &Desk, agent: &str, before: u64) -> Result<Vec<(Row, Option<Value>)>> {
    let (mut found, mut end) = (Vec::new(), before);
    while found.len() < EARLIER_CALLS && end > before.saturating_sub(EARLIER_HORIZON) {
        let start = end.saturating_sub(STRIDE);
        let rows = log::rows(desk, start..end)?.into_iter().rev();
        found.extend(rows.filter(|row| row.effect.is_some() && row.agent == agent));
        end = start;
    }
    let with_arguments = |row: Row| {
        let private = desk.private(row.seq).ok().flatten();
        (row, private.map(|private| private.arguments))
    };
    let nearest = found.into_iter().take(EARLIER_CALLS);
    Ok(nearest.map(with_arguments).collect())
}
