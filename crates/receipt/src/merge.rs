//! What the merge gate's receipts record. Code, commands and reviewers' words are cited by digest.

use portcullis_gate_core::Digest;
use serde::{Deserialize, Serialize};

/// One run of the merge gate.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Review {
    /// How it ended.
    pub status: ReviewStatus,
    /// Why, in the gate's own words.
    pub grounds: Vec<String>,
    /// The commit merged into. Like the three fields below, absent if the run halted before it.
    pub base: Option<String>,
    /// The commit under review.
    pub head: Option<String>,
    /// The digest of the reviewers' commands and settings.
    pub reviewer: Option<Digest>,
    /// The digest of the diff.
    pub diff: Option<Digest>,
    /// Each run of a reviewer.
    pub passes: Vec<Pass>,
    /// The digest of the policy, if it was asked. It is asked only about a clean review.
    pub policy: Option<Digest>,
    /// The sequence number of the receipt of the policy's decision.
    pub decision: Option<u64>,
    /// The digest of everything else that the status rests on.
    pub material: Digest,
}

/// One run of one reviewer.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Pass {
    /// The digest of what it was asked.
    pub prompt: Digest,
    /// The digest of its raw output.
    pub output: Digest,
}

/// How a review ended. Where several apply, the last in this list is reported.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewStatus {
    /// The head may be merged into the base.
    MergeReady,
    /// The policy wants a human to approve.
    Held,
    /// A review bot has not spoken about this commit yet.
    BotsPending,
    /// The pull request has open threads or requested changes.
    ThreadsUnresolved,
    /// A reviewer asks for fixes, or the policy refuses the change.
    FindingsRemain,
    /// Something could not be evaluated.
    Indeterminate,
}

impl ReviewStatus {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::MergeReady => "MERGE_READY",
            Self::Held => "HELD",
            Self::BotsPending => "BOTS_PENDING",
            Self::ThreadsUnresolved => "THREADS_UNRESOLVED",
            Self::FindingsRemain => "FINDINGS_REMAIN",
            Self::Indeterminate => "INDETERMINATE",
        }
    }
}

/// One attempt to show that a regression test depends on its fix.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct FixProof {
    /// How it ended.
    pub status: ProofStatus,
    /// Why, in the gate's own words.
    pub grounds: Vec<String>,
    /// The commit before the fix, if it was found.
    pub base: Option<String>,
    /// The commit with the fix, if it was found.
    pub fix: Option<String>,
    /// The test's name.
    pub test: String,
    /// The digest of the command, and of the lists of test files and other files.
    pub plan: Option<Digest>,
    /// The runs, in order, up to the first that went wrong.
    pub runs: Vec<TestRun>,
}

/// One run of a regression test.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct TestRun {
    /// Which of the three.
    pub stage: Stage,
    /// The command's exit code, if it exited by itself.
    pub exit: Option<i32>,
    /// Whether the output says that the named test passed; absent if it does not say.
    pub passed: Option<bool>,
    /// The digest of the output.
    pub output: Digest,
}

/// The three runs of a regression test.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The base with the new tests.
    Before,
    /// The fix.
    Fixed,
    /// The fix with everything but its tests reverted.
    Reverted,
}

/// How an attempt to prove a fix ended.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ProofStatus {
    /// The test failed, passed and failed again.
    Proven,
    /// A run went otherwise.
    NotProven,
    /// The runs could not be made.
    Indeterminate,
}

impl ProofStatus {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proven => "PROVEN",
            Self::NotProven => "NOT_PROVEN",
            Self::Indeterminate => "INDETERMINATE",
        }
    }
}
