//! Everything that a review's status rests on, as it is stored.

use std::collections::BTreeMap;

use portcullis_gate_core::Digest;
use serde::{Deserialize, Serialize};

use crate::answer::Severity;
use crate::error::{MergeError, Result};
use crate::github::{Snapshot, Thread};
use crate::process::Ending;
use crate::prompt::Stance;

pub(crate) const VERSION: u32 = 1;

/// What was gathered, as far as the run got.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Material {
    pub version: u32,
    /// The fault that ended the run early.
    pub halt: Option<String>,
    pub plan: Option<Plan>,
    pub runs: Vec<Run>,
    /// How many lines each file that a finding names has; null if there is no such file.
    pub lines: BTreeMap<String, Option<u64>>,
    pub pull_request: Option<Snapshot>,
}

/// What a complete review consists of.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Plan {
    pub diff: Digest,
    /// The commits' messages.
    pub log: Digest,
    pub threshold: Severity,
    pub runs: usize,
}

/// One run of one reviewer.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Run {
    /// Its place in the settings, from 1.
    pub reviewer: usize,
    pub stance: Stance,
    pub part: usize,
    pub token: String,
    /// Where its checkout was.
    pub folder: String,
    pub prompt: Digest,
    pub output: Digest,
    pub ending: Ending,
}

impl Material {
    pub fn into_threads(self) -> Vec<Thread> {
        let threads = self.pull_request.map(|seen| seen.unresolved);
        threads.unwrap_or_default()
    }
}

impl Run {
    pub fn name(&self) -> String {
        let mut name = format!("reviewer {}", self.reviewer);
        if self.stance == Stance::Adversarial {
            name += ", adversarial pass";
        }
        if self.part > 1 {
            name += &format!(", part {}", self.part);
        }
        name
    }

    /// A finding's file, as a path from the top of the repository.
    pub fn path_of<'a>(&self, file: &'a str) -> &'a str {
        let inside = file.strip_prefix(&self.folder);
        let inside = inside.and_then(|rest| rest.strip_prefix('/'));
        inside.unwrap_or(file).trim_start_matches("./")
    }
}

/// Texts by their digests.
#[derive(Debug, Default)]
pub(crate) struct Documents(BTreeMap<Digest, Vec<u8>>);

impl Documents {
    pub fn add(&mut self, bytes: impl Into<Vec<u8>>) -> Digest {
        let bytes = bytes.into();
        let digest = Digest::of(&bytes);
        self.0.insert(digest, bytes);
        digest
    }

    pub fn get(&self, digest: Digest) -> Result<&[u8]> {
        let bytes = self.0.get(&digest).map(Vec::as_slice);
        bytes.ok_or_else(|| MergeError::Store(format!("text {digest} is missing or altered")))
    }

    /// Each text behind its length, to be kept beside a receipt.
    pub fn pack(self) -> Vec<u8> {
        let mut packed = Vec::new();
        for bytes in self.0.into_values() {
            packed.extend((bytes.len() as u64).to_be_bytes());
            packed.extend(bytes);
        }
        packed
    }

    /// Digests are worked out again, so a text that was altered is not found.
    pub fn unpack(mut packed: &[u8]) -> Self {
        let mut documents = Self::default();
        while let Some((length, rest)) = packed.split_first_chunk()
            && let Ok(length) = usize::try_from(u64::from_be_bytes(*length))
            && let Some((bytes, rest)) = rest.split_at_checked(length)
        {
            documents.add(bytes);
            packed = rest;
        }
        documents
    }
}
