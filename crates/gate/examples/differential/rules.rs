//! Calls and actions, against the loader, `Rule::eval` and `Policy::decide`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use portcullis_gate_core::{Action, Effect, PathFacts, Policy, Ruling, Subject, Truth, World};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::memories::{self, LABELS};
use crate::model::Batch;
use crate::policies::{self, entry};
use crate::values::{self, ARGUMENTS, GENERAL_TESTS};
use crate::{calls, kinds};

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
    let written = memories::defining(dice, policies::policy(dice, rules, Vec::new()));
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
pub fn test_outcomes() -> Result<Vec<String>> {
    let keys = kinds::keys()?;
    let truths = [Truth::True, Truth::False, Truth::Unknown];
    let outcomes = keys
        .iter()
        .flat_map(|key| truths.map(|it| outcome(key, it)));
    let impossible = outcome("present", Truth::Unknown);
    Ok(outcomes.filter(|outcome| *outcome != impossible).collect())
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
        let blocks = key != "from" && dice.percent(50);
        keys.push(key);
        rules.push(entry([
            ("method", "*".into()),
            ("effect", if blocks { "deny" } else { "allow" }.into()),
            (
                "args",
                json!({ *name: values::test(dice, *sort, key, blocks, 1) }),
            ),
        ]));
    }
    keys.push("has_label");
    rules.push(entry([
        ("method", "*".into()),
        ("effect", "deny".into()),
        ("has_label", memories::names(dice, LABELS)),
    ]));
    let written = memories::defining(dice, policies::policy(dice, rules, Vec::new()));
    let policy = policies::load(&written)?;
    for (key, rule) in keys.iter().zip(policy.rules.all()) {
        ensure!(
            kinds::has(&rule.condition, key),
            "`{key}` loads as another test"
        );
    }
    let mut batch = Batch::new(json!({ "suite": "rules", "policy": written }));
    for _ in 0..CASES_FOR_EACH_POLICY {
        let (_, truths) = case(dice, &policy, None, &mut batch);
        for (key, truth) in keys.iter().zip(truths) {
            batch.saw(outcome(key, truth));
        }
    }
    Ok(batch)
}

pub const PLACEMENTS: &[&str] = &["loads", "is refused"];

/// Rules that test the memory anywhere. The loader must take just those in which a label can only
/// block, and a trusted value only permit.
pub fn placements(dice: &Dice) -> Result<Batch> {
    let mut batch = Batch::new(json!({ "suite": "loading" }));
    for _ in 0..CASES_FOR_EACH_POLICY {
        let rule = json!({
            "id": "rule",
            "tool": "pay",
            "effect": dice.pick(&[Effect::Allow, Effect::Hold, Effect::Deny]),
            "when": values::when(dice, ARGUMENTS, dice.percent(50), 3),
        });
        let written = memories::defining(dice, json!({ "version": 1, "rule": [rule] }));
        let loads = policies::load(&written).is_ok();
        batch.case(rule, loads.into());
        batch.saw(if loads { "loads" } else { "is refused" });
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
    let memory = dice.percent(95).then(|| memories::memory(dice));
    let world = World {
        paths: PathFacts::NONE,
        memory: memory.as_ref(),
    };
    let rules = policy.rules.all().iter();
    let truths: Vec<_> = rules.map(|it| it.eval(subject, world)).collect();
    let ruling = policy.decide(subject, world);
    let holding: BTreeSet<_> = ruling.holding().map(|(rule, _)| &rule.id).collect();
    let ids = policy.rules.all().iter().map(|rule| rule.id.as_str());
    batch.case(
        json!({
            "call": calls::describe(call),
            "action": action.map(calls::describe_action),
            "memory": memory,
        }),
        json!({
            "truths": ids.zip(&truths).map(|(id, truth)| (id, json!(truth))).collect::<Value>(),
            "effect": ruling.effect,
            "rule": ruling.rule().map(|rule| &rule.id),
            "holding": holding,
        }),
    );
    (ruling, truths)
}
