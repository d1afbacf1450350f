//! Turning notifications into a number that is cheap to poll.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Topic;

/// A writer announces receipts at most this often. `NOTIFY` takes one lock for the whole server.
pub(super) const QUIET: Duration = Duration::from_millis(15);

/// A writer may die between its commit and its announcement.
const LOOK_ANYWAY: Duration = Duration::from_secs(5);

pub(super) fn channel(topic: Topic) -> &'static str {
    match topic {
        Topic::Anything => "portcullis",
        Topic::Answers => "portcullis_answers",
    }
}

#[derive(Debug, Default)]
pub(super) struct News(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    generation: i64,
    next_look: Option<Instant>,
}

impl News {
    /// Asks for a look now, and for another once the commits that went unannounced are over.
    pub fn hear(&self) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .advance(2 * QUIET);
    }

    pub fn generation(&self) -> i64 {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.next_look.is_none_or(|at| at <= Instant::now()) {
            state.advance(LOOK_ANYWAY);
        }
        state.generation
    }
}

impl State {
    fn advance(&mut self, next_look: Duration) {
        self.generation += 1;
        self.next_look = Some(Instant::now() + next_look);
    }
}
