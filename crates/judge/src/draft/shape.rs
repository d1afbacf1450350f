//! What the values of one argument had in common, as tests.

use std::collections::{BTreeMap, BTreeSet};

use portcullis_gate_core::condition::{Destination, HostPattern};
use portcullis_gate_core::{Decimal, PathFacts};
use serde_json::{Map, Value};

use super::role::Role;
use super::writing::{key, list, quoted, texts};

const MAX_DEPTH: usize = 8;
const LONGEST_NUMBER: usize = 40;
const LONGEST_PATH: usize = 1024;
/// A bound on a text's length is a power of two, and at least this.
const LEAST_BOUND: usize = 256;

/// How a call is turned into a shape.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    /// Whether to keep to the very values, with no folders, hosts or ranges.
    pub is_exact: bool,
    pub paths: PathFacts<'a>,
}

/// The values that one argument may take. It passes if any one part admits it.
#[derive(Debug, Default)]
pub(super) struct Shape {
    /// How many values were there and not null.
    present: u64,
    has_null: bool,
    is_secret: bool,
    /// As TOML.
    listed: BTreeSet<String>,
    range: Option<(Decimal, Decimal)>,
    /// The least and the most characters in the texts that are not copied.
    lengths: Option<(usize, usize)>,
    has_empty_text: bool,
    folders: BTreeSet<String>,
    files: BTreeSet<String>,
    hosts: BTreeSet<String>,
    items: Option<Box<Shape>>,
    members: Option<Members>,
}

/// The members of some objects, such as the arguments of a tool's calls.
#[derive(Debug, Default)]
pub(super) struct Members {
    pub objects: u64,
    by_name: BTreeMap<String, Shape>,
}

impl Reading<'_> {
    /// Fails with the name of an argument that matters, and that a policy cannot test.
    pub fn arguments(self, arguments: &Value) -> Result<Members, String> {
        let members = arguments.as_object().ok_or_else(String::new)?;
        self.members(members, Role::Other, 0)
    }

    fn members(
        self,
        members: &Map<String, Value>,
        outer: Role,
        depth: usize,
    ) -> Result<Members, String> {
        let mut by_name = BTreeMap::new();
        for (name, value) in members {
            let role = match Role::of(name) {
                Role::Other if outer.is_decisive() => Role::Target,
                role => role,
            };
            let can_be_named = !name.trim().is_empty() && Role::Other.may_copy(name);
            let shape = self.shape(value, role, depth).filter(|_| can_be_named);
            by_name.insert(name.clone(), shape.ok_or_else(|| name.clone())?);
        }
        Ok(Members {
            objects: 1,
            by_name,
        })
    }

    fn shape(self, value: &Value, role: Role, depth: usize) -> Option<Shape> {
        let mut shape = Shape {
            present: (!value.is_null()).into(),
            ..Shape::default()
        };
        match value {
            Value::Null => shape.has_null = true,
            Value::Bool(_) => _ = shape.listed.insert(value.to_string()),
            _ if role == Role::Secret => shape.is_secret = true,
            _ if depth == MAX_DEPTH => return None,
            Value::Number(_) => self.number(&mut shape, Decimal::from_json(value)?, role)?,
            Value::String(text) => self.text(&mut shape, text, role)?,
            Value::Array(items) => self.items(&mut shape, items, role, depth + 1)?,
            Value::Object(members) => {
                shape.members = Some(self.members(members, role, depth + 1).ok()?);
            }
        }
        Some(shape)
    }

    fn number(self, shape: &mut Shape, number: Decimal, role: Role) -> Option<()> {
        let digits = number.to_string();
        if digits.len() > LONGEST_NUMBER || !role.may_copy(&digits) {
            return None;
        }
        if self.is_exact || role.is_decisive() {
            shape.listed.insert(digits);
        } else {
            shape.range = Some((number.clone(), number));
        }
        Some(())
    }

    fn text(self, shape: &mut Shape, text: &str, role: Role) -> Option<()> {
        let length = text.chars().count();
        if role == Role::Prose && !self.is_exact {
            shape.lengths = Some((0, length));
        } else if text.is_empty() {
            shape.has_empty_text = true;
        } else if let Some(places) = self.places(text, role) {
            match self.is_exact {
                true => shape.files.extend(places),
                false => shape
                    .folders
                    .extend(places.iter().map(|it| self.folder(it))),
            }
        } else if let Some(host) = host(text).filter(|_| role == Role::Link && !self.is_exact) {
            shape.hosts.insert(host);
        } else if role.may_copy(text) {
            shape.listed.insert(quoted(text));
        } else if role.is_decisive() {
            return None;
        } else {
            shape.lengths = Some((length, length));
        }
        Some(())
    }

    fn items(self, shape: &mut Shape, items: &[Value], role: Role, depth: usize) -> Option<()> {
        // As in `["--token", "…"]`.
        let mut before_last = items.iter().rev().skip(1).filter_map(Value::as_str);
        if role == Role::Target
            && before_last.any(|it| it.starts_with('-') && Role::of(it) == Role::Secret)
        {
            return None;
        }
        let shapes = items.iter().map(|item| self.shape(item, role, depth));
        let shapes: Vec<_> = shapes.collect::<Option<_>>()?;
        let literals: Option<Vec<_>> = shapes.iter().map(|it| it.listed.first().cloned()).collect();
        // The words of a command mean something else in another order.
        let is_whole = self.is_exact || role == Role::Target || items.is_empty();
        if let Some(literals) = literals.filter(|_| is_whole) {
            shape.listed.insert(format!("[{}]", literals.join(", ")));
            return Some(());
        }
        let every = shape.items.insert(Box::default());
        shapes.into_iter().for_each(|item| _ = every.merge(item));
        Some(())
    }

    /// Where a path leads, if a glob can name that.
    fn places(self, text: &str, role: Role) -> Option<Vec<String>> {
        let is_path = role == Role::Path && (text.starts_with('/') || !text.contains(' '));
        let places = is_path.then(|| self.paths.read(text))??.resolved;
        let is_plain = |place: &String| {
            place.len() <= LONGEST_PATH
                && place.trim() == place
                && !place.contains(['*', '?', '[', ']', '{', '}', '\\', '\n'])
        };
        // A whole disk or home is listed as written, and so stands for nothing in it.
        let is_fit = |place| is_plain(place) && !self.is_too_wide(place);
        places.iter().all(is_fit).then(|| places.clone())
    }

    /// The folder of what is named like an ordinary file. Anything else stands for itself.
    fn folder(self, place: &str) -> String {
        let parts = place.rsplit_once('/');
        let widens = |(folder, name): &(&str, &str)| {
            name.contains('.') && !name.starts_with('.') && !self.is_too_wide(folder)
        };
        parts
            .filter(widens)
            .map_or(place, |(folder, _)| folder)
            .into()
    }

    fn is_too_wide(self, folder: &str) -> bool {
        let home = self.paths.folders.home.as_deref().unwrap_or_default();
        folder.matches('/').count() < 2 || home == folder || is_inside(home, folder)
    }
}

fn host(text: &str) -> Option<String> {
    let Destination { scheme, host, port } = Destination::parse(text)?;
    let pattern = format!("{scheme}://{host}:{}", port?);
    pattern.parse::<HostPattern>().is_ok().then_some(pattern)
}

fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|it| it.starts_with('/'))
}

impl Members {
    /// Takes in the members of other objects, and says how many names and values that added.
    pub fn merge(&mut self, other: Self) -> usize {
        self.objects += other.objects;
        let known = self.by_name.len();
        let merge = |(name, shape)| self.by_name.entry(name).or_default().merge(shape);
        let values: usize = other.by_name.into_iter().map(merge).sum();
        values + self.by_name.len() - known
    }

    /// The keys of a rule, with `args` for `holder`, or of a test, with `fields`.
    pub fn entries(&self, holder: &str) -> Vec<(String, String)> {
        let tests = self.by_name.iter().filter_map(|(name, shape)| {
            let tests = shape.tests(shape.present < self.objects)?;
            Some((format!("{holder}.{}", key(name)), tests))
        });
        let names = (format!("only_{holder}"), texts(self.by_name.keys()));
        [names].into_iter().chain(tests).collect()
    }

    /// The members with some text in them whose content is not tested.
    pub fn loose(&self) -> Vec<String> {
        let loose = self.by_name.iter().filter(|(_, shape)| shape.is_loose());
        loose.map(|(name, _)| name.clone()).collect()
    }
}

impl Shape {
    fn merge(&mut self, other: Self) -> usize {
        let known = self.size();
        self.present += other.present;
        self.has_null |= other.has_null;
        self.is_secret |= other.is_secret;
        self.has_empty_text |= other.has_empty_text;
        self.listed.extend(other.listed);
        self.folders.extend(other.folders);
        self.files.extend(other.files);
        self.hosts.extend(other.hosts);
        self.range = span(self.range.take(), other.range);
        self.lengths = span(self.lengths, other.lengths);
        let mut added = self.size() - known;
        if let Some(items) = other.items {
            added += self.items.get_or_insert_default().merge(*items);
        }
        if let Some(members) = other.members {
            added += self.members.get_or_insert_default().merge(members);
        }
        added
    }

    fn size(&self) -> usize {
        self.listed.len() + self.folders.len() + self.files.len() + self.hosts.len()
    }

    fn is_loose(&self) -> bool {
        self.is_secret
            || self.lengths.is_some()
            || self.items.as_ref().is_some_and(|items| items.is_loose())
            || self
                .members
                .as_ref()
                .is_some_and(|it| !it.loose().is_empty())
    }

    /// A table of tests, unless anything will do.
    fn tests(&self, is_optional: bool) -> Option<String> {
        if self.is_secret {
            return (!is_optional).then(|| "{ present = true }".into());
        }
        let mut tests = match self.alternatives().as_slice() {
            [] => return Some("{ present = false }".into()),
            [only] => only.clone(),
            several => format!(
                "any_of = {}",
                list(several.iter().map(|it| format!("{{ {it} }}")))
            ),
        };
        if is_optional {
            tests += ", if_absent = true";
        }
        Some(format!("{{ {tests} }}"))
    }

    fn alternatives(&self) -> Vec<String> {
        let mut all = self.path_tests();
        match self.listed.first() {
            None => {}
            Some(only) if self.listed.len() == 1 => all.push(format!("equals = {only}")),
            Some(_) => all.push(format!("one_of = {}", list(self.listed.iter().cloned()))),
        }
        if let Some((min, max)) = &self.range {
            all.push(format!("min = {min}, max = {max}"));
        }
        match self.lengths {
            Some((0, most)) => {
                let bound = most.max(LEAST_BOUND).next_power_of_two();
                all.push(format!("max_length = {bound}"));
            }
            Some((least, most)) => all.push(format!("min_length = {least}, max_length = {most}")),
            None => {}
        }
        if self.has_empty_text {
            all.push("max_length = 0".into());
        }
        if !self.hosts.is_empty() {
            all.push(format!("host = {}", texts(&self.hosts)));
        }
        if let Some(items) = &self.items {
            let any = || "{ present = true }".into();
            all.push(format!(
                "every = {}",
                items.tests(items.has_null).unwrap_or_else(any)
            ));
        }
        if let Some(members) = &self.members {
            let entries = members.entries("fields").into_iter();
            let entries: Vec<_> = entries.map(|(key, it)| format!("{key} = {it}")).collect();
            all.push(entries.join(", "));
        }
        all
    }

    /// What is hidden in a folder, such as `.env` or `.git`, is left out unless it was used.
    fn path_tests(&self) -> Vec<String> {
        let (mut outermost, mut hidden) = (Vec::new(), Vec::new());
        for folder in &self.folders {
            let ends = folder.match_indices('/').map(|(end, _)| end);
            let mut splits = ends.filter_map(|end| folder.split_at_checked(end));
            match splits.find(|(outer, _)| self.folders.contains(*outer)) {
                None => outermost.push(folder),
                Some((_, rest)) if rest.contains("/.") => hidden.push(folder),
                Some(_) => {}
            }
        }
        let mut tests = Vec::new();
        if !outermost.is_empty() {
            let closed = list(outermost.iter().map(|it| quoted(&format!("{it}/**/.*/**"))));
            tests.push(format!("under = {}, not.glob = {closed}", texts(outermost)));
        }
        if !hidden.is_empty() {
            tests.push(format!("under = {}", texts(hidden)));
        }
        if !self.files.is_empty() {
            tests.push(format!("glob = {}", texts(&self.files)));
        }
        tests
    }
}

fn span<T: Ord>(one: Option<(T, T)>, other: Option<(T, T)>) -> Option<(T, T)> {
    let spans = one.into_iter().chain(other);
    spans.reduce(|(low, high), (min, max)| (low.min(min), high.max(max)))
}
