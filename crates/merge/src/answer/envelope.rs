//! The wrappers that `codex exec --json` and `claude -p --output-format json` put round an answer.

use portcullis_gate_core::json::parse;
use serde_json::Value;

use super::{Answer, AnswerError, Completeness, json, read_message};

/// The answer inside a wrapper; nothing if the output has none.
pub(super) fn open(output: &str) -> Result<Option<Answer>, AnswerError> {
    if let Ok(whole) = parse(output.as_bytes()) {
        // With `verbose` set, Claude Code prints the list of all messages, the result last.
        let last = whole.as_array().and_then(|messages| messages.last());
        let result = last.unwrap_or(&whole);
        if kind(result) == Some("result") {
            return claude(result).map(Some);
        }
    }
    let first = parse(output.lines().next().unwrap_or_default().as_bytes());
    match first.as_ref().ok().and_then(kind) {
        Some("thread.started" | "turn.started" | "item.completed" | "error") => {
            codex(output).map(Some)
        }
        _ => Ok(None),
    }
}

fn claude(result: &Value) -> Result<Answer, AnswerError> {
    let field = |name| result.get(name).filter(|value| !value.is_null());
    let succeeded = text_at(result, "subtype") == Some("success")
        && field("is_error") == Some(&Value::Bool(false));
    if !succeeded {
        return Err(AnswerError::Failed("Claude Code reports an error"));
    }
    if matches!(
        text_at(result, "stop_reason"),
        Some("max_tokens" | "model_context_window_exceeded" | "refusal")
    ) {
        return Err(AnswerError::Truncated);
    }
    let message = text_at(result, "result").unwrap_or_default();
    let spoken = read_message(message, Completeness::Vouched);
    let Some(structured) = field("structured_output") else {
        return spoken;
    };
    let answer = json::read(&structured.to_string())?;
    match spoken {
        Err(AnswerError::Empty | AnswerError::NoVerdict) => Ok(answer),
        Ok(spoken) if (spoken.verdict, &spoken.findings) == (answer.verdict, &answer.findings) => {
            Ok(answer)
        }
        Ok(_) | Err(_) => Err(AnswerError::TwoVerdicts),
    }
}

/// Only the agent's own messages count. Its commands' output is the change speaking.
fn codex(stream: &str) -> Result<Answer, AnswerError> {
    let mut messages = Vec::new();
    let mut completed = false;
    for line in stream.lines().filter(|line| !line.trim().is_empty()) {
        let event = parse(line.as_bytes())?;
        completed = kind(&event) == Some("turn.completed");
        let item = event.get("item");
        match kind(&event) {
            Some("turn.failed" | "error") => {
                return Err(AnswerError::Failed("Codex reports an error"));
            }
            Some("item.completed") if item.and_then(kind) == Some("agent_message") => {
                let text = item.and_then(|item| text_at(item, "text"));
                messages.push(text.unwrap_or_default().to_owned());
            }
            Some(_) => {}
            None => return Err(AnswerError::Schema("a line of the stream is not an event")),
        }
    }
    if !completed {
        return Err(AnswerError::Truncated);
    }
    let last = messages.pop().ok_or(AnswerError::NoVerdict)?;
    let answer = read_message(&last, Completeness::Vouched)?;
    for earlier in &messages {
        match read_message(earlier, Completeness::Vouched) {
            Err(AnswerError::Empty | AnswerError::NoVerdict) => {}
            Ok(_) | Err(_) => return Err(AnswerError::TwoVerdicts),
        }
    }
    Ok(answer)
}

fn kind(value: &Value) -> Option<&str> {
    text_at(value, "type")
}

fn text_at<'a>(value: &'a Value, name: &str) -> Option<&'a str> {
    value.get(name)?.as_str()
}
