//! The messages that the proxy itself sends.

use portcullis_gate::{Cause, DID_NOT_RUN, Denial, Notice};
use portcullis_gate_core::Effect;
use serde_json::{Value, json};

use super::Id;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
/// The gate's own codes are outside the range that JSON-RPC and MCP reserve.
const DENIED: i64 = -31001;
const HELD: i64 = -31002;

/// The key in `_meta` that ties a notification to its subscription.
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
const DECISION: &str = "portcullis/decision";

/// The form in which a request can be told that it did not run.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// A failed tool result, which clients show to the model.
    ToolResult {
        /// Whether the modern protocol's `resultType` is needed.
        modern: bool,
    },
    /// A JSON-RPC error.
    Error,
}

/// What was stopped.
#[derive(Clone, Copy)]
pub enum Stopped<'a> {
    /// The request itself.
    Call,
    /// A request with this method, which the server embedded in its answer.
    Input(&'a str),
}

/// Why a request did not run, for the model and for programs.
pub struct Refusal {
    code: i64,
    text: String,
    details: Value,
}

impl Refusal {
    pub fn denied(denial: &Denial, stopped: Stopped) -> Self {
        let Denial { notice, cause } = denial;
        let state = match cause {
            Cause::Judged | Cause::Fault => None,
            Cause::Operator => Some("denied"),
            Cause::Expired => Some("expired"),
            Cause::Cancelled => Some("cancelled"),
            Cause::Used => Some("used"),
        };
        let text = explain(stopped, &denial.explanation());
        Self {
            code: DENIED,
            text,
            details: details(Effect::Deny, notice, state),
        }
    }

    pub fn still_held(notice: &Notice, stopped: Stopped) -> Self {
        let text = explain(stopped, &notice.hold_explanation());
        Self {
            code: HELD,
            text,
            details: details(Effect::Hold, notice, Some("pending")),
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn with_code(self, code: i64) -> Self {
        Self { code, ..self }
    }

    pub fn message(&self, id: Option<&Id>, form: Form) -> String {
        let details = json!({ DECISION: self.details });
        let Form::ToolResult { modern } = form else {
            let failure = json!({ "code": self.code, "message": self.text, "data": details });
            return error(id, &failure);
        };
        // There is no `structuredContent`, which clients would check against the tool's schema.
        let content = json!([{ "type": "text", "text": self.text }]);
        let mut result = json!({ "content": content, "isError": true, "_meta": details });
        if let Some(members) = result.as_object_mut().filter(|_| modern) {
            members.insert("resultType".into(), "complete".into());
        }
        json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string()
    }
}

fn explain(stopped: Stopped, explanation: &str) -> String {
    let opening = match stopped {
        Stopped::Call => DID_NOT_RUN.to_owned(),
        Stopped::Input(method) => {
            format!("This call did not finish: the server's `{method}` request was not passed on.")
        }
    };
    format!("{opening} {explanation}")
}

fn details(decision: Effect, notice: &Notice, hold_state: Option<&str>) -> Value {
    json!({
        "decision": decision,
        "rule": notice.rule,
        "reason": notice.reason,
        "receipt": notice.receipt.map(|receipt| receipt.id),
        "hold": notice.hold,
        "hold_state": hold_state,
    })
}

/// The answer to a request whose real answer is lost.
pub fn failure(id: &Id, text: &str) -> String {
    error(
        Some(id),
        &json!({ "code": INTERNAL_ERROR, "message": text }),
    )
}

pub fn error(id: Option<&Id>, error: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string()
}

pub fn result(id: &Id, result: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string()
}

pub fn request(id: &Id, method: &str, params: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
}

pub fn notification(method: &str, params: &Value) -> String {
    json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string()
}
