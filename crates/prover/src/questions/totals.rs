//! Statements about running totals. One is proven by limits that count everything it is about and
//! admit no more than it does, and refuted by a history of calls.

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use portcullis_gate_core::condition::Comparison;
use portcullis_gate_core::{
    Claim, Condition, Decimal, Effect, Partition, Policy, Scope, Total, Truth,
};
use portcullis_judge::proof::{Finding, Status};

use super::history::{Breach, Spender};
use super::{Prover, Search, participle, refuted, unknown};
use crate::budget::Cause;
use crate::model::cases::Case;
use crate::model::condition::Paths;
use crate::model::decision;
use crate::shape::Shape;

/// A bound on a total: a limit, a rule's `no_repeat_within` or a claim.
pub struct Budget<'p> {
    pub id: &'p str,
    pub scope: &'p Scope,
    pub condition: &'p Condition,
    pub total: Total,
    pub for_each: &'p [Partition],
    /// Whether it is kept for each distinct call.
    pub is_repeat: bool,
    /// What a call beyond it gets, at least.
    pub over: Effect,
    /// A claim counts only what gets through without `over`. A limit also counts what humans approve.
    pub is_claim: bool,
}

impl<'p> Budget<'p> {
    pub fn of_claim(claim: &'p Claim, total: &Total) -> Self {
        Self {
            id: &claim.id,
            scope: &claim.scope,
            condition: &claim.condition,
            total: total.clone(),
            for_each: &[],
            is_repeat: false,
            over: claim.at_least,
            is_claim: true,
        }
    }

    /// Those that a policy enforces.
    pub fn enforced_by(policy: &'p Policy) -> impl Iterator<Item = Self> {
        let limits = policy.limits.iter().map(|limit| Self {
            id: &limit.id,
            scope: &limit.scope,
            condition: &limit.condition,
            total: limit.total.clone(),
            for_each: &limit.for_each,
            is_repeat: false,
            over: limit.over,
            is_claim: false,
        });
        let repeats = policy.rules.all().iter().filter_map(|rule| {
            let (sum, max, per) = (None, 1.into(), rule.no_repeat_within?);
            Some(Self {
                id: &rule.id,
                scope: &rule.scope,
                condition: &rule.condition,
                total: Total { sum, max, per },
                for_each: &[],
                is_repeat: true,
                over: Effect::Deny,
                is_claim: false,
            })
        });
        limits.chain(repeats)
    }

    fn paths(&self) -> Paths {
        if self.is_claim {
            Paths::Resolved
        } else {
            Paths::AlsoAsWritten
        }
    }

    /// Whether `limit` bounds its part of this total for good, so that parts can be added up.
    /// Approvals can take one that only holds past its maximum.
    fn can_add(&self, limit: &Budget<'_>) -> bool {
        self.is_claim || limit.over == Effect::Deny
    }

    /// The most that `limit` lets through in one of this budget's totals and windows, if that has a bound.
    fn capacity(&self, limit: &Budget<'_>) -> Option<BigDecimal> {
        let agents = self.scope.agent.as_ref();
        let one_agent = agents.is_some_and(|it| it.exact().len() == 1 && it.globs().count() == 0);
        let is_shared = |part: &Partition| {
            self.for_each.contains(part) || (*part == Partition::Agent && one_agent)
        };
        let comparable = limit.over >= self.over
            && limit.is_repeat == self.is_repeat
            && limit.for_each.iter().all(is_shared);
        let (ours, theirs) = (
            self.total.per.unsigned_abs(),
            limit.total.per.unsigned_abs(),
        );
        let windows = (comparable && theirs > 0).then(|| ours.div_ceil(theirs))?;
        (windows == 1 || self.can_add(limit))
            .then(|| exact(&limit.total.max) * BigDecimal::from(windows))
    }
}

/// Limits that together keep a budget, provided that they count every call and that no call adds
/// more than `each`.
struct Cover<'b> {
    limits: Vec<&'b Budget<'b>>,
    each: Option<Decimal>,
}

impl Prover<'_> {
    pub(super) fn total_claim(
        &mut self,
        policy: &Policy,
        budget: &Budget<'_>,
        cases: &[&Case],
    ) -> Finding {
        let passes = &mut |prover: &mut Self, case: &Case| prover.passes(policy, case, budget.over);
        let cause = match self.kept_by(&[policy], budget, cases, passes) {
            Ok(limits) => {
                let Total { max, .. } = &budget.total;
                let summary = match limits.as_slice() {
                    [] => "nothing that it counts gets through".to_owned(),
                    _ => format!("`{}` keeps the total within {max}", limits.join("` with `")),
                };
                return Finding::new(budget.id, Status::Proven, summary);
            }
            Err(cause) => cause,
        };
        let replays = [self.replay(policy)];
        match self.overspend(Spender::new(&replays, None, budget), cases, passes) {
            Some(Breach {
                history,
                last,
                effect,
                ..
            }) => {
                let (outcome, max) = (participle(effect), &budget.total.max);
                let summary = match budget.total.amount(&last.call.arguments) {
                    Some(_) => {
                        format!("this call is {outcome} although it takes the total past {max}")
                    }
                    None => {
                        format!("this call is {outcome} although its amount cannot be added up")
                    }
                };
                Finding {
                    history,
                    ..refuted(budget.id, &last, summary)
                }
            }
            None => unknown(budget.id, cases.first().map_or("", |it| it.name()), &cause),
        }
    }

    /// The ids of limits in `policies` that keep whatever `passes` within the budget.
    pub(super) fn kept_by(
        &mut self,
        policies: &[&Policy],
        budget: &Budget<'_>,
        cases: &[&Case],
        passes: &mut dyn FnMut(&mut Self, &Case) -> Shape,
    ) -> Result<Vec<String>, Cause> {
        let mut limits: Vec<_> = policies
            .iter()
            .flat_map(|it| Budget::enforced_by(it))
            .collect();
        limits.retain(|limit| {
            cases
                .iter()
                .any(|it| limit.scope.covers(it.subject()) != Truth::False)
        });
        let mut doubt = Cause::NoLimit;
        for cover in covers(budget, &limits) {
            self.queries.clear();
            let search = self.search(cases.iter().copied(), |prover, case| {
                let escapes = [
                    passes(prover, case),
                    prover.counted(budget, case),
                    !prover.covered(&cover, budget, case),
                ];
                // Only whether there is none matters here, so nothing needs confirming.
                prover.find(case, &escapes, |_| true)
            });
            match search {
                Search::Impossible => {
                    return Ok(cover.limits.iter().map(|it| it.id.to_owned()).collect());
                }
                Search::Found(_) => {}
                Search::Open(_, cause) => doubt = cause,
            }
        }
        Err(doubt)
    }

    /// The arguments that the budget is about, unless they add nothing to a claim's total.
    pub(super) fn counted(&mut self, budget: &Budget<'_>, case: &Case) -> Shape {
        let test = (budget.scope, budget.condition);
        let described = decision::matching(&mut self.engine, test, case.subject(), budget.paths());
        let shapes = &mut self.engine.shapes;
        let zero = [Comparison::Min, Comparison::Max]
            .map(|side| decision::amount(shapes, &budget.total, side, &Decimal::default()));
        let zero = shapes.all(zero.into_iter().chain([Shape::constant(budget.is_claim)]));
        shapes.all([!described.no, !zero])
    }

    fn covered(&mut self, cover: &Cover<'_>, budget: &Budget<'_>, case: &Case) -> Shape {
        let mut counting = Vec::new();
        for limit in &cover.limits {
            let test = (limit.scope, limit.condition);
            counting.push(
                !decision::matching(&mut self.engine, test, case.subject(), limit.paths()).no,
            );
        }
        let shapes = &mut self.engine.shapes;
        let mut parts = vec![shapes.any(counting)];
        if let Some(each) = &cover.each {
            parts.push(decision::amount(
                shapes,
                &budget.total,
                Comparison::Min,
                &Decimal::default(),
            ));
            parts.push(decision::amount(
                shapes,
                &budget.total,
                Comparison::Max,
                each,
            ));
        }
        shapes.all(parts)
    }
}

/// The ways worth trying: no limit, each one alone, and as many of the smallest as fit.
fn covers<'b>(budget: &Budget<'_>, limits: &'b [Budget<'b>]) -> Vec<Cover<'b>> {
    let max = exact(&budget.total.max);
    let mut sized: Vec<_> = limits
        .iter()
        .filter_map(|it| Some((budget.capacity(it)?, it)))
        .collect();
    sized.sort_by(|a, b| a.0.cmp(&b.0));
    let plain = |limits| Cover { limits, each: None };
    let mut covers = vec![plain(Vec::new())];
    let (mut together, mut used) = (Vec::new(), BigDecimal::zero());
    for (capacity, limit) in sized {
        if limit.total.sum == budget.total.sum && capacity <= max {
            covers.push(plain(vec![limit]));
            if budget.can_add(limit) && &used + &capacity <= max {
                used += capacity;
                together.push(limit);
            }
        } else if limit.total.sum.is_none() && budget.total.sum.is_some() && !capacity.is_zero() {
            // So many calls of at most this amount each.
            let each = (&max / &capacity).with_scale_round(12, RoundingMode::Floor);
            let each = Some(each).filter(|each| each * &capacity <= max);
            let each = each.and_then(|each| each.to_plain_string().parse().ok());
            covers.extend(each.map(|each| Cover {
                limits: vec![limit],
                each: Some(each),
            }));
        }
    }
    covers.extend((together.len() > 1).then(|| plain(together)));
    covers
}

pub fn exact(number: &Decimal) -> BigDecimal {
    // A decimal is written as plain digits.
    number.to_string().parse().unwrap_or_default()
}
