//! A hook whose gate runs elsewhere. The gate's policy applies, and the key names the agent.

use std::time::{Duration, Instant};

use portcullis_gate::{Cause, Denial, Notice};
use portcullis_gate_core::{Digest, Effect};
use portcullis_remote::{Client, RemoteError, Reply, Request};

use super::answer::Answer;
use super::deadline::Deadline;
use super::enforce::CONSOLE_CHECK;
use super::payload::{Event, Payload, Report};
use super::returned::Returned;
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
        // Prompts and results leave this machine only if the gate has a use for them. If one is not
        // taken, none of its values is trusted.
        let wants_prompts = || client.sources().is_ok_and(|it| it.prompts);
        let wants_results = || client.sources().is_ok_and(|it| it.results);
        match event {
            Event::Prompt(prompt) => {
                if let Some(prompt) = prompt.filter(|_| wants_prompts()) {
                    let _ = client.note_prompt(&prompt);
                }
                Answer::Noted
            }
            Event::Before(request) => {
                if request.transcript.is_some() && wants_prompts() {
                    for prompt in request.prompts() {
                        let _ = client.note_prompt(&prompt);
                    }
                }
                let reply = client.decide(Request {
                    id: Some(id(&request.key)),
                    may_delegate: surroundings::asks_a_person(self.host, &place),
                    ..Request::of(request.call)
                });
                answer(self.wait(client, reply, deadline))
            }
            Event::After(Report {
                key,
                status,
                returned,
            }) => {
                let wanted = returned.filter(|_| wants_results());
                if let Some(data) = wanted.and_then(Returned::into_data) {
                    let _ = client.note_result(&id(&key), &data);
                }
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
            let cause = reply.cause.unwrap_or(Cause::Fault);
            Answer::denied(&Denial { notice, cause })
        }
    }
}
