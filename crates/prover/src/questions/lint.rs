//! The lints that need a solver.

use portcullis_gate_core::{Effect, Policy, Rule, Truth};
use portcullis_judge::lint::{self, Lint, LintKind};

use super::{Prover, Replay, Search};
use crate::model::cases::Case;
use crate::model::condition::Paths;
use crate::model::decision;
use crate::shape::Shape;

impl Prover<'_> {
    pub(super) fn lint(&mut self, policy: &Policy) {
        let all = match self.cases(&[policy]) {
            Ok(cases) => cases,
            Err(cause) => {
                return self.report.lints.push(Lint::new(
                    "*",
                    LintKind::Undecided,
                    cause.to_string(),
                ));
            }
        };
        let replay = self.replay(policy);
        for rule in policy.rules.all().iter().filter(|it| it.include.is_none()) {
            let cases: Vec<_> = all
                .iter()
                .filter(|it| rule.scope.covers(it.subject()) == Truth::True)
                .collect();
            // A rule for no known tool has a lint of its own.
            if cases.is_empty() {
                continue;
            }
            self.begin();
            let mut lints = Vec::from_iter(self.idle(policy, rule, &cases));
            if rule.effect == Effect::Allow {
                lints.extend(self.overridden_denies(&replay, rule, &cases));
            }
            self.report.lints.extend(lints);
        }
    }

    /// A rule that is never true, or never without one that outranks it.
    fn idle(&mut self, policy: &Policy, rule: &Rule, cases: &[&Case]) -> Option<Lint> {
        // A rule adds its labels whether or not it wins.
        let silences = |other: &Rule| rule.adds_labels.is_empty() && lint::outranks(other, rule);
        let mut winners = rivals(policy, cases, silences);
        match self.true_without(rule, &winners, cases) {
            Search::Found(_) => return None,
            Search::Open(_, cause) => {
                let message = format!("it is not known whether this rule ever decides: {cause}");
                return Some(Lint::new(&rule.id, LintKind::Undecided, message));
            }
            Search::Impossible => {}
        }
        for index in (0..winners.len()).rev() {
            let left_out = winners.remove(index);
            if !matches!(self.true_without(rule, &winners, cases), Search::Impossible) {
                winners.insert(index, left_out);
            }
        }
        if !winners.is_empty() {
            return Some(lint::shadowed(rule, &winners));
        }
        let message = "it can never match: its tests contradict each other or the schema";
        Some(Lint::new(
            &rule.id,
            LintKind::NeverMatches,
            message.to_owned(),
        ))
    }

    fn true_without(&mut self, rule: &Rule, others: &[&Rule], cases: &[&Case]) -> Search<Case> {
        self.search(cases.iter().copied(), |prover, case| {
            let mut wanted = vec![prover.is_true(rule, case)];
            wanted.extend(others.iter().map(|other| !prover.is_true(other, case)));
            prover.find(case, &wanted, |_| true)
        })
    }

    fn overridden_denies(
        &mut self,
        replay: &Replay<'_>,
        allow: &Rule,
        cases: &[&Case],
    ) -> Vec<Lint> {
        let policy = replay.policy;
        let is_lower_deny = |it: &Rule| it.effect == Effect::Deny && lint::outranks(allow, it);
        let mut lints = Vec::new();
        for deny in rivals(policy, cases, is_lower_deny) {
            let both_match = |case: &Case| {
                let is_true =
                    |rule: &&Rule| rule.eval(case.subject(), replay.world(case)) == Truth::True;
                [allow, deny].iter().all(is_true) && replay.effect(case) == Effect::Allow
            };
            let search = self.search(cases.iter().copied(), |prover, case| {
                let passes = prover.passes(policy, case, Effect::Hold);
                let wanted = [
                    prover.is_true(allow, case),
                    prover.is_true(deny, case),
                    passes,
                ];
                prover.find(case, &wanted, both_match)
            });
            match search {
                Search::Impossible => {}
                Search::Found(case) => lints.push(Lint {
                    example: case.action.is_none().then(|| case.example()),
                    ..lint::overrides(allow, deny)
                }),
                Search::Open(_, cause) => {
                    let message = format!(
                        "it is not known whether it overrides `{}`: {cause}",
                        deny.id
                    );
                    lints.push(Lint::new(&allow.id, LintKind::Undecided, message));
                }
            }
        }
        lints
    }

    fn is_true(&mut self, rule: &Rule, case: &Case) -> Shape {
        let test = (&rule.scope, &rule.condition);
        decision::matching(&mut self.engine, test, case.subject(), Paths::AlsoAsWritten).yes
    }
}

/// The rules that are `wanted` and cover any of these cases.
fn rivals<'p>(
    policy: &'p Policy,
    cases: &[&Case],
    wanted: impl Fn(&Rule) -> bool,
) -> Vec<&'p Rule> {
    let covers = |rule: &Rule| {
        cases
            .iter()
            .any(|it| rule.scope.covers(it.subject()) == Truth::True)
    };
    policy
        .rules
        .all()
        .iter()
        .filter(|rule| wanted(rule) && covers(rule))
        .collect()
}
