//! A comparison gives both sides the same memory. That is right only if both would come to remember
//! the same of each source and label that both test.

use std::collections::BTreeSet;

use portcullis_gate_core::provenance::Origin;
use portcullis_gate_core::{Condition, Effect, Policy, Target};
use portcullis_judge::proof::{Finding, Status};

use super::diff::{ID, sees_the_same};
use super::{Prover, Search, Side, unknown};
use crate::budget::Cause;
use crate::model::cases::Case;
use crate::model::decision;

impl Prover<'_> {
    /// One finding for each source or label that may not mean the same on both sides.
    pub(super) fn remembered_otherwise(
        &mut self,
        old: &Side,
        new: &Side,
        cases: &[Case],
    ) -> Vec<Finding> {
        // A capability tests what the gate's policy remembers, and adds nothing to it.
        let (Some(before), Some(after)) = (old.gate_policy(), new.gate_policy()) else {
            return Vec::new();
        };
        let (ours, theirs) = (Tested::by(before), Tested::by(after));
        let mut findings = Vec::new();
        for id in ours.sources.intersection(&theirs.sources) {
            let content = |policy: &Policy| policy.provenance.source(id).map(|it| it.fingerprint);
            if content(before) != content(after) {
                let summary =
                    format!("the source `{id}` has changed, so it may trust other values");
                findings.push(Finding::new(ID, Status::Unknown, summary));
            }
        }
        for label in ours.labels.intersection(&theirs.labels) {
            self.begin();
            let by_actions = labels_actions(before, label) || labels_actions(after, label);
            let search = self.search(cases, |prover, case| {
                let is_alike = sees_the_same(before, new, case) && sees_the_same(after, old, case);
                prover.labels_alike((before, after), label, case, by_actions && !is_alike)?;
                Ok(None::<()>)
            });
            if let Search::Open(name, cause) = search {
                findings.push(unknown(ID, &name, &cause));
            }
        }
        findings
    }

    /// Fails unless both sides add the label to the same of the subjects that the new one can release.
    fn labels_alike(
        &mut self,
        (old, new): (&Policy, &Policy),
        label: &String,
        case: &Case,
        has_other_actions: bool,
    ) -> Result<(), Cause> {
        let [was, is] =
            [old, new].map(|it| decision::labels(&mut self.engine, it, case.subject(), label));
        let released = self.passes(new, case, Effect::Deny);
        let mut differences = vec![
            (vec![released, was, !is], Cause::FewerLabels(label.clone())),
            (vec![released, !was, is], Cause::MoreLabels(label.clone())),
        ];
        if has_other_actions {
            differences.push((vec![released, !is], Cause::OtherActions(label.clone())));
        }
        for (shapes, cause) in differences {
            if self.find(case, &shapes, |_| true)?.is_some() {
                return Err(cause);
            }
        }
        Ok(())
    }
}

/// The sources and labels that a policy's decisions can depend on.
#[derive(Default)]
struct Tested<'p> {
    sources: BTreeSet<&'p String>,
    labels: BTreeSet<&'p String>,
}

impl<'p> Tested<'p> {
    fn by(policy: &'p Policy) -> Self {
        let mut tested = Self::default();
        for condition in conditions(policy) {
            if let Condition::From(sources) = condition {
                tested.sources.extend(sources);
            } else if let Condition::HasLabel(labels) = condition {
                tested.labels.extend(labels);
            }
        }
        tested
    }
}

/// Whether any of these has or tests a source or label.
pub fn is_used(policies: &[&Policy]) -> bool {
    policies.iter().any(|policy| {
        let Tested { sources, labels } = Tested::by(policy);
        !(policy.provenance.is_empty() && sources.is_empty() && labels.is_empty())
    })
}

/// Every condition of a policy's rules, limits and sources, and every part of those.
pub fn conditions(policy: &Policy) -> Vec<&Condition> {
    let mut waiting: Vec<_> = policy.rules.all().iter().map(|it| &it.condition).collect();
    waiting.extend(policy.limits.iter().map(|limit| &limit.condition));
    for source in &policy.provenance.sources {
        match &source.origin {
            Origin::Result { condition, .. } => waiting.push(condition),
            Origin::Prompt => {}
        }
    }
    let mut found = Vec::new();
    while let Some(condition) = waiting.pop() {
        waiting.extend(condition.parts());
        found.push(condition);
    }
    found
}

fn labels_actions(policy: &Policy, label: &String) -> bool {
    let mut rules = policy.rules.all().iter();
    rules.any(|it| matches!(it.scope.target, Target::Action(_)) && it.adds_labels.contains(label))
}
