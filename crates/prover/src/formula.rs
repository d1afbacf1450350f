//! Boolean formulas over any kind of atom. Equal formulas are stored once, so comparing two is
//! comparing two numbers, and a schema that names a definition many times stays small.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::ops::Not;

use indexmap::IndexSet;

/// A node of some [`Formulas`], or its negation.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Formula {
    pub index: usize,
    pub positive: bool,
}

impl Formula {
    pub const TRUE: Self = Self::constant(true);
    pub const FALSE: Self = Self::constant(false);

    pub const fn constant(positive: bool) -> Self {
        Self { index: 0, positive }
    }

    /// This formula if `positive`, else its negation.
    pub fn signed(self, positive: bool) -> Self {
        if positive { self } else { !self }
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            positive: !self.positive,
            ..self
        }
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Node<A> {
    Atom(A),
    All(Vec<Formula>),
}

/// The store. A node's parts always have smaller indices than the node.
#[derive(Debug)]
pub struct Formulas<A> {
    nodes: IndexSet<Node<A>>,
}

impl<A: Eq + Hash> Default for Formulas<A> {
    fn default() -> Self {
        Self {
            nodes: IndexSet::from([Node::All(Vec::new())]),
        }
    }
}

impl<A: Eq + Hash> Formulas<A> {
    pub fn atom(&mut self, atom: A) -> Formula {
        self.store(Node::Atom(atom))
    }

    pub fn all(&mut self, parts: impl IntoIterator<Item = Formula>) -> Formula {
        let mut parts: BTreeSet<Formula> = parts.into_iter().collect();
        if parts.contains(&Formula::FALSE) || parts.iter().any(|part| parts.contains(&!*part)) {
            return Formula::FALSE;
        }
        parts.remove(&Formula::TRUE);
        let parts = Vec::from_iter(parts);
        match parts.as_slice() {
            [only] => *only,
            _ => self.store(Node::All(parts)),
        }
    }

    pub fn any(&mut self, parts: impl IntoIterator<Item = Formula>) -> Formula {
        !self.all(parts.into_iter().map(Not::not))
    }

    pub fn implies(&mut self, premise: Formula, conclusion: Formula) -> Formula {
        self.any([!premise, conclusion])
    }

    /// At least `count` of `parts` hold.
    pub fn at_least(&mut self, count: usize, parts: &[Formula]) -> Formula {
        if count > parts.len() {
            return Formula::FALSE;
        }
        if count == 1 {
            return self.any(parts.iter().copied());
        }
        // `reached[n]`: more than `n` of the parts seen so far hold.
        let mut reached = vec![Formula::FALSE; count];
        for part in parts {
            let mut one_fewer = Formula::TRUE;
            for entry in &mut reached {
                let newly = self.all([one_fewer, *part]);
                one_fewer = *entry;
                *entry = self.any([*entry, newly]);
            }
        }
        reached.last().copied().unwrap_or(Formula::TRUE)
    }

    #[expect(clippy::indexing_slicing, reason = "only this store issues indices")]
    pub fn node(&self, formula: Formula) -> &Node<A> {
        &self.nodes[formula.index]
    }

    /// Every node under `roots`, parts first. Each is signed as it counts towards its root, so one
    /// that counts both ways appears twice.
    pub fn under(&self, roots: impl IntoIterator<Item = Formula>) -> BTreeSet<Formula> {
        let mut seen = BTreeSet::new();
        let mut waiting = Vec::from_iter(roots);
        while let Some(formula) = waiting.pop() {
            if seen.insert(formula)
                && let Node::All(parts) = self.node(formula)
            {
                waiting.extend(parts.iter().map(|part| part.signed(formula.positive)));
            }
        }
        seen
    }

    /// The atoms under `roots`, signed as in [`Self::under`].
    pub fn atoms(&self, roots: impl IntoIterator<Item = Formula>) -> Vec<(&A, bool)> {
        let atom = |formula| match self.node(formula) {
            Node::Atom(atom) => Some((atom, formula.positive)),
            Node::All(_) => None,
        };
        self.under(roots).into_iter().filter_map(atom).collect()
    }

    /// How many nodes there are, which is never zero.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    fn store(&mut self, node: Node<A>) -> Formula {
        Formula {
            index: self.nodes.insert_full(node).0,
            positive: true,
        }
    }

    /// Rebuilds `formula` in `target` with each atom replaced. `done` carries results between calls.
    pub fn translate<B: Eq + Hash>(
        &self,
        formula: Formula,
        target: &mut Formulas<B>,
        done: &mut HashMap<usize, Formula>,
        replace: &mut impl FnMut(&A, &mut Formulas<B>) -> Formula,
    ) -> Formula {
        if let Some(known) = done.get(&formula.index) {
            return known.signed(formula.positive);
        }
        let result = match self.node(formula) {
            Node::Atom(atom) => replace(atom, target),
            Node::All(parts) => {
                let parts: Vec<_> = parts
                    .iter()
                    .map(|part| self.translate(*part, target, done, replace))
                    .collect();
                target.all(parts)
            }
        };
        done.insert(formula.index, result);
        result.signed(formula.positive)
    }
}
