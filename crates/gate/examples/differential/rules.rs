//! Calls and actions, against the loader, `Rule::eval` and `Policy::decide`.

use std::collections::BTreeSet;

use anyhow::Result;
use portcullis_gate_core::{Action, Effect, PathFacts, Policy, Ruling, Subject, Truth};
use serde_json::{Value, json};

use crate::calls;
use crate::dice::Dice;
use crate::model::Batch;
use crate::policies::{self, entry};
use crate::values::{self, ARGUMENTS, GENERAL_TESTS};

const CASES_FOR_EACH_POLICY: usize = 20;

pub const OUTCOMES: &[&str] = &[
    "call allow",
    "call hold",
    "call deny",
    "action allow",
    "action hold",
    "action deny",
    "no rule",
    "an unknown rule",
    "a tie",
];

/// Policies whose rules compete.
pub fn batch(dice: &Dice) -> Result<Batch> {
    let mut rules = dice.several(0, 7, || policies::rule(dice));
    if dice.percent(50) {
        rules.extend(policies::fallbacks());
    }
    let written = policies::policy(dice, rules, Vec::new());
    let policy = policies::load(&written)?;
    let mut batch = Batch::new(json!({ "suite": "rules", "policy": written }));
    for _ in 0..CASES_FOR_EACH_POLICY {
        let action = dice.percent(30).then(|| calls::action(dice));
        let (ruling, _) = case(dice, &policy, action.as_ref(), &mut batch);
        let subject = action.map_or("call", |_| "action");
        batch.saw(format!("{subject} {}", ruling.effect.name()));
        match ruling.decided_by {
            None => batch.saw("no rule"),
            Some((_, Truth::Unknown)) => batch.saw("an unknown rule"),
            Some(_) if is_tie(&ruling) => batch.saw("a tie"),
            Some(_) => {}
        }
    }
    Ok(batch)
}

fn is_tie(ruling: &Ruling<'_>) -> bool {
    let top = ruling.rule().map(|rule| rule.priority);
    ruling.matched.iter().any(|(rule, truth)| {
        *truth == Truth::True && Some(rule.priority) == top && rule.effect != ruling.effect
    })
}

/// Each kind of test, with each result that it can have.
pub fn test_outcomes() -> Vec<String> {
    let own = ARGUMENTS.iter().flat_map(|(_, sort)| sort.tests());
    let keys: BTreeSet<_> = own.chain(GENERAL_TESTS.iter().copied()).collect();
    let truths = [Truth::True, Truth::False, Truth::Unknown];
    let outcomes = keys
        .iter()
        .flat_map(|key| truths.map(|it| outcome(key, it)));
    let impossible = outcome("present", Truth::Unknown);
    outcomes.filter(|outcome| *outcome != impossible).collect()
}

fn outcome(key: &str, truth: Truth) -> String {
    format!("{key} {truth:?}").to_lowercase()
}

/// Policies in which each rule is one test of one argument, so that its results can be counted.
pub fn single_tests(dice: &Dice) -> Result<Batch> {
    let mut keys = Vec::new();
    let mut rules = Vec::new();
    for (name, sort) in ARGUMENTS {
        let general = dice.percent(20).then(|| dice.pick(GENERAL_TESTS));
        let key = general.unwrap_or(dice.pick(&sort.tests()));
        keys.push(key);
        rules.push(entry([
            ("method", "*".into()),
            ("effect", json!(dice.pick(&[Effect::Allow, Effect::Deny]))),
            ("args", json!({ *name: values::test(dice, *sort, key, 1) })),
        ]));
    }
    let written = policies::policy(dice, rules, Vec::new());
    let policy = policies::load(&written)?;
    let mut batch = Batch::new(json!({ "suite": "rules", "policy": written }));
    for _ in 0..CASES_FOR_EACH_POLICY {
        let (_, truths) = case(dice, &policy, None, &mut batch);
        for (key, truth) in keys.iter().zip(truths) {
            batch.saw(outcome(key, truth));
        }
    }
    Ok(batch)
}

/// Adds a case, and gives its ruling and how each rule came out, in the order of the file.
fn case<'a>(
    dice: &Dice,
    policy: &'a Policy,
    action: Option<&Action>,
    batch: &mut Batch,
) -> (Ruling<'a>, Vec<Truth>) {
    let call = &calls::call(dice);
    let subject = Subject { call, action };
    let rules = policy.rules.all().iter();
    let truths: Vec<_> = rules.map(|it| it.eval(subject, PathFacts::NONE)).collect();
    let ruling = policy.decide(subject, PathFacts::NONE);
    let holding: BTreeSet<_> = ruling.holding().map(|(rule, _)| &rule.id).collect();
    let ids = policy.rules.all().iter().map(|rule| rule.id.as_str());
    batch.case(
        json!({ "call": calls::describe(call), "action": action.map(calls::describe_action) }),
        json!({
            "truths": ids.zip(&truths).map(|(id, truth)| (id, json!(truth))).collect::<Value>(),
            "effect": ruling.effect,
            "rule": ruling.rule().map(|rule| &rule.id),
            "holding": holding,
        }),
    );
    (ruling, truths)
}
