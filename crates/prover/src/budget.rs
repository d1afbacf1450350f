//! Why a question can stay open, and the time that it may take.

use std::time::{Duration, Instant};

/// The reason for an `unknown`.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("the time limit ran out")]
    Timeout,
    #[error("the question is larger than the prover's limits")]
    TooLarge,
    #[error("the answer depends on values nested deeper than the prover follows")]
    TooDeep,
    #[error("the answer depends on {0}, which is not modelled")]
    Unmodelled(String),
    #[error("no proof was found, and the gate did not confirm any candidate counterexample")]
    Unconfirmed,
    #[error(
        "no plain counterexample was found, but one might use a symbolic link, a relative path or an unusual spelling of a path, URL or mailbox"
    )]
    NoSpelling,
    #[error("the rules let through the action {0}, but no call was found that implies it")]
    NoCall(String),
    #[error("no limits were shown to keep the total, and no calls were found that exceed it")]
    NoLimit,
    #[error("`{0}` is no longer tested, so that name in another letter case is no longer refused")]
    NoLongerTested(String),
    #[error("some calls no longer add the label `{0}`, so later ones may be decided otherwise")]
    FewerLabels(String),
    #[error("more calls now add the label `{0}`, and a label can turn a later deny into a hold")]
    MoreLabels(String),
    #[error("the actions that it implies have changed, and they can add the label `{0}`")]
    OtherActions(String),
    #[error("the solver gave up: {0}")]
    Solver(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    started: Instant,
    allowed: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        let started = Instant::now();
        Self { started, allowed }
    }

    /// The time that is left, if any is.
    pub fn check(self) -> Result<Duration, Cause> {
        let left = self.allowed.saturating_sub(self.started.elapsed());
        if left.is_zero() {
            return Err(Cause::Timeout);
        }
        Ok(left)
    }
}
