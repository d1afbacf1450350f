//! The lines that `check` reads.

use std::io::{self, BufRead, BufReader, Read};

use portcullis_gate_core::json::JsonError;
use portcullis_gate_core::{Call, Memory, TOOLS_CALL, json, text};
use serde::Deserialize;
use serde_json::{Map, Value};

const MAX_LINE_BYTES: u64 = 64 << 20;
const KEYS: [&str; 8] = [
    "tool",
    "arguments",
    "method",
    "agent",
    "server",
    "session",
    "cwd",
    "memory",
];

/// Calls in JSON Lines, read one at a time.
pub struct Calls {
    input: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    lines_read: usize,
    agent: String,
    server: Option<String>,
}

impl Calls {
    pub fn new(input: Box<dyn Read>, agent: String, server: Option<String>) -> Self {
        Self {
            input: BufReader::new(input),
            line: Vec::new(),
            lines_read: 0,
            agent,
            server,
        }
    }

    /// The call on the next line that is not blank, with its session's memory, or
    /// why that line is not one.
    pub fn next(&mut self) -> io::Result<Option<Result<(Call, Memory), String>>> {
        loop {
            self.line.clear();
            let length = (&mut self.input)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut self.line)?;
            if length == 0 {
                return Ok(None);
            }
            self.lines_read += 1;
            let call = if length as u64 == MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                Err(format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20))
            } else if self.last_line().trim_ascii().is_empty() {
                continue;
            } else {
                self.call(self.last_line())
            };
            let number = self.lines_read;
            return Ok(Some(
                call.map_err(|cause| format!("line {number} is not a call: {cause}")),
            ));
        }
    }

    /// The line that was read last.
    pub fn last_line(&self) -> &[u8] {
        let unmarked = self.line.strip_prefix("\u{feff}".as_bytes());
        unmarked.unwrap_or(&self.line)
    }

    /// Whether the writer may be waiting for answers before it sends more.
    pub fn would_wait(&self) -> bool {
        !self.input.buffer().trim_ascii_start().contains(&b'\n')
    }

    fn call(&self, line: &[u8]) -> Result<(Call, Memory), String> {
        let expected = r#"expected one object a line, like {"tool": …, "arguments": …}"#;
        let parsed = json::parse(line).map_err(|error| match error {
            JsonError::Malformed { .. } => format!("{error}; {expected}"),
            JsonError::DuplicateKey { .. }
            | JsonError::TooDeep
            | JsonError::TooManyValues
            | JsonError::NumberTooLarge { .. } => error.to_string(),
        });
        let Value::Object(mut members) = parsed? else {
            return Err(expected.into());
        };
        check_keys(&members)?;
        let arguments = members.remove("arguments").filter(|it| !it.is_null());
        let arguments = arguments.unwrap_or_else(|| Map::new().into());
        let memory = members.remove("memory").unwrap_or_default();
        let memory = Option::<Memory>::deserialize(memory).map_err(
            |_| r#"`memory` must be like {"labels": ["NAME"], "values": {"SOURCE": ["TEXT"]}}"#,
        )?;
        let mut name = |key: &str| match members.remove(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(name)) if !name.trim().is_empty() => Ok(Some(name)),
            Some(_) => Err(format!("`{key}` must be text that is not blank")),
        };
        let call = match (name("tool")?, name("method")?.filter(|it| it != TOOLS_CALL)) {
            (Some(tool), None) => Call::tool(tool, arguments),
            (None, Some(method)) => Call::method(method, arguments),
            (Some(_), Some(_)) | (None, None) => {
                return Err("it must name a `tool`, or else another `method`".into());
            }
        };
        let call = Call {
            agent: name("agent")?.unwrap_or_else(|| self.agent.clone()),
            server: name("server")?.or_else(|| self.server.clone()),
            session: name("session")?,
            cwd: name("cwd")?,
            ..call
        };
        Ok((call, memory.unwrap_or_default()))
    }
}

/// Other keys may ride along, as in the output of `holds list`, unless one may be meant as ours.
fn check_keys(members: &Map<String, Value>) -> Result<(), String> {
    let is_suspect = |key: &str, value: &Value| {
        KEYS.iter().any(|known| text::looks_like(key, known))
            || (value.is_object() && !KEYS.contains(&key) && !members.contains_key("arguments"))
    };
    match members.iter().find(|(key, value)| is_suspect(key, value)) {
        None => Ok(()),
        Some((key, _)) => Err(format!(
            "it has the key `{}`; use {}",
            text::clip(key, 80),
            KEYS.join(", ")
        )),
    }
}
