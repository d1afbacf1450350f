//! What is known of the session of a past decision: only what its own policy asked.

use std::collections::BTreeSet;

use portcullis_gate_core::{Action, Condition, Digest, Policy, Subject};

use crate::Brief;
use crate::rules::Authority;

/// A call under one policy, with the actions that this policy sees in it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub brief: &'a Brief<'a>,
    pub policy: &'a Policy,
    pub actions: &'a [Action],
}

/// Whether every value and label that the candidate asks about was asked about then, and meant the same.
pub(super) fn is_recorded(enforced: View<'_>, candidate: View<'_>) -> bool {
    if candidate.policy.provenance.is_empty() {
        return true;
    }
    let asked = enforced.brief.sought(enforced.actions);
    let wanted = candidate.brief.sought(candidate.actions);
    let has_value = |(source, value)| {
        asked.gave(source, value) && enforced.source(source) == candidate.source(source)
    };
    let has_label = |label: &String| enforced.adders(label) == candidate.adders(label);
    wanted.pairs().all(has_value) && candidate.tested_labels().iter().all(has_label)
}

impl<'a> View<'a> {
    fn source(self, id: &str) -> Option<Digest> {
        Some(self.policy.provenance.source(id)?.fingerprint)
    }

    fn adders(self, label: &String) -> BTreeSet<Digest> {
        let rules = self.policy.rules.all().iter();
        let adders = rules.filter(|rule| rule.adds_labels.contains(label));
        adders.map(|rule| rule.fingerprint).collect()
    }

    fn tested_labels(self) -> BTreeSet<String> {
        let (call, policy) = (self.brief.call, self.policy);
        let chain = self.brief.capability.and_then(|it| it.as_ref().ok());
        let mut labels = BTreeSet::new();
        for authority in Authority::links(chain).chain([Authority { link: None, policy }]) {
            for action in self.actions.iter().map(Some).chain([None]) {
                let conditions = authority.conditions(Subject { call, action });
                conditions.for_each(|condition| collect_labels(condition, &mut labels));
            }
        }
        labels
    }
}

fn collect_labels(condition: &Condition, labels: &mut BTreeSet<String>) {
    if let Condition::HasLabel(names) = condition {
        labels.extend(names.iter().cloned());
    }
    condition
        .parts()
        .iter()
        .for_each(|part| collect_labels(part, labels));
}
