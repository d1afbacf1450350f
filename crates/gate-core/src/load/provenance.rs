//! `[[source]]`, labels, and the tests and test cases that name them.

use std::collections::BTreeSet;

use super::conditions;
use super::entries;
use super::error::quoted;
use super::files::Files;
use super::node::{Node, Read, all, suggest};
use crate::Memory;
use crate::provenance::{Origin, Provenance, Source, Take, comparable};

const RESULT_KEYS: &[&str] = &[
    "tool",
    "method",
    "server",
    "agent",
    "args",
    "only_args",
    "when",
    "fields",
];
pub(super) const SOURCE_KEYS: &[&[&str]] =
    &[&["id", "prompt", "take", "expires_after"], RESULT_KEYS];
pub(super) const MEMORY_KEYS: &[&str] = &["labels", "values"];

const MAX_SOURCES: usize = 256;
const MAX_LABELS: usize = 64;
const MAX_NAME_LENGTH: usize = 64;

/// The sources and labels that tests may name.
#[derive(Default)]
pub(super) struct Vocabulary<'a> {
    sources: BTreeSet<&'a str>,
    labels: BTreeSet<&'a str>,
    /// A capability link names those of whichever policy it meets, so the gate checks them.
    is_open: bool,
}

/// What a policy remembers, and the names that this gives its tests.
pub(super) fn read<'a>(
    files: &'a Files<'_>,
    rules: impl Iterator<Item = Node<'a>>,
) -> (Provenance, Vocabulary<'a>) {
    let tables = files.standing(|root| super::identified(root, "source", SOURCE_KEYS));
    let mut vocabulary = Vocabulary {
        sources: tables.iter().map(|(id, _)| *id).collect(),
        is_open: files.roots().any(|root| root.file.is_link()),
        ..Vocabulary::default()
    };
    if let Some((_, surplus)) = tables.get(MAX_SOURCES) {
        surplus.reject(format!("a policy may have {MAX_SOURCES} sources"));
    }
    for list in rules.filter_map(|rule| rule.get("adds_label")) {
        vocabulary.labels.extend(added(list).unwrap_or_default());
        if vocabulary.labels.len() > MAX_LABELS {
            list.reject(format!("a policy may have {MAX_LABELS} labels"));
        }
    }
    let sources = tables.iter();
    let provenance = Provenance {
        sources: sources
            .flat_map(|(id, entry)| source(id, *entry, &vocabulary))
            .collect(),
        labels: vocabulary.labels.iter().map(|it| (*it).into()).collect(),
    };
    (provenance, vocabulary)
}

/// The labels of a rule's `adds_label`.
pub(super) fn added(list: Node<'_>) -> Read<Vec<&str>> {
    if list.file.is_link() {
        let advice = "it belongs in the gate's own policy";
        return Err(list.reject_key("a capability cannot have `adds_label`", advice));
    }
    some(list, plain_name)
}

fn source(id: &str, entry: Node<'_>, vocabulary: &Vocabulary<'_>) -> Read<Source> {
    let name = entry.optional("id", plain_name);
    let origin = origin(entry, vocabulary);
    let take = entry.optional("take", |list| {
        some(list, |kind| kind.choice(&Take::ALL, Take::name))
    });
    let lifetime = entry.optional("expires_after", Node::window);
    name?;
    let origin = origin?;
    let usual = match origin {
        Origin::Prompt => Take::ALL.into(),
        Origin::Result { .. } => vec![Take::Whole],
    };
    Ok(Source {
        id: id.into(),
        origin,
        take: take?.unwrap_or(usual),
        lifetime: lifetime?.unwrap_or(Source::DEFAULT_LIFETIME),
        fingerprint: entry.fingerprint()?,
        include: entry.file.include.clone(),
    })
}

fn origin(entry: Node<'_>, vocabulary: &Vocabulary<'_>) -> Read<Origin> {
    if let Some(prompt) = entry.get("prompt") {
        if !prompt.boolean()? {
            return Err(prompt.reject_key("`prompt = false` has no effect", "remove it"));
        }
        let unused = RESULT_KEYS.iter().filter_map(|key| entry.get(key));
        all(unused.map(|setting| {
            let message = format!("`{}` has no effect on the prompt", setting.key);
            Read::<()>::Err(setting.reject_key(message, "write a separate source for results"))
        }))?;
        return Ok(Origin::Prompt);
    }
    if entry.get("tool").or(entry.get("method")).is_none() {
        let advice = "write `prompt = true`, or name a `tool` and its `fields`";
        return Err(entry.advise("this source does not say where its values are", advice));
    }
    let scope = entries::scope(entry, false);
    let condition = conditions::read(entry, false, vocabulary);
    let fields = entry
        .require("fields", r#"["id"]"#)
        .and_then(|list| some(list, Node::parsed));
    Ok(Origin::Result {
        scope: scope?,
        condition: condition?,
        fields: fields?,
    })
}

impl Vocabulary<'_> {
    /// The sources of a `from` test.
    pub(super) fn sources(&self, list: Node<'_>) -> Read<Vec<String>> {
        some(list, |item| self.source(item, plain_name(item)?))
    }

    /// The labels of a `has_label` test.
    pub(super) fn labels(&self, list: Node<'_>) -> Read<Vec<String>> {
        some(list, |item| self.label(item))
    }

    /// The `memory` of a test case.
    pub(super) fn memory(&self, node: Node<'_>) -> Read<Memory> {
        node.table(&[MEMORY_KEYS])?;
        let labels = node.optional("labels", |list| list.each(|item| self.label(item)));
        let values = node.optional("values", |table| {
            all(table.members()?.into_iter().map(|list| {
                let source = self.source(list, list.key)?;
                Ok((source, list.each(value)?.into_iter().collect()))
            }))
        });
        Ok(Memory {
            labels: labels?.into_iter().flatten().collect(),
            values: values?.into_iter().flatten().collect(),
        })
    }

    fn source(&self, node: Node<'_>, id: &str) -> Read<String> {
        let problem = format!("no `[[source]]` has the id {}", quoted(id));
        self.known(node, id, &self.sources, &problem)
    }

    fn label(&self, node: Node<'_>) -> Read<String> {
        let name = plain_name(node)?;
        let problem = format!("no rule has {} in its `adds_label`", quoted(name));
        self.known(node, name, &self.labels, &problem)
    }

    fn known(
        &self,
        node: Node<'_>,
        name: &str,
        names: &BTreeSet<&str>,
        problem: &str,
    ) -> Read<String> {
        if self.is_open || names.contains(name) {
            Ok(name.into())
        } else if names.is_empty() {
            Err(node.advise(problem, "add one"))
        } else {
            Err(node.advise(problem, suggest(name, names.iter().copied())))
        }
    }
}

fn value(node: Node<'_>) -> Read<String> {
    let value = node.json()?;
    let value = comparable(&value).map(Into::into);
    value.ok_or_else(|| node.reject("a source gives only texts and numbers"))
}

/// Receipts cite these names.
fn plain_name(node: Node<'_>) -> Read<&str> {
    let name = node.name()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.len() > MAX_NAME_LENGTH || !name.chars().all(is_plain) {
        let advice = format!("use at most {MAX_NAME_LENGTH} letters, digits, `-` and `_`");
        return Err(node.unusable(name, advice));
    }
    Ok(name)
}

/// One value, or a list that is not empty.
fn some<'a, T>(list: Node<'a>, read: impl FnMut(Node<'a>) -> Read<T>) -> Read<Vec<T>> {
    let items = list.each(read)?;
    if items.is_empty() {
        let message = format!("{} names nothing", quoted(list.key));
        return Err(list.advise(message, "name one, or remove it"));
    }
    Ok(items)
}
