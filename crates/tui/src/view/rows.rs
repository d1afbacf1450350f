//! The cells of each list's lines.

use portcullis_gate_core::Decimal;
use ratatui::style::Style;

use crate::model::{Analysis, Change, Difference, Member, Meter, Queued, Row, Shadow, Watched};
use crate::theme::{self, BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::words::{clock, count, span};
use crate::{State, sheet};

pub(super) type Cells = Vec<(String, Style)>;

pub(super) fn receipt(row: &Row, state: &State) -> Cells {
    vec![
        (clock(row.time, &state.zone), FAINT),
        (row.gate.clone(), PLAIN),
        (row.agent.clone(), PLAIN),
        (row.server.clone(), PLAIN),
        (row.tool.clone(), STRONG),
        (row.kind.as_ref().into(), theme::effect(row.effect)),
        (row.rule.clone(), PLAIN),
        (
            row.reason.clone(),
            if row.effect.is_some() { PLAIN } else { FAINT },
        ),
    ]
}

pub(super) fn hold(queued: &Queued, state: &State) -> Cells {
    let Queued { row, risk, .. } = queued;
    let left = match state.shown_card() {
        _ if state.is_pending(&queued.id) => span(queued.expires_at - state.now),
        Some(card) => card.state.name().into(),
        None => String::new(),
    };
    let reason = match queued.approvals {
        0 => row.reason.clone(),
        given => format!("({given} approved) {}", row.reason),
    };
    vec![
        (risk.name().into(), theme::risk(*risk)),
        (left, PLAIN),
        (row.gate.clone(), PLAIN),
        (row.agent.clone(), PLAIN),
        (row.server.clone(), PLAIN),
        (row.tool.clone(), STRONG),
        (reason, PLAIN),
    ]
}

pub(super) fn policy(policy: &Watched) -> Cells {
    let state = match policy.digest {
        Some(_) => ("loaded", GOOD),
        None if policy.retired => ("deleted", FAINT),
        None => ("BROKEN", BAD.bold()),
    };
    let claims = match &policy.claims {
        None => (String::new(), PLAIN),
        Some(Analysis::Running) => ("checking".into(), FAINT),
        Some(Analysis::Failed(_)) => ("unchecked".into(), WARY),
        Some(Analysis::Found(findings)) => {
            let proven = findings.iter().filter(|it| it.status == "proven").count();
            let style = if proven == findings.len() {
                GOOD
            } else {
                BAD.bold()
            };
            (format!("{proven}/{} proven", findings.len()), style)
        }
    };
    let mut tail: Vec<_> = policy.name.rsplit('/').take(2).collect();
    tail.reverse();
    vec![
        (state.0.into(), state.1),
        (tail.join("/"), STRONG),
        (
            policy.digest.map(|it| it.short()).unwrap_or_default(),
            FAINT,
        ),
        claims,
        (sheet::enforcers(policy), PLAIN),
    ]
}

pub(super) fn limit(meter: &Meter) -> Cells {
    let nothing = Decimal::default();
    let used = meter.gauges.first().map_or(&nothing, |gauge| &gauge.used);
    vec![
        (meter.id.clone(), STRONG),
        sheet::bar(used, &meter.max),
        (format!("{used} of {}", meter.max), PLAIN),
        (sheet::window(meter), PLAIN),
    ]
}

pub(super) fn change(Change { pin, .. }: &Change) -> Cells {
    vec![
        (pin.server.clone(), PLAIN),
        (pin.tool.clone(), STRONG),
        (pin.pinned.short(), FAINT),
        (pin.offered.short(), WARY),
    ]
}

pub(super) fn shadow(shadow: &Shadow) -> Cells {
    let summary = &shadow.summary;
    let words = match &shadow.trouble {
        Some(_) => ("NOT JUDGED".into(), BAD.bold()),
        None => (
            format!(
                "{} of {} differ",
                count(summary.looser + summary.stricter),
                count(summary.replayed())
            ),
            PLAIN,
        ),
    };
    let blank = || (String::new(), PLAIN);
    vec![
        blank(),
        blank(),
        blank(),
        (file_name(&shadow.name), STRONG),
        blank(),
        blank(),
        words,
    ]
}

pub(super) fn difference(Difference { row, flip }: &Difference, state: &State) -> Cells {
    let [before, after] =
        [flip.before, flip.after].map(|it| (it.name().into(), theme::effect(Some(it))));
    vec![
        (clock(row.time, &state.zone), FAINT),
        (row.gate.clone(), PLAIN),
        (row.agent.clone(), PLAIN),
        (row.tool.clone(), STRONG),
        before,
        after,
        (flip.rule.as_ref().unwrap_or(&flip.reason).clone(), PLAIN),
    ]
}

pub(super) fn gate(Member { status, standing }: &Member, state: &State) -> Cells {
    let (word, style) = sheet::standing(*standing);
    let policies = status.policies.iter().map(|record| {
        let digest = record
            .load
            .policy
            .map_or("does not load".into(), |it| it.short());
        format!("{digest} {}", file_name(&record.load.path))
    });
    let ago = status
        .last_seen
        .map(|time| format!("{} ago", span(state.now - time)));
    vec![
        (word.into(), style),
        (status.name.clone(), STRONG),
        (count(status.receipts), PLAIN),
        (ago.unwrap_or_default(), PLAIN),
        (policies.collect::<Vec<_>>().join(", "), PLAIN),
    ]
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().into()
}
