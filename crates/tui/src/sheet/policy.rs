//! A policy: its state, its mistakes in place, its rules' hits and the prover's word on it.

use jiff::tz::TimeZone;
use portcullis_gate_core::PolicySource;
use portcullis_gate_core::text::printable;
use ratatui::text::Span;

use super::Sheet;
use crate::model::{Analysis, Mistake, Watched};
use crate::theme::{self, BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::words::{count, moment};

/// How many lines above a mistake are shown with it.
const LINES_ABOVE: usize = 2;

pub(crate) fn policy(policy: &Watched, zone: &TimeZone) -> Sheet {
    let mut sheet = Sheet::default();
    sheet.field("policy", [(policy.name.as_str(), STRONG)]);
    match policy.digest {
        Some(digest) => sheet.plain_field("digest", &digest.to_string()),
        None => sheet.field(
            "state",
            [("every call is denied until it is mended", BAD.bold())],
        ),
    }
    sheet.plain_field("gates", &enforcers(policy));
    for mistake in &policy.mistakes {
        sheet.mistake(policy, mistake);
    }
    if let Some(analysis) = &policy.loosened {
        sheet.heading("What the last reload newly lets through");
        sheet.analysis(analysis, false);
    }
    if let Some(analysis) = &policy.claims {
        sheet.heading("Claims");
        sheet.analysis(analysis, true);
    }
    if !policy.rules.is_empty() {
        sheet.heading("Hits for each rule");
    }
    for rule in &policy.rules {
        let include = rule.spot.include.as_ref();
        let mut place = include.map_or(String::new(), |name| format!("{name}, "));
        place += &format!("line {}", rule.spot.line);
        if rule.priority != 0 {
            place += &format!(", priority {}", rule.priority);
        }
        let hits = format!("{:>9} ", count(rule.hits));
        sheet.line(
            "",
            [
                (hits.as_str(), if rule.hits == 0 { FAINT } else { PLAIN }),
                (
                    &format!("{:6}", rule.effect.name()),
                    theme::effect(Some(rule.effect)),
                ),
                (&rule.id, PLAIN),
                ("  ", PLAIN),
                (&place, FAINT),
            ],
        );
    }
    if !policy.elsewhere.is_empty() && policy.digest.is_some() {
        sheet.stored_text(&policy.source);
    }
    if !policy.loads.is_empty() {
        sheet.heading("Loads, newest first");
    }
    for record in &policy.loads {
        let result = match record.load.policy {
            Some(digest) => (format!(" loaded {}", digest.short()), GOOD),
            None => (" did not load".into(), BAD),
        };
        let time = moment(record.time, zone);
        sheet.line("  ", [(time.as_str(), FAINT), (&result.0, result.1)]);
    }
    sheet
}

/// Who enforces a policy. A gate that starts afresh for each call has no process to name.
pub(crate) fn enforcers(policy: &Watched) -> String {
    if !policy.elsewhere.is_empty() {
        return policy.elsewhere.join(", ");
    }
    let names = policy.enforcers.iter().map(|enforcer| match enforcer.pid {
        0 => enforcer.name.clone(),
        pid => format!("{} (pid {pid})", enforcer.name),
    });
    let names: Vec<_> = names.collect();
    if names.is_empty() {
        "none running".into()
    } else {
        names.join(", ")
    }
}

impl Sheet {
    fn stored_text(&mut self, source: &PolicySource) {
        let includes = source
            .includes
            .iter()
            .map(|(name, text)| (format!("It includes {name}"), text));
        let own = (
            "Its text, as stored: it is edited where it runs".into(),
            &source.text,
        );
        for (heading, text) in [own].into_iter().chain(includes) {
            self.heading(&heading);
            for (line, number) in text.lines().zip(1..) {
                self.quote(&format!("{number:>5} "), ("│ ", FAINT), line, PLAIN);
            }
        }
    }

    fn mistake(&mut self, policy: &Watched, mistake: &Mistake) {
        self.line("", []);
        self.line("", [(mistake.message.as_str(), BAD.bold())]);
        let Some((spot, column)) = &mistake.at else {
            return;
        };
        let text = match &spot.include {
            Some(name) => policy.source.includes.get(name).map_or("", String::as_str),
            None => &policy.source.text,
        };
        let numbered = text
            .trim_start_matches('\u{feff}')
            .lines()
            .zip(1..=spot.line);
        for (line, number) in numbered.skip(spot.line.saturating_sub(LINES_ABOVE + 1)) {
            let is_at_fault = number == spot.line;
            let style = if is_at_fault { STRONG } else { FAINT };
            self.quote(&format!("{number:>5} "), ("│ ", FAINT), line, style);
            if is_at_fault {
                let before: String = line.chars().take(column.saturating_sub(1)).collect();
                let caret = " ".repeat(Span::raw(printable(&before)).width()) + "^";
                self.quote("      ", ("│ ", FAINT), &caret, BAD.bold());
            }
        }
    }

    pub(super) fn analysis(&mut self, analysis: &Analysis, names_claims: bool) {
        let findings = match analysis {
            Analysis::Running => return self.line("  ", [("the prover is at work", FAINT)]),
            Analysis::Failed(cause) => return self.line("  ", [(cause.as_str(), WARY)]),
            Analysis::Found(findings) => findings,
        };
        for finding in findings {
            let (word, style) = match (finding.status.as_str(), names_claims) {
                ("proven", true) => ("proven", GOOD),
                ("proven", false) => ("nothing", GOOD),
                ("refuted", true) => ("refuted", BAD.bold()),
                ("refuted", false) => ("looser", BAD.bold()),
                (other, _) => (other, WARY),
            };
            let name = if names_claims {
                format!("{}: ", finding.id)
            } else {
                String::new()
            };
            let word = format!("{word:8}");
            self.line(
                "  ",
                [
                    (word.as_str(), style),
                    (&name, STRONG),
                    (&finding.summary, PLAIN),
                ],
            );
            if let Some(call) = &finding.counterexample {
                self.line("    ", [("such as ", FAINT), (&call.to_string(), PLAIN)]);
            }
            for limit in &finding.outside {
                self.line("    ", [("not covered: ", FAINT), (limit, FAINT)]);
            }
        }
    }
}
