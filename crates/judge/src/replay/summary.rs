//! What a replay has found.

use std::collections::BTreeMap;

use portcullis_gate_core::Effect;
use serde::{Deserialize, Serialize};

/// Why a decision could not be made again.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// Its arguments have expired.
    Expired,
    /// The candidate asks of the disk what the enforced policy did not.
    Disk,
    /// The candidate asks of the session what the enforced policy did not.
    Session,
    /// It was denied for a cause that its facts do not show.
    Refused,
    /// Its record is not whole.
    Damaged,
}

impl Gap {
    /// The cause, in words.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Expired => "the arguments are no longer kept",
            Self::Disk => "the policy asks about the disk what was not recorded",
            Self::Session => "the policy asks about a source or label that was not recorded",
            Self::Refused => {
                "denied apart from the rules, as an unknown tool or a bad capability is"
            }
            Self::Damaged => "the record is damaged",
        }
    }
}

/// A decision that the candidate would make otherwise.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Flip {
    /// What the enforced policy said. A call that was then approved counts as held.
    pub before: Effect,
    /// What the candidate says.
    pub after: Effect,
    /// By which rule or limit.
    pub rule: Option<String>,
    /// Why. It quotes no argument.
    pub reason: String,
}

/// The counts of a replay.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Summary {
    /// The decisions that would stay as they were.
    pub same: u64,
    /// Those that would be less strict.
    pub looser: u64,
    /// Those that would be stricter.
    pub stricter: u64,
    /// Those that could not be made again.
    pub not_replayed: BTreeMap<Gap, u64>,
    /// Those, among the ones replayed, that met a total which may lack some earlier calls.
    pub on_partial_totals: u64,
}

impl Summary {
    /// How many decisions were made again.
    pub fn replayed(&self) -> u64 {
        self.same + self.looser + self.stricter
    }

    /// The counts as lines of text.
    pub fn in_words(&self) -> Vec<String> {
        let Self {
            same,
            looser,
            stricter,
            ..
        } = self;
        let replayed = self.replayed();
        let mut lines = vec![format!(
            "{replayed} replayed: {same} the same, {looser} looser, {stricter} stricter"
        )];
        let gaps = self.not_replayed.iter();
        lines.extend(gaps.map(|(gap, count)| format!("{count} not replayed: {}", gap.cause())));
        if self.on_partial_totals > 0 {
            lines.push(format!(
                "{} met a limit whose total leaves out calls that were not replayed",
                self.on_partial_totals
            ));
        }
        lines
    }
}
