//! The messages that wait for a client: those of one request, or those that belong to none.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use tokio::sync::watch;

use crate::message::{Id, edit};

/// The number of a legacy session's own stream.
pub const STANDALONE: u64 = 0;
pub const PROGRESS_TOKEN: [&str; 3] = ["params", "_meta", "progressToken"];

/// How long a message is kept for a client that resumes.
const RETENTION: Duration = Duration::from_secs(5 * 60);
/// How much a stream keeps beside its newest message. The oldest goes first.
const MAX_KEPT: usize = 8 << 20;

pub struct Stream {
    pub number: u64,
    pub asked: Option<Asked>,
    pub log: watch::Sender<Log>,
}

/// A request, as its client knows it.
pub struct Asked {
    pub id: Id,
    pub method: &'static str,
    pub progress_token: Option<Id>,
}

/// Messages are counted from 1, so a position is the number of messages before it.
#[derive(Default)]
pub struct Log {
    messages: VecDeque<(Bytes, Instant)>,
    bytes: usize,
    /// How many are no longer kept.
    forgotten: u64,
    /// How many have been given to a connection.
    pub sent: u64,
    /// Counts the connections. Only the newest is served.
    pub readers: u64,
    pub state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    /// The last message is the answer, and has this code if it is an error.
    Answered(Option<i64>),
    /// It has ended with no answer.
    Ended,
}

impl Asked {
    pub fn new(id: &Id, method: &'static str, json: &str) -> Self {
        Self {
            id: id.clone(),
            method,
            progress_token: edit::id(json, &PROGRESS_TOKEN),
        }
    }
}

impl Stream {
    pub fn new(number: u64, asked: Option<Asked>) -> Self {
        Self {
            number,
            asked,
            log: watch::Sender::default(),
        }
    }

    pub fn push(&self, message: String) {
        self.advance(Some(message), State::Open);
    }

    pub fn answer(&self, message: String, error_code: Option<i64>) {
        self.advance(Some(message), State::Answered(error_code));
    }

    pub fn end(&self) {
        self.advance(None, State::Ended);
    }

    pub fn has_ended(&self) -> bool {
        self.log.borrow().state != State::Open
    }

    pub fn is_read(&self) -> bool {
        self.log.receiver_count() > 0
    }

    pub fn is_for(&self, method: &str) -> bool {
        self.asked
            .as_ref()
            .is_some_and(|asked| asked.method == method)
    }

    /// Forgets old messages. True if the stream is of no more use.
    pub fn prune(&self) -> bool {
        let mut is_spent = false;
        self.log.send_if_modified(|log| {
            while log
                .messages
                .front()
                .is_some_and(|(_, at)| at.elapsed() > RETENTION)
            {
                log.forget_one();
            }
            is_spent = log.state != State::Open && log.messages.is_empty();
            false
        });
        is_spent
    }

    fn advance(&self, message: Option<String>, state: State) {
        self.log.send_if_modified(|log| {
            if log.state != State::Open {
                return false;
            }
            if let Some(message) = message {
                while log.bytes > MAX_KEPT {
                    log.forget_one();
                }
                log.bytes += message.len();
                log.messages.push_back((message.into(), Instant::now()));
            }
            log.state = state;
            true
        });
    }
}

impl Log {
    /// How many messages there have been.
    pub fn count(&self) -> u64 {
        self.forgotten + self.messages.len() as u64
    }

    /// The first message after `position` that is still kept, with the position after it.
    pub fn after(&self, position: u64) -> Option<(Bytes, u64)> {
        let position = position.max(self.forgotten);
        let (message, _) = self
            .messages
            .get(usize::try_from(position - self.forgotten).ok()?)?;
        Some((message.clone(), position + 1))
    }

    pub fn forget_one(&mut self) {
        if let Some((message, _)) = self.messages.pop_front() {
            self.bytes -= message.len();
            self.forgotten += 1;
        }
    }
}
