//! The condition language as shapes, arm for arm as `Condition::eval` has it.

use bigdecimal::BigDecimal;
use portcullis_gate_core::condition::{self, ValueSet};
use portcullis_gate_core::{Condition, Decimal, Truth};
use serde_json::Value;

use super::parsed;
use crate::engine::Engine;
use crate::shape::{Comparison, Feature, Kind, Shape, Shapes};
use crate::text::{TextTest, escape};

/// The values of which a test is true, and those of which it is false. Of the rest it is unknown.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub yes: Shape,
    pub no: Shape,
}

impl Verdict {
    pub fn constant(truth: Truth) -> Self {
        Self {
            yes: Shape::constant(truth == Truth::True),
            no: Shape::constant(truth == Truth::False),
        }
    }

    /// Unknown unless `known`, and then as `holds`.
    pub fn when(shapes: &mut Shapes, known: Shape, holds: Shape) -> Self {
        Self {
            yes: shapes.all([known, holds]),
            no: shapes.all([known, !holds]),
        }
    }

    pub fn all(shapes: &mut Shapes, parts: &[Self]) -> Self {
        Self {
            yes: shapes.all(parts.iter().map(|part| part.yes)),
            no: shapes.any(parts.iter().map(|part| part.no)),
        }
    }

    fn negated(self) -> Self {
        Self {
            yes: self.no,
            no: self.yes,
        }
    }
}

/// Which paths a path test looks at.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Paths {
    /// As a rule does: a glob that matches only the written path is unknown.
    AlsoAsWritten,
    /// As a claim does, which speaks of the files that would be opened.
    Resolved,
}

/// `condition` on a value that is there, although it may be null.
pub fn verdict(engine: &mut Engine, condition: &Condition, paths: Paths) -> Verdict {
    let mut parts = Vec::new();
    for part in condition.parts() {
        parts.push(verdict(engine, part, paths));
    }
    let shapes = &mut engine.shapes;
    // The one part, for the conditions that have one.
    let inner = Verdict::all(shapes, &parts);
    match condition {
        Condition::Present(wanted) => {
            let null = shapes.is(Kind::Null);
            Verdict::when(shapes, Shape::TRUE, null.signed(!wanted))
        }
        Condition::IfAbsent(counts_as, _) => {
            let null = shapes.is(Kind::Null);
            let absent = Verdict::when(shapes, null, Shape::constant(*counts_as));
            let (yes, no) = (
                shapes.all([!null, inner.yes]),
                shapes.all([!null, inner.no]),
            );
            Verdict {
                yes: shapes.any([absent.yes, yes]),
                no: shapes.any([absent.no, no]),
            }
        }
        Condition::OneOf(set) => one_of(shapes, set),
        Condition::Compare(comparison, bound) => compare(shapes, *comparison, bound),
        Condition::StartsWith(start) => pattern(engine, format!(r"\A{}", escape(start))),
        Condition::EndsWith(end) => pattern(engine, format!(r"{}\z", escape(end))),
        Condition::Contains(part) => pattern(engine, escape(part)),
        Condition::Matches(expression) => pattern(engine, expression.anchored().to_owned()),
        Condition::MinLength(least) => length(shapes, *least),
        Condition::MaxLength(most) => length(shapes, most.saturating_add(1)).negated(),
        Condition::Path(patterns) => parsed::path(engine, patterns, paths),
        Condition::Host(patterns) => parsed::host(shapes, patterns),
        Condition::EmailDomain { domains, blocks } => parsed::mail(shapes, domains, *blocks),
        Condition::Cidr(networks) => parsed::address(shapes, networks),
        Condition::From(sources) => {
            let comparable = [shapes.is(Kind::Text), shapes.is(Kind::Number)];
            let comparable = shapes.any(comparable);
            let given = any_named(shapes, sources, Feature::Trusted);
            Verdict::when(shapes, comparable, given)
        }
        Condition::HasLabel(labels) => {
            let labelled = any_named(shapes, labels, Feature::Label);
            Verdict::when(shapes, Shape::TRUE, labelled)
        }
        Condition::EveryMention(kind, _) => {
            let Verdict { yes, no } = some(shapes, inner.negated()).negated();
            Verdict {
                yes: shapes.atom(Feature::Mentions(*kind, yes)),
                no: shapes.atom(Feature::Mentions(*kind, no)),
            }
        }
        Condition::Every(_) => some(shapes, inner.negated()).negated(),
        Condition::Some(_) => some(shapes, inner),
        Condition::Field(name, test) => {
            // An absent member counts as a null one.
            let if_absent = test.eval(None, portcullis_gate_core::PathFacts::NONE);
            let object = shapes.is(Kind::Object);
            let mut side = |shape: Shape, truth: Truth| {
                if if_absent != truth {
                    return shapes.field(name, shape);
                }
                let otherwise = shapes.field(name, !shape);
                shapes.all([object, !otherwise])
            };
            Verdict {
                yes: side(inner.yes, Truth::True),
                no: side(inner.no, Truth::False),
            }
        }
        Condition::OnlyFields(names) => {
            let listed = shapes.text_in(names.iter().cloned().collect());
            let other = shapes.some_member(!listed, Shape::TRUE);
            let object = shapes.is(Kind::Object);
            Verdict::when(shapes, object, !other)
        }
        Condition::Not(_) => inner.negated(),
        Condition::AnyOf(_) => {
            let negated: Vec<_> = parts.into_iter().map(Verdict::negated).collect();
            Verdict::all(shapes, &negated).negated()
        }
        Condition::AllOf(_) => inner,
    }
}

fn some(shapes: &mut Shapes, item: Verdict) -> Verdict {
    let none_open = [shapes.is(Kind::List), !shapes.some_item(0, !item.no)];
    Verdict {
        yes: shapes.some_item(0, item.yes),
        no: shapes.all(none_open),
    }
}

fn any_named(shapes: &mut Shapes, names: &[String], feature: fn(String) -> Feature) -> Shape {
    let each = names.iter().map(|name| shapes.atom(feature(name.clone())));
    let each: Vec<_> = each.collect();
    shapes.any(each)
}

fn one_of(shapes: &mut Shapes, set: &ValueSet) -> Verdict {
    let numbers = set
        .numbers
        .iter()
        .filter_map(|it| it.to_string().parse().ok());
    let texts = set.texts.iter().cloned().map(Value::String);
    let values: Vec<_> = numbers.map(Value::Number).chain(texts).collect();
    let values = || values.iter().chain(&set.others);
    let kinds = values().map(|value| match value {
        Value::Null => Shape::FALSE,
        Value::Bool(_) => shapes.is_boolean(),
        Value::Number(_) => shapes.is(Kind::Number),
        Value::String(_) => shapes.is(Kind::Text),
        Value::Array(_) => shapes.is(Kind::List),
        Value::Object(_) => shapes.is(Kind::Object),
    });
    let kinds: Vec<_> = kinds.collect();
    let comparable = if kinds.is_empty() {
        !shapes.is(Kind::Null)
    } else {
        shapes.any(kinds)
    };
    let listed = shapes.one_of(values());
    Verdict::when(shapes, comparable, listed)
}

pub fn compare(shapes: &mut Shapes, comparison: condition::Comparison, bound: &Decimal) -> Verdict {
    let (ours, positive) = match comparison {
        condition::Comparison::Min => (Comparison::AtLeast, true),
        condition::Comparison::Max => (Comparison::Above, false),
        condition::Comparison::Above => (Comparison::Above, true),
        condition::Comparison::Below => (Comparison::AtLeast, false),
    };
    let holds = match bound.to_string().parse::<BigDecimal>() {
        Ok(bound) => shapes.number(ours, &bound),
        Err(_) => shapes.opaque(format!("the number {bound}")),
    };
    let number = shapes.is(Kind::Number);
    Verdict::when(shapes, number, holds.signed(positive))
}

fn pattern(engine: &mut Engine, pattern: String) -> Verdict {
    let shapes = &mut engine.shapes;
    let holds = if engine.texts.supports(&pattern) {
        shapes.text(TextTest::Pattern(pattern))
    } else {
        shapes.unmodelled(format!("the expression `{pattern}`"))
    };
    let text = shapes.is(Kind::Text);
    Verdict::when(shapes, text, holds)
}

fn length(shapes: &mut Shapes, least: usize) -> Verdict {
    let holds = shapes.text(TextTest::LengthAtLeast(least));
    let text = shapes.is(Kind::Text);
    Verdict::when(shapes, text, holds)
}
