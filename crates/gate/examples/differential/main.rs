//! Gives the same seeded cases to the gate and to its Lean model, and fails if they disagree.
//! `cargo xtask lean` runs it; `docs/proofs.md` says what that shows.

mod calls;
mod chains;
mod decisions;
mod dice;
mod holds;
mod kinds;
mod logs;
mod memories;
mod model;
mod policies;
mod rules;
mod sequences;
mod values;
mod words;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use crate::decisions::Court;
use crate::dice::Dice;
use crate::model::{Batch, Model};
use crate::sequences::Bench;

/// An outcome is rare if it occurs less often than this.
const LEAST_OFTEN: usize = 100;

struct Suite<'a> {
    name: &'static str,
    cases: usize,
    batch: &'a dyn Fn(&Dice) -> Result<Batch>,
    /// What the cases must bring about.
    outcomes: Vec<String>,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, program, seed] = arguments.as_slice() else {
        bail!("usage: differential MODEL SEED");
    };
    let dice = Dice::new(seed.parse()?);
    let mut model = Model::start(program, &words::dictionary()?)?;
    let court = Court::new(&dice)?;
    let decision = |dice: &Dice| court.batch(dice);
    let bench = Bench::new()?;
    let sequence = |dice: &Dice| bench.batch(dice);
    let suites = [
        Suite::new(
            "tests",
            20_000,
            &rules::single_tests,
            rules::test_outcomes()?,
        ),
        Suite::new("rules", 30_000, &rules::batch, rules::OUTCOMES),
        Suite::new("loading", 1_000, &rules::placements, rules::PLACEMENTS),
        Suite::new("holds", 20_000, &holds::batch, holds::OUTCOMES),
        Suite::new("logs", 1_000, &logs::batch, logs::OUTCOMES),
        Suite::new("decisions", 30_000, &decision, decisions::OUTCOMES),
        Suite::new("sequences", 4_000, &sequence, sequences::OUTCOMES),
    ];
    let mut total = 0;
    for suite in suites {
        total += suite.run(&dice, &mut model)?;
    }
    println!("The Rust and the model agree on all {total} cases of seed {seed}.");
    Ok(())
}

impl<'a> Suite<'a> {
    fn new(
        name: &'static str,
        cases: usize,
        batch: &'a dyn Fn(&Dice) -> Result<Batch>,
        outcomes: impl IntoIterator<Item: ToString>,
    ) -> Self {
        let outcomes = outcomes.into_iter().map(|it| it.to_string()).collect();
        Self {
            name,
            cases,
            batch,
            outcomes,
        }
    }

    fn run(&self, dice: &Dice, model: &mut Model) -> Result<usize> {
        let mut cases = 0;
        let mut counts = BTreeMap::<String, usize>::new();
        while cases < self.cases {
            let mut batch = (self.batch)(dice)?;
            cases += batch.size();
            for outcome in batch.seen.drain(..) {
                *counts.entry(outcome).or_default() += 1;
            }
            model.check(batch)?;
        }

        println!("{}: {cases} cases", self.name);
        let count = |outcome: &String| counts.get(outcome).copied().unwrap_or_default();
        for row in self.outcomes.chunks(3) {
            let cells = row.iter().map(|it| format!("{:>8} {it:<22}", count(it)));
            println!("{}", cells.collect::<String>().trim_end());
        }
        for outcome in &self.outcomes {
            ensure!(count(outcome) >= LEAST_OFTEN, "`{outcome}` is too rare");
        }
        Ok(cases)
    }
}
