//! The events that wait for one webhook.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::notice::{Kind, Notice};

const CAPACITY: usize = 1000;
const ATTEMPTS: u32 = 10;
/// It doubles with each failure, so the last attempt comes after about eight minutes.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

pub struct Letter {
    pub notice: Notice,
    failures: u32,
    due: Instant,
}

/// Denials have a queue of their own, so that a flood of them neither delays nor crowds out an
/// event that needs a human.
#[derive(Default)]
pub struct Outbox {
    urgent: VecDeque<Letter>,
    denials: VecDeque<Letter>,
}

impl Outbox {
    /// False if an older event had to make room.
    pub fn add(&mut self, notice: Notice, now: Instant) -> bool {
        let queue = self.queue(notice.kind);
        queue.push_back(Letter {
            notice,
            failures: 0,
            due: now,
        });
        queue.len() <= CAPACITY || queue.pop_front().is_none()
    }

    pub fn take_due(&mut self, now: Instant) -> Option<Letter> {
        let take = |queue: &mut VecDeque<Letter>| {
            queue.remove(queue.iter().position(|letter| letter.due <= now)?)
        };
        take(&mut self.urgent).or_else(|| take(&mut self.denials))
    }

    /// Puts back an event that could not be delivered. False if that was its last attempt.
    pub fn retry(&mut self, mut letter: Letter, now: Instant) -> bool {
        letter.due = now + FIRST_PAUSE * (1 << letter.failures);
        letter.failures += 1;
        let has_attempts = letter.failures < ATTEMPTS;
        if has_attempts {
            self.queue(letter.notice.kind).push_back(letter);
        }
        has_attempts
    }

    pub fn len(&self) -> usize {
        self.urgent.len() + self.denials.len()
    }

    fn queue(&mut self, kind: Kind) -> &mut VecDeque<Letter> {
        match kind {
            Kind::Hold | Kind::PolicyError => &mut self.urgent,
            Kind::Deny => &mut self.denials,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_denials_neither_delays_nor_crowds_out_a_hold() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        let mut add = |kind| outbox.add(Notice::blank(kind), now);
        assert!(add(Kind::Deny) && add(Kind::Hold));
        let lost = (0..2 * CAPACITY).filter(|_| !add(Kind::Deny)).count();
        assert_eq!(lost, CAPACITY + 1);
        assert_eq!(outbox.take_due(now).unwrap().notice.kind, Kind::Hold);
    }

    #[test]
    fn retries_ever_later_and_then_gives_up() {
        let (mut outbox, mut now) = (Outbox::default(), Instant::now());
        outbox.add(Notice::blank(Kind::Hold), now);
        for attempt in 1..=ATTEMPTS {
            let letter = outbox.take_due(now).unwrap();
            assert_eq!(outbox.retry(letter, now), attempt < ATTEMPTS);
            now += FIRST_PAUSE * (1 << (attempt - 1));
            assert!(outbox.take_due(now - Duration::from_millis(1)).is_none());
        }
        assert_eq!(outbox.len(), 0);
    }
}
