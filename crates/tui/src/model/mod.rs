//! What passes between the source and the view. All text here is raw: the view escapes it.

mod policy;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

pub use policy::*;
use portcullis_capability::Terms;
use portcullis_gate::{Answer, GateStatus, Gauge};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::{Decimal, Digest, Effect, Millis, Risk};
use portcullis_receipt::event::{Decision, HoldId, Status};
use portcullis_receipt::place;
use portcullis_store::{Extent, HoldRecord, Order, Pin};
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
    /// The narrowest rules that would have allowed a held call.
    Propose(HoldId),
    /// Writes those rules into the policy.
    Amend(Amendment),
}

/// What the source tells the view. An error is a message for the operator.
#[derive(Clone, Debug)]
pub enum Update {
    /// The home has changed, or cannot be read.
    Pulse(Result<Pulse, String>),
    /// New totals.
    Figures(Figures),
    /// The reply to [`Request::Page`].
    Page(Query, Result<Page, String>),
    /// The reply to [`Request::Detail`].
    Detail(Result<Box<Detail>, String>),
    /// The reply to [`Request::Card`].
    Card(Result<Box<Card>, String>),
    /// The reply to [`Request::Propose`].
    Proposed(HoldId, Result<Box<Proposal>, String>),
    /// How one of the operator's actions ended.
    Done(Result<String, String>),
}

/// A stretch of the logs to search.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Query {
    /// The places not yet read, each range in one log.
    pub ranges: Vec<Range<u64>>,
    /// From which end.
    pub order: Order,
    /// How many receipts to look at.
    pub count: usize,
    /// What to keep.
    pub filter: Filter,
}

/// What a search has found.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Page {
    /// In the order asked for.
    pub rows: Vec<Row>,
    /// What is left of each range.
    pub rest: Vec<Range<u64>>,
}

/// What must be on screen at once.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Pulse {
    /// The receipts that each log has.
    pub logs: Vec<Extent>,
    /// The pending holds, oldest first.
    pub holds: Vec<Queued>,
    /// The emergency stops; `None` stands for all agents.
    pub stops: Vec<Option<String>>,
}

impl Pulse {
    /// How many receipts there have been.
    pub fn size(&self) -> u64 {
        self.logs.iter().map(|log| place::seq(log.places.end)).sum()
    }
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
    /// The shadows of the watched policies.
    pub shadows: Vec<Shadow>,
    /// The fleet's gates, if there are several.
    pub gates: Vec<Member>,
}

/// One gate of a fleet.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Member {
    /// What the store has of it.
    pub status: GateStatus,
    /// How its policies compare.
    pub standing: Standing,
}

/// How a gate's policies compare with the fleet's.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Standing {
    /// It enforces none.
    Idle,
    /// It has the same as most gates.
    Agrees,
    /// It has others, or no one set is the most common.
    Differs,
    /// One does not load.
    Broken,
}

impl Standing {
    /// Whether an operator should look at it.
    pub fn is_flagged(self) -> bool {
        matches!(self, Self::Differs | Self::Broken)
    }
}

/// A receipt as one line.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Row {
    /// Its place.
    pub seq: u64,
    /// The gate whose log it is in; empty where there is only one.
    pub gate: String,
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

impl Row {
    /// Rows are listed in the order of this.
    pub fn turn(&self) -> (Millis, u64) {
        (self.time, self.seq)
    }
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
    /// The labels that its session had.
    pub labels: Vec<String>,
    /// Where the values that the policy asked about came from.
    pub origins: Vec<Origin>,
}

/// A value of a call that the policy tests with `from`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Origin {
    /// The value.
    pub value: String,
    /// The trusted sources that had given it in this session.
    pub from: Vec<String>,
    /// Those that were asked, and had not.
    pub not_from: Vec<String>,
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
    /// The gate that held it; empty where there is only one.
    pub gate: String,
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
    /// Whether the receipt before it is not in the store, so that their link cannot be checked.
    pub follows_gap: bool,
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
