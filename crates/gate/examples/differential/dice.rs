//! Seeded choices.

use std::cell::RefCell;

/// A source of choices that closures can share.
pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).into())
    }

    /// A number from `least` to `most`, inclusive.
    pub fn between(&self, least: u32, most: u32) -> u32 {
        self.0.borrow_mut().u32(least..=most)
    }

    pub fn percent(&self, chance: u32) -> bool {
        self.between(1, 100) <= chance
    }

    #[expect(clippy::expect_used, reason = "every list of choices is a fixed one")]
    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        let chosen = self.0.borrow_mut().choice(choices);
        chosen.expect("a list of choices is not empty").clone()
    }

    /// From `least` to `most` things.
    pub fn several<T>(&self, least: u32, most: u32, make: impl Fn() -> T) -> Vec<T> {
        (0..self.between(least, most)).map(|_| make()).collect()
    }

    /// Each of the choices, with that chance.
    pub fn subset<T: Clone>(&self, choices: &[T], chance: u32) -> Vec<T> {
        let chosen = choices.iter().filter(|_| self.percent(chance));
        chosen.cloned().collect()
    }
}
