//! What one policy or capability link says of one call or action, in words.

use std::sync::Arc;

use portcullis_actions::not_understood;
use portcullis_capability::Chain;
use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{
    Action, Condition, Digest, Effect, Policy, Rule, Ruling, Subject, Target, Truth, World, text,
};

use crate::{Assessment, Verdict};

/// How many rules or tests a reason names.
const MOST_NAMED: usize = 3;

/// A set of rules and limits that a call must pass.
#[derive(Clone, Copy)]
pub(crate) struct Authority<'a> {
    /// The capability link; absent for the gate's own policy.
    pub link: Option<Digest>,
    pub policy: &'a Policy,
}

impl<'a> Authority<'a> {
    /// Each link of a capability, if there is one.
    pub fn links(chain: Option<&'a Arc<Chain>>) -> impl Iterator<Item = Self> + Clone {
        let links = chain.into_iter().flat_map(|chain| chain.links());
        links.map(|link| Self {
            link: Some(link.id),
            policy: &link.policy,
        })
    }

    pub fn assess(&self, subject: Subject<'_>, world: World<'_>) -> Assessment {
        let mut ruling = self.policy.decide(subject, world);
        if ruling.decided_by.is_none() && self.leaves_open(subject) {
            // No rule is true, and any that is unknown counts as a hold.
            ruling.decided_by = ruling
                .matched
                .iter()
                .copied()
                .min_by_key(|(rule, _)| &rule.id);
            ruling.effect = ruling.rule().map_or(Effect::Allow, |rule| rule.if_unknown);
        }
        let mut verdict = self.verdict(&ruling, subject, world);
        if let Some(link) = self.link {
            verdict.reason = format!("capability link {}: {}", link.short(), verdict.reason);
        }
        if let Some(action) = subject.action.filter(|_| verdict.effect != Effect::Allow) {
            verdict.detail = Some(describe(action));
        }
        if verdict.effect == Effect::Deny {
            return verdict.into();
        }
        if let Some(refusal) = self.impersonation(subject) {
            return refusal.into();
        }
        match self.charges(&ruling, subject, world) {
            Ok(charges) => Assessment {
                charges,
                labels: ruling.labels().cloned().collect(),
                ..verdict.into()
            },
            Err(refusal) => refusal.into(),
        }
    }

    /// The conditions of the rules and limits that may cover a subject.
    pub fn conditions(&self, subject: Subject<'_>) -> impl Iterator<Item = &Condition> {
        let rules = self.policy.rules.covering(subject);
        let limits = self.policy.limits.iter();
        let limits = limits.filter(move |limit| limit.scope.covers(subject) != Truth::False);
        let conditions = rules.map(|rule| &rule.condition);
        conditions.chain(limits.map(|limit| &limit.condition))
    }

    /// A link that grants no actions has no objection to one that it does not match.
    fn leaves_open(&self, subject: Subject<'_>) -> bool {
        let grants_actions = |rule: &Rule| {
            rule.effect != Effect::Deny && matches!(rule.scope.target, Target::Action(_))
        };
        self.link.is_some()
            && subject.action.is_some()
            && !self.policy.rules.all().iter().any(grants_actions)
    }

    fn verdict(&self, ruling: &Ruling<'_>, subject: Subject<'_>, world: World<'_>) -> Verdict {
        let Some((rule, truth)) = ruling.decided_by else {
            let target = subject.action.map_or("call", |action| action.kind.name());
            let misses = self.near_misses(ruling, subject, world);
            let reason =
                format!("no rule matches this {target}, and the default is to deny{misses}");
            return Verdict {
                effect: ruling.effect,
                ..Verdict::deny(reason)
            };
        };
        let mut verdict =
            Verdict::by_rule(ruling.effect, &rule.id, reason(rule, truth, subject, world));
        if ruling.effect == Effect::Hold {
            // Whoever is asked about an action needs the author's reason, not the tests of its fields.
            let is_explained =
                subject.action.is_some() && truth == Truth::True && rule.reason.is_some();
            if !is_explained {
                verdict.reason += &self.near_misses(ruling, subject, world);
            }
            verdict.grounds = ruling
                .holding()
                .map(|(rule, truth)| self.ground(rule, reason(rule, truth, subject, world)))
                .collect();
            verdict.grounds.sort_by(|a, b| a.id.cmp(&b.id));
        }
        verdict
    }

    fn ground(&self, rule: &Rule, reason: String) -> Ground {
        Ground {
            kind: GroundKind::Rule,
            link: self.link,
            id: rule.id.clone(),
            fingerprint: rule.fingerprint,
            reason,
            review: rule.review.clone(),
        }
    }

    /// The tests that kept more lenient rules from matching. They tell an agent what to change.
    fn near_misses(&self, ruling: &Ruling<'_>, subject: Subject<'_>, world: World<'_>) -> String {
        let floor = ruling.rule().map(|rule| rule.priority);
        let is_true = |rule: &Rule| {
            ruling
                .matched
                .iter()
                .any(|(other, truth)| other.id == rule.id && *truth == Truth::True)
        };
        let mut missed: Vec<_> = self.policy.rules.covering(subject).collect();
        missed.retain(|rule| {
            rule.effect < ruling.effect && Some(rule.priority) >= floor && !is_true(rule)
        });
        missed.sort_by_key(|rule| (rule.effect, &rule.id));
        let named = missed.iter().take(MOST_NAMED);
        named
            .map(|rule| format!("; for `{}`, {}", rule.id, findings(rule, subject, world)))
            .collect()
    }

    fn impersonation(&self, subject: Subject<'_>) -> Option<Verdict> {
        let field = self
            .conditions(subject)
            .filter_map(|condition| condition.impersonated_field(subject.arguments()))
            .min()?;
        Some(Verdict::deny(format!(
            "an argument's name differs from `{field}` only in letter case"
        )))
    }
}

/// Which action a verdict is about. It quotes the call, so it is no part of a receipt.
fn describe(action: &Action) -> String {
    let object = ["command", "url", "path"]
        .iter()
        .find_map(|field| action.arguments.get(field)?.as_str());
    let kind = action.kind.name();
    match (object, not_understood(action)) {
        (Some(object), _) => format!("{kind} {}", text::clip(object, 300)),
        (None, Some(why)) => format!("{kind} not understood: {why}"),
        (None, None) => kind.into(),
    }
}

fn reason(rule: &Rule, truth: Truth, subject: Subject<'_>, world: World<'_>) -> String {
    match (&rule.reason, truth) {
        (Some(reason), Truth::True) => reason.clone(),
        (None, Truth::True) if rule.effect == Effect::Allow || rule.condition.is_empty() => {
            format!("rule `{}` matches", rule.id)
        }
        (None, _) => findings(rule, subject, world),
        (Some(reason), _) => format!("{reason}: {}", findings(rule, subject, world)),
    }
}

fn findings(rule: &Rule, subject: Subject<'_>, world: World<'_>) -> String {
    if rule.scope.covers(subject) == Truth::Unknown {
        return "the rule names a server, and the call has none".into();
    }
    let findings = rule.condition.explain(subject.arguments(), world);
    let mut named: Vec<_> = findings.iter().map(ToString::to_string).collect();
    named.dedup();
    named.truncate(MOST_NAMED);
    named.join(" and ")
}
