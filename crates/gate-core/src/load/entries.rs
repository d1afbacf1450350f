//! `[[rule]]`, `[[limit]]` and `[[claim]]`.

use std::collections::BTreeMap;

use super::conditions::{self, CONDITION_KEYS};
use super::error::quoted;
use super::node::{Node, Read, all, suggest};
use super::provenance::{self, Vocabulary};
use crate::hold::{Operator, Quorum};
use crate::signing::PublicKey;
use crate::{
    ActionKind, Claim, Decimal, Effect, Limit, Names, Partition, Review, Risk, Rule, Scope, Target,
    Total, text,
};

const SCOPE_KEYS: &[&str] = &["id", "tool", "method", "action", "server", "agent"];
const REVIEW_KEYS: &[&str] = &["risk", "approvers", "approvals"];
const TOTAL_KEYS: &[&str] = &["sum", "max", "per"];

pub(super) const RULE_KEYS: &[&[&str]] = &[
    SCOPE_KEYS,
    &["effect", "priority", "reason"],
    CONDITION_KEYS,
    &["if_unknown", "no_repeat_within", "adds_label"],
    REVIEW_KEYS,
];
pub(super) const LIMIT_KEYS: &[&[&str]] = &[
    SCOPE_KEYS,
    TOTAL_KEYS,
    &["over", "for_each", "reason"],
    CONDITION_KEYS,
    REVIEW_KEYS,
];
pub(super) const CLAIM_KEYS: &[&[&str]] = &[SCOPE_KEYS, &["at_least"], CONDITION_KEYS, TOTAL_KEYS];

pub(super) const EFFECTS: &[Effect] = &[Effect::Allow, Effect::Hold, Effect::Deny];
const REFUSALS: &[Effect] = &[Effect::Hold, Effect::Deny];
const RISKS: &[Risk] = &[Risk::Low, Risk::Medium, Risk::High, Risk::Critical];

type Operators = BTreeMap<String, PublicKey>;

pub(super) fn id(entry: Node<'_>) -> Read<&str> {
    entry.require("id", r#""small-payments""#)?.name()
}

// Each reader takes every key before it gives up, so that one load reports every problem.
pub(super) fn rule(
    id: &str,
    entry: Node<'_>,
    operators: &Operators,
    vocabulary: &Vocabulary<'_>,
) -> Read<Rule> {
    let effect = entry
        .require("effect", r#""allow""#)
        .and_then(|effect| effect.choice(EFFECTS, Effect::name));
    let if_unknown = effect.and_then(|effect| if_unknown(entry, effect));
    let blocks = effect.is_ok_and(|effect| effect != Effect::Allow);
    let can_hold = if_unknown.map_or(true, |effect| effect == Effect::Hold);
    let priority = entry.optional("priority", Node::integer);
    let scope = scope(entry, blocks);
    let condition = conditions::read(entry, blocks, vocabulary);
    let reason = entry.optional("reason", Node::text);
    let review = review(entry, can_hold, operators);
    let no_repeat_within = entry.optional("no_repeat_within", |setting| match effect {
        Ok(Effect::Deny) => Err(setting.reject_key(
            "`no_repeat_within` has no effect on a deny rule",
            "put it on the rule that lets the call through",
        )),
        Ok(Effect::Allow | Effect::Hold) | Err(_) => setting.window(),
    });
    let labels = entry.optional("adds_label", provenance::added)?;
    Ok(Rule {
        id: id.into(),
        effect: effect?,
        if_unknown: if_unknown?,
        priority: priority?.unwrap_or(0),
        scope: scope?,
        condition: condition?,
        reason: reason?.map(Into::into),
        review: review?,
        no_repeat_within: no_repeat_within?,
        adds_labels: labels.into_iter().flatten().map(Into::into).collect(),
        fingerprint: entry.fingerprint()?,
        include: entry.file.include.clone(),
        line: entry.line(),
    })
}

fn if_unknown(entry: Node<'_>, effect: Effect) -> Read<Effect> {
    match (entry.get("if_unknown"), effect) {
        (None, _) => Ok(effect),
        (Some(setting), Effect::Deny) => setting.choice(REFUSALS, Effect::name),
        (Some(setting), Effect::Allow | Effect::Hold) => Err(setting.reject_key(
            "`if_unknown` has an effect only on a deny rule",
            "remove it; to accept an absent argument, write `if_absent = true` among its tests",
        )),
    }
}

pub(super) fn limit(
    id: &str,
    entry: Node<'_>,
    operators: &Operators,
    vocabulary: &Vocabulary<'_>,
) -> Read<Limit> {
    let over = entry.optional("over", |over| over.choice(REFUSALS, Effect::name));
    let can_hold = over.map_or(true, |over| over == Some(Effect::Hold));
    let scope = scope(entry, true);
    let condition = conditions::read(entry, true, vocabulary);
    let total = total(entry);
    let for_each = entry.optional("for_each", |list| list.each(partition));
    let reason = entry.optional("reason", Node::text);
    let review = review(entry, can_hold, operators);
    Ok(Limit {
        id: id.into(),
        scope: scope?,
        condition: condition?,
        total: total?,
        for_each: for_each?.unwrap_or_default(),
        over: over?.unwrap_or(Effect::Deny),
        reason: reason?.map(Into::into),
        review: review?,
        fingerprint: entry.fingerprint()?,
    })
}

pub(super) fn claim(id: &str, entry: Node<'_>, vocabulary: &Vocabulary<'_>) -> Read<Claim> {
    let at_least = entry
        .require("at_least", r#""hold""#)
        .and_then(|effect| effect.choice(REFUSALS, Effect::name));
    let scope = scope(entry, true);
    let condition = conditions::read(entry, true, vocabulary);
    let has_total = TOTAL_KEYS.iter().any(|key| entry.get(key).is_some());
    let total = has_total.then(|| total(entry)).transpose();
    Ok(Claim {
        id: id.into(),
        scope: scope?,
        condition: condition?,
        total: total?,
        at_least: at_least?,
        line: entry.line(),
    })
}

pub(super) fn scope(entry: Node<'_>, blocks: bool) -> Read<Scope> {
    // An empty list allows nothing, but in anything else it would enforce nothing.
    let listed = |list: Node<'_>, count: usize| {
        if blocks && count == 0 {
            let message = format!("with no {} named, this covers nothing", list.key);
            return Err(list.advise(message, r#"name one, or write "*" for all"#));
        }
        Ok(())
    };
    let names = |list: Node<'_>| {
        let names = list.each(name_or_glob)?;
        listed(list, names.len()).map(|()| Names::new(names))
    };
    let target = match ["tool", "method", "action"].map(|key| entry.get(key)) {
        [Some(tools), None, None] => names(tools).map(Target::Tool),
        [None, Some(methods), None] => names(methods).map(Target::Method),
        [None, None, Some(actions)] => actions.each(action_kinds).and_then(|kinds| {
            listed(actions, kinds.len()).map(|()| Target::Action(kinds.concat()))
        }),
        [None, None, None] => Err(entry.advise(
            format!("this {} names no `tool`, `method` or `action`", entry.key),
            r#"name one; `tool = "*"` covers every tool"#,
        )),
        [Some(_), Some(second), _] | [_, _, Some(second)] => Err(second.reject_key(
            "only one of `tool`, `method` and `action` can be named",
            format!("write a separate {} for each", entry.key),
        )),
    };
    let server = entry.optional("server", names);
    let agent = entry.optional("agent", names);
    Ok(Scope {
        target: target?,
        server: server?,
        agent: agent?,
    })
}

fn name_or_glob(node: Node<'_>) -> Read<&str> {
    let name = node.name()?;
    if text::printable(name) != name {
        return Err(node.unusable(name, "remove the invisible character"));
    }
    // A server may be named after its URL, which can have any of these.
    if node.key != "server" && name.contains([',', '|', '{', '}', '[', ']']) {
        let advice = r#"the only wildcards are `*` and `?`; write several names as ["a", "b"]"#;
        return Err(node.unusable(name, advice));
    }
    Ok(name)
}

fn action_kinds(node: Node<'_>) -> Read<Vec<ActionKind>> {
    if node.as_str() == Some("*") {
        return Ok(ActionKind::ALL.into());
    }
    Ok(vec![node.choice(&ActionKind::ALL, ActionKind::name)?])
}

fn total(entry: Node<'_>) -> Read<Total> {
    let sum = entry.optional("sum", argument_keys);
    let max = entry.require("max", "100").and_then(|max| {
        if entry.get("sum").is_none() {
            max.count()?;
        }
        let most = Some(max.decimal()?).filter(|most| *most >= Decimal::default());
        most.ok_or_else(|| max.reject("`max` cannot be negative"))
    });
    let per = entry.require("per", r#""24h""#).and_then(Node::window);
    Ok(Total {
        sum: sum?,
        max: max?,
        per: per?,
    })
}

/// The keys of `amount`, `order.total` or `args.order.total`.
fn argument_keys(node: Node<'_>) -> Read<Vec<String>> {
    let text = node.name()?;
    let keys = text.strip_prefix("args.").unwrap_or(text).split('.');
    if keys.clone().any(|key| key.trim().is_empty()) {
        let advice = "name an argument, with a dot before each nested key";
        return Err(node.unusable(text, advice));
    }
    Ok(keys.map(Into::into).collect())
}

fn partition(node: Node<'_>) -> Read<Partition> {
    match node.name()? {
        "agent" => Ok(Partition::Agent),
        "session" => Ok(Partition::Session),
        text if text.starts_with("args.") => argument_keys(node).map(Partition::Argument),
        text => Err(node.unusable(text, r#"write "agent", "session" or "args.NAME""#)),
    }
}

fn review(entry: Node<'_>, can_hold: bool, operators: &Operators) -> Read<Review> {
    if !can_hold {
        let how = if entry.key == "limit" {
            "over"
        } else {
            "effect"
        };
        let unused = REVIEW_KEYS.iter().filter_map(|key| entry.get(key));
        all(unused.map(|setting| -> Read<()> {
            let message = format!("`{}` has no effect where nothing is held", setting.key);
            Err(setting.reject_key(message, format!(r#"remove it, or set `{how} = "hold"`"#)))
        }))?;
    }
    let risk = entry.optional("risk", |risk| risk.choice(RISKS, Risk::name));
    let approvers = entry.optional("approvers", |list| approvers(list, operators));
    let required = entry.optional("approvals", |setting| {
        match (setting.count()?, &approvers) {
            (0, _) => Err(setting.reject("`approvals` must be at least 1")),
            (required, Ok(Some(named))) if required > named.len() => Err(setting.advise(
                format!(
                    "{required} approvals cannot come from {} approvers",
                    named.len()
                ),
                "name more `approvers`, or ask for fewer `approvals`",
            )),
            (required, _) => Ok(required),
        }
    });
    Ok(Review {
        risk: risk?.unwrap_or_default(),
        quorum: Quorum {
            approvers: approvers?.unwrap_or_default(),
            required: required?.unwrap_or(1),
        },
    })
}

fn approvers(list: Node<'_>, operators: &Operators) -> Read<Vec<Operator>> {
    let mut approvers = list.each(|item| {
        let name = item.name()?;
        let key = operators.get(name).ok_or_else(|| {
            let suggestion = if operators.is_empty() {
                r#"add the name there, as `NAME = "ed25519:…"`"#.into()
            } else {
                suggest(name, operators.keys().map(String::as_str))
            };
            item.advise(
                format!("{} is not in `[operators]`", quoted(name)),
                suggestion,
            )
        })?;
        Ok(Operator {
            name: name.into(),
            key: *key,
        })
    })?;
    if approvers.is_empty() {
        let advice = "name one, or leave `approvers` out to accept any operator";
        return Err(list.advise("nobody could approve", advice));
    }
    approvers.sort_by(|a, b| a.name.cmp(&b.name));
    approvers.dedup();
    Ok(approvers)
}
