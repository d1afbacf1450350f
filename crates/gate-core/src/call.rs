//! What an agent proposes, and the actions that it implies.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The method of a tool call.
pub const TOOLS_CALL: &str = "tools/call";

/// One proposed call.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Call {
    /// Who proposes it, as the gate's configuration or a credential names them.
    pub agent: String,
    /// Where it would go, if that has a name.
    pub server: Option<String>,
    /// The session that the host or application names.
    pub session: Option<String>,
    /// [`TOOLS_CALL`], or another method such as `resources/read`.
    pub method: String,
    /// The tool, for a tool call.
    pub tool: Option<String>,
    /// A tool's arguments, or another method's params.
    pub arguments: Value,
    /// The folder that relative paths start from, where the host declares it.
    pub cwd: Option<String>,
}

impl Call {
    /// The agent's name when nothing else gives one.
    pub const LOCAL_AGENT: &str = "local";

    /// A tool call by the local agent.
    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self {
            tool: Some(name.into()),
            ..Self::method(TOOLS_CALL, arguments)
        }
    }

    /// A request other than a tool call, by the local agent.
    pub fn method(method: impl Into<String>, params: Value) -> Self {
        Self {
            agent: Self::LOCAL_AGENT.into(),
            server: None,
            session: None,
            method: method.into(),
            tool: None,
            arguments: params,
            cwd: None,
        }
    }

    /// The tool, or else the method.
    pub fn name(&self) -> &str {
        self.tool.as_deref().unwrap_or(&self.method)
    }
}

/// The kinds of thing that a call can do.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    /// Reads the file at `path`.
    Read,
    /// Creates, changes or removes the file at `path`.
    Write,
    /// Reaches the network at `url`.
    Fetch,
    /// Runs a program.
    Run,
    /// Sends a statement to a database.
    Query,
}

impl ActionKind {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Read, Self::Write, Self::Fetch, Self::Run, Self::Query];

    /// Its name in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Fetch => "fetch",
            Self::Run => "run",
            Self::Query => "query",
        }
    }
}

/// One thing that a call would do.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Action {
    /// Which rules apply to it.
    pub kind: ActionKind,
    /// What those rules test. A field that could not be worked out is absent.
    pub arguments: Value,
}

/// What one decision is about: a call itself, or one of its actions.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// The call, which also gives an action its agent and server.
    pub call: &'a Call,
    /// The action, if the subject is not the call itself.
    pub action: Option<&'a Action>,
}

impl<'a> Subject<'a> {
    /// The value that `args` refers to.
    pub fn arguments(&self) -> &'a Value {
        self.action
            .map_or(&self.call.arguments, |action| &action.arguments)
    }
}

impl<'a> From<&'a Call> for Subject<'a> {
    fn from(call: &'a Call) -> Self {
        Self { call, action: None }
    }
}
