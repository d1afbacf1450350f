//! A hook whose gate runs elsewhere. The gate's policy applies, and the key names the agent.

use std::time::{Duration, Instant};

use portcullis_gate::{Cause, Denial, Notice};
use portcullis_gate_core::{Digest, Effect};
use portcullis_remote::{Client, RemoteError, Reply, Request, wire};

use super::answer::Answer;
use super::deadline::Deadline;
use super::enforce::CONSOLE_CHECK;
use super::payload::{Event, Payload};
use super::{DEADLINE, Hook, read_input, surroundings};

/// Within the hook's own deadline, so that the message names the cause.
const TIMEOUT: Duration = Duration::from_secs(7);

impl Hook {
    /// Like [`Self::run`]. A gate that cannot be reached blocks the call.
    pub fn run_remote(&self, client: Result<Client, RemoteError>) -> u8 {
        self.within_deadline(|deadline| {
            Ok(match client {
                Ok(client) => self.ask(&client.with_timeout(TIMEOUT), deadline),
                Err(error) => Answer::failure(error),
            })
        })
    }

    fn ask(&self, client: &Client, deadline: &Deadline) -> Answer {
        let read = read_input().and_then(|bytes| Payload::read(self.host, &bytes));
        let Payload { event, place } = match read {
            Ok(payload) => payload,
            Err(fault) => {
                // The gate denies a request that names no call, and so records that there was one.
                client.decide(Request::default());
                return Answer::failure(format_args!("the hook's input cannot be used: {fault}"));
            }
        };
        match event {
            Event::Before(request) => {
                let reply = client.decide(Request {
                    id: Some(id(&request.key)),
                    may_delegate: surroundings::asks_a_person(self.host, &place),
                    ..Request::of(request.call)
                });
                answer(self.wait(client, reply, deadline))
            }
            Event::After { key, status } => {
                // The call has run, so there is nothing to block. A lost outcome reads as unknown.
                let _ = client.report(&id(&key), status);
                Answer::Noted
            }
        }
    }

    /// A hold is waited on only while a console is open.
    fn wait(&self, client: &Client, mut reply: Reply, deadline: &Deadline) -> Reply {
        deadline.reset(self.hold_wait.saturating_add(DEADLINE));
        let started = Instant::now();
        while let Some(left) = self.hold_wait.checked_sub(started.elapsed())
            && reply.decision == Effect::Hold
            && reply.attended
            && !reply.delegated
        {
            reply = client.wait(reply, left.min(CONSOLE_CHECK));
        }
        reply
    }
}

fn id(key: &str) -> String {
    Digest::of(key).to_string()
}

fn answer(reply: Reply) -> Answer {
    let notice = Notice {
        rule: reply.rule,
        reason: reply.reason,
        notes: reply.notes,
        ..Notice::default()
    };
    match reply.decision {
        Effect::Allow => Answer::Pass,
        Effect::Hold => Answer::held(&reply.hold.unwrap_or_default(), &notice, reply.delegated),
        Effect::Deny => {
            let cause = match reply.cause {
                Some(wire::Cause::Judged) => Cause::Judged,
                Some(wire::Cause::Fault) | None => Cause::Fault,
                Some(wire::Cause::Operator) => Cause::Operator,
                Some(wire::Cause::Expired) => Cause::Expired,
                Some(wire::Cause::Cancelled) => Cause::Cancelled,
                Some(wire::Cause::Used) => Cause::Used,
            };
            Answer::denied(&Denial { notice, cause })
        }
    }
}
