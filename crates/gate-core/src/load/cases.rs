//! `[[test]]`.

use serde_json::{Map, Value};

use super::entries::EFFECTS;
use super::node::{Node, Read};
use super::provenance::Vocabulary;
use crate::paths::Root;
use crate::{Action, ActionKind, Call, Case, Effect, TOOLS_CALL, json};

pub(super) const CASE_KEYS: &[&str] = &["name", "call", "memory", "expect", "rule"];
pub(super) const CALL_KEYS: &[&str] = &[
    "tool",
    "method",
    "action",
    "arguments",
    "agent",
    "server",
    "cwd",
];

pub(super) fn case(entry: Node<'_>, vocabulary: &Vocabulary<'_>) -> Read<Case> {
    entry.table(&[CASE_KEYS])?;
    let name = entry.optional("name", Node::text);
    let call = entry
        .require("call", r#"{ tool = "echo", arguments = {} }"#)
        .and_then(call);
    let expect = entry
        .require("expect", r#""deny""#)
        .and_then(|effect| effect.choice(EFFECTS, Effect::name));
    let rule = entry.optional("rule", Node::name);
    let memory = entry.optional("memory", |it| vocabulary.memory(it));
    let (call, action) = call?;
    Ok(Case {
        name: name?.map(Into::into),
        call,
        action,
        memory: memory?.unwrap_or_default(),
        expect: expect?,
        rule: rule?.map(Into::into),
        line: entry.line(),
    })
}

fn call(node: Node<'_>) -> Read<(Call, Option<Action>)> {
    node.table(&[CALL_KEYS])?;
    let cwd = node.optional("cwd", |cwd| cwd.parsed::<Root>().and_then(|_| cwd.name()));
    let [tool, method, agent, server] =
        ["tool", "method", "agent", "server"].map(|key| node.optional(key, Node::name));
    let kind = node.optional("action", |it| it.choice(&ActionKind::ALL, ActionKind::name));
    let arguments = node.optional("arguments", arguments)?;
    let arguments = arguments.unwrap_or_else(|| Map::new().into());
    let (call, action) = match (tool?, method?, kind?) {
        (Some(tool), None | Some(TOOLS_CALL), None) => (Call::tool(tool, arguments), None),
        (None, Some(method), None) if method != TOOLS_CALL => {
            (Call::method(method, arguments), None)
        }
        (None, None, Some(kind)) => {
            let call = Call::tool(kind.name(), Map::new().into());
            (call, Some(Action { kind, arguments }))
        }
        _ => return Err(node.reject("a call names one `tool`, `method` or `action`")),
    };
    let call = Call {
        agent: agent?.unwrap_or(Call::LOCAL_AGENT).into(),
        server: server?.map(Into::into),
        cwd: cwd?.map(Into::into),
        ..call
    };
    Ok((call, action))
}

/// A table, or JSON text, which can also say `null`.
fn arguments(node: Node<'_>) -> Read<Value> {
    let value = match node.as_str() {
        Some(text) => json::parse(text.as_bytes()).map_err(|error| node.reject(error))?,
        None => node.json()?,
    };
    let object = Some(value).filter(Value::is_object);
    object.ok_or_else(|| node.reject("`arguments` takes a table, or a JSON object as text"))
}
