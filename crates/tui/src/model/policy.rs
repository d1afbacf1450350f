//! Policies, their shadows, and changes to them.

use std::path::PathBuf;

use portcullis_gate_core::{Digest, Effect, PolicySource};
use portcullis_judge::replay::{Flip, Summary};
use portcullis_store::{Enforcer, LoadRecord};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Row;

/// A policy as it is on disk or, for other machines, as the store has it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Watched {
    /// Its path or name.
    pub name: String,
    /// Whether it is a file on this machine.
    pub is_file: bool,
    /// The other gates that have it in this version. It is this machine's if there are none.
    pub elsewhere: Vec<String>,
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

impl Watched {
    /// Its name, and the first gate that has it if that is another.
    pub fn label(&self) -> String {
        match self.elsewhere.first() {
            Some(gate) => format!("{} at {gate}", self.name),
            None => self.name.clone(),
        }
    }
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

/// A policy that is judged beside an enforced one, and decides nothing.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Shadow {
    /// Its file.
    pub name: String,
    /// The policy that is enforced.
    pub of: String,
    /// Why it is not being judged.
    pub trouble: Option<String>,
    /// Whether it has reached the end of the log.
    pub is_current: bool,
    /// The counts so far.
    pub summary: Summary,
    /// The latest decisions that it would have made otherwise, newest first.
    pub differences: Vec<Difference>,
}

/// A decision that a shadow would have made otherwise.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Difference {
    /// The decision that was enforced.
    pub row: Row,
    /// What the shadow says.
    pub flip: Flip,
}

/// The narrowest rules that would have allowed a held call.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    /// The rules, as they would be written.
    pub rules: String,
    /// The arguments whose content they do not test.
    pub loose: Vec<String>,
    /// The prover's word on what they newly let through.
    pub loosened: Analysis,
    /// The change to the file.
    pub amendment: Amendment,
}

/// New text for a policy's file.
#[derive(Clone, Debug, PartialEq)]
pub struct Amendment {
    /// The file.
    pub policy: PathBuf,
    /// The digest, includes and all, of the policy that it was worked out for.
    pub before: Digest,
    /// The whole new text.
    pub text: String,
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
