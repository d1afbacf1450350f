//! Terms: what the solver sees. They speak only of flags and whole numbers, so every query lies in
//! linear integer arithmetic, which is decidable.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bigdecimal::Zero;
use bigdecimal::num_bigint::{BigInt, Sign};

use crate::formula::{Formula, Formulas, Node};

pub type Term = Formula;
pub type Terms = Formulas<Leaf>;

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Variable {
    Flag(usize),
    Whole(usize),
}

impl Variable {
    pub fn name(self) -> String {
        match self {
            Self::Flag(number) => format!("f{number}"),
            Self::Whole(number) => format!("n{number}"),
        }
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Leaf {
    Set(Variable),
    AtLeast(Variable, BigInt),
    MultipleOf(Variable, BigInt),
}

impl Leaf {
    fn variable(&self) -> Variable {
        match self {
            Self::Set(variable) | Self::AtLeast(variable, _) | Self::MultipleOf(variable, _) => {
                *variable
            }
        }
    }

    /// Whether the leaf holds when its variable has this value. A flag is 0 or 1.
    pub fn holds(&self, value: &BigInt) -> bool {
        match self {
            Self::Set(_) => !value.is_zero(),
            Self::AtLeast(_, bound) => value >= bound,
            Self::MultipleOf(_, step) => (value % step).is_zero(),
        }
    }
}

impl Terms {
    /// A count is at least `bound`. Negative values stand for zero, so a count needs no range.
    pub fn reaches(&mut self, count: Variable, bound: usize) -> Term {
        if bound == 0 {
            return Term::TRUE;
        }
        self.atom(Leaf::AtLeast(count, bound.into()))
    }

    /// `choice` picks option `index` of `options`. Values out of range pick the nearest end.
    pub fn picks(&mut self, choice: Variable, index: usize, options: usize) -> Term {
        let from = self.reaches(choice, index);
        if index + 1 == options {
            return from;
        }
        let beyond = self.reaches(choice, index + 1);
        self.all([from, !beyond])
    }
}

/// A query in SMT-LIB, which grows by one assertion at a time.
#[derive(Debug, Default)]
pub struct Script {
    pub text: String,
    pub variables: BTreeSet<Variable>,
    defined: HashSet<usize>,
}

impl Script {
    /// Adds an assertion, and returns the text that this adds.
    pub fn assert(&mut self, terms: &Terms, term: Term) -> String {
        let mut added = String::new();
        for part in terms.under([term]) {
            if !self.defined.insert(part.index) {
                continue;
            }
            match terms.node(part) {
                Node::Atom(leaf) => added += &self.declare(leaf.variable()),
                Node::All(parts) => {
                    let parts: Vec<_> = parts.iter().map(|part| write(terms, *part)).collect();
                    let (index, parts) = (part.index, parts.join(" "));
                    added += &format!("(define-fun t{index} () Bool (and true {parts}))\n");
                }
            }
        }
        added += &format!("(assert {})\n", write(terms, term));
        self.text += &added;
        added
    }

    fn declare(&mut self, variable: Variable) -> String {
        if !self.variables.insert(variable) {
            return String::new();
        }
        let sort = match variable {
            Variable::Flag(_) => "Bool",
            Variable::Whole(_) => "Int",
        };
        format!("(declare-const {} {sort})\n", variable.name())
    }
}

fn write(terms: &Terms, term: Term) -> String {
    let text = match terms.node(term) {
        Node::All(_) => format!("t{}", term.index),
        Node::Atom(Leaf::Set(flag)) => flag.name(),
        Node::Atom(Leaf::AtLeast(whole, bound)) if bound.sign() == Sign::Minus => {
            format!("(>= {} (- {}))", whole.name(), bound.magnitude())
        }
        Node::Atom(Leaf::AtLeast(whole, bound)) => format!("(>= {} {bound})", whole.name()),
        Node::Atom(Leaf::MultipleOf(whole, step)) => format!("(= (mod {} {step}) 0)", whole.name()),
    };
    if term.positive {
        text
    } else {
        format!("(not {text})")
    }
}

/// The part of a solver's model that matters: any values that keep these leaves as they are also
/// satisfy the term. Whatever is not mentioned can be left out of a counterexample.
#[derive(Debug)]
pub struct Needs {
    model: HashMap<Variable, BigInt>,
    leaves: BTreeMap<Variable, Vec<(Leaf, bool)>>,
}

impl Needs {
    pub fn new(terms: &Terms, term: Term, model: HashMap<Variable, BigInt>) -> Self {
        let mut needs = Self {
            model,
            leaves: BTreeMap::new(),
        };
        let mut truths = HashSet::new();
        for part in terms.under([term]) {
            let holds = match terms.node(part) {
                Node::Atom(leaf) => leaf.holds(&needs.value(leaf.variable())),
                Node::All(parts) => parts.iter().all(|part| truths.contains(part)),
            };
            truths.insert(part.signed(part.positive == holds));
        }
        let mut seen = HashSet::new();
        let mut waiting = vec![term];
        while let Some(part) = waiting.pop() {
            if !seen.insert(part) {
                continue;
            }
            match terms.node(part) {
                Node::Atom(leaf) => {
                    let leaves = needs.leaves.entry(leaf.variable()).or_default();
                    leaves.push((leaf.clone(), part.positive));
                }
                Node::All(parts) if part.positive => waiting.extend(parts),
                Node::All(parts) => {
                    // One false part is enough, and one that is needed anyway costs nothing.
                    let reasons = parts.iter().map(|part| !*part);
                    let reasons = reasons.filter(|reason| truths.contains(reason));
                    waiting.extend(reasons.min_by_key(|reason| !seen.contains(reason)));
                }
            }
        }
        needs
    }

    pub fn all(&self) -> Vec<(Leaf, bool)> {
        self.leaves.values().flatten().cloned().collect()
    }

    pub fn leaves(&self, variable: Variable) -> &[(Leaf, bool)] {
        self.leaves.get(&variable).map_or(&[], Vec::as_slice)
    }

    /// What a flag must be, if it matters.
    pub fn flag(&self, flag: Variable) -> Option<bool> {
        self.leaves(flag).first().map(|(_, wanted)| *wanted)
    }

    /// The smallest value that a count or a choice can have.
    pub fn least(&self, count: Variable) -> usize {
        let bounds = self.leaves(count).iter().filter_map(|need| match need {
            (Leaf::AtLeast(_, bound), true) => Some(bound.try_into().unwrap_or(usize::MAX)),
            _ => None,
        });
        bounds.max().unwrap_or(0)
    }

    /// The value that the solver chose.
    pub fn value(&self, variable: Variable) -> BigInt {
        self.model.get(&variable).cloned().unwrap_or_default()
    }
}
