//! The arguments that the gate admits for a tool: `Tool::check` as a shape.

use std::collections::{BTreeSet, HashMap};

use jsonschema::Draft;
use portcullis_schema::{self as gate, Tool, View};

use super::schema;
use crate::engine::Engine;
use crate::formula::Node;
use crate::shape::{Feature, Kind, Shape, Shapes};

/// The gate also refuses a name that differs from a declared one only in letter case. That is left
/// out, so this admits slightly more than the gate does.
pub fn admitted(engine: &mut Engine, tool: &Tool) -> Shape {
    let (Ok(schema), Some(layout)) = (tool.schema(), tool.shape()) else {
        return Shape::FALSE;
    };
    let valid = schema::accepted(engine, schema, Draft::Draft202012.detect(schema));
    let mut nulls = Nulls {
        shapes: &mut engine.shapes,
        layout,
        done: HashMap::new(),
    };
    let valid_without_nulls = nulls.once_removed(valid, layout.top());
    let mut parts = vec![
        engine.shapes.is(Kind::Object),
        engine.shapes.any([valid, valid_without_nulls]),
    ];
    if !layout.admits_any_argument() {
        let names = tool.declared_arguments().into_iter().map(str::to_owned);
        let mut declared = vec![engine.shapes.text_in(names.collect())];
        for pattern in layout.argument_patterns() {
            declared.push(schema::pattern(engine, pattern));
        }
        let declared = engine.shapes.any(declared);
        parts.push(!engine.shapes.some_member(!declared, Shape::TRUE));
    }
    engine.shapes.all(parts)
}

/// The gate tries a call that fails its schema again without its optional null members.
struct Nulls<'a> {
    shapes: &'a mut Shapes,
    layout: &'a gate::Shape,
    done: HashMap<(usize, View), Shape>,
}

impl Nulls<'_> {
    /// The values that have `shape` once those members are removed.
    fn once_removed(&mut self, shape: Shape, view: &View) -> Shape {
        let key = (shape.index, view.clone());
        if let Some(known) = self.done.get(&key) {
            return known.signed(shape.positive);
        }
        let result = match self.shapes.node(shape).clone() {
            Node::Atom(feature) => self.feature(feature, view),
            Node::All(parts) => {
                let parts: Vec<_> = parts
                    .iter()
                    .map(|it| self.once_removed(*it, view))
                    .collect();
                self.shapes.all(parts)
            }
        };
        self.done.insert(key, result);
        result.signed(shape.positive)
    }

    fn feature(&mut self, feature: Feature, view: &View) -> Shape {
        let feature = match feature {
            Feature::Is(_)
            | Feature::Number(..)
            | Feature::Text(_)
            | Feature::Length(_)
            | Feature::Mentions(..)
            | Feature::Trusted(_)
            | Feature::Label(_) => feature,
            Feature::Item(index, shape) => {
                Feature::Item(index, self.once_removed(shape, &self.layout.item(view)))
            }
            Feature::Items { from, count, shape } => {
                let shape = self.once_removed(shape, &self.layout.item(view));
                Feature::Items { from, count, shape }
            }
            Feature::Size(size) => return self.size(size, view),
            Feature::Field(name, shape) => return self.field(&name, shape, view),
            Feature::Member { name, value } => return self.member(name, value, view),
            Feature::Unmodelled { what, .. } => return self.shapes.opaque(what),
        };
        self.shapes.atom(feature)
    }

    fn field(&mut self, name: &str, shape: Shape, view: &View) -> Shape {
        let kept = self.kept(name, shape, view);
        self.shapes.field(name, kept)
    }

    /// The values of this member that stay, and then have `shape`.
    fn kept(&mut self, name: &str, shape: Shape, view: &View) -> Shape {
        let shape = self.once_removed(shape, &self.layout.member(view, name));
        if !self.layout.drops_null(view, name) {
            return shape;
        }
        let null = self.shapes.is(Kind::Null);
        self.shapes.all([!null, shape])
    }

    fn member(&mut self, name: Shape, value: Shape, view: &View) -> Shape {
        let declared = self.layout.names(view).into_iter().map(str::to_owned);
        let declared: BTreeSet<String> = declared.collect();
        // Declared members mostly come out alike, and each `Member` costs the solver a place.
        let mut alike: Vec<(Shape, BTreeSet<String>)> = Vec::new();
        for text in &declared {
            let kept = self.kept(text, value, view);
            match alike.iter_mut().find(|(other, _)| *other == kept) {
                Some((_, texts)) => texts.extend([text.clone()]),
                None => alike.push((kept, BTreeSet::from([text.clone()]))),
            }
        }
        let other = self.once_removed(value, &self.layout.other_member(view));
        let mut groups = vec![(!self.shapes.text_in(declared), other)];
        groups.extend(
            alike
                .into_iter()
                .map(|(kept, texts)| (self.shapes.text_in(texts), kept)),
        );
        let mut options = Vec::new();
        for (group, value) in groups {
            let name = self.shapes.all([name, group]);
            options.push(self.shapes.some_member(name, value));
        }
        self.shapes.any(options)
    }

    /// At least `size` members stay if, for each number of nulls that go, there are that many more.
    fn size(&mut self, size: usize, view: &View) -> Shape {
        let null = self.shapes.is(Kind::Null);
        let mut optional = self.layout.names(view);
        optional.retain(|name| self.layout.drops_null(view, name));
        let dropped: Vec<_> = optional
            .iter()
            .map(|it| self.shapes.field(it, null))
            .collect();
        let mut parts = Vec::new();
        for count in 0..=dropped.len() {
            let go = self.shapes.at_least(count, &dropped);
            let more = self.shapes.atom(Feature::Size(size.saturating_add(count)));
            parts.push(self.shapes.implies(go, more));
        }
        self.shapes.all(parts)
    }
}
