//! Reading receipts: as rows, and one at a time in full.

use std::ops::Range;

use portcullis_gate::{Desk, Private};
use portcullis_gate_core::{Digest, Effect, Millis, Target};
use portcullis_judge::Facts;
use portcullis_receipt::event::{Decision, HoldStep, Status};
use portcullis_receipt::{Body, Event, Receipt, place};
use portcullis_store::{Entry, Extent, StoreError, Walk};
use serde_json::Value;

use super::versions::Versions;
use super::{Result, calls};
use crate::model::{Detail, Fate, Page, Query, Row};

/// How many later receipts are searched for a call's outcome: in its own log, and in the others.
const OUTCOME_HORIZON: u64 = 20_000;
/// No outcome is longer and no decision as short, so that search need not parse decisions.
const LONGEST_OUTCOME: usize = 256;
/// How many receipts a search reads at a time.
pub(super) const STRIDE: usize = 200;

/// Every log as it is now.
pub(super) struct Logs(pub Vec<Extent>);

impl Logs {
    pub fn read(desk: &Desk) -> Result<Self> {
        Ok(Self(desk.store().extents()?))
    }

    /// The name of the gate that wrote a receipt, where there are several.
    pub fn gate(&self, seq: u64) -> String {
        let log = self.of(seq).filter(|_| self.0.len() > 1);
        log.map(|log| log.name.clone()).unwrap_or_default()
    }

    fn of(&self, seq: u64) -> Option<&Extent> {
        let number = |log: &Extent| place::log(log.places.start);
        self.0
            .get(self.0.binary_search_by_key(&place::log(seq), number).ok()?)
    }

    /// For each log, the places that came before the receipt at `seq`, which has this time.
    pub fn before(&self, desk: &Desk, seq: u64, time: Millis) -> Result<Vec<Range<u64>>> {
        let before = |Extent { places, .. }: &Extent| match places.contains(&seq) {
            true => Ok(places.start..seq),
            false => Ok(places.start..desk.store().place_at(places.clone(), time)?),
        };
        self.0.iter().map(before).collect()
    }

    /// Outcomes have no rows of their own. A receipt that cannot be read has one that says so.
    pub fn row(&self, entry: &Entry) -> Option<Row> {
        let row = match entry.receipt.body() {
            Ok(body) => event_row(body.event)?,
            Err(error) => Row {
                kind: "damaged".into(),
                reason: error.to_string(),
                ..Row::default()
            },
        };
        Some(self.placed(row, entry.seq, entry.time))
    }

    pub fn row_at(&self, desk: &Desk, seq: u64) -> Result<Row> {
        let body = receipt(desk, seq)?.body().map_err(StoreError::damaged)?;
        Ok(self.placed(event_row(body.event).unwrap_or_default(), seq, body.time))
    }

    pub fn placed(&self, row: Row, seq: u64, time: Millis) -> Row {
        Row {
            seq,
            time,
            gate: self.gate(seq),
            ..row
        }
    }
}

pub(super) fn page(desk: &Desk, query: &Query) -> Result<Page> {
    let logs = Logs::read(desk)?;
    let mut walk = Walk::new(query.ranges.clone(), query.order, query.count);
    if query.filter.reads_arguments() {
        walk = walk.with_values(desk.now()?);
    }
    let mut rows = Vec::new();
    for _ in 0..query.count {
        let Some(entry) = walk.next(desk.store())? else {
            break;
        };
        let is_kept = |row: &Row| {
            query
                .filter
                .keeps(row, || arguments(&entry).unwrap_or_default())
        };
        rows.extend(logs.row(&entry).filter(is_kept));
    }
    Ok(Page {
        rows,
        rest: walk.rest(),
    })
}

fn arguments(entry: &Entry) -> Option<String> {
    let Event::Decision(decision) = entry.receipt.body().ok()?.event else {
        return None;
    };
    Some(
        Private::opened(entry.kept.as_ref()?, &decision)?
            .arguments
            .to_string(),
    )
}

pub(super) fn event_row(event: Event) -> Option<Row> {
    if matches!(event, Event::Outcome(_)) {
        return None;
    }
    let row = Row {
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

fn receipt(desk: &Desk, seq: u64) -> Result<Receipt> {
    let receipt = desk.store().receipt(seq)?;
    Ok(receipt.ok_or_else(|| StoreError::damaged(format!("receipt {seq} is gone")))?)
}

pub(super) fn detail(desk: &Desk, versions: &Versions, seq: u64) -> Result<Detail> {
    let (logs, receipt) = (Logs::read(desk)?, receipt(desk, seq)?);
    let body = receipt.body().map_err(StoreError::damaged)?;
    let before = match place::seq(seq) {
        0 => Some(Digest::default()),
        _ => desk.store().receipt(seq - 1)?.map(|it| it.id()),
    };
    let row = event_row(body.event.clone()).unwrap_or_default();
    let mut detail = Detail {
        row: logs.placed(row, seq, body.time),
        id: receipt.id(),
        fault: fault(desk, seq, &receipt, &body, before)?.map(Into::into),
        follows_gap: before.is_none(),
        event: serde_json::to_value(&body.event).map_err(StoreError::damaged)?,
        call: None,
        findings: Vec::new(),
        fate: None,
    };
    if let Event::Decision(decision) = body.event {
        let (call, facts) = calls::judged(desk, versions, seq, *decision)?;
        detail.fate = Some(fate(desk, &logs, &detail, &call.decision)?);
        if let (Ok(arguments), Some(facts)) = (&call.arguments, facts) {
            detail.findings = findings(desk, versions, &call.decision, arguments, &facts);
        }
        detail.call = Some(call);
    }
    Ok(detail)
}

fn fault(
    desk: &Desk,
    seq: u64,
    receipt: &Receipt,
    body: &Body,
    before: Option<Digest>,
) -> Result<Option<&'static str>> {
    let keys = desk.store().log_keys(place::log(seq))?;
    // A rotation is the last receipt that the old key signs.
    let signer = keys
        .iter()
        .rfind(|(since, _)| *since < seq)
        .or(keys.first());
    if !signer.is_some_and(|(_, key)| receipt.is_signed_by(&key.receipt)) {
        return Ok(Some("the log's key did not sign it"));
    }
    let is_linked = body.seq == place::seq(seq) && before.is_none_or(|id| id == body.prev);
    Ok((!is_linked).then_some("it does not follow the receipt before it"))
}

fn fate(desk: &Desk, logs: &Logs, detail: &Detail, decision: &Decision) -> Result<Fate> {
    if decision.releases() {
        return outcome(desk, logs, detail.row.seq, detail.row.time);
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

/// Another gate may have been told of the outcome, and its clock may be behind.
fn outcome(desk: &Desk, logs: &Logs, of: u64, released: Millis) -> Result<Fate> {
    let end = logs.of(of).map_or(0, |log| log.places.end);
    let later = of + 1..end.min(of + 1 + OUTCOME_HORIZON);
    let mut found = find_outcome(desk, later.clone(), of)?;
    for Extent { places, .. } in logs.0.iter().filter(|log| !log.places.contains(&of)) {
        if found.is_some() {
            break;
        }
        let then = desk.store().place_at(places.clone(), released)?;
        let start = then.saturating_sub(STRIDE as u64).max(places.start);
        let share = OUTCOME_HORIZON / logs.0.len() as u64;
        found = find_outcome(desk, start..places.end.min(then + share), of)?;
    }
    Ok(match found {
        Some((status, time)) => Fate::Ended(status, (time - released).max(0)),
        None => Fate::Unreported(later.end.saturating_sub(later.start)),
    })
}

/// Most outcomes come soon, so the strides start short.
fn find_outcome(desk: &Desk, mut places: Range<u64>, of: u64) -> Result<Option<(Status, Millis)>> {
    let mut stride = STRIDE as u64;
    while !places.is_empty() {
        let end = places.end.min(places.start + stride);
        for receipt in desk
            .store()
            .short_receipts(places.start..end, LONGEST_OUTCOME)?
        {
            if let Ok(body) = receipt.body()
                && let Event::Outcome(outcome) = body.event
                && outcome.of == of
            {
                return Ok(Some((outcome.status, body.time)));
            }
        }
        (places.start, stride) = (end, stride * 4);
    }
    Ok(None)
}

/// How the deciding rule's tests came out, under the policy and on the disk of that moment.
fn findings(
    desk: &Desk,
    versions: &Versions,
    decision: &Decision,
    arguments: &Value,
    facts: &Facts,
) -> Vec<String> {
    let explained = || {
        let policy = versions.get(desk, decision.policy?)?;
        let mut rules = policy.rules.all().iter();
        let rule = rules.find(|rule| Some(&rule.id) == decision.rule.as_ref())?;
        // A rule about actions tests their arguments, not the call's, and the reason names those tests.
        if matches!(rule.scope.target, Target::Action(_)) {
            return None;
        }

        Some(rule.condition.explain(arguments, facts.world()))
    };
    let findings = explained().unwrap_or_default();
    findings.iter().map(ToString::to_string).collect()
}
