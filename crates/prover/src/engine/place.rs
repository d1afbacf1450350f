//! The variables that stand for a value, and the terms that speak of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use indexmap::IndexMap;
use portcullis_gate_core::provenance::Mention;

use super::term::{Leaf, Term, Terms, Variable};
use crate::shape::{Comparison, Kind, Shape};
use crate::text::TextTest;

/// One position in a value, with variables for every kind of value that may stand there.
#[derive(Debug)]
pub struct Place {
    pub kind: Variable,
    pub number: NumberPlace,
    /// An index into the encoding's texts.
    pub text: usize,
    pub length: Variable,
    pub items: Vec<Place>,
    pub fields: BTreeMap<String, (Variable, Place)>,
    /// How many members there are besides `fields`.
    pub other_count: Variable,
    pub others: Vec<(Place, Place)>,
    /// The lists of a text's links and addresses.
    pub mentions: IndexMap<Mention, Place>,
    /// Whether each source gave the text or number.
    pub sources: BTreeMap<String, Variable>,
    /// The term for each shape that was asked of this place.
    pub terms: HashMap<Shape, Term>,
}

/// A number is `units` × 10^-`scale`. The scale has one digit more than any constant, which leaves
/// a value between any two of them.
#[derive(Debug)]
pub struct NumberPlace {
    pub units: Variable,
    pub scale: i64,
}

/// A text is one of those that are named, or another, of which only the flags are known.
#[derive(Debug)]
pub struct TextPlace {
    /// 0 for a text that is not named, else one more than an index into `groups`.
    pub choice: Variable,
    /// The named texts, in groups that pass the same tests.
    pub groups: Vec<Vec<String>>,
    pub named: BTreeSet<String>,
    pub flags: IndexMap<TextTest, Variable>,
}

impl Place {
    #[expect(clippy::indexing_slicing, reason = "a place is built for its shapes")]
    pub fn term(&self, shape: Shape) -> Term {
        self.terms[&shape]
    }
}

impl NumberPlace {
    pub fn leaf(&self, comparison: Comparison, number: &BigDecimal) -> Leaf {
        let (units, _) = number.with_scale(self.scale).into_bigint_and_exponent();
        match comparison {
            Comparison::AtLeast => Leaf::AtLeast(self.units, units),
            Comparison::Above => Leaf::AtLeast(self.units, units + BigInt::from(1)),
            Comparison::MultipleOf => Leaf::MultipleOf(self.units, units),
        }
    }
}

pub fn is(terms: &mut Terms, place: &Place, kind: Kind) -> Term {
    terms.picks(place.kind, kind as usize, Kind::ALL.len())
}

pub fn is_set(terms: &mut Terms, flag: Option<&Variable>) -> Term {
    flag.map_or(Term::FALSE, |flag| terms.atom(Leaf::Set(*flag)))
}

pub fn item(terms: &mut Terms, list: &Place, index: usize, shape: Shape) -> Term {
    let Some(item) = list.items.get(index) else {
        return Term::FALSE;
    };
    let exists = terms.reaches(list.length, index + 1);
    terms.all([exists, item.term(shape)])
}

pub fn field(terms: &mut Terms, object: &Place, name: &str, shape: Shape) -> Term {
    let Some((present, value)) = object.fields.get(name) else {
        return Term::FALSE;
    };
    let present = terms.atom(Leaf::Set(*present));
    terms.all([present, value.term(shape)])
}

pub fn size_reaches(terms: &mut Terms, object: &Place, size: usize) -> Term {
    let present = object
        .fields
        .values()
        .map(|(flag, _)| terms.atom(Leaf::Set(*flag)));
    let present: Vec<_> = present.collect();
    let splits = (0..=size.min(present.len())).map(|fields| {
        let both = [
            terms.at_least(fields, &present),
            terms.reaches(object.other_count, size - fields),
        ];
        terms.all(both)
    });
    let splits: Vec<_> = splits.collect();
    terms.any(splits)
}
