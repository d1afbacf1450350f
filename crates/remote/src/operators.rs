//! What an operator can do to a remote gate.

use std::time::Duration;

use portcullis_gate_core::Digest;
use portcullis_gate_core::hold::HoldState;
use serde::{Deserialize, Serialize};

use crate::wire::{Empty, is_id};
use crate::{Client, RemoteError};

/// What a key may do. Each role of an operator includes the ones before it, and none includes an
/// agent's.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Proposes calls.
    Agent,
    /// Reads holds, receipts and metrics.
    Viewer,
    /// Also answers holds.
    Approver,
    /// Also stops agents, revokes capabilities and accepts changed tools.
    Administrator,
}

impl Role {
    /// Its name in commands and output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Viewer => "viewer",
            Self::Approver => "approver",
            Self::Administrator => "administrator",
        }
    }
}

/// Whose key a request came with.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Identity {
    /// The operator.
    pub name: String,
    /// What the key may do.
    pub role: Role,
}

/// What goes with an approval or a denial.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// For the agent.
    pub note: Option<String>,
}

/// A hold after an answer.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Answered {
    /// The hold.
    pub id: String,
    /// It stays pending while it needs more approvals.
    pub state: HoldState,
}

/// A change of the emergency stop.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// The agent; all of them if absent.
    pub agent: Option<String>,
    /// Whether to pull it or lift it.
    pub stopped: bool,
}

/// The emergency stops in force.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Stops {
    /// Whether all agents are stopped.
    pub all: bool,
    /// The agents that are stopped by name.
    pub agents: Vec<String>,
}

impl FromIterator<Option<String>> for Stops {
    fn from_iter<I: IntoIterator<Item = Option<String>>>(stops: I) -> Self {
        let stops: Vec<_> = stops.into_iter().collect();
        Self {
            all: stops.contains(&None),
            agents: stops.into_iter().flatten().collect(),
        }
    }
}

/// A capability link to revoke, with all that descends from it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    /// The link's id.
    pub link: Digest,
}

/// A changed tool definition to pin.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The server; empty if it has no name.
    pub server: String,
    /// The tool.
    pub tool: String,
    /// The digest of the definition that the operator saw.
    pub definition: Digest,
}

impl Client {
    /// The operator whose key this client has.
    pub fn identity(&self) -> Result<Identity, RemoteError> {
        self.get("/v1/operator")
    }

    /// Approves or denies a hold.
    pub fn answer(
        &self,
        hold: &str,
        approve: bool,
        note: Option<String>,
    ) -> Result<Answered, RemoteError> {
        let hold = hold.trim();
        if !is_id(hold) {
            return Err(RemoteError::Refused {
                status: 404,
                message: "there is no such hold".into(),
            });
        }
        let answer = if approve { "approve" } else { "deny" };
        let path = format!("/v1/holds/{hold}/{answer}");
        self.post(&path, &Note { note }, Duration::ZERO)
    }

    /// Pulls or lifts the emergency stop.
    pub fn set_stopped(&self, stop: &Stop) -> Result<Stops, RemoteError> {
        self.post("/v1/stops", stop, Duration::ZERO)
    }

    /// Revokes a capability link.
    pub fn revoke(&self, link: Digest) -> Result<(), RemoteError> {
        self.post("/v1/revocations", &Revocation { link }, Duration::ZERO)
            .map(|Empty {}| ())
    }

    /// Pins a changed tool definition.
    pub fn accept(&self, acceptance: &Acceptance) -> Result<(), RemoteError> {
        self.post("/v1/pins", acceptance, Duration::ZERO)
            .map(|Empty {}| ())
    }
}
