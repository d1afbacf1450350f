//! What one policy or capability lets through that another does not.
//!
//! The new side is no looser if it is at least as strict with every call and with every action,
//! sees the same actions in each call, keeps every total that the old side kept, and remembers the
//! same of a session.

use std::collections::BTreeSet;

use portcullis_gate_core::{Condition, Effect, Policy, Truth};
use portcullis_judge::proof::{Finding, Relation, Status};

use super::history::{Breach, Spender};
use super::totals::Budget;
use super::{Prover, Replay, Side, letter_case, memory, outside, participle, refuted, unknown};
use crate::budget::Cause;
use crate::model::actions::Reading;
use crate::model::cases::Case;
use crate::model::{actions, decision};
use crate::shape::Shape;

pub const ID: &str = "diff";

impl Prover<'_> {
    pub(super) fn diff(&mut self, old: &Side, new: &Side) {
        let policies: Vec<_> = old.policies.iter().chain(&new.policies).collect();
        let cases = match self.cases(&policies) {
            Ok(cases) => cases,
            Err(cause) => {
                return self.conclude(
                    Finding::new(ID, Status::Unknown, cause.to_string()),
                    &policies,
                );
            }
        };
        let looser = self.looser(old, new, &cases);
        if !looser.is_empty() {
            return self.report.findings.extend(looser);
        }
        let stricter = self.looser(new, old, &cases);
        let (relation, summary) = match stricter.first().map(|finding| finding.status) {
            None => (Relation::Equivalent, "the two are equivalent"),
            Some(Status::Refuted) => (Relation::Stricter, "the new one is only stricter"),
            Some(Status::Proven | Status::Vacuous | Status::Unknown) => {
                (Relation::NoLooser, "the new one lets nothing new through")
            }
        };
        let mut outside = vec![outside::SETTINGS.to_owned()];
        outside.extend(memory::is_used(&policies).then(|| outside::NAMES.to_owned()));
        let finding = Finding {
            relation: Some(relation),
            outside,
            ..Finding::new(ID, Status::Proven, summary)
        };
        self.conclude(finding, &policies);
    }

    /// At most one finding for each tool, method, kind of action and limit, refuted ones first.
    fn looser(&mut self, old: &Side, new: &Side, cases: &[Case]) -> Vec<Finding> {
        let (before, after) = (self.replays(old), self.replays(new));
        let mut findings = Vec::new();
        let mut reported = BTreeSet::new();
        for case in cases {
            let name = (case.action.is_some(), case.name());
            if reported.contains(&name) {
                continue;
            }
            self.begin();
            let finding = match self.newly_passing(old, new, case, cases) {
                Ok(None) => continue,
                Ok(Some(found)) => widened(
                    &found,
                    strictest(&before, &found),
                    strictest(&after, &found),
                    "",
                ),
                Err(cause) => unknown(ID, case.name(), &cause),
            };
            reported.insert(name);
            findings.push(finding);
        }
        for budget in old.policies.iter().flat_map(Budget::enforced_by) {
            self.begin();
            findings.extend(self.loosened(&budget, new, (&before, &after), cases));
        }
        findings.extend(self.remembered_otherwise(old, new, cases));
        findings.extend(changed_setting(old, new).map(|it| Finding::new(ID, Status::Unknown, it)));
        findings.sort_by_key(|finding| finding.status != Status::Refuted);
        findings
    }

    fn newly_passing(
        &mut self,
        old: &Side,
        new: &Side,
        case: &Case,
        all: &[Case],
    ) -> Result<Option<Case>, Cause> {
        let (before, after) = (self.replays(old), self.replays(new));
        let is_looser = |case: &Case| strictest(&after, case) < strictest(&before, case);
        let declaring = old
            .policies
            .iter()
            .find(|it| !it.declarations.tools.is_empty());
        if case.action.is_some() && declaring.is_none() && !old.are_links {
            return Ok(None);
        }
        let mut doubt = None;
        for effect in [Effect::Hold, Effect::Deny] {
            let wanted = |prover: &mut Self, reading| {
                // Actions are compared on their own, which covers this call only if it still implies them.
                let stopped = match declaring.filter(|it| !sees_the_same(it, new, case)) {
                    Some(policy) => !prover.passes_as(reading, policy, case, effect),
                    None => prover.stops(old, case, effect),
                };
                vec![
                    stopped,
                    !prover.stops(new, case, effect),
                    prover.side_passes(reading, new, case, effect),
                ]
            };
            match self.find_by_actions(case, wanted, |it| it.action.is_some() || is_looser(it)) {
                Ok(None) => {}
                Ok(Some(action)) if action.action.is_some() => {
                    let passes = &mut |prover: &mut Self, case: &Case| {
                        prover.side_passes(Reading::AsArgument, new, case, effect)
                    };
                    let none = Policy::default();
                    match self.call_implying(
                        &action,
                        declaring.unwrap_or(&none),
                        all,
                        passes,
                        &is_looser,
                    ) {
                        Ok(call) => return Ok(Some(call)),
                        Err(cause) => doubt = Some(cause),
                    }
                }
                Ok(found) => return Ok(found),
                Err(cause) => doubt = Some(cause),
            }
        }
        let dropped = letter_case::no_longer_guarded(&old.policies, &new.policies, case);
        if let Some(name) = dropped.filter(|_| case.action.is_none()) {
            let passes = self.side_passes(Reading::AsArgument, new, case, Effect::Deny);
            if self.find(case, &[passes], |_| true)?.is_some() {
                return Err(Cause::NoLongerTested(name.to_owned()));
            }
        }
        doubt.map_or(Ok(None), Err)
    }

    /// What shows that the new side does not keep one of the old side's totals.
    fn loosened(
        &mut self,
        budget: &Budget<'_>,
        new: &Side,
        (before, after): (&[Replay<'_>], &[Replay<'_>]),
        all: &[Case],
    ) -> Option<Finding> {
        let in_scope = |case: &&Case| budget.scope.covers(case.subject()) != Truth::False;
        let cases: Vec<_> = all.iter().filter(in_scope).collect();
        let policies: Vec<&Policy> = new.policies.iter().collect();
        let passes = |effect| {
            move |prover: &mut Self, case: &Case| {
                prover.side_passes(Reading::AsArgument, new, case, effect)
            }
        };
        let cause = self
            .kept_by(&policies, budget, &cases, &mut passes(Effect::Deny))
            .err()?;
        let spender = Spender::new(after, Some(before), budget);
        Some(
            match self.overspend(spender, &cases, &mut passes(budget.over)) {
                Some(Breach {
                    history,
                    last,
                    effect,
                    due,
                }) => Finding {
                    history,
                    ..widened(&last, due, effect, &format!(", beyond `{}`", budget.id))
                },
                None => unknown(ID, budget.id, &cause),
            },
        )
    }

    /// The arguments with which the subject itself gets at least `effect`.
    fn stops(&mut self, side: &Side, case: &Case, effect: Effect) -> Shape {
        let at_least = if side.are_links {
            decision::link_at_least
        } else {
            decision::at_least
        };
        let each = side
            .policies
            .iter()
            .map(|it| at_least(&mut self.engine, it, case.subject(), effect));
        let each: Vec<_> = each.collect();
        self.engine.shapes.any(each)
    }

    fn side_passes(&mut self, reading: Reading, side: &Side, case: &Case, effect: Effect) -> Shape {
        let mut stopped = vec![self.stops(side, case, effect)];
        for policy in &side.policies {
            stopped.push(self.stopped_by_action(policy, case, effect, reading));
        }
        !self.engine.shapes.any(stopped)
    }

    fn replays<'p>(&self, side: &'p Side) -> Vec<Replay<'p>> {
        side.policies.iter().map(|it| self.replay(it)).collect()
    }
}

/// Whether the new side finds in this call every action that `old` does.
pub fn sees_the_same(old: &Policy, new: &Side, case: &Case) -> bool {
    let Some(tool) = actions::declaration(old, case) else {
        return true;
    };
    new.policies.iter().any(|new| {
        let (ours, theirs) = (&old.declarations, &new.declarations);
        let same_programs = ours.programs == theirs.programs && ours.variables == theirs.variables;
        actions::declaration(new, case) == Some(tool) && (same_programs || tool.shell.is_empty())
    })
}

fn strictest(replays: &[Replay<'_>], case: &Case) -> Effect {
    let effects = replays.iter().map(|replay| replay.effect(case));
    effects.max().unwrap_or(Effect::Deny)
}

fn widened(case: &Case, before: Effect, after: Effect, detail: &str) -> Finding {
    let (was, now) = (participle(before), participle(after));
    Finding {
        relation: Some(Relation::Looser),
        before: Some(before),
        after: Some(after),
        ..refuted(
            ID,
            case,
            format!("this call was {was} and is now {now}{detail}"),
        )
    }
}

/// A setting, other than rules and limits, through which the new side may let more through.
fn changed_setting(old: &Side, new: &Side) -> Option<&'static str> {
    let (required, still_required) = (old.require, new.require);
    let (old, new) = (old.gate_policy()?, new.gate_policy()?);
    // A declared path that cannot be placed is held, even if no rule tests it.
    let uses_paths = |policy: &Policy| {
        let mut conditions = memory::conditions(policy).into_iter();
        !policy.declarations.tools.is_empty()
            || conditions.any(|it| matches!(it, Condition::Path(_)))
    };
    let new_issuer = new
        .issuers
        .values()
        .any(|key| !old.issuers.values().any(|it| it == key));
    if old.relative_to != new.relative_to && (uses_paths(old) || uses_paths(new)) {
        Some("`relative_to` has changed, so relative paths lead elsewhere")
    } else if required.capability && !still_required.capability {
        Some("a capability is no longer required")
    } else if required.proof && !still_required.proof {
        Some("a proof is no longer required")
    } else if new_issuer {
        Some("capabilities from another issuer are now accepted")
    } else {
        None
    }
}
