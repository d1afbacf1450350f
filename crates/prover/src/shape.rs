//! Shapes: yes-or-no statements about one JSON value in one session. Schemas, conditions and whole
//! decisions all become shapes, and every question is whether some value has a given shape.

use std::collections::BTreeSet;

use bigdecimal::BigDecimal;
use portcullis_gate_core::provenance::Mention;
use serde_json::Value;

use crate::formula::{Formula, Formulas};
use crate::text::TextTest;

pub type Shape = Formula;
pub type Shapes = Formulas<Feature>;

/// The solver sees numbers as whole multiples of a power of ten, so exponents need a bound.
const MAX_EXPONENT: u64 = 1000;

/// What a value can be. A counterexample takes the earliest that will do.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Kind {
    Number,
    Text,
    List,
    Object,
    True,
    False,
    Null,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Number,
        Self::Text,
        Self::List,
        Self::Object,
        Self::True,
        Self::False,
        Self::Null,
    ];
}

/// The atoms of a shape. Each that names a kind is false of a value of any other.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Feature {
    Is(Kind),
    Number(Comparison, BigDecimal),
    Text(TextTest),
    /// A list of at least this many items.
    Length(usize),
    /// A list whose item at this index exists and has the shape.
    Item(usize, Shape),
    /// A list in which at least `count` items from index `from` on have the shape.
    Items {
        from: usize,
        count: usize,
        shape: Shape,
    },
    /// An object of at least this many members.
    Size(usize),
    /// An object in which this member exists and has the shape.
    Field(String, Shape),
    /// An object with some member whose name and value have these shapes.
    Member {
        name: Shape,
        value: Shape,
    },
    /// A text whose links or addresses, as a list of texts, have the shape.
    Mentions(Mention, Shape),
    /// A text or number that this source gave in the session.
    Trusted(String),
    /// The session has this label. It is the same statement of every value.
    Label(String),
    /// Something that may be true or false for all the prover knows. Two are the same statement
    /// only if both fields are equal.
    Unmodelled {
        what: String,
        serial: usize,
    },
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Comparison {
    AtLeast,
    Above,
    MultipleOf,
}

impl Shapes {
    pub fn is(&mut self, kind: Kind) -> Shape {
        self.atom(Feature::Is(kind))
    }

    pub fn is_boolean(&mut self) -> Shape {
        let either = [self.is(Kind::True), self.is(Kind::False)];
        self.any(either)
    }

    pub fn is_list_of_texts(&mut self) -> Shape {
        let text = self.is(Kind::Text);
        let both = [self.is(Kind::List), !self.some_item(0, !text)];
        self.all(both)
    }

    /// `shape` holds, or the value is not of this kind: how schema keywords apply.
    pub fn if_kind(&mut self, kind: Kind, shape: Shape) -> Shape {
        let is_kind = self.is(kind);
        self.implies(is_kind, shape)
    }

    pub fn number(&mut self, comparison: Comparison, number: &BigDecimal) -> Shape {
        let number = number.normalized();
        if number.fractional_digit_count().unsigned_abs() > MAX_EXPONENT {
            return self.unmodelled(format!("the number {number} ({comparison:?})"));
        }
        self.atom(Feature::Number(comparison, number))
    }

    pub fn text(&mut self, test: TextTest) -> Shape {
        self.atom(Feature::Text(test))
    }

    pub fn text_in(&mut self, texts: BTreeSet<String>) -> Shape {
        if texts.is_empty() {
            return Shape::FALSE;
        }
        self.text(TextTest::OneOf(texts))
    }

    pub fn field(&mut self, name: &str, shape: Shape) -> Shape {
        self.unless_false(shape, Feature::Field(name.to_owned(), shape))
    }

    pub fn some_member(&mut self, name: Shape, value: Shape) -> Shape {
        self.unless_false(value, Feature::Member { name, value })
    }

    pub fn some_item(&mut self, from: usize, shape: Shape) -> Shape {
        let count = 1;
        self.unless_false(shape, Feature::Items { from, count, shape })
    }

    /// A statement that `what` describes in full.
    pub fn unmodelled(&mut self, what: String) -> Shape {
        self.atom(Feature::Unmodelled { what, serial: 0 })
    }

    /// A statement that is unrelated to any other, even one with the same description.
    pub fn opaque(&mut self, what: String) -> Shape {
        let serial = self.size();
        self.atom(Feature::Unmodelled { what, serial })
    }

    /// The value equals one of `values`, with numbers compared by value.
    pub fn one_of<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) -> Shape {
        let (texts, others): (Vec<_>, Vec<_>) = values.into_iter().partition(|v| v.is_string());
        let texts = texts.into_iter().filter_map(Value::as_str);
        let mut options = vec![self.text_in(texts.map(str::to_owned).collect())];
        options.extend(others.into_iter().map(|value| self.equals(value)));
        self.any(options)
    }

    pub fn equals(&mut self, value: &Value) -> Shape {
        let parts = match value {
            Value::Null => vec![self.is(Kind::Null)],
            Value::Bool(true) => vec![self.is(Kind::True)],
            Value::Bool(false) => vec![self.is(Kind::False)],
            Value::String(text) => vec![self.text_in(BTreeSet::from([text.clone()]))],
            Value::Number(number) => match number.as_str().parse() {
                Ok(number) => vec![
                    self.number(Comparison::AtLeast, &number),
                    !self.number(Comparison::Above, &number),
                ],
                Err(_) => vec![self.unmodelled(format!("the number {number}"))],
            },
            Value::Array(items) => {
                let longer = self.atom(Feature::Length(items.len() + 1));
                let mut parts = vec![self.is(Kind::List), !longer];
                for (index, item) in items.iter().enumerate() {
                    let item = self.equals(item);
                    parts.push(self.atom(Feature::Item(index, item)));
                }
                parts
            }
            Value::Object(members) => {
                let names = self.text_in(members.keys().cloned().collect());
                let other = self.some_member(!names, Shape::TRUE);
                let mut parts = vec![self.is(Kind::Object), !other];
                for (name, member) in members {
                    let member = self.equals(member);
                    parts.push(self.field(name, member));
                }
                parts
            }
        };
        self.all(parts)
    }

    fn unless_false(&mut self, inner: Shape, feature: Feature) -> Shape {
        if inner == Shape::FALSE {
            return Shape::FALSE;
        }
        self.atom(feature)
    }
}
