//! Generates policies, as JSON with the shape of the TOML that people write.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use portcullis_gate_core::signing::{PublicKey, SecretKey};
use portcullis_gate_core::{Digest, Policy};
use serde_json::{Map, Value, json};

use crate::chains::ISSUER;
use crate::dice::Dice;
use crate::memories::{self, LABELS};
use crate::values::{self, ARGUMENTS};

pub const OPERATORS: [&str; 4] = ["ops", "finance", "security", "legal"];

static OPERATOR_KEYS: LazyLock<[(&str, PublicKey); 4]> = LazyLock::new(|| {
    OPERATORS.map(|name| (name, SecretKey::from_seed(&Digest::of(name).0).public()))
});

pub fn key_of(operator: &str) -> PublicKey {
    let found = OPERATOR_KEYS.iter().find(|(name, _)| *name == operator);
    found.map_or(PublicKey([0; 32]), |(_, key)| *key)
}

/// In the model, a name stands for its key.
pub fn name_of(key: &PublicKey) -> &'static str {
    let found = OPERATOR_KEYS.iter().find(|(_, own)| own == key);
    found.map_or("unknown", |(name, _)| name)
}

/// A policy of these rules and limits. Their ids are not in the order of the file.
pub fn policy(dice: &Dice, rules: Vec<Entry>, limits: Vec<Entry>) -> Value {
    let named = |kind: &str, entries: Vec<Entry>| {
        let named = entries.into_iter().enumerate().map(|(index, mut entry)| {
            let id = format!("{kind}-{}{index}", dice.between(0, 1));
            entry.insert("id".into(), id.into());
            entry
        });
        named.collect::<Vec<_>>()
    };
    json!({
        "version": 1,
        "operators": BTreeMap::from(*OPERATOR_KEYS),
        "rule": named("rule", rules),
        "limit": named("limit", limits),
    })
}

/// A policy that lets a fair share of calls through and, with that chance, of actions.
pub fn lenient(dice: &Dice, action_chance: u32) -> Value {
    let [calls, actions] = fallbacks();
    let mut rules = dice.several(0, 3, || rule(dice));
    rules.extend(dice.percent(92).then_some(calls));
    rules.extend(dice.percent(action_chance).then_some(actions));
    let limits = dice.several(0, dice.pick(&[0, 2]), || limit(dice));
    policy(dice, rules, limits)
}

/// The policy, with settings that a capability link cannot have.
pub fn for_the_gate(dice: &Dice, mut policy: Value) -> Value {
    if let Some(settings) = policy.as_object_mut() {
        settings.extend(entry([
            ("issuers", json!({ "pinned": *ISSUER })),
            ("require", json!({ "capability": dice.percent(8) })),
        ]));
    }
    memories::defining(dice, policy)
}

/// Through the real loader.
pub fn load(policy: &Value) -> Result<Policy> {
    let text = toml(policy);
    Policy::parse(&text).with_context(|| format!("a generated policy does not load:\n{text}"))
}

/// Written here because TOML libraries round numbers to floats.
pub fn toml(policy: &Value) -> String {
    assignments(policy).join("\n")
}

fn assignments(table: &Value) -> Vec<String> {
    let members = table.as_object().into_iter().flatten();
    let assignment = |(key, value)| format!("{} = {}", json!(key), inline(value));
    members.map(assignment).collect()
}

fn inline(value: &Value) -> String {
    match value {
        Value::Object(_) => format!("{{ {} }}", assignments(value).join(", ")),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(inline).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => value.to_string(),
    }
}

/// One rule or limit.
pub type Entry = Map<String, Value>;

pub fn entry<const N: usize>(keys: [(&str, Value); N]) -> Entry {
    keys.into_iter().map(|(key, it)| (key.into(), it)).collect()
}

/// Sets a key with that chance.
fn maybe(dice: &Dice, chance: u32, entry: &mut Entry, key: &str, value: impl FnOnce() -> Value) {
    if dice.percent(chance) {
        entry.insert(key.into(), value());
    }
}

pub fn rule(dice: &Dice) -> Entry {
    let effect = dice.pick(&["allow", "allow", "hold", "deny"]);
    let mut rule = scope(dice);
    rule.insert("effect".into(), effect.into());
    condition(dice, &mut rule, effect != "allow");
    maybe(dice, 50, &mut rule, "priority", || {
        dice.pick(&[-1, 1, 2]).into()
    });
    if effect == "deny" {
        maybe(dice, 50, &mut rule, "if_unknown", || {
            dice.pick(&["hold", "hold", "deny"]).into()
        });
    } else {
        maybe(dice, 15, &mut rule, "no_repeat_within", || window(dice));
    }
    if effect == "hold" && dice.percent(30) {
        rule.extend(quorum(dice));
    }
    rule
}

/// Rules that allow whatever no other rule speaks of, so that later checks are reached.
pub fn fallbacks() -> [Entry; 2] {
    ["method", "action"].map(|target| {
        entry([
            (target, "*".into()),
            ("effect", "allow".into()),
            ("priority", (-1).into()),
        ])
    })
}

pub fn limit(dice: &Dice) -> Entry {
    let mut limit = scope(dice);
    if dice.percent(30) {
        condition(dice, &mut limit, true);
    }
    if dice.percent(50) {
        let sum = dice.pick(&["amount", "amount", "args.order.amount"]);
        let max = dice.pick(&[json!(0.3), json!(5), json!(25), json!(30)]);
        limit.extend(entry([("sum", sum.into()), ("max", max)]));
    } else {
        limit.insert("max".into(), dice.between(1, 3).into());
    }
    limit.insert("per".into(), window(dice));
    maybe(dice, 40, &mut limit, "for_each", || {
        let parts = ["agent", "session", "args.note", "args.amount"];
        dice.several(1, 2, || dice.pick(&parts)).into()
    });
    if dice.percent(50) {
        limit.insert("over".into(), "hold".into());
        if dice.percent(20) {
            limit.extend(quorum(dice));
        }
    }
    limit
}

fn scope(dice: &Dice) -> Entry {
    let names = |choices| json!(dice.several(1, 2, || dice.pick::<&str>(choices)));
    let mut scope = entry([match dice.between(1, 10) {
        1..=5 => (
            "tool",
            names(&["pay", "pay", "post", "p*", "*", "p?y", "*t"]),
        ),
        6 => ("method", names(&["tools/call", "resources/*", "*"])),
        _ => (
            "action",
            names(&["read", "write", "fetch", "run", "query", "*", "*"]),
        ),
    }]);
    maybe(dice, 15, &mut scope, "server", || {
        names(&["bank", "b*", "mail"])
    });
    maybe(dice, 15, &mut scope, "agent", || {
        names(&["local", "bot-?", "Local"])
    });
    scope
}

fn condition(dice: &Dice, entry: &mut Entry, blocks: bool) {
    if blocks {
        maybe(dice, 10, entry, "has_label", || {
            memories::names(dice, LABELS)
        });
    }
    maybe(dice, 55, entry, "args", || {
        values::field_tests(dice, ARGUMENTS, blocks, 2)
    });
    maybe(dice, 20, entry, "when", || {
        values::when(dice, ARGUMENTS, blocks, 2)
    });
    maybe(dice, 8, entry, "only_args", || {
        values::field_names(dice, ARGUMENTS)
    });
}

fn quorum(dice: &Dice) -> Entry {
    let mut quorum = entry([("approvals", dice.between(1, 2).into())]);
    maybe(dice, 50, &mut quorum, "approvers", || {
        json!(["finance", "legal"])
    });
    quorum
}

fn window(dice: &Dice) -> Value {
    format!("{}s", dice.between(1, 5)).into()
}
