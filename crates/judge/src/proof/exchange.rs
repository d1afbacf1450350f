//! What `portcullis` asks of `portcullis-prove`, and what comes back. Each is one JSON document.

use std::collections::BTreeMap;

use portcullis_gate_core::paths::Folders;
use portcullis_gate_core::{Call, Effect, Memory, Millis, PolicySource, TOOLS_CALL};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lint::Lint;

/// A question, with everything that its answer depends on.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// [`super::FORMAT_VERSION`].
    pub version: u32,
    /// What is asked.
    pub question: Question,
    /// A `tools/list` result. Without one, a tool can have any name and any arguments.
    pub tools: Option<String>,
    /// Which calls it is asked about.
    pub setting: Setting,
    /// The time that each finding may take.
    pub timeout_ms: u64,
}

/// The things that the prover can be asked.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Does each of the policy's claims hold?
    Claims(PolicySource),
    /// Does the policy allow every call that this tool's schema admits?
    Tool(PolicySource, String),
    /// Does the second let through anything that the first does not?
    Diff(Grant, Grant),
    /// Which rules never match, are shadowed or override a deny?
    Lint(PolicySource),
}

/// One side of a comparison.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// A gate's policy.
    Policy(PolicySource),
    /// The rules of each link of a capability.
    Chain(Vec<PolicySource>),
}

/// What an answer takes as given.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    /// Where the policy's paths start.
    pub folders: Folders,
    /// The one agent, if it is not about all.
    pub agent: Option<String>,
    /// The one server, if it is not about all.
    pub server: Option<String>,
}

/// The prover's answer.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Report {
    /// The solver's name and version.
    pub solver: String,
    /// One for each claim, or for each difference.
    pub findings: Vec<Finding>,
    /// For each proven finding, the SMT-LIB queries that were unsatisfiable.
    pub queries: BTreeMap<String, Vec<String>>,
    /// The answer to [`Question::Lint`].
    pub lints: Vec<Lint>,
}

/// How a statement stands.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It holds of every call.
    Proven,
    /// The gate's own decision of a concrete call breaks it.
    Refuted,
    /// There is no call that it could be about.
    Vacuous,
    /// Neither was shown.
    Unknown,
}

impl Status {
    /// Its name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Refuted => "refuted",
            Self::Vacuous => "vacuous",
            Self::Unknown => "unknown",
        }
    }
}

/// How a new policy lies against an old one.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    /// They decide every call alike.
    Equivalent,
    /// It lets nothing new through, and stops something that passed.
    Stricter,
    /// It lets nothing new through; whether it stops anything more is not known.
    NoLooser,
    /// It lets something new through.
    Looser,
}

/// One line of output.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Finding {
    /// The claim's id, the tool's name, or `diff`.
    pub id: String,
    /// How it stands.
    pub status: Status,
    /// The call that breaks it.
    pub counterexample: Option<Example>,
    /// One sentence, with the cause of an unknown. It can quote a server's text.
    pub summary: String,
    /// The calls that must come before the counterexample, for a statement about totals.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Step>,
    /// For a comparison, how the new side lies against the old.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<Relation>,
    /// For a comparison, what the old side decides of the counterexample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Effect>,
    /// For a comparison, what the new side decides of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Effect>,
    /// What a proof does not cover.
    #[serde(default)]
    pub outside: Vec<String>,
}

impl Finding {
    /// A finding with no call to show.
    pub fn new(id: &str, status: Status, summary: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            status,
            counterexample: None,
            summary: summary.into(),
            history: Vec::new(),
            relation: None,
            before: None,
            after: None,
            outside: Vec::new(),
        }
    }
}

/// One call, made several times at one moment.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Step {
    /// How long after the first step.
    pub at_ms: Millis,
    /// How often.
    pub times: u64,
    /// The call.
    pub call: Example,
}

/// A call, as a line of `check` input.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Example {
    /// The tool, for a tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The method, for any other request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Its arguments.
    pub arguments: Value,
    /// The agent, unless it is the local one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The server, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The session, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// What is remembered of the session.
    #[serde(default, skip_serializing_if = "Memory::is_empty")]
    pub memory: Memory,
}

impl From<&Call> for Example {
    fn from(call: &Call) -> Self {
        Self {
            tool: call.tool.clone(),
            method: Some(call.method.clone()).filter(|method| method != TOOLS_CALL),
            arguments: call.arguments.clone(),
            agent: Some(call.agent.clone()).filter(|agent| agent != Call::LOCAL_AGENT),
            server: call.server.clone(),
            session: call.session.clone(),
            memory: Memory::default(),
        }
    }
}
