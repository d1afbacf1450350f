//! What each host sends, as a prompt, a call or an outcome.

use std::io;

use portcullis_gate_core::Call;
use portcullis_gate_core::json::{self, JsonError};
use portcullis_receipt::event::Status;
use portcullis_remote::wire::Prompt;
use serde_json::{Map, Value, json};

use super::MAX_PAYLOAD;
use super::prompt::{Transcript, own_words};
use super::returned::Returned;
use crate::Host;

/// Why a payload was refused. The messages quote none of it, since they go into a receipt.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is larger than {} MiB", MAX_PAYLOAD >> 20)]
    TooLarge,
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("`{0}` is missing, blank or of the wrong type")]
    Field(&'static str),
    #[error("its event is not one that the gate takes from this host")]
    Event,
}

pub(super) struct Payload {
    pub event: Event,
    pub place: Place,
}

pub(super) enum Event {
    /// What the user typed, if it was the user.
    Prompt(Option<Prompt>),
    Before(Request),
    After(Report),
}

pub(super) struct Report {
    pub key: String,
    pub status: Status,
    /// Present if the call succeeded.
    pub returned: Option<Returned>,
}

pub(super) struct Request {
    pub call: Call,
    /// What the host's report of the outcome will be known by.
    pub key: String,
    /// Whether the host says that the call goes to a server which no proxy from its settings starts.
    pub is_foreign: bool,
    /// Where the user's prompts are, if the host has no event that tells of only those.
    pub transcript: Option<Transcript>,
}

impl Request {
    /// The prompts that must be noted before the call is decided.
    pub fn prompts(&self) -> impl Iterator<Item = Prompt> {
        let texts = self.transcript.iter().flat_map(Transcript::prompts);
        texts.map(|text| Prompt {
            text,
            session: self.call.session.clone(),
        })
    }
}

/// What a payload says of where the agent works.
pub(super) struct Place {
    pub cwd: Option<String>,
    pub roots: Vec<String>,
    pub permission_mode: Option<String>,
}

/// What an event is about.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Subject {
    Tool,
    /// Cursor has events of their own for these two.
    CursorShell,
    CursorMcp,
}

struct Fields(Map<String, Value>);

impl Payload {
    pub fn read(host: Host, bytes: &[u8]) -> Result<Self, Fault> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if bytes.trim_ascii().is_empty() {
            return Err(Fault::Empty);
        }
        let Value::Object(members) = json::parse(bytes)? else {
            return Err(Fault::NotAnObject);
        };
        let mut fields = Fields(members);
        let (session, place) = (fields.session(host)?, fields.place()?);
        if fields.is_prompt(host)? {
            let event = Event::Prompt(fields.prompt(session)?);
            return Ok(Self { event, place });
        }
        let (subject, ended) = fields.event(host)?;
        let (tool, arguments) = fields.take_tool(subject)?;
        // Some hosts give a call no id, and then its own content must do.
        let id = fields
            .text(&["tool_use_id"])?
            .filter(|_| subject == Subject::Tool);
        let id = id.unwrap_or_else(|| format!("{tool} {}", json::canonical(&arguments)));
        let key = json!([host.name(), session, id]).to_string();
        if let Some(status) = ended {
            let returned = (status == Status::Ok).then(|| Returned {
                host,
                is_mcp: tool.starts_with("mcp__"),
                payload: fields.0,
            });
            let event = Event::After(Report {
                key,
                status,
                returned,
            });
            return Ok(Self { event, place });
        }
        let (server, tool) = fields.server_and_tool(host, subject, tool)?;
        // Relative paths on another machine start in no folder of this one.
        let is_remote = fields.0.get("tool_target_is_remote") == Some(&Value::Bool(true));
        let cwd = if is_remote {
            Some(String::new())
        } else {
            place.cwd.clone()
        };
        let call = Call {
            server,
            session,
            cwd,
            ..Call::tool(tool, arguments)
        };
        Ok(Self {
            event: Event::Before(Request {
                call,
                key,
                is_foreign: fields.is_foreign(host),
                transcript: fields.transcript(host)?,
            }),
            place,
        })
    }
}

impl Fields {
    /// The first of these members that is there and not blank.
    fn text(&self, names: &[&'static str]) -> Result<Option<String>, Fault> {
        for name in names {
            match self.0.get(*name) {
                Some(Value::String(text)) if !text.is_empty() => return Ok(Some(text.clone())),
                None | Some(Value::Null | Value::String(_)) => {}
                Some(_) => return Err(Fault::Field(name)),
            }
        }
        Ok(None)
    }

    fn session(&self, host: Host) -> Result<Option<String>, Fault> {
        // Copilot gives each sub-agent a new session, in which it would be rid of its parent's
        // labels. A call with no session has all of the agent's.
        if host == Host::Copilot && self.is_from_subagent()? {
            return Ok(None);
        }
        self.text(&["session_id", "sessionId", "conversation_id"])
    }

    fn is_from_subagent(&self) -> Result<bool, Fault> {
        Ok(self.text(&["agent_id", "parentAgentId"])?.is_some())
    }

    fn is_prompt(&self, host: Host) -> Result<bool, Fault> {
        Ok(match self.text(&["hook_event_name"])? {
            Some(name) => host.prompt_event() == Some(&name),
            None => {
                let has = |name| self.0.contains_key(name);
                host == Host::Copilot && has("prompt") && !has("toolName") && !has("tool_name")
            }
        })
    }

    fn prompt(&self, session: Option<String>) -> Result<Option<Prompt>, Fault> {
        let text = self.text(&["prompt"])?.unwrap_or_default();
        let is_own = session.is_some() && !self.is_from_subagent()?;
        let text = own_words(&text).filter(|_| is_own).map(Into::into);
        Ok(text.map(|text| Prompt { text, session }))
    }

    fn transcript(&self, host: Host) -> Result<Option<Transcript>, Fault> {
        if host != Host::ClaudeCode {
            return Ok(None);
        }
        let named = self
            .text(&["transcript_path"])?
            .zip(self.text(&["prompt_id"])?);
        Ok(named.map(|(path, turn)| Transcript {
            path: path.into(),
            turn,
        }))
    }

    /// What the event is about, and how the call ended if it has.
    fn event(&self, host: Host) -> Result<(Subject, Option<Status>), Fault> {
        use Host::{ClaudeCode, Codex, Copilot, Cursor, Gemini, OpenClaw};

        let name = self.text(&["hook_event_name"])?;
        Ok(match (host, name.as_deref()) {
            // Copilot names no event when its hooks are spelled in camel case.
            (Copilot, None)
                if self.0.contains_key("toolResult") || self.0.contains_key("error") =>
            {
                (Subject::Tool, Some(self.status()))
            }
            (_, None)
            | (ClaudeCode | Codex | Copilot, Some("PreToolUse"))
            | (Cursor, Some("preToolUse"))
            | (Gemini, Some("BeforeTool"))
            | (OpenClaw, Some("before_tool_call")) => (Subject::Tool, None),
            (ClaudeCode | Codex | Copilot, Some("PostToolUse"))
            | (Cursor, Some("postToolUse"))
            | (Gemini, Some("AfterTool"))
            | (OpenClaw, Some("after_tool_call")) => (Subject::Tool, Some(self.status())),
            (ClaudeCode | Copilot, Some("PostToolUseFailure"))
            | (Cursor, Some("postToolUseFailure")) => {
                let interrupted = self.0.get("is_interrupt") == Some(&Value::Bool(true));
                (
                    Subject::Tool,
                    Some(if interrupted {
                        Status::Cancelled
                    } else {
                        Status::Error
                    }),
                )
            }
            (Cursor, Some("beforeShellExecution")) => (Subject::CursorShell, None),
            (Cursor, Some("beforeMCPExecution")) => (Subject::CursorMcp, None),
            (Cursor, Some("afterMCPExecution")) => (Subject::CursorMcp, Some(self.status())),
            (_, Some(_)) => return Err(Fault::Event),
        })
    }

    fn status(&self) -> Status {
        let within = |name, member| self.within(name, member);
        let is_set = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
        let errors = [
            self.0.get("error"),
            within("tool_response", "error"),
            within("tool_response", "isError"),
        ];
        let kinds = [
            within("toolResult", "resultType"),
            within("tool_result", "result_type"),
        ];
        if errors.into_iter().flatten().any(is_set)
            || kinds.into_iter().flatten().any(|kind| kind != "success")
        {
            Status::Error
        } else {
            Status::Ok
        }
    }

    fn take_tool(&mut self, subject: Subject) -> Result<(String, Value), Fault> {
        if subject == Subject::CursorShell {
            let command = self.text(&["command"])?.ok_or(Fault::Field("command"))?;
            return Ok(("Shell".into(), json!({ "command": command })));
        }
        let tool = self
            .text(&["tool_name", "toolName"])?
            .ok_or(Fault::Field("tool_name"))?;
        let given = self
            .0
            .remove("tool_input")
            .or_else(|| self.0.remove("toolArgs"));
        let arguments = match given {
            // Some hosts send the arguments as JSON text, and a tool with free-form input gets plain text.
            Some(Value::String(text)) if text.trim_start().starts_with('{') => {
                json::parse(text.as_bytes())?
            }
            Some(Value::String(text)) => json!({ "input": text }),
            Some(arguments @ Value::Object(_)) => arguments,
            _ => return Err(Fault::Field("tool_input")),
        };
        Ok((tool, arguments))
    }

    /// An MCP tool is named `mcp__SERVER__TOOL` wherever the host tells the two apart. Its bare
    /// name would fall under the rules for a built-in tool of that name.
    fn server_and_tool(
        &self,
        host: Host,
        subject: Subject,
        tool: String,
    ) -> Result<(Option<String>, String), Fault> {
        let qualified =
            |server: &str, tool: &str| (Some(server.to_owned()), format!("mcp__{server}__{tool}"));
        match host {
            Host::Cursor if subject == Subject::CursorMcp => {
                Ok(match self.text(&["mcp_server_name"])? {
                    Some(server) => qualified(&server, &tool),
                    None => (None, format!("mcp____{tool}")),
                })
            }
            Host::Gemini => {
                let Some(context) = self.0.get("mcp_context").filter(|it| !it.is_null()) else {
                    return Ok((None, tool));
                };
                let text = |name| {
                    context
                        .get(name)
                        .and_then(Value::as_str)
                        .ok_or(Fault::Field("mcp_context"))
                };
                Ok(qualified(text("server_name")?, text("tool_name")?))
            }
            Host::ClaudeCode | Host::Codex => {
                let stated = self.within("mcp_server", "name").and_then(Value::as_str);
                let parts = tool
                    .strip_prefix("mcp__")
                    .and_then(|rest| rest.split_once("__"));
                // With a second separator, either could be the one that ends the server's name.
                let parts =
                    parts.filter(|(_, tool)| !tool.contains("__") && !tool.starts_with('_'));
                let server = stated.or(parts.map(|(server, _)| server));
                Ok((server.map(Into::into), tool))
            }
            Host::Cursor | Host::Copilot | Host::OpenClaw => Ok((None, tool)),
        }
    }

    fn is_foreign(&self, host: Host) -> bool {
        let lacks_gate =
            |command: &Value| !command.as_str().is_some_and(|it| it.contains("portcullis"));
        match host {
            // A flag, a plugin or a sub-agent can bring a server of the same name.
            Host::ClaudeCode => self.within("mcp_server", "source").is_some_and(|source| {
                !matches!(source.as_str(), Some("user" | "project" | "local"))
            }),
            Host::Gemini => self.within("mcp_context", "command").is_none_or(lacks_gate),
            Host::Cursor => self.0.get("command").is_none_or(lacks_gate),
            Host::Codex | Host::Copilot | Host::OpenClaw => false,
        }
    }

    fn within(&self, name: &str, member: &str) -> Option<&Value> {
        self.0.get(name)?.get(member)
    }

    fn place(&self) -> Result<Place, Fault> {
        let listed = self.0.get("workspace_roots").and_then(Value::as_array);
        let listed = listed.into_iter().flatten().filter_map(Value::as_str);
        Ok(Place {
            cwd: self.text(&["cwd"])?,
            roots: listed.map(Into::into).collect(),
            permission_mode: self.text(&["permission_mode"])?,
        })
    }
}
