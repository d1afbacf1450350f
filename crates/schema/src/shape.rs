//! Which keys a schema declares, at each depth. A key counts as declared if any branch declares it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use jsonschema::{Draft, Registry};
use portcullis_gate_core::text;
use serde_json::Value;

use crate::Unusable;

pub(crate) const MAX_NESTING: usize = 32;

const SAME_VALUE: &[&str] = &["allOf", "anyOf", "oneOf", "if", "then", "else"];
const SAME_VALUE_BY_KEY: &[&str] = &["dependentSchemas", "dependencies"];
const OTHER_MEMBERS: &[&str] = &["additionalProperties", "unevaluatedProperties"];
const ITEMS: &[&str] = &[
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
];

/// A schema as a graph of its subschemas, with references followed.
#[derive(Debug)]
pub struct Shape {
    parts: Vec<Part>,
    top: View,
}

/// One subschema. The numbers are positions in [`Shape::parts`].
#[derive(Debug, Default)]
struct Part {
    properties: HashMap<String, usize>,
    required: HashSet<String>,
    by_folded_name: HashMap<String, String>,
    patterns: Vec<String>,
    admits_more: bool,
    same_value: Vec<usize>,
    /// Applied here too, though they declare nothing.
    tests: Vec<usize>,
    other_members: Vec<usize>,
    items: Vec<usize>,
}

/// The subschemas that may describe one value.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct View(Vec<usize>);

impl Shape {
    pub(crate) fn of(schema: &Value, draft: Draft) -> Result<Self, Unusable> {
        let parts = read_parts(schema, draft).map_err(Unusable::invalid)?;
        let mut shape = Self {
            parts,
            top: View::default(),
        };
        shape.check_nesting()?;
        shape.top = shape.view([0]);
        Ok(shape)
    }

    /// The validator recurses once for each subschema that it applies to one value.
    fn check_nesting(&self) -> Result<(), Unusable> {
        let mut level: BTreeSet<_> = (0..self.parts.len()).collect();
        for _ in 0..=MAX_NESTING {
            let parts = level.iter().filter_map(|at| self.parts.get(*at));
            level = parts.flat_map(Part::applied).collect();
        }
        level.is_empty().then_some(()).ok_or(Unusable::TooNested)
    }

    /// The view of the arguments as a whole.
    pub fn top(&self) -> &View {
        &self.top
    }

    /// The keys declared for a value, sorted.
    pub fn names(&self, view: &View) -> Vec<&str> {
        let names = self.parts(view).flat_map(Part::names);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn declares_argument(&self, key: &str) -> bool {
        self.declares(&self.top, key)
    }

    /// The `patternProperties` under which further arguments may pass.
    pub fn argument_patterns(&self) -> Vec<&String> {
        let parts = self.parts(&self.top);
        parts.flat_map(|part| &part.patterns).collect()
    }

    /// Whether the schema declares no properties, or explicitly admits more.
    pub fn admits_any_argument(&self) -> bool {
        self.parts(&self.top).all(|part| part.properties.is_empty())
            || self.parts(&self.top).any(|part| part.admits_more)
    }

    /// An undeclared key, with the declared one that a server which folds case would take it for.
    pub(crate) fn look_alike<'v>(&self, arguments: &'v Value) -> Option<(&'v str, &str)> {
        self.look_alike_in(&self.top, arguments)
    }

    fn look_alike_in<'v>(&self, view: &View, value: &'v Value) -> Option<(&'v str, &str)> {
        if view.0.is_empty() {
            return None;
        }
        if let Some(items) = value.as_array() {
            let view = self.item(view);
            return items.iter().find_map(|it| self.look_alike_in(&view, it));
        }
        value.as_object()?.iter().find_map(|(key, member)| {
            if let Some(declared) = self.mistakable_for(view, key) {
                return Some((key.as_str(), declared));
            }
            let member = Some(member).filter(|it| it.is_object() || it.is_array())?;
            self.look_alike_in(&self.member(view, key), member)
        })
    }

    fn mistakable_for(&self, view: &View, key: &str) -> Option<&str> {
        if self.declares(view, key) {
            return None;
        }
        let folded = text::fold(key);
        let mut parts = self.parts(view);
        parts.find_map(|part| Some(part.by_folded_name.get(&*folded)?.as_str()))
    }

    pub(crate) fn remove_optional_nulls(&self, arguments: &mut Value) {
        self.remove_nulls_in(&self.top, arguments);
    }

    /// Whether a null under `key` may count as absent: the key is declared, and not required.
    pub fn drops_null(&self, view: &View, key: &str) -> bool {
        self.declares(view, key) && !self.parts(view).any(|part| part.required.contains(key))
    }

    fn remove_nulls_in(&self, view: &View, value: &mut Value) {
        if let Some(items) = value.as_array_mut() {
            let view = self.item(view);
            for item in items {
                self.remove_nulls_in(&view, item);
            }
        } else if let Some(members) = value.as_object_mut() {
            members.retain(|key, it| !(it.is_null() && self.drops_null(view, key)));
            for (key, member) in members {
                self.remove_nulls_in(&self.member(view, key), member);
            }
        }
    }

    /// Whether following every branch over every value takes at most this many steps.
    pub(crate) fn unfolds_within(&self, arguments: &Value, most: usize) -> bool {
        let mut steps = 0;
        let mut pending = vec![(self.parts.first(), arguments)];
        let plain = Part::default();
        while let Some((part, value)) = pending.pop() {
            let part = part.unwrap_or(&plain);
            let mut visit = |positions: &[usize], value| {
                pending.extend(positions.iter().map(|at| (self.parts.get(*at), value)));
                pending.extend(positions.is_empty().then_some((None, value)));
                pending.len() <= most
            };
            let mut items = value.as_array().into_iter().flatten();
            let mut members = value.as_object().into_iter().flatten();
            let fits = items.all(|item| visit(&part.items, item))
                && members.all(|(key, member)| visit(part.describing(key), member))
                && part.applied().all(|at| visit(&[at], value));
            steps += 1 + value.as_str().map_or(0, |text| text.len() / 256);
            if !fits || steps > most {
                return false;
            }
        }
        true
    }

    pub(crate) fn declares(&self, view: &View, key: &str) -> bool {
        self.parts(view)
            .any(|part| part.properties.contains_key(key) || part.required.contains(key))
    }

    /// The view of the member under `key`.
    pub fn member(&self, view: &View, key: &str) -> View {
        let described = self.parts(view).flat_map(|part| part.describing(key));
        self.view(described.copied())
    }

    /// The view of a member whose key is not declared.
    pub fn other_member(&self, view: &View) -> View {
        self.view(
            self.parts(view)
                .flat_map(|part| &part.other_members)
                .copied(),
        )
    }

    /// The view of any item of a list.
    pub fn item(&self, view: &View) -> View {
        self.view(self.parts(view).flat_map(|part| &part.items).copied())
    }

    /// These subschemas, and all that they apply to the same value.
    fn view(&self, positions: impl IntoIterator<Item = usize>) -> View {
        let mut pending: Vec<_> = positions.into_iter().collect();
        let mut found = BTreeSet::new();
        while let Some(position) = pending.pop() {
            if let Some(part) = self.parts.get(position).filter(|_| found.insert(position)) {
                pending.extend(&part.same_value);
            }
        }
        View(found.into_iter().collect())
    }

    fn parts<'s>(&'s self, view: &View) -> impl Iterator<Item = &'s Part> {
        view.0.iter().filter_map(|at| self.parts.get(*at))
    }
}

impl Part {
    fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.properties.keys().chain(&self.required);
        names.map(String::as_str)
    }

    fn applied(&self) -> impl Iterator<Item = usize> {
        self.same_value.iter().chain(&self.tests).copied()
    }

    fn describing(&self, key: &str) -> &[usize] {
        let declared = self.properties.get(key);
        declared.map_or(&self.other_members, std::slice::from_ref)
    }

    /// `position` numbers the subschemas that this one leads to.
    fn read<'v>(schema: &'v Value, mut position: impl FnMut(&'v Value) -> usize) -> Self {
        let entries = |key: &str| {
            schema
                .get(key)
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
        };
        let subschemas = |keys: &'static [&str]| {
            let values = keys.iter().filter_map(|key| schema.get(key));
            values.flat_map(|it| {
                it.as_array()
                    .map_or(std::slice::from_ref(it), Vec::as_slice)
            })
        };
        let dependent = SAME_VALUE_BY_KEY.iter().flat_map(|key| entries(key));
        let same_value = subschemas(SAME_VALUE).chain(dependent.map(|(_, it)| it));
        let patterned = entries("patternProperties").map(|(_, it)| it);
        let other_members = subschemas(OTHER_MEMBERS).chain(patterned);
        let required = subschemas(&["required"]).filter_map(Value::as_str);
        let mut part = Self {
            properties: entries("properties")
                .map(|(name, it)| (name.clone(), position(it)))
                .collect(),
            required: required.map(Into::into).collect(),
            by_folded_name: HashMap::default(),
            patterns: entries("patternProperties")
                .map(|(it, _)| it.clone())
                .collect(),
            admits_more: subschemas(OTHER_MEMBERS).any(|it| *it != false),
            same_value: same_value.map(&mut position).collect(),
            tests: subschemas(&["not", "propertyNames"])
                .map(&mut position)
                .collect(),
            other_members: other_members.map(&mut position).collect(),
            items: subschemas(ITEMS).map(&mut position).collect(),
        };
        // Sorted, so that a reason is the same each time that a call is decided.
        let names: BTreeSet<_> = part.names().collect();
        let folded = names
            .into_iter()
            .map(|it| (text::fold(it).into(), it.into()));
        part.by_folded_name = folded.collect();
        part
    }
}

/// Every subschema that the root leads to, once each, with the root first.
fn read_parts(schema: &Value, draft: Draft) -> Result<Vec<Part>, jsonschema::ReferencingError> {
    const BASE: &str = "json-schema:///";
    let root = draft.create_resource_ref(schema);
    let registry = Registry::new().draft(draft).add(BASE, root)?.prepare()?;
    let resolver = registry.resolver(jsonschema::uri::from_str(BASE)?);
    let mut found = vec![(schema, resolver.in_subresource(root)?)];
    let mut positions = HashMap::from_iter([(std::ptr::from_ref(schema), 0)]);
    let mut parts = Vec::new();
    while let Some((schema, resolver)) = found.get(parts.len()).cloned() {
        let mut position = |subschema, resolver| {
            *positions
                .entry(std::ptr::from_ref(subschema))
                .or_insert_with(|| {
                    found.push((subschema, resolver));
                    found.len() - 1
                })
        };
        let mut part = Part::read(schema, |subschema| {
            let inner = resolver.in_subresource(draft.create_resource_ref(subschema));
            position(subschema, inner.unwrap_or_else(|_| resolver.clone()))
        });
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let reference = schema.get(keyword).and_then(Value::as_str);
            if let Some(reference) = reference.filter(|_| draft.is_known_keyword(keyword)) {
                let (target, resolver, _) = resolver.lookup(reference)?.into_inner();
                part.same_value.push(position(target, resolver));
            }
        }
        parts.push(part);
    }
    Ok(parts)
}
