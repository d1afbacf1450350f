//! The answers in which several servers speak as one.

use serde_json::{Map, Value, json};

use super::conversation::Lane;
use super::directory::{SEPARATOR, Shelf};
use crate::message::{Id, edit, methods, reply};

/// What a modern result must say of itself. It depends on who asks, so nothing may cache it.
const UNCACHED: &str = r#""resultType":"complete","ttlMs":0,"cacheScope":"private","#;

/// One page with every item, each as the text that came.
pub fn listing(id: &Id, shelf: Shelf, items: &[String], is_modern: bool) -> String {
    let (head, member, items) = (
        if is_modern { UNCACHED } else { "" },
        shelf.member,
        items.join(","),
    );
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{head}"{member}":[{items}]}}}}"#)
}

/// The answer to `initialize` or `server/discover`: what any server can do, in a version that all can.
pub fn greeting(id: &Id, method: &str, answers: &[(&Lane, String)]) -> String {
    let mut capabilities = json!({});
    let mut instructions = Vec::new();
    let mut versions = Vec::new();
    let mut supported: Option<Vec<Value>> = None;
    for (Lane { server, .. }, answer) in answers {
        let member = |name| edit::value(answer, &["result", name]);
        unite(
            &mut capabilities,
            member("capabilities").unwrap_or_default(),
        );
        versions.extend(edit::text(answer, &["result", "protocolVersion"]));
        if let Some(Value::String(text)) = member("instructions") {
            instructions.push(format!(
                "For `{server}`, whose tools start with `{server}{SEPARATOR}`:\n{text}"
            ));
        }
        if let Some(Value::Array(own)) = member("supportedVersions") {
            supported
                .get_or_insert_with(|| own.clone())
                .retain(|version| own.contains(version));
        }
    }

    let identity = json!({ "name": "portcullis", "version": env!("CARGO_PKG_VERSION") });
    let mut result = match supported.filter(|_| method == methods::DISCOVER) {
        None => json!({ "protocolVersion": versions.iter().min(), "serverInfo": identity }),
        Some(supported) => json!({
            "supportedVersions": supported,
            "_meta": { "io.modelcontextprotocol/serverInfo": identity },
            "resultType": "complete",
            "ttlMs": 0,
            "cacheScope": "private",
        }),
    };
    unite(&mut result, json!({ "capabilities": capabilities }));
    if !instructions.is_empty() {
        unite(
            &mut result,
            json!({ "instructions": instructions.join("\n\n") }),
        );
    }
    reply::result(id, &result)
}

fn unite(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => unite_members(whole, part),
        (whole @ (Value::Null | Value::Bool(false)), part) => *whole = part,
        _ => {}
    }
}

fn unite_members(whole: &mut Map<String, Value>, part: Map<String, Value>) {
    for (key, value) in part {
        unite(whole.entry(key).or_insert(Value::Null), value);
    }
}
