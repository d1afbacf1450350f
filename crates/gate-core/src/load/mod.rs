//! From a policy's text to a policy. Whatever is unknown, blank, repeated or without effect fails
//! the load, since a policy must never enforce less than it seems to say.

mod cases;
mod conditions;
mod declarations;
mod entries;
mod error;
mod file;
mod files;
#[cfg(test)]
mod format_tests;
mod link;
pub(crate) mod node;
mod provenance;

use std::collections::BTreeMap;

pub use error::{LoadError, Problem};
use foldhash::HashMap;

use self::error::quoted;
use self::files::Files;
use self::node::{Node, suggest};
use self::provenance::Vocabulary;
use crate::hold::Operator;
use crate::signing::PublicKey;
use crate::{Claim, Policy, PolicySource, Requirements, RuleSet};

/// The largest file of a policy.
pub const MAX_POLICY_BYTES: usize = 16 << 20;
const MAX_INCLUDES: usize = 64;
const MAX_INCLUDE_DEPTH: usize = 8;

const POLICY_KEYS: &[&str] = &[
    "version",
    "include",
    "source",
    "rule",
    "limit",
    "claim",
    "test",
    "relative_to",
    "holds_expire_after",
    "keep_values_for",
    "operators",
    "issuers",
    "provers",
    "require",
    "tools",
    "programs",
    "variables",
];
const REQUIRE_KEYS: &[&str] = &["capability", "proof"];

/// Gives the text of an include, or says why it cannot. A name with a `/` or `.` is a path, which
/// starts at the policy's folder unless it is absolute. Any other names a shipped policy.
pub type Include<'a> = dyn FnMut(&str) -> Result<String, String> + 'a;

impl Policy {
    /// Loads a policy that includes no other.
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        Self::load(text, &mut |_| Err("includes cannot be used here".into()))
    }

    /// Loads a policy again from the text that was recorded of it.
    pub fn from_source(source: &PolicySource) -> Result<Self, LoadError> {
        Self::load(&source.text, &mut |name| {
            let text = source.includes.get(name).cloned();
            text.ok_or_else(|| "its text was not recorded".into())
        })
    }

    /// Loads a policy, and asks `include` once for each file that it includes.
    pub fn load(text: &str, include: &mut Include<'_>) -> Result<Self, LoadError> {
        let texts = files::room_for_texts();
        let files = Files::gather(text, &texts, include);
        // With a file missing or garbled, further problems would mostly be echoes of that one.
        let policy = if files.have_problems() {
            Self::default()
        } else {
            read(&files)
        };
        let source = files.finish(text)?;
        Ok(Self { source, ..policy })
    }
}

/// Reads all that it can. What it leaves out has been reported, and so fails the load.
fn read(files: &Files<'_>) -> Policy {
    files.roots().for_each(check_top_level);
    let operators = keys(files, "operators");
    let (mut rules, mut limits) = (Vec::new(), Vec::new());
    // A receipt cites either kind by its id alone, so they share one set of ids.
    let standing = files.standing(rules_and_limits);
    let (provenance, vocabulary) = provenance::read(files, standing.iter().map(|(_, it)| *it));
    for (id, entry) in standing {
        if entry.key == "rule" {
            rules.extend(entries::rule(id, entry, &operators, &vocabulary));
        } else {
            limits.extend(entries::limit(id, entry, &operators, &vocabulary));
        }
    }
    let own = files.roots().last();
    let cases = own.into_iter().flat_map(|root| entries_of(root, "test"));
    Policy {
        rules: RuleSet::new(rules),
        limits,
        declarations: declarations::read(files),
        provenance,
        claims: own
            .map(|root| claims(root, &vocabulary))
            .unwrap_or_default(),
        cases: cases.flat_map(|it| cases::case(it, &vocabulary)).collect(),
        relative_to: files.setting("relative_to").and_then(|it| it.parsed().ok()),
        operators: operators
            .into_iter()
            .map(|(name, key)| Operator { name, key })
            .collect(),
        issuers: keys(files, "issuers"),
        provers: keys(files, "provers"),
        require: requirements(files),
        holds_expire_after: files
            .setting("holds_expire_after")
            .and_then(|it| it.window().ok()),
        keep_values_for: files
            .setting("keep_values_for")
            .and_then(|it| it.duration().ok()),
        source: PolicySource::default(),
    }
}

fn check_top_level(root: Node<'_>) {
    let is_empty = root.members().is_ok_and(|members| members.is_empty());
    let _ = root.table(&[POLICY_KEYS]);
    match root.get("version") {
        None if is_empty => {
            root.advise(
                "the policy is empty",
                "start it with `version = 1`, and add a `[[rule]]`",
            );
        }
        None => {
            root.advise(
                "the policy has no `version`",
                "make `version = 1` its first line",
            );
        }
        Some(version) if version.integer().is_ok_and(|number| number != 1) => {
            version.advise("unknown policy version", "this program reads `version = 1`");
        }
        Some(_) => {}
    }
}

fn entries_of<'a>(root: Node<'a>, key: &str) -> Vec<Node<'a>> {
    let entries = root.get(key).and_then(|list| list.list().ok());
    entries.unwrap_or_default()
}

/// The entries of one kind, by id. One with no usable id still has its other problems found.
fn identified<'a>(root: Node<'a>, key: &str, known: &[&[&str]]) -> Vec<(&'a str, Node<'a>)> {
    let tables = entries_of(root, key).into_iter();
    tables
        .flat_map(|entry| entry.table(known))
        .map(|entry| (entries::id(entry).unwrap_or_default(), entry))
        .collect()
}

fn rules_and_limits(root: Node<'_>) -> Vec<(&str, Node<'_>)> {
    let mut found = identified(root, "rule", entries::RULE_KEYS);
    found.extend(identified(root, "limit", entries::LIMIT_KEYS));
    found
}

fn claims(root: Node<'_>, vocabulary: &Vocabulary<'_>) -> Vec<Claim> {
    let mut seen = HashMap::default();
    let mut claims = Vec::new();
    for (id, entry) in identified(root, "claim", entries::CLAIM_KEYS) {
        if let Some(first) = seen.insert(id, entry).filter(|_| !id.is_empty()) {
            files::report_clash(id, first, entry);
        }
        claims.extend(entries::claim(id, entry, vocabulary));
    }
    claims
}

/// A table of names and public keys. A key has one name, or one person could count as two.
fn keys(files: &Files<'_>, table: &str) -> BTreeMap<String, PublicKey> {
    let mut names = HashMap::default();
    let mut keys = BTreeMap::new();
    for member in files.members(table) {
        if member.key.trim().is_empty() {
            member.reject_key("this name is blank", "give the key a name");
        }
        let Ok(key) = member.parsed::<PublicKey>() else {
            continue;
        };
        if key.verifier().is_none() {
            member.reject("this is not a usable Ed25519 key");
        }
        if let Some(other) = names.insert(key, member.key) {
            let message = format!("{} has the same key", quoted(other));
            member.advise(message, "list each key once");
        }
        keys.insert(member.key.into(), key);
    }
    keys
}

fn requirements(files: &Files<'_>) -> Requirements {
    let mut require = Requirements::default();
    for member in files.members("require") {
        match member.key {
            "capability" => require.capability = member.boolean().unwrap_or(true),
            "proof" => require.proof = member.boolean().unwrap_or(true),
            other => {
                let suggestion = suggest(other, REQUIRE_KEYS.iter().copied());
                member.reject_key(format!("unknown key {}", quoted(other)), suggestion);
            }
        }
    }
    require
}
