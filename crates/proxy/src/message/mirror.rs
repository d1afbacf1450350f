//! The HTTP headers in which the modern protocol repeats parts of a request.
//!
//! The gate decides on the body alone. Whatever routes by a header must not be told another story,
//! so headers that come in are compared with the body, and those that go out are made from it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use portcullis_gate_core::TOOLS_CALL;
use portcullis_schema::Tool;
use serde_json::Value;

use super::{PROTOCOL_VERSION, Problem, edit};

pub const SESSION_ID: &str = "mcp-session-id";
pub const LAST_EVENT_ID: &str = "last-event-id";
pub const VERSION: &str = "mcp-protocol-version";
const METHOD: &str = "mcp-method";
const NAME: &str = "mcp-name";
const PARAM: &str = "mcp-param-";

const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// The MCP headers of one request.
#[derive(Clone)]
pub struct Mirrored {
    headers: HeaderMap,
    /// A legacy client need not send them. If it does, they must be true all the same.
    are_required: bool,
}

impl Mirrored {
    pub fn new(headers: &HeaderMap, are_required: bool) -> Self {
        let ours = headers
            .iter()
            .filter(|(name, _)| name.as_str().starts_with("mcp-"));
        Self {
            headers: ours
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            are_required,
        }
    }

    /// Compares all that can be compared without the tool's definition.
    pub fn check(&self, method: &str, json: &str, version: Option<&str>) -> Result<(), Problem> {
        let agrees =
            |header, text: Option<&str>| self.agrees(header, text.map(Value::from).as_ref());
        if version.is_some() && !agrees(VERSION, version) {
            return Err(Problem::Header("MCP-Protocol-Version"));
        }
        if !agrees(METHOD, Some(method)) {
            return Err(Problem::Header("Mcp-Method"));
        }
        let name = name_of(method, json);
        if name.is_some() && !agrees(NAME, name.as_deref()) {
            return Err(Problem::Header("Mcp-Name"));
        }
        Ok(())
    }

    pub fn check_arguments(&self, tool: &Tool, arguments: &Value) -> Result<(), Problem> {
        let params = params_of(tool, arguments);
        if params
            .iter()
            .all(|(header, value)| self.agrees(header, *value))
        {
            return Ok(());
        }
        Err(Problem::Header("Mcp-Param-*"))
    }

    fn agrees(&self, header: &str, body: Option<&Value>) -> bool {
        let mut values = self.headers.get_all(header).iter();
        match (values.next(), values.next(), body) {
            (None, _, body) => body.is_none() || !self.are_required,
            (Some(value), None, Some(body)) => {
                decode(value).is_some_and(|text| spells(&text, body))
            }
            (Some(_), _, _) => false,
        }
    }
}

/// The protocol version that a modern message names.
pub fn version_of(json: &str) -> Option<String> {
    edit::text(json, &["params", "_meta", PROTOCOL_VERSION])
}

/// The headers for a modern request.
pub fn headers_for(method: &str, json: &str, version: &str, tool: Option<&Tool>) -> HeaderMap {
    let mut texts = vec![
        (VERSION.to_owned(), version.to_owned()),
        (METHOD.into(), method.into()),
    ];
    texts.extend(name_of(method, json).map(|name| (NAME.into(), name)));
    if let Some(tool) = tool.filter(|tool| !params_of(tool, &Value::Null).is_empty()) {
        let arguments = edit::value(json, &["params", "arguments"]).unwrap_or_default();
        for (header, value) in params_of(tool, &arguments) {
            texts.extend(value.map(|value| (header, text_of(value))));
        }
    }
    let header = |(name, text): (String, String)| {
        Some((
            HeaderName::try_from(name).ok()?,
            encode(&text).try_into().ok()?,
        ))
    };
    texts.into_iter().filter_map(header).collect()
}

fn name_of(method: &str, json: &str) -> Option<String> {
    let member = match method {
        TOOLS_CALL | "prompts/get" => "name",
        "resources/read" => "uri",
        _ if method.starts_with("tasks/") => "taskId",
        _ => return None,
    };
    edit::text(json, &["params", member])
}

/// Each header that the tool's schema asks for, with its argument if that can travel in one.
fn params_of<'a>(tool: &Tool, arguments: &'a Value) -> Vec<(String, Option<&'a Value>)> {
    let mut params = Vec::new();
    let mut objects = Vec::from_iter(tool.schema().map(|schema| (schema, Some(arguments))));
    while let Some((schema, object)) = objects.pop() {
        let properties = schema.get("properties").and_then(Value::as_object);
        for (key, property) in properties.into_iter().flatten() {
            let value = object.and_then(|object| object.get(key));
            if let Some(name) = property.get("x-mcp-header").and_then(Value::as_str) {
                let is_scalar = |it: &&Value| it.is_string() || it.is_number() || it.is_boolean();
                params.push((format!("{PARAM}{name}"), value.filter(is_scalar)));
            }
            objects.push((property, value));
        }
    }
    params
}

fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn spells(text: &str, body: &Value) -> bool {
    // Integers compare by value, so `42` is `42.0`.
    let whole = |number: &str| match number.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole.to_owned(),
        _ => number.to_owned(),
    };
    match body {
        Value::Number(number) => whole(number.as_str()) == whole(text),
        _ => text_of(body) == text,
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix(ENCODED.0)?.strip_suffix(ENCODED.1)
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match wrapped(text) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn encode(text: &str) -> String {
    let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable && text.trim() == text && wrapped(text).is_none() {
        return text.to_owned();
    }
    [ENCODED.0, &STANDARD.encode(text), ENCODED.1].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_argument_travels_as_one_header_and_agrees_with_itself_alone() {
        let inner = json!({ "properties": { "b": { "x-mcp-header": "B" } } });
        let schema = json!({ "type": "object", "properties": { "a": inner } });
        let tool = Tool::parse(&json!({ "name": "t", "inputSchema": schema }).to_string()).unwrap();
        let values = json!([
            "plain",
            " edge",
            "é",
            "a\r\nb: c",
            "=?base64?YQ==?=",
            "",
            7,
            true
        ]);
        for value in values.as_array().unwrap() {
            let arguments = json!({ "a": { "b": value } });
            let request = json!({ "params": { "name": "t", "arguments": arguments } });
            let headers = headers_for(TOOLS_CALL, &request.to_string(), "v", Some(&tool));
            assert_eq!(headers.len(), 4, "{value}");
            let mirrored = Mirrored::new(&headers, true);
            assert!(mirrored.check_arguments(&tool, &arguments).is_ok());
            for other in [json!({ "a": { "b": "a" } }), json!({})] {
                assert!(mirrored.check_arguments(&tool, &other).is_err());
            }
        }
    }
}
