//! What a decision learned from the world, kept so that it can be made again.

use std::collections::BTreeMap;

use portcullis_actions::Recorded;
use portcullis_gate_core::paths::{Folders, Links, normalize};
use portcullis_gate_core::{Call, Digest, Memory, PathFacts, Policy, World};
use serde::{Deserialize, Serialize};

use crate::{Brief, Definition, Guarded, Standing};

/// The facts of one decision. They derive from argument values, and are as private as those.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Facts {
    /// The call's working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Where paths started.
    pub folders: Folders,
    /// The links that were met.
    #[serde(skip_serializing_if = "RecordedLinks::is_empty")]
    pub links: RecordedLinks,
    /// What the disk said when the call's actions were worked out.
    #[serde(skip_serializing_if = "Recorded::is_empty")]
    pub surroundings: Recorded,
    /// The session's labels, and those of the call's values that a source had given.
    #[serde(skip_serializing_if = "Memory::is_empty")]
    pub memory: Memory,
    /// What the built-in rules protected; left out of an allowed call's facts, to which it made no difference.
    pub guarded: Guarded,
    /// The proof that covered the call, or why none did, if the policy required one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Result<Digest, String>>,
    /// What the store said.
    pub standing: Standing,
}

impl Facts {
    /// The disk, as the decision saw it.
    pub fn paths(&self) -> PathFacts<'_> {
        PathFacts {
            links: &self.links,
            folders: &self.folders,
        }
    }

    /// The disk and the session, as the decision saw them.
    pub fn world(&self) -> World<'_> {
        World {
            paths: self.paths(),
            memory: Some(&self.memory),
        }
    }

    /// A call as the decision saw it, for deciding it again.
    pub fn brief<'a>(&'a self, call: &'a Call, policy: Result<&'a Policy, &'a str>) -> Brief<'a> {
        Brief {
            call,
            definition: &Definition::Unchecked,
            policy,
            capability: None,
            proof: self.proof.as_ref(),
            paths: self.paths(),
            memory: &self.memory,
            surroundings: &self.surroundings,
            guarded: &self.guarded,
        }
    }
}

/// The paths that did not resolve to themselves. Any other is free of links.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct RecordedLinks(BTreeMap<String, Option<String>>);

impl RecordedLinks {
    /// Notes what the disk said of a path.
    pub fn record(&mut self, absolute: &str, resolved: Option<&str>) {
        if resolved != Some(&normalize(absolute)) {
            self.0.insert(absolute.into(), resolved.map(Into::into));
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Links for RecordedLinks {
    fn resolve(&self, absolute: &str) -> Option<String> {
        self.0
            .get(absolute)
            .cloned()
            .unwrap_or_else(|| Some(normalize(absolute)))
    }
}
