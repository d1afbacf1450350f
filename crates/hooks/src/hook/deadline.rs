//! Most hosts run a call whose hook they had to kill, so the hook ends itself first.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{io, process, thread};

use super::answer::Answer;
use crate::Host;

/// Ends the process with a block when its time is up, unless it has been dropped.
pub(super) struct Deadline(Sender<Duration>);

impl Deadline {
    pub fn start(host: Host, mut allowed: Duration) -> io::Result<Self> {
        let (sender, resets) = channel();
        thread::Builder::new().spawn(move || {
            loop {
                match resets.recv_timeout(allowed) {
                    Ok(longer) => allowed = longer,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        let answer = Answer::failure("it reached no decision in time");
                        process::exit(answer.give(host).into());
                    }
                }
            }
        })?;
        Ok(Self(sender))
    }

    /// Allows this long from now.
    pub fn reset(&self, allowed: Duration) {
        // The timer listens for as long as this exists.
        let _ = self.0.send(allowed);
    }
}
