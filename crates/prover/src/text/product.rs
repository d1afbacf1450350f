//! The shortest text that several automata accept or reject as asked.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use regex_syntax::hir::ClassUnicode;

use super::automaton::{Automaton, State};
use crate::budget::{Cause, Deadline};

const MAX_VISITS: usize = 4_000_000;

/// Tried first, so that counterexamples are readable.
const PREFERRED: &str =
    "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_./:@+=,;!#$%&*?^~|()[]{}<>'` ";

/// `None` means that there is no such text of any of these `lengths`.
pub fn shortest(
    automata: Vec<(&mut Automaton, bool)>,
    lengths: &Range<usize>,
    deadline: Deadline,
) -> Result<Option<String>, Cause> {
    let start = vec![Automaton::START; automata.len()];
    let mut product = Product {
        alphabet: alphabet(automata.iter().flat_map(|(automaton, _)| automaton.sets())),
        automata,
        states: IndexSet::from([start]),
        explored: IndexMap::new(),
    };
    // Breadth first over (state, length), where all lengths from the least one on are alike.
    let mut visits: IndexMap<(usize, usize), Visit> = IndexMap::from([((0, 0), Visit::default())]);
    let mut cursor = 0;
    while let Some((&(state, _), &Visit { length, .. })) = visits.get_index(cursor) {
        if length >= lengths.end || lengths.is_empty() {
            break;
        }
        if visits.len() > MAX_VISITS {
            return Err(Cause::TooLarge);
        }
        deadline.check()?;
        let explored = product.explore(state);
        if explored.accepts && length >= lengths.start {
            return Ok(Some(spell(&visits, cursor)));
        }
        for (next, character) in &explored.edges {
            let key = (*next, (length + 1).min(lengths.start));
            visits.entry(key).or_insert(Visit {
                length: length + 1,
                from: Some((cursor, *character)),
            });
        }
        cursor += 1;
    }
    Ok(None)
}

#[derive(Clone, Copy, Default)]
struct Visit {
    length: usize,
    from: Option<(usize, char)>,
}

fn spell(visits: &IndexMap<(usize, usize), Visit>, mut cursor: usize) -> String {
    let mut backwards = Vec::new();
    while let Some((previous, character)) = visits.get_index(cursor).and_then(|(_, v)| v.from) {
        backwards.push(character);
        cursor = previous;
    }
    backwards.into_iter().rev().collect()
}

struct Product<'a> {
    automata: Vec<(&'a mut Automaton, bool)>,
    alphabet: Vec<char>,
    states: IndexSet<Vec<State>>,
    explored: IndexMap<usize, Explored>,
}

struct Explored {
    accepts: bool,
    /// One character for each state that can come next.
    edges: IndexMap<usize, char>,
}

impl Product<'_> {
    fn explore(&mut self, index: usize) -> &Explored {
        self.explored.entry(index).or_insert_with(|| {
            let current = self.states.get_index(index).cloned().unwrap_or_default();
            let mut edges = IndexMap::new();
            for character in &self.alphabet {
                if let Some(next) = step(&mut self.automata, &current, Some(*character)) {
                    let next = self.states.insert_full(next).0;
                    edges.entry(next).or_insert(*character);
                }
            }
            let accepts = step(&mut self.automata, &current, None).is_some();
            Explored { accepts, edges }
        })
    }
}

/// `None` once any automaton has settled on the wrong answer.
fn step(
    automata: &mut [(&mut Automaton, bool)],
    current: &[State],
    next: Option<char>,
) -> Option<Vec<State>> {
    let mut states = Vec::with_capacity(current.len());
    for ((automaton, wanted), state) in automata.iter_mut().zip(current) {
        let state = automaton.step(*state, next);
        if state == State::Settled(!*wanted) {
            return None;
        }
        states.push(state);
    }
    Some(states)
}

/// One character from each group that `sets` cannot tell apart.
fn alphabet<'a>(sets: impl Iterator<Item = &'a ClassUnicode>) -> Vec<char> {
    let sets: Vec<_> = sets.collect();
    let mut boundaries = BTreeSet::from(['\0']);
    for range in sets.iter().flat_map(|set| set.ranges()) {
        boundaries.insert(range.start());
        boundaries.extend((range.end()..=char::MAX).nth(1));
    }
    let mut seen = HashSet::new();
    let is_new = |character: &char| {
        let memberships: Vec<_> = sets.iter().map(|set| contains(set, *character)).collect();
        seen.insert(memberships)
    };
    PREFERRED.chars().chain(boundaries).filter(is_new).collect()
}

fn contains(set: &ClassUnicode, character: char) -> bool {
    let ranges = set.ranges();
    let index = ranges.partition_point(|range| range.end() < character);
    ranges
        .get(index)
        .is_some_and(|range| range.start() <= character)
}
