//! Tests on one text are regular languages, so automata decide them exactly and find examples.

mod automaton;
mod product;
pub mod reading;

use std::collections::{BTreeSet, HashMap};

use automaton::Automaton;
use portcullis_gate_core::paths::Folders;
use reading::{Parsed, Reading};

use crate::budget::{Cause, Deadline};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum TextTest {
    OneOf(BTreeSet<String>),
    /// An expression that [`Texts::supports`], found anywhere in the text.
    Pattern(String),
    LengthAtLeast(usize),
    Parsed(Parsed),
}

impl TextTest {
    /// The texts that the test lists.
    pub fn named(&self) -> impl Iterator<Item = &String> {
        match self {
            Self::OneOf(texts) => Some(texts),
            Self::Pattern(_) | Self::LengthAtLeast(_) | Self::Parsed(_) => None,
        }
        .into_iter()
        .flatten()
    }

    pub fn is_on_paths(&self) -> bool {
        self.parsed().is_some_and(|it| it.reading.is_path())
    }

    fn parsed(&self) -> Option<&Parsed> {
        match self {
            Self::Parsed(parsed) => Some(parsed),
            Self::OneOf(_) | Self::Pattern(_) | Self::LengthAtLeast(_) => None,
        }
    }
}

/// A test, and the answer that it must give.
pub type Need = (TextTest, bool);

/// A text, or the positions of a few needs that stand in the way of one.
pub type Found = Result<String, Vec<usize>>;

/// A need on a plain text, with the position of the need that it comes from, if any.
type Constraint = (Need, Option<usize>);

/// Compiled expressions, kept between questions.
#[derive(Debug)]
pub struct Texts {
    pub folders: Folders,
    compiled: HashMap<String, Automaton>,
}

impl Texts {
    pub fn new(folders: Folders) -> Self {
        let compiled = HashMap::new();
        Self { folders, compiled }
    }

    pub fn supports(&mut self, pattern: &str) -> bool {
        self.accepts(pattern, "").is_some()
    }

    /// The test's answer, unless that depends on the disk.
    pub fn passes(&mut self, test: &TextTest, text: &str) -> Option<bool> {
        if test.is_on_paths() {
            return None;
        }
        self.passes_without_links(test, text)
    }

    /// Whether `text` meets every need, on a disk without links.
    pub fn meets(&mut self, needs: &[Need], text: &str) -> bool {
        let met = |(test, wanted): &Need| self.passes_without_links(test, text) == Some(*wanted);
        needs.iter().all(met)
    }

    /// The positions of some needs that no text can meet together, on any disk. A text and its
    /// readings are taken to be unrelated, which can only miss a contradiction.
    pub fn contradiction(
        &mut self,
        needs: &[Need],
        deadline: Deadline,
    ) -> Result<Option<Vec<usize>>, Cause> {
        if let Err(core) = self.find(&as_written(needs), deadline)? {
            return Ok(Some(core));
        }
        for reading in readings(needs) {
            let (some, every) = on_reading(needs, reading);
            let together = if reading.is_single() { usize::MAX } else { 1 };
            for some in some.chunks(together) {
                let question = [&[(reading.domain(), None)], some, &every].concat();
                if let Err(mut core) = self.find(&question, deadline)? {
                    // What every reading must be is no contradiction unless there is one.
                    core.extend(some.first().and_then(|(_, position)| *position));
                    return Ok(Some(core));
                }
            }
        }
        Ok(None)
    }

    /// The pairs of `need` and an answer to one of `tests` that contradict each other.
    pub fn clashing<'t>(
        &mut self,
        need: &Need,
        tests: impl Iterator<Item = &'t TextTest>,
        deadline: Deadline,
    ) -> Result<Vec<Vec<Need>>, Cause> {
        let mut pairs = Vec::new();
        for (test, wanted) in tests.flat_map(|test| [(test, true), (test, false)]) {
            let pair = vec![need.clone(), (test.clone(), wanted)];
            if self.contradiction(&pair, deadline)?.is_some() {
                pairs.push(pair);
            }
        }
        Ok(pairs)
    }

    /// A readable text that meets the needs on a disk without links. Failure proves nothing, as
    /// only plain spellings are tried.
    pub fn example(&mut self, needs: &[Need], deadline: Deadline) -> Result<Found, Cause> {
        let mut constraints = as_written(needs);
        let mut styles = Vec::new();
        for reading in readings(needs) {
            let (some, every) = on_reading(needs, reading);
            let Some((_, exists)) = some.first() else {
                continue;
            };
            styles.extend(reading.styles());
            match reading.plain_spelling() {
                Some(plain) => constraints.push(((TextTest::Pattern(plain), true), *exists)),
                None => {
                    let question = [vec![(reading.domain(), None)], some, every].concat();
                    let found = self.find(&question, deadline)?;
                    let texts = found.ok().and_then(|bits| reading::spell_address(&bits));
                    constraints.push(((TextTest::OneOf(texts.into_iter().collect()), true), None));
                }
            }
        }
        for (position, (test, wanted)) in needs.iter().enumerate() {
            if let Some(parsed) = test.parsed()
                && let Some(spelling) = &parsed.spelling
            {
                let need = (
                    TextTest::Pattern(spelling.clone()),
                    *wanted != parsed.outside,
                );
                constraints.push((need, Some(position)));
            }
        }
        let mut obstacle = Vec::new();
        for style in styles.into_iter().chain([&"(?s).", &""]) {
            constraints.push(((TextTest::Pattern((*style).to_owned()), true), None));
            match self.find(&constraints, deadline)? {
                Ok(text) if self.meets(needs, &text) => return Ok(Ok(text)),
                Ok(_) => obstacle = (0..needs.len()).collect(),
                Err(core) => obstacle = core,
            }
            constraints.pop();
        }
        Ok(Err(obstacle))
    }

    /// Takes in a constraint only once the text found so far breaks it, so products stay small.
    fn find(&mut self, constraints: &[Constraint], deadline: Deadline) -> Result<Found, Cause> {
        let mut active: Vec<&Constraint> = Vec::new();
        while let Some(text) = self.shortest(&active, deadline)? {
            let is_broken =
                |(need, _): &&Constraint| !self.meets(std::slice::from_ref(need), &text);
            match constraints.iter().find(is_broken) {
                Some(broken) => active.push(broken),
                None => return Ok(Ok(text)),
            }
        }
        for index in (0..active.len().saturating_sub(1)).rev() {
            let left_out = active.remove(index);
            if self.shortest(&active, deadline)?.is_some() {
                active.insert(index, left_out);
            }
        }
        Ok(Err(active.iter().filter_map(|(_, from)| *from).collect()))
    }

    fn shortest(
        &mut self,
        constraints: &[&Constraint],
        deadline: Deadline,
    ) -> Result<Option<String>, Cause> {
        let (mut least, mut below) = (0, usize::MAX);
        let mut automata = Vec::new();
        for ((test, wanted), _) in constraints {
            let pattern = match test {
                TextTest::LengthAtLeast(length) if *wanted => {
                    least = least.max(*length);
                    continue;
                }
                TextTest::LengthAtLeast(length) => {
                    below = below.min(*length);
                    continue;
                }
                TextTest::OneOf(texts) => whole(&either(texts.iter().map(|it| escape(it)))),
                TextTest::Pattern(pattern) => pattern.clone(),
                TextTest::Parsed(_) => return Err(Cause::Unconfirmed),
            };
            let automaton = self.compiled.remove(&pattern);
            let automaton = automaton.or_else(|| Automaton::new(&pattern));
            automata.push((pattern, automaton.ok_or(Cause::TooLarge)?, *wanted));
        }
        let asked = automata.iter_mut().map(|(_, it, wanted)| (it, *wanted));
        let found = product::shortest(asked.collect(), &(least..below), deadline);
        let kept = automata.into_iter().map(|(pattern, it, _)| (pattern, it));
        self.compiled.extend(kept);
        found
    }

    fn passes_without_links(&mut self, test: &TextTest, text: &str) -> Option<bool> {
        match test {
            TextTest::OneOf(texts) => Some(texts.contains(text)),
            TextTest::Pattern(pattern) => self.accepts(pattern, text),
            TextTest::LengthAtLeast(length) => Some(text.chars().count() >= *length),
            TextTest::Parsed(parsed) => {
                for reading in parsed.reading.of(text, &self.folders) {
                    if self.accepts(&parsed.pattern, &reading)? != parsed.outside {
                        return Some(true);
                    }
                }
                Some(false)
            }
        }
    }

    fn accepts(&mut self, pattern: &str, text: &str) -> Option<bool> {
        if !self.compiled.contains_key(pattern) {
            let automaton = Automaton::new(pattern)?;
            self.compiled.insert(pattern.to_owned(), automaton);
        }
        Some(self.compiled.get_mut(pattern)?.accepts(text))
    }
}

/// The needs on the text itself.
fn as_written(needs: &[Need]) -> Vec<Constraint> {
    let numbered = needs.iter().cloned().zip((0..).map(Some));
    numbered
        .filter(|((test, _), _)| test.parsed().is_none())
        .collect()
}

fn readings(needs: &[Need]) -> BTreeSet<Reading> {
    let parsed = needs.iter().filter_map(|(test, _)| test.parsed());
    parsed.map(|parsed| parsed.reading).collect()
}

/// What some reading of one kind must be, and what every one must be.
fn on_reading(needs: &[Need], reading: Reading) -> (Vec<Constraint>, Vec<Constraint>) {
    let (mut some, mut every) = (Vec::new(), Vec::new());
    for (position, (test, wanted)) in needs.iter().enumerate() {
        if let Some(parsed) = test.parsed().filter(|it| it.reading == reading) {
            let pattern = TextTest::Pattern(parsed.pattern.clone());
            let side = if *wanted { &mut some } else { &mut every };
            side.push(((pattern, *wanted != parsed.outside), Some(position)));
        }
    }
    (some, every)
}

pub use regex_syntax::escape;

/// An expression for the texts that `pattern` matches from end to end.
pub fn whole(pattern: &str) -> String {
    format!(r"\A(?s:{pattern})\z")
}

/// An expression for what any of `options` matches, and so for nothing if there are none.
pub fn either(options: impl IntoIterator<Item = String>) -> String {
    let options = Vec::from_iter(options);
    if options.is_empty() {
        return "[a&&b]".to_owned();
    }
    format!("(?:{})", options.join("|"))
}

/// An expression for a name in which `*` and `?` match any `character`s, and one of them.
pub fn wildcards(name: &str, character: &str) -> String {
    let part = |next: char| match next {
        '*' => format!("{character}*"),
        '?' => character.to_owned(),
        _ => escape(&next.to_string()),
    };
    name.chars().map(part).collect()
}
