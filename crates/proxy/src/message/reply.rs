//! The messages that the proxy itself sends.

use portcullis_gate::{Cause, Denial, Notice};
use portcullis_gate_core::Effect;
use serde_json::{Value, json};

use super::Id;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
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
        let (state, what_happened) = match cause {
            Cause::Judged => (None, "Portcullis denied it"),
            Cause::Fault => (None, "Portcullis could not clear it, and so denied it"),
            Cause::Operator => (Some("denied"), "An operator denied it"),
            Cause::Expired => (Some("expired"), "It was held, and the hold expired"),
            Cause::Cancelled => (Some("cancelled"), "It was held, and the hold was cancelled"),
            Cause::Used => (Some("used"), "Its approval went to an identical call"),
        };
        let mut text = explain(stopped, what_happened, notice);
        for note in &notice.notes {
            text.push_str(&format!("\nThe operator's note: {note}"));
        }
        Self {
            code: DENIED,
            text,
            details: details(Effect::Deny, notice, state),
        }
    }

    pub fn still_held(notice: &Notice, stopped: Stopped) -> Self {
        let mut text = explain(stopped, "It is still held for a human to approve", notice);
        text.push_str(
            "\nNothing happens unless you repeat the call with exactly the same arguments. \
             The repeat joins the same hold, and runs once if it has been approved.",
        );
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

fn explain(stopped: Stopped, what_happened: &str, notice: &Notice) -> String {
    let opening = match stopped {
        Stopped::Call => "This call did not run.".to_owned(),
        Stopped::Input(method) => {
            format!("This call did not finish: the server's `{method}` request was not passed on.")
        }
    };
    let reason = &notice.reason;
    match &notice.rule {
        Some(rule) => format!("{opening} {what_happened} (rule `{rule}`): {reason}"),
        None => format!("{opening} {what_happened}: {reason}"),
    }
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

pub fn request(id: &Id, method: &str, params: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
}

pub fn notification(method: &str, params: &Value) -> String {
    json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string()
}
