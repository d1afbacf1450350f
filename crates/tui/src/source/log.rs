//! Reading receipts: as rows, and one at a time in full.

use std::ops::Range;

use portcullis_gate::Desk;
use portcullis_gate_core::{Effect, Millis, Target};
use portcullis_judge::Facts;
use portcullis_receipt::event::{Decision, HoldStep};
use portcullis_receipt::{Body, Event, Receipt};
use portcullis_store::StoreError;
use serde::Deserialize;
use serde_json::Value;

use super::policies::Policies;
use super::{Result, calls};
use crate::model::{Detail, Fate, Query, Row};

/// How many later receipts are searched for a call's outcome.
const OUTCOME_HORIZON: u64 = 20_000;
/// No outcome is longer and no decision as short, so that search need not parse decisions.
const LONGEST_OUTCOME: usize = 256;
/// How many receipts a search reads at a time.
pub(super) const STRIDE: u64 = 200;

pub(super) fn size(desk: &Desk) -> Result<u64> {
    Ok(desk.store().head(0)?.map_or(0, |head| head.seq + 1))
}

pub(super) fn page(desk: &Desk, Query { range, filter }: &Query) -> Result<Vec<Row>> {
    let arguments = |seq| match desk.private(seq) {
        Ok(Some(private)) => private.arguments.to_string(),
        Ok(None) | Err(_) => String::new(),
    };
    let mut rows = rows(desk, range.clone())?;
    rows.retain(|row| filter.keeps(row, || arguments(row.seq)));
    Ok(rows)
}

/// Outcomes have no rows of their own. A receipt that cannot be read has one that says so.
pub(super) fn rows(desk: &Desk, range: Range<u64>) -> Result<Vec<Row>> {
    let receipts = desk.store().receipts(range.clone())?;
    let rows = receipts.iter().zip(range);
    Ok(rows
        .filter_map(|(receipt, seq)| row(seq, receipt))
        .collect())
}

fn row(seq: u64, receipt: &Receipt) -> Option<Row> {
    let Body { time, event, .. } = match receipt.body() {
        Ok(body) => body,
        Err(error) => {
            return Some(Row {
                seq,
                kind: "damaged".into(),
                reason: error.to_string(),
                ..Row::default()
            });
        }
    };
    if matches!(event, Event::Outcome(_)) {
        return None;
    }
    let row = Row {
        seq,
        time,
        kind: event.kind().into(),
        reason: event.summary(),
        ..Row::default()
    };
    let Event::Decision(decision) = event else {
        return Some(row);
    };
    Some(Row {
        effect: Some(decision.decision),
        kind: decision.decision.name().into(),
        agent: decision.agent,
        server: decision.server.unwrap_or_default(),
        tool: decision.tool.unwrap_or(decision.method),
        rule: decision.rule.unwrap_or_default(),
        ..row
    })
}

pub(super) fn opening_row(desk: &Desk, seq: u64) -> Result<Row> {
    Ok(row(seq, &receipt(desk, seq)?).unwrap_or_default())
}

fn receipt(desk: &Desk, seq: u64) -> Result<Receipt> {
    let receipt = desk.store().receipt(seq)?;
    Ok(receipt.ok_or_else(|| StoreError::damaged(format!("receipt {seq} is gone")))?)
}

pub(super) fn detail(desk: &Desk, policies: &Policies, seq: u64) -> Result<Detail> {
    let receipt = receipt(desk, seq)?;
    let body = receipt.body().map_err(StoreError::damaged)?;
    let mut detail = Detail {
        row: row(seq, &receipt).unwrap_or_default(),
        id: receipt.id(),
        fault: fault(desk, seq, &receipt, &body)?.map(Into::into),
        event: serde_json::to_value(&body.event).map_err(StoreError::damaged)?,
        call: None,
        findings: Vec::new(),
        fate: None,
    };
    if let Event::Decision(decision) = body.event {
        let (call, facts) = calls::judged(desk, seq, *decision)?;
        detail.fate = Some(fate(desk, &detail, &call.decision)?);
        if let (Ok(arguments), Some(facts)) = (&call.arguments, facts) {
            detail.findings = findings(desk, policies, &call.decision, arguments, &facts);
        }
        detail.call = Some(call);
    }
    Ok(detail)
}

fn fault(desk: &Desk, seq: u64, receipt: &Receipt, body: &Body) -> Result<Option<&'static str>> {
    let store = desk.store();
    let keys = store.log_keys(0)?;
    // A rotation is the last receipt that the old key signs.
    let signer = keys
        .iter()
        .rfind(|(since, _)| *since < seq)
        .or(keys.first());
    if !signer.is_some_and(|(_, key)| receipt.is_signed_by(&key.receipt)) {
        return Ok(Some("the log's key did not sign it"));
    }
    let before = match seq.checked_sub(1) {
        Some(previous) => store.receipt(previous)?.map(|it| it.id()),
        None => Some(Default::default()),
    };
    let is_linked = body.seq == seq && before == Some(body.prev);
    Ok((!is_linked).then_some("it does not follow the receipt before it"))
}

fn fate(desk: &Desk, detail: &Detail, decision: &Decision) -> Result<Fate> {
    if decision.releases() {
        return outcome(desk, detail.row.seq, detail.row.time);
    }
    if decision.decision == Effect::Deny {
        return Ok(Fate::Refused);
    }
    let record = match &decision.hold {
        Some(HoldStep::Joined(id)) => desk.hold(id)?,
        _ => desk.hold(&detail.id.short())?,
    };
    Ok(Fate::Held(record.id, record.hold.state_at(desk.now()?)))
}

fn outcome(desk: &Desk, of: u64, released: Millis) -> Result<Fate> {
    let later = of + 1..size(desk)?.min(of + 1 + OUTCOME_HORIZON);
    for start in later.clone().step_by(STRIDE as usize) {
        for receipt in desk.store().receipts(start..start + STRIDE)? {
            if receipt.bytes.len() <= LONGEST_OUTCOME
                && let Ok(body) = receipt.body()
                && let Event::Outcome(outcome) = body.event
                && outcome.of == of
            {
                return Ok(Fate::Ended(outcome.status, body.time - released));
            }
        }
    }
    Ok(Fate::Unreported(later.end.saturating_sub(later.start)))
}

/// How the deciding rule's tests came out, under the policy and on the disk of that moment.
fn findings(
    desk: &Desk,
    policies: &Policies,
    decision: &Decision,
    arguments: &Value,
    facts: &Value,
) -> Vec<String> {
    let explained = || {
        let policy = policies.version(desk, decision.policy?)?;
        let mut rules = policy.rules.all().iter();
        let rule = rules.find(|rule| Some(&rule.id) == decision.rule.as_ref())?;
        // A rule about actions tests their arguments, not the call's, and the reason names those tests.
        if matches!(rule.scope.target, Target::Action(_)) {
            return None;
        }
        let facts = Facts::deserialize(facts).ok()?;
        Some(rule.condition.explain(arguments, facts.paths()))
    };
    let findings = explained().unwrap_or_default();
    findings.iter().map(ToString::to_string).collect()
}
