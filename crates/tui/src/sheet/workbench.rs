//! A shadow policy, and a proposed rule.

use super::Sheet;
use crate::model::{Proposal, Shadow};
use crate::theme::{BAD, FAINT, GOOD, PLAIN, STRONG, WARY};

pub(crate) fn shadow(shadow: &Shadow) -> Sheet {
    let mut sheet = Sheet::default();
    match &shadow.trouble {
        Some(trouble) => sheet.field("state", [(trouble.as_str(), BAD.bold())]),
        None if shadow.is_current => sheet.plain_field("state", "up to date; it decides nothing"),
        None => sheet.field("state", [("catching up with the log", WARY)]),
    }
    for (index, line) in shadow.summary.in_words().iter().enumerate() {
        sheet.plain_field(if index == 0 { "so far" } else { "" }, line);
    }
    sheet.field("shadow", [(shadow.name.as_str(), STRONG)]);
    sheet.plain_field("beside", &shadow.of);
    sheet
}

/// A proposal, why there is none, or that it is not known yet.
pub(crate) fn proposal(proposal: Option<&Result<Box<Proposal>, String>>) -> Sheet {
    let proposal = match proposal {
        None => {
            return Sheet::saying(
                "Working out the rule, and asking the prover what it lets through.",
            );
        }
        Some(Err(refusal)) => return Sheet::saying(refusal),
        Some(Ok(proposal)) => proposal,
    };
    let mut sheet = Sheet::default();
    sheet.plain_field("policy", &proposal.amendment.policy.to_string_lossy());
    for line in proposal.rules.lines() {
        sheet.quote("", ("│ ", FAINT), line, PLAIN);
    }
    sheet.heading("What else it lets through");
    let besides = match proposal.loose.as_slice() {
        [] => "Any call that meets these tests, however often and in any session.".into(),
        loose => format!(
            "Any call that meets these tests, however often, whatever it says in: {}.",
            loose.join(", ")
        ),
    };
    sheet.line("  ", [(besides.as_str(), WARY)]);
    sheet.heading("The prover's account");
    sheet.line(
        "  ",
        [
            ("proven  ", GOOD),
            ("no call that is denied now would pass", PLAIN),
        ],
    );
    sheet.analysis(&proposal.loosened, false);
    sheet.end_essentials();
    sheet
}
