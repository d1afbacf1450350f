//! Decides whether any JSON value has a shape.
//!
//! Z3 proposes structure, numbers and an answer for each text test. Automata then either spell
//! texts with those answers, or hand back a contradiction that Z3 learns. A value counts as found
//! only once the caller confirms it.

mod encode;
mod place;
mod session;
mod shrink;
pub mod solver;
mod term;
mod witness;

use std::collections::HashMap;

use encode::Encoding;
use place::Place;
use portcullis_gate_core::Memory;
use serde_json::Value;
use session::Session;
pub use shrink::shrink;
use solver::Solver;
use term::{Leaf, Needs, Script, Term};
use witness::{Stuck, Witness};

use crate::budget::{Cause, Deadline};
use crate::shape::{Shape, Shapes};
use crate::text::{Need, TextTest, Texts};

/// Most questions are settled near the top of a value, however deep its schema goes.
const DEPTHS: [usize; 4] = [4, 8, 16, 128];
/// How many models may fail to become a confirmed value.
const MAX_FAILURES: usize = 32;
/// How many may fail before a guess is given up.
const PATIENCE: usize = 6;
/// A need that has clashed this often is tried against every test at once, not one model at a time.
const MANY_CLASHES: usize = 6;

#[derive(Debug)]
pub enum Answer {
    /// No value has the shape: this SMT-LIB query is unsatisfiable.
    Impossible(String),
    Found(Sample),
}

/// A value, and what the session must remember for it to have a shape.
#[derive(Debug)]
pub struct Sample {
    pub value: Value,
    pub memory: Memory,
}

#[derive(Debug)]
pub struct Engine {
    pub shapes: Shapes,
    pub texts: Texts,
}

impl Engine {
    pub fn find(
        &mut self,
        goal: Shape,
        deadline: Deadline,
        confirm: &mut dyn FnMut(&Sample) -> bool,
    ) -> Result<Answer, Cause> {
        if goal == Shape::FALSE {
            return Ok(Answer::Impossible("(assert false)\n".to_owned()));
        }
        for depth in DEPTHS {
            let (encoding, root, term) =
                Encoding::new(&mut self.shapes, &mut self.texts, goal, depth, deadline)?;
            let search = Search {
                encoding,
                texts: &mut self.texts,
                solver: Solver::new(),
                script: Script::default(),
                clashes: HashMap::new(),
                deadline,
            };
            match search.run(&root, term, confirm) {
                Err(Cause::TooDeep) => {}
                settled => return settled,
            }
        }
        Err(Cause::TooDeep)
    }
}

struct Search<'a> {
    encoding: Encoding,
    texts: &'a mut Texts,
    solver: Solver,
    script: Script,
    /// How many contradictions each need has been part of.
    clashes: HashMap<Need, usize>,
    deadline: Deadline,
}

impl Search<'_> {
    fn run(
        mut self,
        root: &Place,
        goal: Term,
        confirm: &mut dyn FnMut(&Sample) -> bool,
    ) -> Result<Answer, Cause> {
        self.assert(goal)?;
        // Once a model is set aside without a contradiction, running out of them is no proof.
        let mut doubts = Vec::new();
        while doubts.len() < MAX_FAILURES
            && let Some(model) = self.solver.solve(&self.script.variables, self.deadline)?
        {
            let needs = Needs::new(&self.encoding.terms, goal, model);
            if self.learn_contradictions(&needs)? {
                continue;
            }
            let witness = Witness {
                needs: &needs,
                places: &self.encoding.texts,
                texts: self.texts,
                deadline: self.deadline,
                session: Session::labelled(&self.encoding.labels, &needs),
                built: 0,
            };
            let (leaves, cause) = match witness.sample(root) {
                Ok(sample) if confirm(&sample) => {
                    return Ok(Answer::Found(sample));
                }
                Ok(_) => self.blame(&needs, doubts.len()),
                Err(Stuck::NoText(leaves)) if leaves.is_empty() => self.blame(&needs, doubts.len()),
                Err(Stuck::NoText(leaves)) => (leaves, Cause::NoSpelling),
                Err(Stuck::GaveUp(cause)) => (needs.all(), cause),
            };
            if cause == Cause::TooDeep {
                return Err(cause);
            }
            doubts.push(cause);
            self.exclude(leaves)?;
        }
        match doubts.into_iter().next() {
            Some(cause) => Err(cause),
            None => Ok(Answer::Impossible(self.script.text)),
        }
    }

    /// What to set aside when a model gave no confirmed value. Another value may yet make the same
    /// guesses come true, so those are given up only after several failures.
    fn blame(&self, needs: &Needs, failures: usize) -> (Vec<(Leaf, bool)>, Cause) {
        let guesses = self.encoding.guesses.iter();
        let (guessed, causes): (Vec<_>, Vec<_>) = guesses
            .filter_map(|(flag, cause)| Some(((Leaf::Set(*flag), needs.flag(*flag)?), cause)))
            .unzip();
        match causes.into_iter().min_by_key(|it| **it != Cause::TooDeep) {
            Some(cause) if failures >= PATIENCE => (guessed, cause.clone()),
            Some(cause) => (needs.all(), cause.clone()),
            None => (needs.all(), Cause::Unconfirmed),
        }
    }

    /// Whether the model asks the impossible of some text.
    fn learn_contradictions(&mut self, needs: &Needs) -> Result<bool, Cause> {
        let mut lemmas = Vec::new();
        for place in &self.encoding.texts {
            let needed = place.needs(needs).into_iter();
            let mut needed: Vec<Need> = needed.map(|(_, need)| need).collect();
            if needed.is_empty() {
                continue;
            }
            needed.push((TextTest::OneOf(place.named.clone()), false));
            let Some(core) = self.texts.contradiction(&needed, self.deadline)? else {
                continue;
            };
            needed.pop();
            let core: Vec<Need> = core
                .iter()
                .filter_map(|at| needed.get(*at))
                .cloned()
                .collect();
            let mut cores = vec![core.clone()];
            for need in &core {
                let clashes = self.clashes.entry(need.clone()).or_default();
                *clashes += 1;
                if *clashes == MANY_CLASHES {
                    cores.extend(
                        self.texts
                            .clashing(need, place.flags.keys(), self.deadline)?,
                    );
                }
            }
            // The items of a list face the same tests, so what one teaches holds for the others.
            for alike in self
                .encoding
                .texts
                .iter()
                .filter(|it| it.named == place.named)
            {
                let leaf =
                    |(test, wanted): &Need| Some((Leaf::Set(*alike.flags.get(test)?), *wanted));
                lemmas.extend(
                    cores
                        .iter()
                        .filter_map(|core| core.iter().map(leaf).collect::<Option<Vec<_>>>()),
                );
            }
        }
        let learned = !lemmas.is_empty();
        for lemma in lemmas {
            self.exclude(lemma)?;
        }
        Ok(learned)
    }

    fn exclude(&mut self, leaves: Vec<(Leaf, bool)>) -> Result<(), Cause> {
        let terms = &mut self.encoding.terms;
        let signed = |(leaf, holds)| terms.atom(leaf).signed(holds);
        let together: Vec<_> = leaves.into_iter().map(signed).collect();
        let together = terms.all(together);
        self.assert(!together)
    }

    fn assert(&mut self, term: Term) -> Result<(), Cause> {
        self.solver
            .add(&self.script.assert(&self.encoding.terms, term))
    }
}
