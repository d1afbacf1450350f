//! From a held call to a rule in the policy's file.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use portcullis_gate::{Desk, GateError, PolicyError, PolicyFile, Snapshot, replay};
use portcullis_gate_core::{Effect, Policy, PolicySource};
use portcullis_judge::draft::{DraftedRule, Unliftable, lift};
use portcullis_judge::replay::{Gap, Record};
use portcullis_judge::{Brief, Verdict};
use portcullis_receipt::place;
use toml::de::DeTable;

use super::{editor, prover};
use crate::model::{Amendment, Analysis, Proposal};

/// Why no rule is proposed, or none is added.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("No rule is proposed: {0}.")]
    Unliftable(#[from] Unliftable),
    #[error(
        "No rule is proposed: another gate held this call, and its policy is edited where it runs."
    )]
    Elsewhere,
    #[error(
        "No rule is proposed: {0} has no file. Enforce a file that includes it, and rules can be added to that."
    )]
    NoFile(String),
    #[error("No rule is proposed: it is not clear which policy's file held this call.")]
    WhichPolicy,
    #[error("No rule is proposed: the policy does not load: {0}")]
    Broken(#[from] PolicyError),
    #[error("No rule is proposed: the call cannot be decided again: {}.", .0.cause())]
    NotReplayed(Gap),
    #[error("No rule can help: with it the decision would be {}: {}.", .0.effect.name(), .0.reason)]
    NoHelp(Box<Verdict>),
    #[error("No rule is proposed: only the prover can show that it lifts no deny, and {0}")]
    Unproved(String),
    #[error("No rule is proposed: it would lift a deny, as for {0}")]
    LiftsDeny(String),
    #[error("Nothing was added: the policy has changed since the rule was proposed.")]
    Changed,
    #[error("Nothing was added: {0}.")]
    File(#[from] io::Error),
    #[error(transparent)]
    Gate(#[from] GateError),
}

type Result<T> = std::result::Result<T, Refusal>;

/// Rules that allow the call, before the prover has seen them.
pub(super) struct Unproved {
    rules: Vec<DraftedRule>,
    amendment: Amendment,
    before: PolicySource,
    /// The prover's flags for the only calls that the rules cover.
    scope: Vec<String>,
}

/// `policies` are the names of those that the console watches.
pub(super) fn work_out<'a>(
    desk: &Desk,
    policies: impl Iterator<Item = &'a str>,
    hold: &str,
) -> Result<Unproved> {
    let record = desk.record(desk.hold(hold)?.seq)?;
    let record = record.ok_or(Refusal::NotReplayed(Gap::Damaged))?;
    let (call, facts) = record
        .values
        .as_ref()
        .map_err(|gap| Refusal::NotReplayed(*gap))?;
    let snapshot = PolicyFile::open(policy_behind(desk, policies, &record)?).current();
    let policy = snapshot.policy.as_ref().map_err(Clone::clone)?;
    let (verdict, ()) = examine(desk, &record, policy, &snapshot.name, |_| ())?;
    if verdict.effect != Effect::Hold {
        return Err(Unliftable::NotHeld(verdict.effect).into());
    }
    let lifted = |brief: &Brief<'_>| lift(brief, policy, &verdict.grounds);
    let rules = examine(desk, &record, policy, &snapshot.name, lifted)?.1?;
    let Some(file) = snapshot.files().next() else {
        return Err(Refusal::NoFile(snapshot.name.clone()));
    };
    let text = with_rules(&policy.source.text, &rules, Effect::Allow);
    let amended = Snapshot::try_text(file, &text)?;
    let (verdict, ()) = examine(desk, &record, &amended, &snapshot.name, |_| ())?;
    if verdict.effect != Effect::Allow {
        return Err(Refusal::NoHelp(Box::new(verdict)));
    }
    let flags = [
        ("agent", Some(&call.agent)),
        ("server", call.server.as_ref()),
        ("project", facts.folders.project.as_ref()),
    ];
    Ok(Unproved {
        rules,
        amendment: Amendment {
            policy: file.into(),
            before: policy.source.digest(),
            text,
        },
        before: policy.source.clone(),
        scope: flags
            .into_iter()
            .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)))
            .collect(),
    })
}

fn policy_behind<'a>(
    desk: &Desk,
    policies: impl Iterator<Item = &'a str>,
    record: &Record,
) -> Result<&'a str> {
    if place::log(record.seq) != desk.log() {
        return Err(Refusal::Elsewhere);
    }
    let mut found = Vec::new();
    for name in policies {
        let versions = desk.versions(name)?;
        let is_deleted = Path::new(name).is_absolute() && !Path::new(name).exists();
        if record
            .decision
            .policy
            .is_some_and(|it| versions.contains(&it))
            && !is_deleted
        {
            found.push(name);
        }
    }
    match found[..] {
        [name] if Path::new(name).is_absolute() || name.starts_with("shipped:") => Ok(name),
        [name] => Err(Refusal::NoFile(name.into())),
        _ => Err(Refusal::WhichPolicy),
    }
}

fn examine<T>(
    desk: &Desk,
    record: &Record,
    policy: &Policy,
    name: &str,
    look: impl FnOnce(&Brief<'_>) -> T,
) -> Result<(Verdict, T)> {
    let mut replay = replay(policy.clone(), name);
    let examined = replay.examine(record, &|digest| desk.fetch(digest), look)?;
    examined.map_err(Refusal::NotReplayed)
}

impl Unproved {
    pub fn prove(self, executable: Option<&Path>) -> Result<Proposal> {
        let executable =
            executable.ok_or_else(|| Refusal::Unproved("this console has none.".into()))?;
        // As holds, the same rules let something new through exactly where they lift a deny.
        let findings = self
            .compare(executable, Effect::Hold)
            .map_err(Refusal::Unproved)?;
        if let Some(doubt) = findings.into_iter().find(|it| it.status != "proven") {
            return Err(match doubt.counterexample {
                Some(call) => Refusal::LiftsDeny(call.to_string()),
                None => Refusal::Unproved(format!("it could not: {}", doubt.summary)),
            });
        }
        let loosened = self.compare(executable, Effect::Allow);
        // The prover read the file for itself.
        check_unchanged(&self.amendment)?;
        let tables: Vec<_> = self
            .rules
            .iter()
            .map(|it| it.as_table(Effect::Allow))
            .collect();
        Ok(Proposal {
            rules: tables.join("\n"),
            loose: self.rules.into_iter().flat_map(|it| it.loose).collect(),
            loosened: loosened.map_or_else(Analysis::Failed, Analysis::Found),
            amendment: self.amendment,
        })
    }

    fn compare(&self, executable: &Path, effect: Effect) -> prover::Answer {
        let after = prover::written(&PolicySource {
            text: with_rules(&self.before.text, &self.rules, effect),
            ..self.before.clone()
        })?;
        let files = [Path::new("diff"), &self.amendment.policy, after.path()].map(OsString::from);
        prover::ask(
            executable,
            files.into_iter().chain(self.scope.iter().map(Into::into)),
        )
    }
}

/// Replaces the file in one step, and says so.
pub(super) fn amend(amendment: &Amendment) -> Result<String> {
    check_unchanged(amendment)?;
    editor::replace(&amendment.policy, &amendment.text)?;
    Ok("Added the rule. A call that is waiting still needs its answer.".into())
}

fn check_unchanged(Amendment { policy, before, .. }: &Amendment) -> Result<()> {
    let now = Snapshot::try_text(policy, &fs::read_to_string(policy)?);
    let is_same = now.is_ok_and(|it| it.source.digest() == *before);
    is_same.then_some(()).ok_or(Refusal::Changed)
}

/// A policy's text with more rules, and every byte that it had.
fn with_rules(text: &str, rules: &[DraftedRule], effect: Effect) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut head, mut tail) = (text, "");
    let added: String = if let Some(halves) = inside_rule_list(text) {
        (head, tail) = halves;
        rules
            .iter()
            .map(|rule| format!("\n    {},", rule.as_item(effect)))
            .collect()
    } else {
        let gap = if text.ends_with('\n') { "" } else { "\n" };
        let table = |rule: &DraftedRule| {
            format!(
                "{gap}\n# Added from a held call.\n{}",
                rule.as_table(effect)
            )
        };
        rules.iter().map(table).collect()
    };
    [head, &added.replace('\n', newline), tail].concat()
}

/// The text on both sides of the bracket of `rule = [`, after which no `[[rule]]` may come.
fn inside_rule_list(text: &str) -> Option<(&str, &str)> {
    let table = DeTable::parse(text).ok()?;
    let start = table.get_ref().get("rule")?.span().start;
    let is_value = text
        .get(..start)?
        .trim_end_matches([' ', '\t'])
        .ends_with('=');
    text.split_at_checked(start + 1).filter(|_| is_value)
}
