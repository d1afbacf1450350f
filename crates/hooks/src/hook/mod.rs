//! One run of a hook: a payload in, an answer out.

mod answer;
mod deadline;
mod enforce;
mod payload;
mod prompt;
mod remote;
mod returned;
mod surroundings;
mod wrapped;

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use portcullis_gate::{GateError, Home};

use self::answer::Answer;
use self::deadline::Deadline;
use self::enforce::Enforcer;
use self::payload::{Event, Fault, Payload};
use crate::Host;

/// The exit status that every host takes as "do not run this call".
pub const BLOCK: u8 = 2;
/// The policy of a hook that names none.
pub const DEFAULT_POLICY: &str = "shipped:coding-agent";
/// How long a hook that is not told waits for a console. With [`DEADLINE`], it is within the
/// shortest default timeout of any host.
pub const DEFAULT_HOLD_WAIT: &str = "20s";
/// The longest that a hook takes, apart from waiting for a human. It outlasts the store's own wait
/// for its lock, which gives the better message.
pub const DEADLINE: Duration = Duration::from_secs(8);
/// The largest payload, in bytes.
pub const MAX_PAYLOAD: u64 = 64 << 20;

/// How a hook is set up.
#[derive(Clone, Debug)]
pub struct Hook {
    /// Who calls it.
    pub host: Host,
    /// The agent's name, if not the host's.
    pub agent: Option<String>,
    /// The policy's file, or `shipped:NAME`.
    pub policy: PathBuf,
    /// `$PROJECT`, if not the folder that the host names.
    pub project: Option<PathBuf>,
    /// How long a held call waits for an open console.
    pub hold_wait: Duration,
}

impl Hook {
    /// Answers the payload on standard input, and gives the status to exit with at once. If the
    /// deadline comes first, the process ends with [`BLOCK`].
    pub fn run(&self, home: Result<Home, GateError>) -> u8 {
        self.within_deadline(|deadline| self.answer(home?, deadline))
    }

    fn within_deadline(&self, answer: impl FnOnce(&Deadline) -> Result<Answer, GateError>) -> u8 {
        let answer = match Deadline::start(self.host, DEADLINE) {
            Ok(deadline) => fail_closed(|| answer(&deadline)),
            Err(error) => Answer::failure(format_args!("no timer could be started: {error}")),
        };
        answer.give(self.host)
    }

    fn answer(&self, home: Home, deadline: &Deadline) -> Result<Answer, GateError> {
        let read = read_input().and_then(|bytes| Payload::read(self.host, &bytes));
        let Payload { event, place } = match read {
            Ok(payload) => payload,
            Err(fault) => return Ok(Enforcer::open(self, home, None)?.refuse(&fault)),
        };
        let project = self
            .project
            .clone()
            .or_else(|| surroundings::project(self.host, &place));
        match event {
            Event::Prompt(prompt) => {
                if let Some(prompt) = prompt {
                    Enforcer::open(self, home, project)?.hear(&prompt);
                }
                Ok(Answer::Noted)
            }
            Event::Before(request)
                if wrapped::is_judged_later(self.host, &request, &place, &home) =>
            {
                // Later turns read the transcript back only as far as this call.
                if request.transcript.is_some()
                    && let Ok(enforcer) = Enforcer::open(self, home, project)
                {
                    enforcer.overhear(&request);
                }
                Ok(Answer::Pass)
            }
            Event::Before(request) => {
                let host_asks = surroundings::asks_a_person(self.host, &place);
                let transcript = request.transcript.as_ref().map(|it| it.path.clone());
                let enforcer = Enforcer::guarding(self, home, project, transcript)?;
                Ok(enforcer.decide(request, host_asks, deadline))
            }
            Event::After(report) => {
                // The call has run, so there is nothing to block. A lost outcome reads as unknown.
                let _ = Enforcer::open(self, home, project).and_then(|it| it.report(report));
                Ok(Answer::Noted)
            }
        }
    }
}

fn fail_closed(answer: impl FnOnce() -> Result<Answer, GateError>) -> Answer {
    match catch_unwind(AssertUnwindSafe(answer)) {
        Ok(answer) => answer.unwrap_or_else(Answer::failure),
        Err(_) => Answer::failure("the hook failed"),
    }
}

fn read_input() -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::with_capacity(4096);
    let mut input = io::stdin().lock().take(MAX_PAYLOAD + 1);
    input.read_to_end(&mut bytes)?;
    if input.limit() == 0 {
        return Err(Fault::TooLarge);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_blocks_in_every_host() {
        for host in Host::ALL {
            assert_eq!(fail_closed(|| panic!("a fault")).give(host), BLOCK);
        }
    }
}
