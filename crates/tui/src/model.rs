//! What passes between the source and the view. All text here is raw: the view escapes it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use portcullis_capability::Terms;
use portcullis_gate::{Answer, Gauge};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::{Decimal, Digest, Effect, Millis, PolicySource, Risk};
use portcullis_receipt::event::{Decision, HoldId, Status};
use portcullis_store::{Enforcer, HoldRecord, LoadRecord, Pin};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Filter;
use crate::source::views::{exact_arguments, exact_calls};

/// What the view asks of the source.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// The rows among these receipts that pass a filter.
    Page(Query),
    /// All about one receipt.
    Detail(u64),
    /// All about one hold.
    Card(HoldId),
    /// Signs an answer to a hold.
    Answer {
        /// Which hold.
        hold: HoldId,
        /// Yes or no.
        answer: Answer,
        /// For the agent.
        note: String,
    },
    /// Pulls or lifts the emergency stop.
    Stop {
        /// Whose; everyone's if absent.
        agent: Option<String>,
        /// Whether to pull it.
        stopped: bool,
    },
    /// Pins the definition on offer.
    Accept(Pin),
    /// Revokes a capability link.
    Revoke(Digest),
}

/// What the source tells the view. An error is a message for the operator.
#[derive(Clone, Debug)]
pub enum Update {
    /// The home has changed, or cannot be read.
    Pulse(Result<Pulse, String>),
    /// New totals.
    Figures(Figures),
    /// The reply to [`Request::Page`].
    Page(Query, Result<Vec<Row>, String>),
    /// The reply to [`Request::Detail`].
    Detail(Result<Box<Detail>, String>),
    /// The reply to [`Request::Card`].
    Card(Result<Box<Card>, String>),
    /// How one of the operator's actions ended.
    Done(Result<String, String>),
}

/// A stretch of the log to search.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Query {
    /// Sequence numbers.
    pub range: Range<u64>,
    /// What to keep.
    pub filter: Filter,
}

/// What must be on screen at once.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Pulse {
    /// How many receipts there are.
    pub size: u64,
    /// The pending holds, oldest first.
    pub holds: Vec<Queued>,
    /// The emergency stops; `None` stands for all agents.
    pub stops: Vec<Option<String>>,
}

/// What costs more to read, and may lag a moment.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Figures {
    /// How often each decision was given.
    pub totals: BTreeMap<Effect, u64>,
    /// The watched policies.
    pub policies: Vec<Watched>,
    /// Their limits.
    pub limits: Vec<Meter>,
    /// The tools whose definitions have changed.
    pub changes: Vec<Change>,
}

/// A receipt as one line.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Row {
    /// Its place in the log.
    pub seq: u64,
    /// When.
    pub time: Millis,
    /// The decision, if it is one.
    pub effect: Option<Effect>,
    /// One word for what happened.
    pub kind: Cow<'static, str>,
    /// Who acted.
    pub agent: String,
    /// Where the call was going.
    pub server: String,
    /// The tool or method.
    pub tool: String,
    /// The deciding rule.
    pub rule: String,
    /// Why.
    pub reason: String,
}

/// A hold in the queue.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Queued {
    /// Its name.
    pub id: HoldId,
    /// The decision that opened it.
    pub row: Row,
    /// The highest risk among its grounds.
    pub risk: Risk,
    /// When it lapses.
    pub expires_at: Millis,
    /// How many have approved it so far.
    pub approvals: usize,
}

/// A decided call, with the values that its receipt commits to.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Judged {
    /// What the receipt says.
    pub decision: Decision,
    /// The arguments, or why they cannot be shown.
    #[serde(deserialize_with = "exact_arguments")]
    pub arguments: Result<Value, String>,
    /// The working folder.
    pub cwd: Option<String>,
    /// Each path that a symbolic link takes elsewhere, and where.
    pub redirects: BTreeMap<String, Option<String>>,
    /// The part of the reason that may quote values.
    pub detail: Option<String>,
    /// The capability behind it, from its root.
    pub chain: Vec<Link>,
}

/// One link of a capability.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Link {
    /// Its id.
    pub id: Digest,
    /// Whether it has been revoked.
    pub revoked: bool,
    /// Whom it is for and until when, unless the store has lost it.
    pub terms: Option<Terms>,
    /// Its rules and limits, in words.
    pub rules: Vec<String>,
}

/// A hold as a list shows it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Listed {
    /// The hold.
    pub record: HoldRecord,
    /// The call.
    pub call: Judged,
    /// The gate's time when it was read.
    pub now: Millis,
}

/// All that an operator needs to answer a hold.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Card {
    /// The hold.
    pub record: HoldRecord,
    /// Where it stands now.
    pub state: HoldState,
    /// The call.
    pub call: Judged,
    /// The change of definition that holds it, if one does.
    pub change: Option<Change>,
    /// The agent's calls just before, newest first, with their arguments if those are kept.
    #[serde(deserialize_with = "exact_calls")]
    pub before: Vec<(Row, Option<Value>)>,
}

/// One receipt in full.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Detail {
    /// Its line.
    pub row: Row,
    /// Its id.
    pub id: Digest,
    /// What is wrong with its signature or its links, if anything.
    pub fault: Option<String>,
    /// What it records.
    pub event: Value,
    /// The call, if it is a decision.
    pub call: Option<Judged>,
    /// How each test of the deciding rule came out.
    pub findings: Vec<String>,
    /// What became of the call.
    pub fate: Option<Fate>,
}

/// What became of a call.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Fate {
    /// It was denied.
    Refused,
    /// It was held, and the hold is now in this state.
    Held(HoldId, HoldState),
    /// It was released, and ended so after this long.
    Ended(Status, Millis),
    /// It was released, and no outcome is among this many later receipts.
    Unreported(u64),
}

/// A policy as it is on disk.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Watched {
    /// Its path or name.
    pub name: String,
    /// Whether it is a file, rather than built in.
    pub is_file: bool,
    /// Its digest, if it loads.
    pub digest: Option<Digest>,
    /// Each digest that it is known to have had.
    pub digests: Vec<Digest>,
    /// Why it does not load.
    pub mistakes: Vec<Mistake>,
    /// Whether it was deleted before the console opened, and nothing has asked for it since.
    pub retired: bool,
    /// Its text, as far as that could be read.
    pub source: PolicySource,
    /// Who enforces it.
    pub enforcers: Vec<Enforcer>,
    /// Its rules, in the order written.
    pub rules: Vec<RuleHits>,
    /// Its latest loads, newest first.
    pub loads: Vec<LoadRecord>,
    /// The prover's word on its claims.
    pub claims: Option<Analysis>,
    /// The prover's word on what the last reload newly lets through.
    pub loosened: Option<Analysis>,
}

/// A line in one of a policy's files.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Spot {
    /// The include, if not the policy's own file.
    pub include: Option<String>,
    /// From 1.
    pub line: usize,
}

/// One reason that a policy does not load.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Mistake {
    /// What is wrong, and where.
    pub message: String,
    /// Its line and column, unless the file could not be read.
    pub at: Option<(Spot, usize)>,
}

/// A rule, and how often it has decided.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct RuleHits {
    /// Its id.
    pub id: String,
    /// What it says.
    pub effect: Effect,
    /// Its priority.
    pub priority: i64,
    /// Where it is written.
    pub spot: Spot,
    /// Under any version of this policy.
    pub hits: u64,
}

/// A run of the prover.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Analysis {
    /// It has not ended.
    Running,
    /// What it found.
    Found(Vec<Finding>),
    /// Why it gave no answer.
    Failed(String),
}

/// One line of the prover's output.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Finding {
    /// The claim.
    pub id: String,
    /// `proven`, `refuted`, `vacuous` or `unknown`.
    pub status: String,
    /// In a sentence.
    pub summary: String,
    /// A call that shows it.
    #[serde(default)]
    pub counterexample: Option<Value>,
    /// What the proof does not cover.
    #[serde(default)]
    pub outside: Vec<String>,
}

/// A limit and its running totals.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Meter {
    /// The policy that it is in.
    pub policy: String,
    /// Its id.
    pub id: String,
    /// The argument that it adds up; it counts calls if absent.
    pub sum: Option<String>,
    /// The most that may pass in a window.
    pub max: Decimal,
    /// The window's length.
    pub per: Millis,
    /// What happens beyond that.
    pub over: Effect,
    /// Its totals, fullest first.
    pub gauges: Vec<Gauge>,
}

/// A tool whose definition is not the pinned one.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Change {
    /// Which tool, and both digests.
    pub pin: Pin,
    /// The pinned definition, as indented JSON.
    pub pinned: String,
    /// The definition on offer.
    pub offered: String,
}

impl Change {
    /// A name that covers the server, the tool and the definition on offer.
    pub fn id(&self) -> String {
        Digest::of_parts(&[self.pin.server.as_bytes(), &self.pin.offered.0]).short()
    }
}

/// A request to edit a policy.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// The policy's own file.
    pub policy: PathBuf,
    /// Its text, against which an edit of an include is checked.
    pub source: PolicySource,
    /// Where to put the cursor.
    pub spot: Spot,
    /// An earlier attempt to go on with.
    pub draft: Option<Draft>,
}

/// A copy of a policy's file, for an editor to work on.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    /// Where the copy is.
    pub path: PathBuf,
    /// What the file held when it was copied.
    pub original: String,
}

/// How an edit ended.
#[derive(Clone, Debug)]
pub enum Edited {
    /// With this message.
    Over(Result<String, String>),
    /// With text that does not load, for this reason. The policy is untouched.
    Rejected(Box<Edit>, String),
}
