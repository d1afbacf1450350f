//! What a proof leaves out, in the words that are shown with it.

use portcullis_gate_core::{Condition, Policy, Target};
use portcullis_judge::proof::{self, Request};

pub const REFUSALS: &str = "totals that are used up, the gate's built-in rules, and names that differ \
    from a tested one only in letter case";
pub const SETTINGS: &str =
    "who may approve a hold, a capability's expiry and agent, and the gate's built-in rules";
pub const NAMES: &str = "whether the gate's policy has the sources and labels that a capability names, \
    and what they mean there";

pub fn of(policies: &[&Policy], request: &Request) -> Vec<String> {
    let conditions: Vec<_> = policies
        .iter()
        .flat_map(|it| proof::conditions(it))
        .collect();
    let uses = |test: fn(&Condition) -> bool| conditions.iter().any(|it| test(it));
    let mut rules = policies.iter().flat_map(|policy| policy.rules.all());
    let general = [
        (
            uses(|it| matches!(it, Condition::Path(_))),
            "links in the folders that the policy itself names, and links that change after a decision",
        ),
        (
            uses(|it| matches!(it, Condition::Host(_))),
            "redirects, and the address that a host name leads to",
        ),
        (
            uses(|it| matches!(it, Condition::EmailDomain { .. })),
            "where a mail server forwards a message",
        ),
        (
            uses(|it| matches!(it, Condition::From(_))),
            "who can write to the fields that a source trusts",
        ),
        (
            uses(|it| matches!(it, Condition::HasLabel(_))),
            "whether every call that should label its session does",
        ),
        (
            uses(|it| matches!(it, Condition::EveryMention(..))),
            "links and addresses that a reader would find in a text, and the gate does not",
        ),
        (
            rules.any(|rule| matches!(rule.scope.target, Target::Action(_))),
            "whether the declarations and the parsers of shell lines, patches and SQL find every action",
        ),
        (
            request.tools.is_some(),
            "other tools, and other definitions of these",
        ),
    ];
    let general = general.into_iter().filter(|(applies, _)| *applies);
    let mut outside: Vec<_> = general.map(|(_, text)| text.to_owned()).collect();
    let setting = &request.setting;
    let mut given = vec![
        ("agent", setting.agent.clone()),
        ("server", setting.server.clone()),
    ];
    for policy in policies {
        let used = proof::folders_used(policy, &setting.folders);
        given.extend([
            ("policy folder", used.policy),
            ("$PROJECT", used.project),
            ("home folder", used.home),
        ]);
    }
    for (what, value) in given {
        let text = value.map(|value| format!("any other {what} than `{value}`"));
        if let Some(text) = text.filter(|text| !outside.contains(text)) {
            outside.push(text);
        }
    }
    outside
}
