//! Looks for a history of calls that overspends a budget, by playing them through `judge`.

use std::collections::BTreeSet;

use portcullis_gate_core::condition::Comparison;
use portcullis_gate_core::{Decimal, Effect, Millis, Partition, Truth};
use portcullis_judge::proof::Step;
use portcullis_judge::{Assessment, Charge, Standing};

use super::totals::{Budget, exact};
use super::{Prover, Replay};
use crate::model::cases::Case;
use crate::model::decision;
use crate::shape::Shape;

const MAX_CALLS: usize = 1_000_000;
const MAX_MOMENTS: usize = 2000;
/// How many agents, sessions or argument values are tried against totals kept for each.
const MAX_VARIANTS: usize = 24;
/// How often the range in which the largest amount lies is halved.
const HALVINGS: u32 = 20;

pub struct Breach {
    pub history: Vec<Step>,
    pub last: Case,
    /// What the last call gets.
    pub effect: Effect,
    /// What the old side would give it, or else what the budget asks for.
    pub due: Effect,
}

impl Prover<'_> {
    pub(super) fn overspend(
        &mut self,
        mut spender: Spender<'_>,
        cases: &[&Case],
        passes: &mut dyn FnMut(&mut Self, &Case) -> Shape,
    ) -> Option<Breach> {
        let budget = spender.budget;
        let mut calls = Vec::new();
        for case in cases.iter().filter(|case| case.action.is_none()) {
            let wanted = [passes(self, case), self.counted(budget, case)];
            let wanted = self.engine.shapes.all(wanted);
            calls.extend(self.spending_calls(&spender, case, wanted));
        }
        calls.sort_by_cached_key(|it| std::cmp::Reverse(budget.total.amount(&it.call.arguments)));
        let limits = spender
            .new
            .replays
            .iter()
            .flat_map(|it| Budget::enforced_by(it.policy));
        let shortest = limits.map(|limit| limit.total.per).min();
        // A moment apart by more than the shortest window, which has then emptied.
        let gap = shortest.unwrap_or(budget.total.per).saturating_add(1);
        let moments = std::iter::successors(Some(0), |now: &Millis| now.checked_add(gap));
        let mut moments = moments
            .take_while(|now| *now < budget.total.per)
            .take(MAX_MOMENTS);
        moments.find_map(|now| {
            self.deadline.check().ok()?;
            calls.iter().find_map(|case| spender.repeat(case, now))
        })
    }

    /// A call with a large amount and one with any, and variants of them for other totals.
    fn spending_calls(&mut self, spender: &Spender<'_>, case: &Case, wanted: Shape) -> Vec<Case> {
        let total = &spender.budget.total;
        let confirm = |case: &Case| spender.would_pass(case);
        let Ok(Some(any)) = self.find(case, &[wanted], confirm) else {
            return Vec::new();
        };
        let (mut large, mut best) = (wanted, any.clone());
        let amount = |case: &Case| exact(&total.amount(&case.call.arguments).unwrap_or_default());
        let mut ceiling = exact(&total.max).double();
        for _ in 0..HALVINGS {
            let middle = (amount(&best) + &ceiling).half();
            let least = middle.to_plain_string().parse().unwrap_or_default();
            let above = decision::amount(&mut self.engine.shapes, total, Comparison::Above, &least);
            match self.find(case, &[wanted, above], confirm) {
                Ok(Some(found)) => (large, best) = (self.engine.shapes.all([wanted, above]), found),
                Ok(None) | Err(_) => ceiling = middle,
            }
            if amount(&best) > exact(&total.max) {
                break;
            }
        }
        let mut calls = vec![best.clone(), any];
        let limits = spender.new.replays.iter().flat_map(|it| &it.policy.limits);
        for partition in limits.flat_map(|limit| &limit.for_each) {
            let mut variant = best.clone();
            for number in 1..=MAX_VARIANTS {
                match partition {
                    Partition::Agent if self.request.setting.agent.is_some() => break,
                    Partition::Agent => {
                        variant.call.agent = format!("{}-{number}", best.call.agent)
                    }
                    Partition::Session => variant.call.session = Some(format!("session-{number}")),
                    Partition::Argument(keys) => {
                        let shapes = &mut self.engine.shapes;
                        let used = keys
                            .iter()
                            .try_fold(&variant.call.arguments, |it, key| it.get(key));
                        let used = used.map_or(Shape::FALSE, |value| shapes.equals(value));
                        let used = decision::at_keys(shapes, keys, used);
                        large = shapes.all([large, !used]);
                        match self.find(case, &[large], confirm) {
                            Ok(Some(found)) => variant = found,
                            Ok(None) | Err(_) => break,
                        }
                    }
                }
                calls.push(variant.clone());
            }
        }
        calls
    }
}

/// Makes calls for as long as they get through.
pub struct Spender<'a> {
    budget: &'a Budget<'a>,
    new: Books<'a>,
    /// If given, what these decide is the measure. Otherwise it is the budget's own total.
    old: Option<Books<'a>>,
    spent: Decimal,
    made: usize,
    /// The labels that the session has gathered, which no later call can be without.
    labels: BTreeSet<String>,
    history: Vec<Step>,
}

impl<'a> Spender<'a> {
    pub fn new(
        new: &'a [Replay<'a>],
        old: Option<&'a [Replay<'a>]>,
        budget: &'a Budget<'a>,
    ) -> Self {
        Self {
            budget,
            new: Books::new(new),
            old: old.map(Books::new),
            spent: Decimal::default(),
            made: 0,
            labels: BTreeSet::new(),
            history: Vec::new(),
        }
    }

    fn would_pass(&self, case: &Case) -> bool {
        let Budget {
            scope,
            condition,
            over,
            ..
        } = self.budget;
        self.new.replays.iter().all(|replay| {
            scope.eval(condition, case.subject(), replay.world(case)) != Truth::False
                && replay.effect(case) < *over
        })
    }

    fn repeat(&mut self, case: &Case, now: Millis) -> Option<Breach> {
        let mut case = case.clone();
        case.memory.labels.extend(self.labels.iter().cloned());
        let case = &case;
        if !self.would_pass(case) {
            return None;
        }
        let amount = self.budget.total.amount(&case.call.arguments);
        let new = self.new.assess(case);
        let old = self
            .old
            .as_ref()
            .map(|old| old.assess(case))
            .unwrap_or_default();
        let mut step = Step {
            at_ms: now,
            times: 0,
            call: case.example(),
        };
        let mut labels = case.memory.labels.clone();
        labels.extend(new.iter().flat_map(|it| &it.labels).cloned());
        let is_relabelled = labels != case.memory.labels;
        let breach = loop {
            let effect = self.new.decide(&new, now);
            if effect >= self.budget.over || self.made == MAX_CALLS {
                break None;
            }
            let fits = amount
                .as_ref()
                .is_some_and(|it| self.budget.total.admits(&self.spent, it));
            let due = match &self.old {
                Some(books) => books.decide(&old, now),
                None if fits => effect,
                None => self.budget.over,
            };
            if effect < due {
                break Some((effect, due));
            }
            self.new.charge(&new, now);
            self.old
                .iter_mut()
                .for_each(|books| books.charge(&old, now));
            self.spent = &self.spent + &amount.clone().unwrap_or_default();
            self.made += 1;
            step.times += 1;
            if is_relabelled {
                break None;
            }
        };
        if step.times > 0 {
            self.history.push(step);
            self.labels = labels;
            if is_relabelled {
                return self.repeat(case, now);
            }
        }
        breach.map(|(effect, due)| Breach {
            history: std::mem::take(&mut self.history),
            last: case.clone(),
            effect,
            due,
        })
    }
}

/// The running totals of one side, as a store would keep them.
struct Books<'a> {
    replays: &'a [Replay<'a>],
    /// For each total, what was added at each moment.
    entries: std::collections::HashMap<Account, Vec<(Millis, Decimal)>>,
}

/// The policy's position, the limit's id and which of its totals.
type Account = (usize, String, Vec<String>);

fn account(position: usize, charge: &Charge) -> Account {
    (position, charge.id.clone(), charge.part.clone())
}

impl<'a> Books<'a> {
    fn new(replays: &'a [Replay<'a>]) -> Self {
        let entries = Default::default();
        Self { replays, entries }
    }

    fn assess(&self, case: &Case) -> Vec<Assessment> {
        self.replays.iter().map(|it| it.assess(case)).collect()
    }

    fn decide(&self, assessments: &[Assessment], now: Millis) -> Effect {
        let effects = assessments
            .iter()
            .enumerate()
            .map(|(position, assessment)| {
                let used = assessment.charges.iter().map(|charge| {
                    let entries = self
                        .entries
                        .get(&account(position, charge))
                        .into_iter()
                        .flatten();
                    let recent = entries.filter(|(then, _)| now - then < charge.total.per);
                    recent.fold(Decimal::default(), |sum, (_, amount)| &sum + amount)
                });
                let standing = Standing {
                    used: used.collect(),
                    ..Standing::default()
                };
                assessment.settle(&standing).effect
            });
        effects.max().unwrap_or(Effect::Deny)
    }

    fn charge(&mut self, assessments: &[Assessment], now: Millis) {
        for (position, assessment) in assessments.iter().enumerate() {
            for charge in &assessment.charges {
                let entries = self.entries.entry(account(position, charge)).or_default();
                match entries.last_mut().filter(|(then, _)| *then == now) {
                    Some((_, amount)) => *amount = &*amount + &charge.amount,
                    None => entries.push((now, charge.amount.clone())),
                }
            }
        }
    }
}
