//! A tight policy, from calls that were let through.

use std::collections::{BTreeMap, BTreeSet};

use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Call, Effect, PathFacts};
use portcullis_schema::Catalogue;

use super::holding;
use super::shape::{Members, Reading};
use super::writing::{DraftedRule, fresh_id, is_plain_name, quoted, texts};

const HEADER: &str = "\
# Drafted from calls that were allowed or approved. Calls like those are allowed, and every other
# waits for a human. Read each rule: it allows any mix of the values that it lists.
version = 1
";

/// The most tools, arguments and different values that a draft may name.
const MAX_VALUES: usize = 40_000;

/// The calls have more different values than a policy should list.
#[derive(Debug, thiserror::Error)]
#[error("the calls have more than {MAX_VALUES} different values; draft from fewer of them")]
pub struct TooVaried;

/// What has been learned so far. Its size depends on the different values, not on the calls.
#[derive(Debug, Default)]
pub struct Traffic {
    exact: BTreeSet<String>,
    tools: BTreeMap<Target, Learned>,
    size: usize,
}

#[derive(Debug, Eq, Ord, PartialEq, PartialOrd)]
struct Target {
    server: Option<String>,
    /// `tool` or `method`.
    key: &'static str,
    name: String,
}

#[derive(Debug, Default)]
struct Learned {
    agents: BTreeSet<String>,
    arguments: Members,
}

impl Traffic {
    /// The tools and methods in `exact` get only the values seen, and no folder, host or range.
    pub fn new(exact: BTreeSet<String>) -> Self {
        Self {
            exact,
            ..Self::default()
        }
    }

    /// Learns from one call. One that a rule cannot describe teaches nothing, and so stays held.
    pub fn learn(&mut self, call: &Call, paths: PathFacts<'_>) -> Result<(), TooVaried> {
        let reading = Reading {
            is_exact: self.exact.contains(call.name()),
            paths,
        };
        let arguments = reading.arguments(&call.arguments).ok();
        let Some(arguments) = arguments.filter(|_| can_be_named(call)) else {
            return Ok(());
        };
        let target = Target {
            server: call.server.clone(),
            key: target_key(call),
            name: call.name().into(),
        };
        let learned = self.tools.entry(target).or_default();
        self.size += usize::from(learned.agents.insert(call.agent.clone()));
        self.size += learned.arguments.merge(arguments);
        (self.size <= MAX_VALUES).then_some(()).ok_or(TooVaried)
    }

    /// The policy's text. The catalogue's tools are sorted into groups, which hold the other calls.
    pub fn draft(&self, catalogue: &Catalogue) -> String {
        let servers: BTreeSet<_> = self.tools.keys().map(|it| &it.server).collect();
        let agents: BTreeSet<_> = self.tools.values().flat_map(|it| &it.agents).collect();
        let (mut policy, mut ids) = (String::from(HEADER), BTreeSet::new());
        for (target, learned) in &self.tools {
            let mut entries = vec![
                ("priority".into(), "10".into()),
                (target.key.into(), quoted(&target.name)),
            ];
            if let Some(server) = target.server.as_ref().filter(|_| servers.len() > 1) {
                entries.push(("server".into(), quoted(server)));
            }
            if agents.len() > 1 {
                entries.push(("agent".into(), texts(&learned.agents)));
            }
            entries.extend(learned.arguments.entries("args"));
            let rule = DraftedRule {
                id: fresh_id(&target.name, |id| ids.contains(id)),
                loose: learned.arguments.loose(),
                entries,
            };
            policy += &comment(learned.arguments.objects, &rule.loose);
            policy += &rule.as_table(Effect::Allow);
            ids.insert(rule.id);
        }
        policy + &holding(catalogue)
    }
}

fn comment(calls: u64, loose: &[String]) -> String {
    let ending = if calls == 1 { "" } else { "s" };
    let warning = match loose {
        [] => String::new(),
        names => format!(
            " Not tested for what it says: {}.",
            printable(&names.join(", "))
        ),
    };
    format!("\n# From {calls} call{ending}.{warning}\n")
}

pub(super) fn target_key(call: &Call) -> &'static str {
    if call.tool.is_some() {
        "tool"
    } else {
        "method"
    }
}

pub(super) fn can_be_named(call: &Call) -> bool {
    let mut names = [call.name(), &call.agent]
        .into_iter()
        .chain(call.server.as_deref());
    names.all(is_plain_name)
}
