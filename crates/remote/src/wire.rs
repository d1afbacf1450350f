//! The bodies of the decisions API.

pub use portcullis_gate::Cause;
use portcullis_gate_core::{Call, Digest, Effect, Millis};
use portcullis_receipt::event::Status;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// The header that carries a capability's proof of possession.
pub const POSSESSION_HEADER: &str = "portcullis-possession";
/// The header in which an application names the session of an MCP request.
pub const SESSION_HEADER: &str = "portcullis-session";
/// How every API key starts.
pub const KEY_PREFIX: &str = "pck_";
/// The longest that one request waits on a hold, in milliseconds.
pub const MAX_WAIT_MS: u64 = 50_000;

/// A call put before the gate. The agent is named by the request's credentials.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The caller's name for this decision. Without one, the gate makes one up.
    pub id: Option<String>,
    /// The tool, for a tool call.
    pub tool: Option<String>,
    /// The method, for any other request.
    pub method: Option<String>,
    /// A tool's arguments, or another method's params.
    pub arguments: Option<Value>,
    /// Where the call would go.
    pub server: Option<String>,
    /// The application's session.
    pub session: Option<String>,
    /// The folder that relative paths start from.
    pub cwd: Option<String>,
    /// Whether a hold may be handed to the host's own prompt, while no console is open.
    #[serde(default)]
    pub may_delegate: bool,
}

impl Request {
    /// The request for a call. Its `agent` is not sent.
    pub fn of(call: Call) -> Self {
        Self {
            method: call.tool.is_none().then_some(call.method),
            tool: call.tool,
            arguments: Some(call.arguments),
            server: call.server,
            session: call.session,
            cwd: call.cwd,
            ..Self::default()
        }
    }
}

/// The gate's answer.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Reply {
    /// Names the decision in the routes that wait, cancel and report.
    pub id: String,
    /// Only an allow lets the call run.
    #[serde(deserialize_with = "effect")]
    pub decision: Effect,
    /// The deciding rule or limit.
    pub rule: Option<String>,
    /// Why.
    pub reason: String,
    /// For a hold or a deny, what to tell the model.
    pub message: Option<String>,
    /// For a deny, who or what said no.
    pub cause: Option<Cause>,
    /// What operators wrote with their answers.
    pub notes: Vec<String>,
    /// The receipt. It is absent only from a denial for which none could be committed.
    pub receipt: Option<Digest>,
    /// The hold that the decision concerns.
    pub hold: Option<String>,
    /// For a hold, when it lapses.
    pub expires_at: Option<Millis>,
    /// Whether the hold was handed to the host's own prompt, which the caller must now show.
    pub delegated: bool,
    /// For a hold, whether an operator has a console open.
    #[serde(default)]
    pub attended: bool,
    /// For an allow, whether the policy takes values from this call's result, and from this caller.
    #[serde(default)]
    pub wants_result: bool,
}

/// How long to wait on a hold.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// At most [`MAX_WAIT_MS`].
    pub timeout_ms: u64,
}

/// How a released call ended.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    /// The ending.
    pub status: Status,
}

/// What the user asked of the agent.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// The user's own words, with nothing that a model, a tool or a document put there.
    pub text: String,
    /// The session that the agent's calls will name.
    pub session: Option<String>,
}

/// What the policy takes trusted values from, of what this caller may supply.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Sources {
    /// The user's prompts.
    pub prompts: bool,
    /// The results of some calls.
    pub results: bool,
}

/// The body of a request that has nothing to say, or of the reply to one that was carried out.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Empty {}

/// The body of every reply whose status is not 200.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Failure {
    /// What went wrong.
    pub error: String,
}

/// serde would also read an enum from `{"allow": null}`.
fn effect<'de, D: Deserializer<'de>>(from: D) -> Result<Effect, D::Error> {
    Effect::deserialize(String::deserialize(from)?.into_deserializer())
}

/// Whether `id` can name a decision.
pub fn is_id(id: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=128).contains(&id.len()) && id.bytes().all(is_plain)
}

/// What a capability's holder signs for an HTTP request. `target` is its path and query.
pub fn signed_call(method: &str, target: &str, body: &[u8]) -> Call {
    let digest = Digest::of(body).to_string();
    Call::method(format!("{method} {target}"), digest.into())
}
