//! A policy's claims, and whether it allows all of one tool.

use portcullis_gate_core::{Claim, Condition, Effect, Policy, Target, Truth};
use portcullis_judge::proof::{Finding, Status};

use super::totals::Budget;
use super::{Prover, Replay, Search, participle, refuted, unknown};
use crate::budget::Cause;
use crate::model::actions::Reading;
use crate::model::cases::Case;
use crate::model::condition::Paths;
use crate::model::{actions, decision};
use crate::shape::Shape;

impl Prover<'_> {
    pub(super) fn claims(&mut self, policy: &Policy) {
        let cases = self.cases(&[policy]);
        for claim in &policy.claims {
            self.begin();
            let finding = match &cases {
                Ok(cases) => self.claim(policy, claim, cases),
                Err(cause) => Finding::new(&claim.id, Status::Unknown, cause.to_string()),
            };
            self.conclude(finding, &[policy]);
        }
    }

    fn claim(&mut self, policy: &Policy, claim: &Claim, all: &[Case]) -> Finding {
        let in_scope = |case: &&Case| claim.scope.covers(case.subject()) != Truth::False;
        let cases: Vec<_> = all.iter().filter(in_scope).collect();
        let is_for_actions = matches!(claim.scope.target, Target::Action(_));
        if is_for_actions && policy.declarations.tools.is_empty() {
            let summary = "no tool is declared under `[tools]`, so no call implies an action";
            return Finding::new(&claim.id, Status::Vacuous, summary);
        }
        let finding = match &claim.total {
            Some(total) => self.total_claim(policy, &Budget::of_claim(claim, total), &cases),
            None => self.plain_claim(policy, claim, &cases, all),
        };
        self.unless_vacuous(finding, &cases)
    }

    fn plain_claim(
        &mut self,
        policy: &Policy,
        claim: &Claim,
        cases: &[&Case],
        all: &[Case],
    ) -> Finding {
        let replay = self.replay(policy);
        let search = self.search(cases.iter().copied(), |prover, case| {
            match prover.breach(&replay, claim, case)? {
                Some(action) if action.action.is_some() => prover
                    .breach_by_call(&replay, claim, &action, all)
                    .map(Some),
                call => Ok(call),
            }
        });
        match search {
            Search::Impossible => {
                let outcome = match claim.at_least {
                    Effect::Allow | Effect::Hold => "held or denied",
                    Effect::Deny => "denied",
                };
                let summary = format!("everything that it describes is {outcome}");
                Finding::new(&claim.id, Status::Proven, summary)
            }
            Search::Found(case) => refuted(&claim.id, &case, replay.describe(&case)),
            Search::Open(name, cause) => unknown(&claim.id, &name, &cause),
        }
    }

    /// A subject that breaks the claim: if possible one of which it is true, not just unknown.
    fn breach(
        &mut self,
        replay: &Replay<'_>,
        claim: &Claim,
        case: &Case,
    ) -> Result<Option<Case>, Cause> {
        let (policy, effect) = (replay.policy, claim.at_least);
        let test = (&claim.scope, &claim.condition);
        let described = decision::matching(&mut self.engine, test, case.subject(), Paths::Resolved);
        if actions::declaration(policy, case).is_some() {
            let mut unstopped = vec![
                !described.no,
                !self.stopped_by_action(policy, case, effect, Reading::AsDeclared),
            ];
            if !tests_paths(policy, case) {
                unstopped.push(!decision::at_least(
                    &mut self.engine,
                    policy,
                    case.subject(),
                    effect,
                ));
            }
            if let Ok(None) = self.find(case, &unstopped, |_| true) {
                return Ok(None);
            }
        }
        let mut find = |matches: Shape, least: Truth| {
            let shapes = |prover: &mut Self, reading| {
                vec![matches, prover.passes_as(reading, policy, case, effect)]
            };
            let breaks =
                |case: &Case| replay.truth(claim, case) >= least && replay.effect(case) < effect;
            self.find_by_actions(case, shapes, breaks)
        };
        let found = find(!described.no, Truth::Unknown);
        match &found {
            Ok(Some(found)) if replay.truth(claim, found) == Truth::Unknown => {}
            Ok(_) => return found,
            Err(_) => {}
        }
        match find(described.yes, Truth::True) {
            Ok(Some(clearer)) => Ok(Some(clearer)),
            Ok(None) | Err(_) => found,
        }
    }

    /// A call that gets through although it implies an action that the claim describes.
    fn breach_by_call(
        &mut self,
        replay: &Replay<'_>,
        claim: &Claim,
        action: &Case,
        all: &[Case],
    ) -> Result<Case, Cause> {
        let (policy, effect) = (replay.policy, claim.at_least);
        let least = replay.truth(claim, action);
        let confirm = |case: &Case| {
            let is_described = |action| {
                let action = Case {
                    action: Some(action),
                    ..case.clone()
                };
                replay.truth(claim, &action) >= least
            };
            replay.effect(case) < effect && replay.actions(&case.call).into_iter().any(is_described)
        };
        let passes = &mut |prover: &mut Self, case: &Case| prover.passes(policy, case, effect);
        self.call_implying(action, policy, all, passes, &confirm)
    }

    pub(super) fn whole_tool(&mut self, policy: &Policy, name: &str) {
        let finding = match self.cases(&[policy]) {
            Ok(cases) => {
                let is_tool =
                    |it: &&Case| it.action.is_none() && it.call.tool.as_deref() == Some(name);
                let cases: Vec<_> = cases.iter().filter(is_tool).collect();
                let finding = self.allows_all(policy, name, &cases);
                self.unless_vacuous(finding, &cases)
            }
            Err(cause) => unknown(name, name, &cause),
        };
        self.conclude(finding, &[policy]);
    }

    fn allows_all(&mut self, policy: &Policy, name: &str, cases: &[&Case]) -> Finding {
        let replay = self.replay(policy);
        let search = self.search(cases.iter().copied(), |prover, case| {
            let stopped = |prover: &mut Self, reading| {
                vec![!prover.passes_as(reading, policy, case, Effect::Hold)]
            };
            prover.find_by_actions(case, stopped, |case| replay.effect(case) > Effect::Allow)
        });
        match search {
            Search::Impossible => Finding {
                outside: vec![super::outside::REFUSALS.to_owned()],
                ..Finding::new(
                    name,
                    Status::Proven,
                    "every call that its schema admits is allowed",
                )
            },
            Search::Found(case) => refuted(name, &case, replay.describe(&case)),
            Search::Open(_, cause) => unknown(name, name, &cause),
        }
    }

    /// A proof about no call at all shows nothing.
    fn unless_vacuous(&mut self, mut finding: Finding, cases: &[&Case]) -> Finding {
        if finding.status != Status::Proven {
            return finding;
        }
        let proof = std::mem::take(&mut self.queries);
        let any_call = |prover: &mut Self, case| prover.find(case, &[], |_| true);
        let search = self.search(cases.iter().copied(), any_call);
        self.queries = proof;
        match search {
            Search::Found(_) => {}
            Search::Open(..) => finding
                .outside
                .push("whether the schema admits any call".to_owned()),
            Search::Impossible => {
                let tool = cases.iter().find_map(|case| case.definition.tool());
                let summary = match tool.map(|tool| (tool.name(), tool.schema())) {
                    Some((name, Err(fault))) => format!("`{name}` cannot be called: {fault}"),
                    Some((name, Ok(_))) => format!("the schema of `{name}` admits no call"),
                    None => "no tool, action, agent or server that it names is in the question"
                        .to_owned(),
                };
                finding = Finding::new(&finding.id, Status::Vacuous, summary);
            }
        }
        finding
    }
}

/// Whether a rule or limit on the call itself tests a path.
fn tests_paths(policy: &Policy, case: &Case) -> bool {
    fn has_path(condition: &Condition) -> bool {
        matches!(condition, Condition::Path(_)) || condition.parts().iter().any(has_path)
    }
    let mut limits = policy.limits.iter();
    policy
        .rules
        .covering(case.subject())
        .any(|rule| has_path(&rule.condition))
        || limits
            .any(|it| it.scope.covers(case.subject()) != Truth::False && has_path(&it.condition))
}

impl Replay<'_> {
    fn truth(&self, claim: &Claim, case: &Case) -> Truth {
        claim
            .scope
            .eval(&claim.condition, case.subject(), self.world(case))
    }

    /// What the gate does with a call, and why.
    fn describe(&self, case: &Case) -> String {
        let verdict = self.assess(case).settle_afresh();
        let outcome = participle(verdict.effect);
        match verdict.rule {
            Some(rule) => format!("this call is {outcome} by `{rule}`"),
            None => format!("this call is {outcome}: {}", verdict.reason),
        }
    }
}
