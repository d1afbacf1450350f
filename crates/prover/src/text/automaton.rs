//! One regular expression as a deterministic automaton over characters, built as it is walked.
//!
//! The expression is compiled by the library that the gate matches with. Only the subset
//! construction is ours, because the library's own cannot handle Unicode word boundaries.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::look::Look;
use regex_automata::util::primitives::StateID;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

const MAX_NFA_BYTES: usize = 16 << 20;

/// Where the automaton stands after some prefix of a text.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum State {
    /// The answer is this, whatever follows.
    Settled(bool),
    Open(usize),
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Threads {
    states: BTreeSet<StateID>,
    /// Stands for the last character read, as far as assertions such as `\b` can tell.
    previous: Option<char>,
}

/// Accepts the texts in which the expression is found.
#[derive(Debug)]
pub struct Automaton {
    nfa: NFA,
    looks_at_neighbours: bool,
    /// Characters that lie in the same of these sets are alike to the automaton.
    sets: Vec<ClassUnicode>,
    open: IndexSet<Threads>,
    steps: HashMap<(usize, Option<char>), State>,
}

impl Automaton {
    pub const START: State = State::Open(0);

    /// `None` if the expression is not regular, or too large.
    pub fn new(pattern: &str) -> Option<Self> {
        let hir = regex_syntax::parse(pattern).ok()?;
        let config = thompson::Config::new()
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_NFA_BYTES));
        let nfa = NFA::compiler()
            .configure(config)
            .build_from_hir(&hir)
            .ok()?;
        let looks = nfa.look_set_any().remove(Look::Start).remove(Look::End);
        let mut sets = Vec::new();
        collect_sets(&hir, &mut sets)?;
        if !looks.is_empty() {
            collect_sets(&regex_syntax::parse(r"\w(?-u:\w)\n\r").ok()?, &mut sets)?;
        }
        let start = Threads {
            states: BTreeSet::new(),
            previous: None,
        };
        Some(Self {
            nfa,
            looks_at_neighbours: !looks.is_empty(),
            sets,
            open: IndexSet::from([start]),
            steps: HashMap::new(),
        })
    }

    pub fn accepts(&mut self, text: &str) -> bool {
        let state = text
            .chars()
            .fold(Self::START, |state, next| self.step(state, Some(next)));
        self.step(state, None) == State::Settled(true)
    }

    /// Reads one character, or the end of the text, which always settles the answer.
    pub fn step(&mut self, state: State, next: Option<char>) -> State {
        let State::Open(index) = state else {
            return state;
        };
        if let Some(known) = self.steps.get(&(index, next)) {
            return *known;
        }
        let result = self.compute_step(index, next);
        self.steps.insert((index, next), result);
        result
    }

    pub fn sets(&self) -> &[ClassUnicode] {
        &self.sets
    }

    fn compute_step(&mut self, index: usize, next: Option<char>) -> State {
        let Some(Threads { states, previous }) = self.open.get_index(index).cloned() else {
            return State::Settled(false);
        };
        let window: String = previous.into_iter().chain(next).collect();
        let position = previous.map_or(0, char::len_utf8);
        // A match may begin at any character.
        let mut states = Vec::from_iter(states);
        states.push(self.nfa.start_anchored());
        let mut states = self.close(states, &window, position);
        let is_match = |id: &StateID| matches!(self.nfa.state(*id), thompson::State::Match { .. });
        if states.iter().any(is_match) {
            return State::Settled(true);
        }
        let Some(next) = next else {
            return State::Settled(false);
        };
        for (offset, byte) in next.to_string().bytes().enumerate() {
            if offset > 0 {
                states = self.close(states, &window, position + offset);
            }
            states = states
                .iter()
                .filter_map(|id| self.read(*id, byte))
                .collect();
        }
        if states.is_empty() && self.nfa.is_always_start_anchored() {
            return State::Settled(false);
        }
        let threads = Threads {
            states: states.into_iter().collect(),
            previous: Some(self.stand_in(next)),
        };
        State::Open(self.open.insert_full(threads).0)
    }

    /// Every state that can be reached from `waiting` without reading.
    fn close(&self, mut waiting: Vec<StateID>, window: &str, position: usize) -> Vec<StateID> {
        let mut seen = BTreeSet::new();
        while let Some(id) = waiting.pop() {
            if !seen.insert(id) {
                continue;
            }
            match self.nfa.state(id) {
                thompson::State::Look { look, next } => {
                    let matcher = self.nfa.look_matcher();
                    if matcher.matches(*look, window.as_bytes(), position) {
                        waiting.push(*next);
                    }
                }
                thompson::State::Union { alternates } => waiting.extend(alternates),
                thompson::State::BinaryUnion { alt1, alt2 } => waiting.extend([alt1, alt2]),
                thompson::State::Capture { next, .. } => waiting.push(*next),
                thompson::State::ByteRange { .. }
                | thompson::State::Sparse(_)
                | thompson::State::Dense(_)
                | thompson::State::Fail
                | thompson::State::Match { .. } => {}
            }
        }
        seen.into_iter().collect()
    }

    fn read(&self, id: StateID, byte: u8) -> Option<StateID> {
        match self.nfa.state(id) {
            thompson::State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
            thompson::State::Sparse(transitions) => transitions.matches_byte(byte),
            thompson::State::Dense(transitions) => transitions.matches_byte(byte),
            _ => None,
        }
    }

    fn stand_in(&self, character: char) -> char {
        match character {
            _ if !self.looks_at_neighbours => ' ',
            '\n' | '\r' => character,
            _ if !regex_syntax::is_word_character(character) => ' ',
            _ if character.is_ascii() => 'a',
            _ => 'é',
        }
    }
}

fn collect_sets(hir: &Hir, sets: &mut Vec<ClassUnicode>) -> Option<()> {
    let found = match hir.kind() {
        HirKind::Literal(literal) => str::from_utf8(&literal.0)
            .ok()?
            .chars()
            .map(|character| ClassUnicode::new([ClassUnicodeRange::new(character, character)]))
            .collect(),
        HirKind::Class(Class::Unicode(set)) => vec![set.clone()],
        HirKind::Class(Class::Bytes(set)) => vec![set.to_unicode_class()?],
        other => {
            return other
                .subs()
                .iter()
                .try_for_each(|part| collect_sets(part, sets));
        }
    };
    for set in found {
        if !sets.contains(&set) {
            sets.push(set);
        }
    }
    Some(())
}
