//! What a policy decides of one subject, with priorities, unknowns and limits.

use std::collections::BTreeMap;

use portcullis_gate_core::condition::Comparison;
use portcullis_gate_core::{
    Condition, Decimal, Effect, Limit, Partition, Policy, Scope, Subject, Target, Total, Truth,
};

use super::actions;
use super::condition::{self, Paths, Verdict};
use crate::engine::Engine;
use crate::shape::{Kind, Shape, Shapes};

/// The arguments with which the subject matches, as `Scope::eval` has it.
pub fn matching(
    engine: &mut Engine,
    (scope, condition): (&Scope, &Condition),
    subject: Subject<'_>,
    paths: Paths,
) -> Verdict {
    let covers = scope.covers(subject);
    if covers == Truth::False {
        return Verdict::constant(covers);
    }
    let condition = condition::verdict(engine, condition, paths);
    Verdict::all(&mut engine.shapes, &[Verdict::constant(covers), condition])
}

/// The arguments for which the decision is at least as strict as `effect`, while no total has
/// been used. Totals only tighten it from there.
pub fn at_least(
    engine: &mut Engine,
    policy: &Policy,
    subject: Subject<'_>,
    effect: Effect,
) -> Shape {
    let mut grounds = vec![by_rules(engine, policy, subject, effect)];
    if subject.action.is_some() && effect <= Effect::Hold {
        grounds.push(actions::not_understood(&mut engine.shapes));
    }
    for limit in &policy.limits {
        grounds.push(by_limit(engine, limit, subject, effect));
    }
    engine.shapes.any(grounds)
}

/// As [`at_least`], for a capability link, which has no objection to actions if it admits none.
pub fn link_at_least(
    engine: &mut Engine,
    link: &Policy,
    subject: Subject<'_>,
    effect: Effect,
) -> Shape {
    let rules = || link.rules.all().iter();
    let mut for_actions = rules().filter(|rule| matches!(rule.scope.target, Target::Action(_)));
    if subject.action.is_none() || for_actions.any(|rule| rule.effect != Effect::Deny) {
        return at_least(engine, link, subject, effect);
    }
    let mut grounds = Vec::new();
    for rule in rules() {
        let verdict = matching(
            engine,
            (&rule.scope, &rule.condition),
            subject,
            Paths::AlsoAsWritten,
        );
        grounds.push(if rule.if_unknown >= effect {
            !verdict.no
        } else {
            verdict.yes
        });
    }
    grounds.extend(
        link.limits
            .iter()
            .map(|limit| by_limit(engine, limit, subject, effect)),
    );
    engine.shapes.any(grounds)
}

/// The arguments with which the subject, if it is released, gives its session this label.
pub fn labels(engine: &mut Engine, policy: &Policy, subject: Subject<'_>, label: &String) -> Shape {
    let mut applying = Vec::new();
    for rule in policy.rules.covering(subject) {
        if rule.adds_labels.contains(label) {
            let test = (&rule.scope, &rule.condition);
            applying.push(!matching(engine, test, subject, Paths::AlsoAsWritten).no);
        }
    }
    engine.shapes.any(applying)
}

/// Either no rule is true, or a rule that counts as `effect` or more is not outranked by a true one.
fn by_rules(engine: &mut Engine, policy: &Policy, subject: Subject<'_>, effect: Effect) -> Shape {
    let mut levels: BTreeMap<i64, (Vec<Shape>, Vec<Shape>)> = BTreeMap::new();
    for rule in policy.rules.covering(subject) {
        let verdict = matching(
            engine,
            (&rule.scope, &rule.condition),
            subject,
            Paths::AlsoAsWritten,
        );
        let (are_true, object) = levels.entry(rule.priority).or_default();
        are_true.push(verdict.yes);
        if rule.effect >= effect {
            object.push(verdict.yes);
        }
        if rule.if_unknown >= effect {
            object.push(engine.shapes.all([!verdict.yes, !verdict.no]));
        }
    }
    let mut outranked = Shape::FALSE;
    let mut grounds = Vec::new();
    for (are_true, object) in levels.into_values().rev() {
        let objects = engine.shapes.any(object);
        grounds.push(engine.shapes.all([objects, !outranked]));
        outranked = engine.shapes.any(are_true.into_iter().chain([outranked]));
    }
    grounds.push(!outranked);
    engine.shapes.any(grounds)
}

fn by_limit(engine: &mut Engine, limit: &Limit, subject: Subject<'_>, effect: Effect) -> Shape {
    let verdict = matching(
        engine,
        (&limit.scope, &limit.condition),
        subject,
        Paths::AlsoAsWritten,
    );
    let shapes = &mut engine.shapes;
    let mut objections = vec![!amount(
        shapes,
        &limit.total,
        Comparison::Min,
        &Decimal::default(),
    )];
    for partition in &limit.for_each {
        match partition {
            Partition::Agent | Partition::Session => {}
            Partition::Argument(keys) => {
                let null = shapes.is(Kind::Null);
                objections.push(!at_keys(shapes, keys, !null));
            }
        }
    }
    if limit.over >= effect {
        objections.push(amount(
            shapes,
            &limit.total,
            Comparison::Above,
            &limit.total.max,
        ));
    }
    let objects = shapes.any(objections);
    shapes.all([!verdict.no, objects])
}

/// The arguments that add a number to `total` which lies so against `bound`.
pub fn amount(
    shapes: &mut Shapes,
    total: &Total,
    comparison: Comparison,
    bound: &Decimal,
) -> Shape {
    match &total.sum {
        None => Shape::constant(comparison.holds(&1.into(), bound)),
        Some(keys) => {
            let number = condition::compare(shapes, comparison, bound).yes;
            at_keys(shapes, keys, number)
        }
    }
}

/// The objects in which these keys lead to a value of this shape.
pub fn at_keys(shapes: &mut Shapes, keys: &[String], shape: Shape) -> Shape {
    keys.iter()
        .rev()
        .fold(shape, |inner, key| shapes.field(key, inner))
}
