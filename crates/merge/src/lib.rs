//! The merge gate: runs AI reviewers on a change, reads what they say as untrusted input, and lets
//! a protected branch move only by a signed receipt for exactly those commits.

mod answer;
mod assess;
mod change;
mod error;
mod fix_proof;
mod gather;
mod git;
mod github;
mod guard;
mod instructions;
mod ledger;
mod material;
mod process;
mod prompt;
mod replay;
mod review;
mod scratch;
mod settings;
mod stamp;

pub use answer::{Answer, AnswerError, Finding, Severity, Verdict};
pub use error::MergeError;
pub use fix_proof::{FixReport, FixRequest, prove_fix};
pub use git::Repository;
pub use github::{GitHub, PullRequest, Replied, Thread};
pub use guard::{Hook, Protection, Rejection, Update, apply, check_push, install_hook, protect};
pub use process::Interrupt;
pub use replay::{Replay, replay};
pub use review::{Report, Request, review};
pub use settings::Choices;
