//! Generates what a session remembers, and the parts of a policy that define it.

use portcullis_gate_core::Memory;
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::words;

pub const SOURCES: &[&str] = &["user", "payees"];
pub const LABELS: &[&str] = &["untrusted", "private"];

pub fn memory(dice: &Dice) -> Memory {
    let labels = dice.subset(LABELS, 35).into_iter().map(Into::into);
    let mut memory = Memory {
        labels: labels.collect(),
        ..Memory::default()
    };
    for source in SOURCES {
        for value in dice.subset(words::GIVEN, 40) {
            memory.add(source, value);
        }
    }
    memory
}

/// What `from`, `has_label` and `adds_label` take.
pub fn names(dice: &Dice, choices: &[&str]) -> Value {
    if dice.percent(70) {
        dice.pick(choices).into()
    } else {
        choices.into()
    }
}

/// The policy, with the sources and labels that it tests. It mostly has the others too, which a
/// capability may test.
pub fn defining(dice: &Dice, mut policy: Value) -> Value {
    let text = policy.to_string();
    let defined = |names: &[&'static str]| -> Vec<&str> {
        let is_wanted = |name: &&str| text.contains(name) || dice.percent(90);
        names.iter().copied().filter(is_wanted).collect()
    };
    let source = |id| json!({ "id": id, "prompt": true, "take": "whole" });
    let sources: Value = defined(SOURCES).into_iter().map(source).collect();
    let labeller = |label| json!({ "id": format!("rule-{label}"), "effect": "allow", "tool": "other", "adds_label": label });
    if let Some(Value::Array(rules)) = policy.get_mut("rule") {
        rules.extend(defined(LABELS).into_iter().map(labeller));
    }
    if let Some(settings) = policy.as_object_mut() {
        settings.insert("source".into(), sources);
    }
    policy
}

/// The policy, with some of its rules adding labels.
pub fn labelling(dice: &Dice, mut policy: Value, chance: u32) -> Value {
    let rules = policy.get_mut("rule").and_then(Value::as_array_mut);
    for rule in rules.into_iter().flatten().filter_map(Value::as_object_mut) {
        if dice.percent(chance) {
            rule.insert("adds_label".into(), names(dice, LABELS));
        }
    }
    policy
}
