//! The life of a held call, as one pure state machine.

use serde::{Deserialize, Serialize};

use crate::signing::PublicKey;
use crate::{Digest, Millis, Review, Risk};

/// How long an approved call may take to be repeated and released.
pub const APPROVAL_LIFETIME: Millis = 10 * 60 * 1000;

/// A call that waits for people.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Hold {
    /// The state after the last event. [`Hold::state_at`] also accounts for time.
    pub state: HoldState,
    /// Who asked, and so cannot approve.
    pub requester: Requester,
    /// Every reason that it is held. Each must be met.
    pub grounds: Vec<Ground>,
    /// The distinct keys that have approved.
    pub approved_by: Vec<PublicKey>,
    /// When it lapses, if still pending or approved.
    pub expires_at: Millis,
}

/// Where a hold stands.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldState {
    /// It waits for approvals.
    Pending,
    /// Every ground is met, and the call may be released once.
    Approved,
    /// An operator said no.
    Denied,
    /// Nobody answered, or the approval was not used, in time.
    Expired,
    /// The caller withdrew it.
    Cancelled,
    /// It was approved and released.
    Used,
    /// It was handed to a coding agent's own prompt. That is not an approval.
    Delegated,
}

/// What can happen to a hold.
#[derive(Clone, Copy, Debug)]
pub enum HoldEvent<'a> {
    /// An operator, whose signature has been checked, says yes.
    Approve(&'a Operator),
    /// An operator says no.
    Deny,
    /// The caller withdraws the call.
    Cancel,
    /// The gate lets the call go.
    Release,
    /// The gate hands the question to the host's own prompt.
    Delegate,
}

/// Why an event does not apply.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum HoldError {
    /// The hold is in another state.
    #[error("the hold is {}", .0.name())]
    WrongState(HoldState),
    /// The operator is the agent that asked.
    #[error("the requester cannot approve its own call")]
    OwnRequest,
    /// No ground accepts this operator.
    #[error("this key is not among the hold's approvers")]
    NotAnApprover,
    /// One key counts once.
    #[error("this key has already approved the hold")]
    AlreadyApproved,
    /// Some ground needs an answer from the gate's own operators.
    #[error("the hold has a ground that only an operator can meet")]
    NotDelegable,
}

/// The agent behind a held call.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Requester {
    /// Its name.
    pub agent: String,
    /// The holder keys of its capability.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<PublicKey>,
}

/// A person who can answer holds.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Operator {
    /// What they are called.
    pub name: String,
    /// What they sign with.
    pub key: PublicKey,
}

/// Who must approve.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Quorum {
    /// Who counts. If empty, any operator that the gate knows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Operator>,
    /// How many distinct keys.
    pub required: usize,
}

/// One reason that a call is held.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Ground {
    /// What kind of thing holds it.
    pub kind: GroundKind,
    /// The capability link that the rule or limit is in, if not the policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Digest>,
    /// The id of the rule or limit.
    pub id: String,
    /// The digest of its content, so that an approval does not outlive an edit of it.
    pub fingerprint: Digest,
    /// For people; it quotes no argument value.
    pub reason: String,
    /// Its risk and quorum.
    pub review: Review,
}

/// What kind of thing holds a call.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroundKind {
    /// A rule.
    Rule,
    /// A limit that the call would exceed.
    Limit,
    /// A tool whose definition has changed.
    Pin,
}

impl Hold {
    /// A new, pending hold.
    pub fn new(requester: Requester, grounds: Vec<Ground>, expires_at: Millis) -> Self {
        Self {
            state: HoldState::Pending,
            requester,
            grounds,
            approved_by: Vec::new(),
            expires_at,
        }
    }

    /// Where it stands at `now`.
    pub fn state_at(&self, now: Millis) -> HoldState {
        if self.state.is_open() && now >= self.expires_at {
            HoldState::Expired
        } else {
            self.state
        }
    }

    /// The hold after `event`.
    pub fn step(&self, event: HoldEvent<'_>, now: Millis) -> Result<Self, HoldError> {
        let (from, to) = match event {
            HoldEvent::Approve(_) => (HoldState::Pending, HoldState::Pending),
            HoldEvent::Deny => (HoldState::Pending, HoldState::Denied),
            HoldEvent::Cancel => (HoldState::Pending, HoldState::Cancelled),
            HoldEvent::Delegate => (HoldState::Pending, HoldState::Delegated),
            HoldEvent::Release => (HoldState::Approved, HoldState::Used),
        };
        if self.state_at(now) != from {
            return Err(HoldError::WrongState(self.state_at(now)));
        }
        match event {
            HoldEvent::Approve(operator) => self.approve(operator, now),
            HoldEvent::Delegate if !self.grounds.iter().all(Ground::is_delegable) => {
                Err(HoldError::NotDelegable)
            }
            HoldEvent::Deny | HoldEvent::Cancel | HoldEvent::Delegate | HoldEvent::Release => {
                Ok(Self {
                    state: to,
                    ..self.clone()
                })
            }
        }
    }

    fn approve(&self, operator: &Operator, now: Millis) -> Result<Self, HoldError> {
        if operator.name == self.requester.agent || self.requester.keys.contains(&operator.key) {
            return Err(HoldError::OwnRequest);
        }
        if self.approved_by.contains(&operator.key) {
            return Err(HoldError::AlreadyApproved);
        }
        if !self
            .grounds
            .iter()
            .any(|ground| ground.review.quorum.accepts(&operator.key))
        {
            return Err(HoldError::NotAnApprover);
        }
        let mut next = self.clone();
        next.approved_by.push(operator.key);
        if next
            .grounds
            .iter()
            .all(|ground| ground.review.quorum.missing(&next.approved_by) == 0)
        {
            next.state = HoldState::Approved;
            next.expires_at = now.saturating_add(APPROVAL_LIFETIME);
        }
        Ok(next)
    }

    /// Whether its approvers were shown each of these grounds.
    pub fn covers(&self, grounds: &[Ground]) -> bool {
        grounds
            .iter()
            .all(|ground| self.grounds.iter().any(|shown| shown.same_as(ground)))
    }

    /// The highest risk among its grounds.
    pub fn risk(&self) -> Risk {
        self.grounds
            .iter()
            .map(|ground| ground.review.risk)
            .max()
            .unwrap_or_default()
    }
}

impl HoldState {
    /// Whether the call may still come to run.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }

    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Denied => "denied",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
            Self::Used => "used",
            Self::Delegated => "delegated",
        }
    }
}

impl Default for Quorum {
    fn default() -> Self {
        Self {
            approvers: Vec::new(),
            required: 1,
        }
    }
}

impl Quorum {
    /// Whether this key counts.
    pub fn accepts(&self, key: &PublicKey) -> bool {
        self.approvers.is_empty() || self.approvers.iter().any(|approver| approver.key == *key)
    }

    /// How many more approvals it needs, given these distinct keys.
    pub fn missing(&self, approved_by: &[PublicKey]) -> usize {
        self.required
            .saturating_sub(approved_by.iter().filter(|key| self.accepts(key)).count())
    }
}

impl Ground {
    /// Whether an approval of one is an approval of the other.
    pub fn same_as(&self, other: &Self) -> bool {
        (
            self.kind,
            self.link,
            &self.id,
            self.fingerprint,
            &self.review.quorum,
        ) == (
            other.kind,
            other.link,
            &other.id,
            other.fingerprint,
            &other.review.quorum,
        )
    }

    /// Whether whoever sits at the host's prompt may answer it.
    pub fn is_delegable(&self) -> bool {
        self.kind == GroundKind::Rule
            && self.link.is_none()
            && self.review.quorum == Quorum::default()
    }
}
