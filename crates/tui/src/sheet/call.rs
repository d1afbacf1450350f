//! The card of a hold, and the detail of a receipt.

use jiff::tz::TimeZone;
use portcullis_gate_core::hold::{Ground, GroundKind, Hold, HoldState};
use portcullis_gate_core::text::clip;
use portcullis_judge::replay::Flip;
use portcullis_receipt::event::Status;
use ratatui::style::Style;
use serde_json::Value;

use super::Sheet;
use crate::model::{Card, Detail, Fate, Judged, Origin};
use crate::theme::{self, BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::words::{clock, count, moment};

/// How much of an earlier call's arguments a card shows, in bytes.
const GLIMPSE: usize = 160;

/// A hold: the whole call, why it is held, and what its agent did just before.
pub fn card(card: &Card, zone: &TimeZone) -> Sheet {
    let Card { record, call, .. } = card;
    let mut sheet = Sheet::default();
    sheet.caller(call);
    sheet.gate(&card.gate);
    let (standing, style) = standing(card.state);
    let until = match card.state.is_open() {
        true => format!(", until {}", moment(record.hold.expires_at, zone)),
        false => String::new(),
    };
    sheet.field("state", [(standing, style), (&until, FAINT)]);
    for ground in &record.hold.grounds {
        sheet.ground(ground, &record.hold);
    }
    for answer in &record.answers {
        let label = if answer.approved {
            "approved"
        } else {
            "denied"
        };
        let by = format!("by {} at {}", answer.operator.name, clock(answer.at, zone));
        sheet.plain_field(label, &by);
    }
    for note in &record.notes {
        sheet.plain_field("note", note);
    }
    sheet.values(call);
    if let Some(change) = &card.change {
        sheet.change(change);
    }
    sheet.end_essentials();

    sheet.heading("Just before, newest first");
    if card.before.is_empty() {
        sheet.line("  ", [("no recent call by this agent", FAINT)]);
    }
    for (row, arguments) in &card.before {
        let arguments = arguments.as_ref().map(ToString::to_string);
        sheet.line(
            "  ",
            [
                (clock(row.time, zone).as_str(), FAINT),
                (&format!(" {:6}", row.kind), theme::effect(row.effect)),
                (&row.tool, PLAIN),
                (" ", PLAIN),
                (&clip(&arguments.unwrap_or_default(), GLIMPSE), FAINT),
            ],
        );
    }
    sheet.chain(call, zone);
    sheet
}

/// A receipt: the call, why it was decided so, what became of it, and whether the receipt verifies.
pub(crate) fn detail(detail: &Detail, shadow: Option<&Flip>, zone: &TimeZone) -> Sheet {
    let Detail { row, .. } = detail;
    let mut sheet = Sheet::default();
    if let Some(call) = &detail.call {
        sheet.caller(call);
    }
    sheet.gate(&row.gate);
    let rule = match row.rule.as_str() {
        "" => ": ".into(),
        rule => format!(" by {rule}: "),
    };
    let label = if row.effect.is_some() {
        "decision"
    } else {
        "event"
    };
    let kind = (&*row.kind, theme::effect(row.effect));
    sheet.field(label, [kind, (&rule, PLAIN), (&row.reason, PLAIN)]);
    for more in detail.call.iter().flat_map(|call| &call.detail) {
        sheet.plain_field("", more);
    }
    if let Some(Flip {
        after,
        rule,
        reason,
        ..
    }) = shadow
    {
        let rule = rule
            .as_ref()
            .map_or(": ".into(), |it| format!(" by {it}: "));
        let effect = (after.name(), theme::effect(Some(*after)));
        sheet.field("shadow", [effect, (&rule, PLAIN), (reason, PLAIN)]);
    }
    if let Some(fate) = &detail.fate {
        let (text, style) = fate_in_words(fate);
        sheet.field("outcome", [(text.as_str(), style)]);
    }
    let verdict = match &detail.fault {
        None if detail.follows_gap => (
            "signed; the receipt before it is pruned or lost".into(),
            WARY,
        ),
        None => ("✓ signature and link verified".into(), GOOD),
        Some(fault) => (format!("✗ NOT VERIFIED: {fault}"), BAD.bold()),
    };
    let receipt = format!("{} ", detail.id.short());
    sheet.field(
        "receipt",
        [(receipt.as_str(), PLAIN), (&verdict.0, verdict.1)],
    );
    match &detail.call {
        Some(call) => {
            sheet.values(call);
            if !detail.findings.is_empty() {
                sheet.heading("Why the rule matched");
            }
            for finding in &detail.findings {
                sheet.line("  ", [(finding.as_str(), PLAIN)]);
            }
            sheet.chain(call, zone);
        }
        None => {
            sheet.heading("Recorded");
            sheet.arguments(&detail.event);
        }
    }
    sheet.heading("Receipt");
    sheet.plain_field("id", &detail.id.to_string());
    sheet.plain_field("time", &moment(row.time, zone));
    if let Some(Judged { decision, .. }) = &detail.call {
        sheet.plain_field("entry", &decision.entry);
        let cited = [
            ("policy", decision.policy),
            ("schema", decision.schema),
            ("proof", decision.proof),
        ];
        for (label, digest) in cited {
            sheet.plain_field(label, &digest.map_or("none".into(), |it| it.to_string()));
        }
    }
    sheet
}

impl Sheet {
    fn caller(&mut self, Judged { decision, cwd, .. }: &Judged) {
        let name = decision.tool.as_ref().unwrap_or(&decision.method);
        let mut body = vec![(name.as_str(), STRONG)];
        let rest = [
            (" on ", decision.server.as_ref()),
            (" by ", Some(&decision.agent)),
            (" in session ", decision.session.as_ref()),
        ];
        for (word, name) in rest {
            body.extend(
                name.into_iter()
                    .flat_map(|it| [(word, FAINT), (it.as_str(), PLAIN)]),
            );
        }
        self.field("call", body);
        if let Some(cwd) = cwd {
            self.plain_field("folder", cwd);
        }
    }

    fn gate(&mut self, name: &str) {
        if !name.is_empty() {
            self.plain_field("gate", name);
        }
    }

    fn ground(&mut self, ground: &Ground, hold: &Hold) {
        let kind = match ground.kind {
            GroundKind::Rule => "rule ",
            GroundKind::Limit => "limit ",
            GroundKind::Pin => "",
        };
        let link = ground.link.map(|link| format!(" of link {}", link.short()));
        let risk = ground.review.risk;
        self.field(
            "held by",
            [
                (kind, PLAIN),
                (&ground.id, STRONG),
                (&link.unwrap_or_default(), PLAIN),
                (", ", PLAIN),
                (&format!("{} risk", risk.name()), theme::risk(risk)),
                (": ", PLAIN),
                (&ground.reason, PLAIN),
            ],
        );
        let quorum = &ground.review.quorum;
        if *quorum != Default::default() {
            let names: Vec<_> = quorum.approvers.iter().map(|it| it.name.as_str()).collect();
            let who = if names.is_empty() {
                "the operators".into()
            } else {
                names.join(", ")
            };
            let given = quorum.required - quorum.missing(&hold.approved_by);
            let needs = format!("needs {} of {who}; has {given}", quorum.required);
            self.field("", [(needs.as_str(), WARY)]);
        }
    }

    fn origins(&mut self, origins: &[Origin]) {
        if !origins.is_empty() {
            self.heading("Where its values came from");
        }
        for Origin {
            value,
            from,
            not_from,
        } in origins
        {
            let (verdict, style) = match from.as_slice() {
                [] => (
                    format!("no trusted source (not {})", not_from.join(", ")),
                    BAD.bold(),
                ),
                from => (format!("from {}", from.join(", ")), GOOD),
            };
            // The verdict comes first, so that a value cannot pose as one.
            let value = Value::from(clip(value, GLIMPSE)).to_string();
            self.line(
                "  ",
                [(verdict.as_str(), style), (": ", FAINT), (&value, PLAIN)],
            );
        }
    }

    fn values(&mut self, call: &Judged) {
        if !call.labels.is_empty() {
            self.field(
                "session",
                [("labelled ", PLAIN), (&call.labels.join(", "), WARY.bold())],
            );
        }
        self.origins(&call.origins);
        self.heading("Arguments");
        match &call.arguments {
            Ok(arguments) => self.arguments(arguments),
            Err(cause) => self.line("  ", [("cannot be shown: ", BAD), (cause, BAD)]),
        }
        if !call.redirects.is_empty() {
            self.heading("Paths that lead elsewhere");
        }
        for (written, resolved) in &call.redirects {
            let resolved = resolved.as_deref().unwrap_or("cannot be resolved");
            self.line(
                "  ",
                [(written.as_str(), PLAIN), (" → ", FAINT), (resolved, WARY)],
            );
        }
    }

    fn chain(&mut self, call: &Judged, zone: &TimeZone) {
        if !call.chain.is_empty() {
            self.heading("Capability, from its root");
        }
        for (link, number) in call.chain.iter().zip(1..) {
            let name = format!("{number}. link {}", link.id.short());
            let state = if link.revoked { " revoked" } else { "" };
            let terms = link.terms.as_ref().map_or(String::new(), |terms| {
                let server = terms.audience.as_ref().map(|it| format!(" on {it}"));
                let until = moment(terms.expires_at, zone);
                format!(
                    " for {}{}, until {until}",
                    terms.agent,
                    server.unwrap_or_default()
                )
            });
            self.line(
                "  ",
                [
                    (name.as_str(), STRONG),
                    (state, BAD.bold()),
                    (&terms, PLAIN),
                ],
            );
            for line in &link.rules {
                self.quote("     ", ("│ ", FAINT), line, PLAIN);
            }
        }
    }
}

fn standing(state: HoldState) -> (&'static str, Style) {
    match state {
        HoldState::Pending => ("pending: the call has not run", WARY),
        HoldState::Approved => ("approved: the call runs when its agent repeats it", GOOD),
        HoldState::Used => ("used: the call was approved and released", GOOD),
        HoldState::Denied => ("denied: the call did not run", BAD),
        HoldState::Expired => ("expired: the call did not run", BAD),
        HoldState::Cancelled => ("cancelled: the call did not run", BAD),
        HoldState::Delegated => ("delegated: the agent's host asked its own user", PLAIN),
    }
}

fn fate_in_words(fate: &Fate) -> (String, Style) {
    match fate {
        Fate::Refused => ("the call did not run".into(), PLAIN),
        Fate::Held(id, state) => {
            let (standing, style) = standing(*state);
            (format!("hold {id} is {standing}"), style)
        }
        Fate::Ended(status, after) => {
            let style = if *status == Status::Ok { GOOD } else { WARY };
            (
                format!("{}, recorded {after} ms later", status.name()),
                style,
            )
        }
        Fate::Unreported(0) => ("unknown: none is recorded yet".into(), FAINT),
        Fate::Unreported(searched) => {
            let text = format!("unknown: none is in the next {} receipts", count(*searched));
            (text, FAINT)
        }
    }
}
