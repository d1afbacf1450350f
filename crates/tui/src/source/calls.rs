//! Reading holds, and the calls behind decisions.

use std::collections::BTreeMap;
use std::sync::Arc;

use portcullis_capability::{Chain, Token};
use portcullis_gate::Desk;
use portcullis_gate_core::hold::GroundKind;
use portcullis_gate_core::{Call, Digest, Policy};
use portcullis_judge::{Brief, Facts};
use portcullis_receipt::event::Decision;
use portcullis_store::{HoldRecord, Order, Walk};
use serde::Deserialize;
use serde_json::Value;

use super::log::{Logs, STRIDE};
use super::versions::Versions;
use super::{Result, figures};
use crate::model::{Card, Judged, Link, Listed, Origin, Queued, Row};

/// How many of an agent's earlier calls a card shows, and how far back they are looked for.
const EARLIER_CALLS: usize = 5;
const EARLIER_HORIZON: u64 = 4000;
/// How many holds a list of all goes back.
const RECENT: usize = 200;

/// The pending holds. Those that are `known` already need not be read from the log again.
pub(super) fn queue(desk: &Desk, logs: &Logs, known: &[Queued]) -> Result<Vec<Queued>> {
    let known: BTreeMap<_, _> = known.iter().map(|it| (it.row.seq, &it.row)).collect();
    let mut queue = Vec::new();
    for record in desk.pending()? {
        let row = match known.get(&record.seq) {
            Some(row) => Row {
                gate: logs.gate(record.seq),
                ..Row::clone(row)
            },
            None => logs.row_at(desk, record.seq)?,
        };
        queue.push(Queued {
            row,
            risk: record.hold.risk(),
            expires_at: record.hold.expires_at,
            approvals: record.hold.approved_by.len(),
            id: record.id,
        });
    }
    queue.sort_by_key(|queued| queued.row.turn());
    Ok(queue)
}

/// All about one hold, whatever its state.
pub fn card(desk: &Desk, id: &str) -> Result<Card> {
    card_with(desk, &Versions::default(), id)
}

pub(super) fn card_with(desk: &Desk, versions: &Versions, id: &str) -> Result<Card> {
    let (logs, record) = (Logs::read(desk)?, desk.hold(id)?);
    let call = held_call(desk, versions, &record)?;
    let mut grounds = record.hold.grounds.iter();
    let change = match grounds.find(|ground| ground.kind == GroundKind::Pin) {
        Some(ground) => figures::change_to(desk, &call.decision, ground.fingerprint)?,
        None => None,
    };
    Ok(Card {
        state: record.hold.state_at(desk.now()?),
        gate: logs.gate(record.seq),
        before: earlier_calls(desk, &logs, &logs.row_at(desk, record.seq)?)?,
        record,
        call,
        change,
    })
}

/// The pending holds, or with `all` the latest in any state, oldest first.
pub fn listed(desk: &Desk, all: bool) -> Result<Vec<Listed>> {
    let records = match all {
        true => desk
            .store()
            .recent_holds(RECENT)?
            .into_iter()
            .rev()
            .collect(),
        false => desk.pending()?,
    };
    let (now, versions) = (desk.now()?, Versions::default());
    let list = |record| {
        let call = held_call(desk, &versions, &record)?;
        Ok(Listed { record, call, now })
    };
    records.into_iter().map(list).collect()
}

fn held_call(desk: &Desk, versions: &Versions, record: &HoldRecord) -> Result<Judged> {
    Ok(judged(desk, versions, record.seq, desk.opening(record)?)?.0)
}

/// A decided call, and the facts that it was decided on if those are still kept.
pub(super) fn judged(
    desk: &Desk,
    versions: &Versions,
    seq: u64,
    decision: Decision,
) -> Result<(Judged, Option<Facts>)> {
    let (arguments, written, detail) = match desk.private(seq) {
        Ok(Some(private)) => (Ok(private.arguments), private.facts, private.detail),
        Ok(None) => (Err("they are no longer kept".into()), Value::Null, None),
        Err(error) => (Err(error.to_string()), Value::Null, None),
    };
    let (facts, chain) = (
        Facts::deserialize(&written).ok(),
        stored_chain(desk, &decision.chain)?,
    );
    let redirects = written.get("links").map(Deserialize::deserialize);
    let mut judged = Judged {
        arguments,
        cwd: facts.as_ref().and_then(|facts| facts.cwd.clone()),
        redirects: redirects.and_then(|links| links.ok()).unwrap_or_default(),
        detail,
        chain: links(desk, &decision.chain, chain.as_ref())?,
        labels: facts
            .iter()
            .flat_map(|it| it.memory.labels.clone())
            .collect(),
        origins: Vec::new(),
        decision,
    };
    let policy = judged.decision.policy.and_then(|it| versions.get(desk, it));
    if let (Some(facts), Some(policy)) = (&facts, policy)
        && !policy.provenance.sources.is_empty()
        && let Some(call) = desk.call(seq)?
    {
        judged.origins = origins(&call, facts, &policy, chain);
    }
    Ok((judged, facts))
}

/// Facts keep only the values that a source gave. The policy says which others were asked about.
fn origins(call: &Call, facts: &Facts, policy: &Policy, chain: Option<Chain>) -> Vec<Origin> {
    let capability = chain.map(|chain| Ok(Arc::new(chain)));
    let brief = Brief {
        capability: capability.as_ref(),
        ..facts.brief(call, Ok(policy))
    };
    let mut by_value = BTreeMap::<String, Origin>::new();
    for (source, value) in brief.sought(&brief.actions()).pairs() {
        let origin = by_value.entry(value.into()).or_default();
        match facts.memory.gave(source, value) {
            true => origin.from.push(source.into()),
            false => origin.not_from.push(source.into()),
        }
    }
    let origins = by_value
        .into_iter()
        .map(|(value, origin)| Origin { value, ..origin });
    let mut origins: Vec<_> = origins.collect();
    origins.sort_by_key(|origin| !origin.from.is_empty());
    origins
}

/// A chain is stored whole, under the id of its last link.
fn stored_chain(desk: &Desk, ids: &[Digest]) -> Result<Option<Chain>> {
    let Some(last) = ids.last() else {
        return Ok(None);
    };
    Ok(desk.fetch(*last)?.and_then(|bytes| {
        let token = Token::parse(str::from_utf8(&bytes).ok()?).ok()?;
        // The receipt vouches for the links by their ids, so the issuer is not in question.
        token.verify(|_| true).ok()
    }))
}

fn links(desk: &Desk, ids: &[Digest], stored: Option<&Chain>) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for id in ids {
        let link = stored
            .into_iter()
            .flat_map(Chain::links)
            .find(|it| it.id == *id);
        links.push(Link {
            id: *id,
            revoked: desk.store().is_revoked(*id)?,
            terms: link.map(|link| link.terms.clone()),
            rules: link.map(|link| link.policy.in_words()).unwrap_or_default(),
        });
    }
    Ok(links)
}

/// An agent behind a load balancer may have made them through any gate.
fn earlier_calls(desk: &Desk, logs: &Logs, held: &Row) -> Result<Vec<(Row, Option<Value>)>> {
    let before = logs.before(desk, held.seq, held.time)?;
    let (mut found, mut walk) = (Vec::new(), Walk::new(before, Order::NewestFirst, STRIDE));
    for _ in 0..EARLIER_HORIZON {
        let Some(entry) = walk.next(desk.store())? else {
            break;
        };
        let row = logs.row(&entry);
        if let Some(row) = row.filter(|row| row.effect.is_some() && row.agent == held.agent) {
            let private = desk.private(row.seq).ok().flatten();
            found.push((row, private.map(|private| private.arguments)));
        }
        if found.len() == EARLIER_CALLS {
            break;
        }
    }
    Ok(found)
}
