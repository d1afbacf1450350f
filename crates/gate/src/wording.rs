//! What a model is told of a call that did not run, in the same words at every entry point.

use crate::{Cause, Denial, Notice};

/// The sentence that comes before an explanation.
pub const DID_NOT_RUN: &str = "This call did not run.";

impl Denial {
    /// Who or what denied the call, and why.
    pub fn explanation(&self) -> String {
        let mut text = self.notice.explain(match self.cause {
            Cause::Judged => "Portcullis denied it",
            Cause::Fault => "Portcullis could not clear it, and so denied it",
            Cause::Operator => "An operator denied it",
            Cause::Expired => "It was held, and the hold expired",
            Cause::Cancelled => "It was held, and the hold was cancelled",
            Cause::Used => "Its approval went to an identical call",
        });
        for note in &self.notice.notes {
            text.push_str(&format!("\nThe operator's note: {note}"));
        }
        text
    }
}

impl Notice {
    /// Why the call is held, and how to go on, once its caller has stopped waiting.
    pub fn hold_explanation(&self) -> String {
        self.explain("It is still held for a human to approve")
            + "\nNothing happens unless you repeat the call with exactly the same arguments. \
               The repeat joins the same hold, and runs once if it has been approved."
    }

    fn explain(&self, what_happened: &str) -> String {
        let reason = &self.reason;
        match &self.rule {
            Some(rule) => format!("{what_happened} (rule `{rule}`): {reason}"),
            None => format!("{what_happened}: {reason}"),
        }
    }
}
