//! JSON Schema as a shape. Every keyword that the validator enforces is either modelled exactly or
//! stands as an unmodelled statement.

use std::collections::{BTreeSet, HashMap};

use bigdecimal::{BigDecimal, Signed, ToPrimitive};
use jsonschema::{Draft, Registry};
use referencing::Resolver;
use serde_json::{Map, Value};

use crate::engine::Engine;
use crate::shape::{Comparison, Feature, Kind, Shape, Shapes};
use crate::text::TextTest;

/// How many levels into a value references are followed, which ends recursive schemas.
const MAX_REFERENCE_DEPTH: usize = 12;
/// How many subschemas may be open at once.
const MAX_NESTING: usize = 400;
/// The largest `minContains` or `maxContains` that is counted out.
const MAX_COUNT: usize = 64;

/// The values that `schema` accepts.
pub fn accepted(engine: &mut Engine, schema: &Value, draft: Draft) -> Shape {
    const BASE: &str = "json-schema:///";
    let root = draft.create_resource_ref(schema);
    let registry = Registry::new().draft(draft).add(BASE, root);
    let registry = registry.and_then(|registry| registry.prepare());
    let (Ok(registry), Ok(base)) = (registry, jsonschema::uri::from_str(BASE)) else {
        return engine.shapes.opaque("the schema's references".to_owned());
    };
    let mut reader = Reader {
        engine,
        draft,
        done: HashMap::new(),
        nesting: 0,
    };
    let at = At {
        resolver: registry.resolver(base),
        depth: 0,
    };
    reader.subschema(schema, &at)
}

struct Reader<'e> {
    engine: &'e mut Engine,
    draft: Draft,
    /// Shapes by subschema and depth, with nothing for those still being read.
    done: HashMap<(*const Value, usize), Option<Shape>>,
    nesting: usize,
}

/// Where a subschema applies.
#[derive(Clone)]
struct At<'r> {
    resolver: Resolver<'r>,
    /// How many levels into the value.
    depth: usize,
}

type Keywords = Map<String, Value>;

impl Reader<'_> {
    fn shapes(&mut self) -> &mut Shapes {
        &mut self.engine.shapes
    }

    fn subschema(&mut self, schema: &Value, at: &At<'_>) -> Shape {
        let resource = self.draft.create_resource_ref(schema);
        match at.resolver.in_subresource(resource) {
            Ok(resolver) => self.read(schema, &At { resolver, ..*at }),
            Err(_) => self.shapes().opaque("a subschema's `$id`".to_owned()),
        }
    }

    /// A subschema for a member or item of the value.
    fn inner(&mut self, schema: &Value, at: &At<'_>) -> Shape {
        let mut at = at.clone();
        at.depth += 1;
        self.subschema(schema, &at)
    }

    fn read(&mut self, schema: &Value, at: &At<'_>) -> Shape {
        let Some(keywords) = schema.as_object() else {
            return Shape::constant(*schema != false);
        };
        let key = (std::ptr::from_ref(schema), at.depth);
        match self.done.get(&key) {
            Some(Some(shape)) => return *shape,
            Some(None) => return self.shapes().opaque("a `$ref` to itself".to_owned()),
            None if self.nesting > MAX_NESTING => {
                return self
                    .shapes()
                    .opaque("very deeply nested subschemas".to_owned());
            }
            None if self.draft.detect(schema) != self.draft => {
                return self
                    .shapes()
                    .opaque("a subschema of another dialect".to_owned());
            }
            None => {}
        }
        self.done.insert(key, None);
        self.nesting += 1;
        let only_reference = self.draft <= Draft::Draft7 && keywords.contains_key("$ref");
        let mut parts = Vec::new();
        for (name, value) in keywords {
            if name == "$ref" || !only_reference {
                let part = self.keyword(name, value, keywords, at);
                parts.push(part.unwrap_or_else(|| self.shapes().opaque(format!("`{name}`"))));
            }
        }
        let shape = self.shapes().all(parts);
        self.nesting -= 1;
        self.done.insert(key, Some(shape));
        shape
    }

    /// Nothing if the keyword is not modelled, or not in this form.
    fn keyword(&mut self, name: &str, value: &Value, all: &Keywords, at: &At<'_>) -> Option<Shape> {
        let (kind, shape) = match name {
            // The validator keeps these two in the dialects that dropped them.
            "dependencies" => (Kind::Object, self.dependencies(value, at)?),
            "additionalItems" => (Kind::List, self.additional_items(value, all, at)),
            _ if !self.draft.is_known_keyword(name) => return Some(Shape::TRUE),
            "$ref" => return self.reference(value.as_str()?, at),
            "type" => return self.types(value),
            "const" => return Some(self.shapes().equals(value)),
            "enum" => return Some(self.shapes().one_of(value.as_array()?)),
            "allOf" | "anyOf" | "oneOf" => return self.combination(name, value.as_array()?, at),
            "not" => return Some(!self.subschema(value, at)),
            "if" => return Some(self.conditional(value, all, at)),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
                (Kind::Number, self.bound(name, value, all)?)
            }
            "minLength" => (Kind::Text, self.size(value, true, length)?),
            "maxLength" => (Kind::Text, self.size(value, false, length)?),
            "pattern" => (Kind::Text, pattern(self.engine, value.as_str()?)),
            "minItems" => (Kind::List, self.size(value, true, Feature::Length)?),
            "maxItems" => (Kind::List, self.size(value, false, Feature::Length)?),
            "items" | "prefixItems" => (Kind::List, self.items(value, all, at)),
            "contains" => (Kind::List, self.contains(value, all, at)?),
            "uniqueItems" => (Kind::List, self.unique(value.as_bool()?)),
            "minProperties" => (Kind::Object, self.size(value, true, Feature::Size)?),
            "maxProperties" => (Kind::Object, self.size(value, false, Feature::Size)?),
            "required" => (Kind::Object, self.required(value)?),
            "properties" | "patternProperties" => (Kind::Object, self.members(name, value, at)?),
            "additionalProperties" => (Kind::Object, self.other_members(value, all, at)),
            "propertyNames" => {
                let name = self.inner(value, at);
                (Kind::Object, !self.shapes().some_member(!name, Shape::TRUE))
            }
            "dependentRequired" | "dependentSchemas" => {
                (Kind::Object, self.dependencies(value, at)?)
            }
            "unevaluatedProperties" => (Kind::Object, self.shapes().opaque(format!("`{name}`"))),
            "unevaluatedItems" => (Kind::List, self.shapes().opaque(format!("`{name}`"))),
            "contentEncoding" | "contentMediaType" if self.draft <= Draft::Draft7 => {
                (Kind::Text, self.shapes().opaque(format!("`{name}`")))
            }
            // Read with the keyword that they belong to.
            "then" | "else" | "minContains" | "maxContains" => return Some(Shape::TRUE),
            // These assert nothing. The gate takes `format` as an annotation in every dialect.
            "$schema" | "$id" | "id" | "$anchor" | "$dynamicAnchor" | "$recursiveAnchor"
            | "$defs" | "definitions" | "$comment" | "$vocabulary" | "title" | "description"
            | "default" | "examples" | "deprecated" | "readOnly" | "writeOnly" | "format"
            | "contentEncoding" | "contentMediaType" | "contentSchema" => return Some(Shape::TRUE),
            _ => return None,
        };
        Some(self.shapes().if_kind(kind, shape))
    }

    fn reference(&mut self, reference: &str, at: &At<'_>) -> Option<Shape> {
        if at.depth > MAX_REFERENCE_DEPTH {
            let what = format!("a `$ref` more than {MAX_REFERENCE_DEPTH} levels into a value");
            return Some(self.shapes().opaque(what));
        }
        let (target, resolver, draft) = at.resolver.lookup(reference).ok()?.into_inner();
        (draft == self.draft && !reference.is_empty())
            .then(|| self.read(target, &At { resolver, ..*at }))
    }

    fn types(&mut self, value: &Value) -> Option<Shape> {
        let names = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut options = Vec::new();
        let shapes = &mut self.engine.shapes;
        for name in names {
            options.push(match name.as_str()? {
                "null" => shapes.is(Kind::Null),
                "boolean" => shapes.is_boolean(),
                "number" => shapes.is(Kind::Number),
                "string" => shapes.is(Kind::Text),
                "array" => shapes.is(Kind::List),
                "object" => shapes.is(Kind::Object),
                "integer" => {
                    let mut parts = vec![shapes.number(Comparison::MultipleOf, &1.into())];
                    if self.draft == Draft::Draft4 {
                        parts.push(shapes.unmodelled("how draft 4 spells an integer".to_owned()));
                    }
                    shapes.all(parts)
                }
                _ => return None,
            });
        }
        Some(shapes.any(options))
    }

    fn combination(&mut self, name: &str, schemas: &[Value], at: &At<'_>) -> Option<Shape> {
        let parts: Vec<_> = schemas.iter().map(|it| self.subschema(it, at)).collect();
        let shapes = self.shapes();
        match name {
            "allOf" => Some(shapes.all(parts)),
            "anyOf" => Some(shapes.any(parts)),
            "oneOf" => {
                let exactly_one = [shapes.at_least(1, &parts), !shapes.at_least(2, &parts)];
                Some(shapes.all(exactly_one))
            }
            _ => None,
        }
    }

    fn conditional(&mut self, test: &Value, all: &Keywords, at: &At<'_>) -> Shape {
        let test = self.subschema(test, at);
        let branches = [("then", test), ("else", !test)].map(|(name, applies)| {
            let branch = all
                .get(name)
                .map_or(Shape::TRUE, |it| self.subschema(it, at));
            self.shapes().implies(applies, branch)
        });
        self.shapes().all(branches)
    }

    fn bound(&mut self, name: &str, value: &Value, all: &Keywords) -> Option<Shape> {
        // Draft 4 writes an exclusive bound as a flag beside the bound.
        let flagged = |flag| self.draft == Draft::Draft4 && all.get(flag) == Some(&true.into());
        let (comparison, positive) = match name {
            _ if value.is_boolean() && self.draft == Draft::Draft4 => return Some(Shape::TRUE),
            "minimum" if flagged("exclusiveMinimum") => (Comparison::Above, true),
            "maximum" if flagged("exclusiveMaximum") => (Comparison::AtLeast, false),
            "minimum" => (Comparison::AtLeast, true),
            "maximum" => (Comparison::Above, false),
            "exclusiveMinimum" => (Comparison::Above, true),
            "exclusiveMaximum" => (Comparison::AtLeast, false),
            "multipleOf" if decimal(value)?.is_positive() => (Comparison::MultipleOf, true),
            _ => return None,
        };
        Some(
            self.shapes()
                .number(comparison, &decimal(value)?)
                .signed(positive),
        )
    }

    /// A bound from below or above, on a size that `reaches` can tell.
    fn size(&mut self, bound: &Value, lower: bool, reaches: fn(usize) -> Feature) -> Option<Shape> {
        let size = count(bound)? + usize::from(!lower);
        Some(self.shapes().atom(reaches(size)).signed(lower))
    }

    fn items(&mut self, value: &Value, all: &Keywords, at: &At<'_>) -> Shape {
        let Some(schemas) = value.as_array() else {
            let prefix = all.get("prefixItems").and_then(Value::as_array);
            let prefix = prefix.filter(|_| self.draft.is_known_keyword("prefixItems"));
            return self.items_from(prefix.map_or(0, Vec::len), value, at);
        };
        let mut parts = Vec::new();
        for (index, schema) in schemas.iter().enumerate() {
            let item = self.inner(schema, at);
            parts.push(!self.shapes().atom(Feature::Item(index, !item)));
        }
        self.shapes().all(parts)
    }

    fn additional_items(&mut self, schema: &Value, all: &Keywords, at: &At<'_>) -> Shape {
        let prefix = all.get("items").and_then(Value::as_array);
        prefix.map_or(Shape::TRUE, |it| self.items_from(it.len(), schema, at))
    }

    fn items_from(&mut self, from: usize, schema: &Value, at: &At<'_>) -> Shape {
        let item = self.inner(schema, at);
        !self.shapes().some_item(from, !item)
    }

    fn contains(&mut self, schema: &Value, all: &Keywords, at: &At<'_>) -> Option<Shape> {
        let shape = self.inner(schema, at);
        let bound = |name| all.get(name).filter(|_| self.draft > Draft::Draft7);
        let mut bounds = vec![(bound("minContains").map_or(Some(1), count)?, true)];
        if let Some(most) = bound("maxContains") {
            bounds.push((count(most)? + 1, false));
        }
        let mut parts = Vec::new();
        for (count, positive) in bounds {
            let from = 0;
            let items = (count <= MAX_COUNT).then_some(Feature::Items { from, count, shape })?;
            parts.push(self.shapes().atom(items).signed(positive));
        }
        Some(self.shapes().all(parts))
    }

    fn unique(&mut self, required: bool) -> Shape {
        if !required {
            return Shape::TRUE;
        }
        let shapes = self.shapes();
        let several = shapes.atom(Feature::Length(2));
        let distinct = shapes.unmodelled("`uniqueItems`".to_owned());
        shapes.implies(several, distinct)
    }

    fn required(&mut self, names: &Value) -> Option<Shape> {
        let mut parts = Vec::new();
        for name in names.as_array()? {
            parts.push(self.shapes().field(name.as_str()?, Shape::TRUE));
        }
        Some(self.shapes().all(parts))
    }

    fn members(&mut self, keyword: &str, schemas: &Value, at: &At<'_>) -> Option<Shape> {
        let mut breaches = Vec::new();
        for (key, schema) in schemas.as_object()? {
            let value = self.inner(schema, at);
            breaches.push(if keyword == "properties" {
                self.shapes().field(key, !value)
            } else {
                let name = pattern(self.engine, key);
                self.shapes().some_member(name, !value)
            });
        }
        Some(!self.shapes().any(breaches))
    }

    fn other_members(&mut self, schema: &Value, all: &Keywords, at: &At<'_>) -> Shape {
        let keys = |keyword| {
            let entries = all.get(keyword).and_then(Value::as_object).into_iter();
            entries.flat_map(Map::keys)
        };
        let names: BTreeSet<_> = keys("properties").cloned().collect();
        let mut described = vec![self.shapes().text_in(names)];
        described.extend(keys("patternProperties").map(|key| pattern(self.engine, key)));
        let described = self.shapes().any(described);
        let value = self.inner(schema, at);
        !self.shapes().some_member(!described, !value)
    }

    fn dependencies(&mut self, entries: &Value, at: &At<'_>) -> Option<Shape> {
        let mut parts = Vec::new();
        for (name, entry) in entries.as_object()? {
            let consequence = match entry {
                Value::Array(_) => self.required(entry)?,
                _ => self.subschema(entry, at),
            };
            let present = self.shapes().field(name, Shape::TRUE);
            parts.push(self.shapes().implies(present, consequence));
        }
        Some(self.shapes().all(parts))
    }
}

/// The texts in which an ECMA-262 expression is found, by the validator's own translation of it.
pub fn pattern(engine: &mut Engine, ecma: &str) -> Shape {
    // The validator's engine takes these as possessive, and ours would not.
    let is_possessive = ["++", "*+", "?+", "}+"].iter().any(|it| ecma.contains(it))
        && !jsonschema_regex::is_valid_ecma_regex(ecma);
    match jsonschema_regex::to_rust_regex(ecma) {
        Ok(pattern) if !is_possessive && engine.texts.supports(&pattern) => {
            engine.shapes.text(TextTest::Pattern(pattern.into_owned()))
        }
        _ => engine.shapes.unmodelled(format!("the pattern `{ecma}`")),
    }
}

fn length(least: usize) -> Feature {
    Feature::Text(TextTest::LengthAtLeast(least))
}

fn decimal(value: &Value) -> Option<BigDecimal> {
    value.as_number()?.as_str().parse().ok()
}

/// A whole number with room to add one.
fn count(value: &Value) -> Option<usize> {
    let number = decimal(value).filter(BigDecimal::is_integer)?;
    number.to_usize().filter(|count| *count < usize::MAX)
}
