//! Requests, parsed strictly and turned into the calls that the gate judges.

use std::collections::{BTreeSet, HashSet};

use portcullis_gate_core::text::fold;
use portcullis_gate_core::{Call, TOOLS_CALL, json};
use serde_json::{Map, Value};

use super::envelope::resembled;
use super::{Class, Id, Problem, Side, edit, methods};

/// The most requests that one result may embed.
const MAX_EMBEDDED: usize = 64;

pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const INTRODUCTION: [&str; 3] = [
    PROTOCOL_VERSION,
    CLIENT_CAPABILITIES,
    "io.modelcontextprotocol/clientInfo",
];

/// Members of params that the proxy or a policy reads.
const PROTOCOL_FIELDS: &[&str] = &[
    "_meta",
    "argument",
    "arguments",
    "context",
    "inputResponses",
    "maxTokens",
    "message",
    "messages",
    "mode",
    "name",
    "notifications",
    "ref",
    "requestState",
    "systemPrompt",
    "taskId",
    "taskIds",
    "tools",
    "type",
    "uri",
    "url",
    "value",
];

/// Members of params that are objects of the protocol's own, rather than free-form maps.
const PROTOCOL_OBJECTS: [&str; 4] = ["argument", "context", "notifications", "ref"];

/// A member that the result of each of the server's requests must have.
const RESULT_MARKS: [(&str, &str); 3] = [
    ("action", "elicitation/create"),
    ("model", "sampling/createMessage"),
    ("roots", "roots/list"),
];

/// A request or notification that only one reading fits.
pub struct Request {
    /// What the gate judges. It leaves out the members of params that change between the rounds
    /// or repeats of one call.
    pub call: Call,
    pub progress_token: Option<Id>,
    /// What a client of the modern protocol says of itself with every request.
    pub introduction: Option<Value>,
    /// Whether the sender expects a task in place of a result.
    pub wants_task: bool,
    /// Its `inputResponses`.
    pub answers: Map<String, Value>,
    pub request_state: Option<String>,
}

impl Request {
    /// Parses a message whose envelope has been checked.
    pub fn parse(method: &str, message: &[u8]) -> Result<Self, Problem> {
        Self::from_value(method, json::parse(message)?)
    }

    fn from_value(method: &str, mut message: Value) -> Result<Self, Problem> {
        let mut params = object(message.get_mut("params").map(Value::take))
            .ok_or(Problem::Params("`params` must be an object"))?;
        check_spelling(&params)?;
        for nested in PROTOCOL_OBJECTS.iter().filter_map(|key| params.get(*key)) {
            nested.as_object().map(check_spelling).transpose()?;
        }

        let meta = params.remove("_meta").unwrap_or_default();
        let answers = object(params.remove("inputResponses"))
            .ok_or(Problem::Params("`inputResponses` must be an object"))?;
        let request_state = match params.remove("requestState") {
            None | Some(Value::Null) => None,
            Some(Value::String(state)) => Some(state),
            Some(_) => return Err(Problem::Params("`requestState` must be a string")),
        };
        Ok(Self {
            progress_token: meta.get("progressToken").and_then(Id::from_value),
            introduction: introduction(&meta),
            wants_task: params.get("task").is_some_and(Value::is_object),
            answers,
            request_state,
            call: call(method, params)?,
        })
    }

    /// The methods whose results its `inputResponses` look like. `None` if one looks like none.
    pub fn answered_methods(&self) -> Option<BTreeSet<&'static str>> {
        let mut found = BTreeSet::new();
        for answer in self.answers.values() {
            let members = answer.as_object()?;
            let has = |mark| members.keys().any(|key| resembled(key, &[mark]).is_some());
            let marked = RESULT_MARKS.into_iter().filter(|(mark, _)| has(mark));
            let mut methods = marked.map(|(_, method)| method).peekable();
            methods.peek()?;
            found.extend(methods);
        }
        Some(found)
    }

    /// Whether it subscribes to changes of the tool list.
    pub fn watches_tools(&self) -> bool {
        let wanted = self
            .call
            .arguments
            .pointer("/notifications/toolsListChanged");
        self.call.method == methods::LISTEN && wanted == Some(&Value::Bool(true))
    }

    /// Whether it subscribes to nothing but changes of lists.
    pub fn watches_only_lists(&self) -> bool {
        let filter = self.call.arguments.get("notifications");
        filter.and_then(Value::as_object).is_some_and(|filter| {
            filter.iter().all(|(key, wanted)| {
                let is_list = matches!(
                    key.as_str(),
                    "toolsListChanged" | "promptsListChanged" | "resourcesListChanged"
                );
                is_list || wanted.is_null() || wanted.as_array().is_some_and(Vec::is_empty)
            })
        })
    }
}

/// What a receipt may say of a request that is refused before it is judged.
pub fn outline(method: &str, json: &str) -> Call {
    match edit::text(json, &["params", "name"]) {
        Some(name) if method == TOOLS_CALL => Call::tool(name, Value::Null),
        _ => Call::method(method, Value::Null),
    }
}

/// The calls in a result's `inputRequests`, each with its key.
pub fn embedded_requests(json: &str) -> Result<Vec<(String, Call)>, Problem> {
    let requests = object(Some(json::parse(json.as_bytes())?))
        .filter(|requests| requests.len() <= MAX_EMBEDDED)
        .ok_or(Problem::Params(
            "`inputRequests` must be an object of at most 64 requests",
        ))?;
    let embedded = |(key, request): (String, Value)| {
        let members = request.as_object().ok_or(Problem::UnknownMethod)?;
        check_names(members, &["method", "params"])?;
        let method = members.get("method").and_then(Value::as_str);
        match method.and_then(|method| methods::look_up(Side::Server, method)) {
            Some((method, Class::Evaluated)) => {
                Ok((key, Request::from_value(method, request)?.call))
            }
            _ => Err(Problem::UnknownMethod),
        }
    };
    requests.into_iter().map(embedded).collect()
}

fn call(method: &str, mut params: Map<String, Value>) -> Result<Call, Problem> {
    if method != TOOLS_CALL {
        return Ok(Call::method(method, params.into()));
    }
    let Some(Value::String(name)) = params.remove("name") else {
        return Err(Problem::Params("a tool call needs the tool's `name`"));
    };
    let arguments = object(params.remove("arguments"))
        .ok_or(Problem::Params("`arguments` must be an object"))?;
    Ok(Call::tool(name, arguments.into()))
}

/// An optional object: absent and null count as empty.
fn object(value: Option<Value>) -> Option<Map<String, Value>> {
    match value {
        None | Some(Value::Null) => Some(Map::new()),
        Some(Value::Object(members)) => Some(members),
        Some(_) => None,
    }
}

fn introduction(meta: &Value) -> Option<Value> {
    meta.get(PROTOCOL_VERSION)?;
    let members = INTRODUCTION.iter();
    let present = members.filter_map(|key| Some((*key, meta.get(key)?.clone())));
    Some(present.collect())
}

/// Some parsers ignore the case of keys, and would act on a member that the gate had not judged.
fn check_spelling(members: &Map<String, Value>) -> Result<(), Problem> {
    check_names(members, PROTOCOL_FIELDS)?;
    let mut folded = HashSet::new();
    if members.keys().all(|key| folded.insert(fold(key))) {
        return Ok(());
    }
    Err(Problem::Params("two keys differ only in letter case"))
}

fn check_names(members: &Map<String, Value>, names: &[&'static str]) -> Result<(), Problem> {
    let misspelled = |key: &String| resembled(key, names).filter(|name| name != key);
    match members.keys().find_map(misspelled) {
        Some(name) => Err(Problem::LookAlike(name)),
        None => Ok(()),
    }
}
