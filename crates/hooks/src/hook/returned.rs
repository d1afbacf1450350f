//! A tool's data, out of the form in which each host reports it.

use portcullis_gate_core::json;
use portcullis_gate_core::provenance::mcp_data;
use serde_json::{Map, Value, json};

use crate::Host;

/// The payload that told of a call's success. Nothing of it is read unless the policy has a use for it.
pub(super) struct Returned {
    pub host: Host,
    pub is_mcp: bool,
    pub payload: Map<String, Value>,
}

impl Returned {
    pub fn into_data(mut self) -> Option<Value> {
        let mut take = |name| self.payload.remove(name);
        Some(match self.host {
            Host::ClaudeCode => match take("tool_response")? {
                blocks @ Value::Array(_) if self.is_mcp => mcp_data(&json!({ "content": blocks })),
                data => data,
            },
            Host::Codex if self.is_mcp => mcp_data(&take("tool_response")?),
            Host::Codex => take("tool_response")?,
            Host::OpenClaw => mcp_data(&take("tool_response")?),
            Host::Cursor => match take("result_json") {
                Some(text) => mcp_data(&json::parse(text.as_str()?.as_bytes()).ok()?),
                None => take("tool_output")?,
            },
            Host::Copilot => take("toolResult")?.get_mut("textResultForLlm")?.take(),
            Host::Gemini => match take("tool_response")?.get("llmContent")? {
                Value::Array(parts) => {
                    let texts = parts.iter().filter_map(|part| part.get("text")?.as_str());
                    texts.map(unwrapped).collect()
                }
                text => unwrapped(text.as_str()?).into(),
            },
        })
    }
}

/// Gemini puts each text between tags, on lines of their own.
fn unwrapped(text: &str) -> &str {
    let inside = || {
        let (_, rest) = text.strip_prefix("<untrusted_context")?.split_once('\n')?;
        rest.strip_suffix("\n</untrusted_context>")
    };
    inside().unwrap_or(text)
}
