//! From `args`, `only_args` and `when` to a condition.

use std::net::IpAddr;

use super::error::quoted;
use super::link;
use super::node::{Node, Read, Reported, all, suggest};
use super::provenance::Vocabulary;
use crate::condition::{Comparison, HostPattern, IpNet, Pattern, ValueSet};
use crate::paths::PathPattern;
use crate::provenance::Mention;
use crate::{Condition, text};

/// The keys with which a rule, limit or claim tests arguments.
pub(super) const CONDITION_KEYS: &[&str] = &["has_label", "args", "only_args", "when"];

/// The keys of `when`, and of the tables inside its logic.
pub(super) const WHEN_KEYS: &[&str] = &[
    "has_label",
    "args",
    "only_args",
    "fields",
    "only_fields",
    "not",
    "any_of",
    "all_of",
];

/// The tests on a value, in the order in which they run: cheap ones first.
pub(super) const TEST_KEYS: &[&str] = &[
    "present",
    "if_absent",
    "equals",
    "one_of",
    "none_of",
    "min",
    "max",
    "above",
    "below",
    "starts_with",
    "ends_with",
    "min_length",
    "max_length",
    "contains",
    "matches",
    "from",
    "cidr",
    "host",
    "email_domain",
    "under",
    "glob",
    "only_fields",
    "fields",
    "every_link",
    "every_address",
    "every",
    "some",
    "not",
    "any_of",
    "all_of",
];

/// Where a test stands.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// Its being true makes the decision stricter.
    blocks: bool,
    /// It tests the arguments as a whole.
    is_when: bool,
    vocabulary: &'a Vocabulary<'a>,
}

/// The condition of a rule, limit or claim. It `blocks` unless it is an allow rule's.
pub(super) fn read(entry: Node<'_>, blocks: bool, vocabulary: &Vocabulary<'_>) -> Read<Condition> {
    let context = Context {
        blocks,
        is_when: true,
        vocabulary,
    };
    let tests = CONDITION_KEYS.iter().filter_map(|key| entry.get(key));
    let tests = all(tests.map(|node| test(node, context)))?;
    Ok(Condition::AllOf(tests.into_iter().flatten().collect()))
}

/// A table of tests, all of which must pass.
fn table(node: Node<'_>, context: Context<'_>) -> Read<Condition> {
    if !node.is_table() {
        let message = format!("{} takes a table of tests", quoted(node.key));
        let example = if context.is_when {
            "{ args.NAME = { equals = … } }"
        } else {
            "{ equals = … }` or `{ one_of = […] }"
        };
        return Err(node.advise(message, format!("write `{example}`")));
    }
    let known = if context.is_when {
        WHEN_KEYS
    } else {
        TEST_KEYS
    };
    let rank = |member: &Node<'_>| known.iter().position(|key| *key == member.key);
    let mut members = node.members()?;
    members.sort_by_key(rank);
    let tests = all(members.into_iter().map(|member| match rank(&member) {
        Some(_) => test(member, context),
        None => Err(unknown_test(member, known)),
    }))?;
    let tests: Vec<_> = tests.into_iter().flatten().collect();
    if tests.is_empty() {
        return Err(tests_nothing(node));
    }
    let tests = match <[Condition; 1]>::try_from(tests) {
        Ok([only]) => only,
        Err(several) => Condition::AllOf(several),
    };
    match (node.get("if_absent"), node.get("present")) {
        (None, _) => Ok(tests),
        (Some(setting), None) => Ok(Condition::IfAbsent(setting.boolean()?, tests.into())),
        (Some(setting), Some(_)) => Err(setting.reject_key(
            "`if_absent` and `present` both say what an absent value counts as",
            "keep one of them",
        )),
    }
}

/// The conditions of one key.
fn test(node: Node<'_>, context: Context<'_>) -> Read<Vec<Condition>> {
    let inside = Context {
        is_when: false,
        ..context
    };
    let negated = Context {
        blocks: !context.blocks,
        ..context
    };
    let compare = |comparison| Ok(Condition::Compare(comparison, node.decimal()?));
    let condition = match node.key {
        "if_absent" => return Ok(Vec::new()),
        "args" | "fields" => return fields(node, inside),
        "only_args" | "only_fields" => {
            Condition::OnlyFields(node.each(|name| name.text().map(Into::into))?)
        }
        "present" => Condition::Present(node.boolean()?),
        "equals" => Condition::OneOf(ValueSet {
            is_equals: true,
            ..value_set(vec![node])?
        }),
        "one_of" => Condition::OneOf(value_set(node.list()?)?),
        "none_of" => Condition::Not(Condition::OneOf(value_set(node.list()?)?).into()),
        "min" => compare(Comparison::Min)?,
        "max" => compare(Comparison::Max)?,
        "above" => compare(Comparison::Above)?,
        "below" => compare(Comparison::Below)?,
        "starts_with" => Condition::StartsWith(node.characters()?.into()),
        "ends_with" => Condition::EndsWith(node.characters()?.into()),
        "contains" => Condition::Contains(node.characters()?.into()),
        "matches" => Condition::Matches(pattern(node)?),
        "min_length" => Condition::MinLength(node.count()?),
        "max_length" => Condition::MaxLength(node.count()?),
        "under" => Condition::Path(node.each(under)?),
        "glob" => Condition::Path(node.each(glob)?.into_iter().flatten().collect()),
        "host" => Condition::Host(node.each(Node::parsed)?),
        "email_domain" => Condition::EmailDomain {
            domains: node.each(mail_domain)?,
            blocks: context.blocks,
        },
        "cidr" => Condition::Cidr(node.each(network)?),
        "from" => from(node, context)?,
        "has_label" => has_label(node, context)?,
        "every_link" => Condition::EveryMention(Mention::Link, table(node, inside)?.into()),
        "every_address" => Condition::EveryMention(Mention::Address, table(node, inside)?.into()),
        "every" => Condition::Every(table(node, inside)?.into()),
        "some" => Condition::Some(table(node, inside)?.into()),
        "when" => table(node, context)?,
        "not" => Condition::Not(table(node, negated)?.into()),
        "any_of" => Condition::AnyOf(branches(node, context)?),
        "all_of" => Condition::AllOf(branches(node, context)?),
        _ => return Err(unknown_test(node, TEST_KEYS)),
    };
    Ok(vec![condition])
}

/// Values are forgotten, and another spelling is another value, so lacking one must earn nothing.
fn from(node: Node<'_>, context: Context<'_>) -> Read<Condition> {
    if context.blocks {
        return Err(node.reject_key(
            "here a trusted value would count against the call, and trust can only permit",
            "test it in an allow rule, or as `not.from` in anything else",
        ));
    }
    context.vocabulary.sources(node).map(Condition::From)
}

/// A label is added even where its rule is only unknown, so having one must earn nothing.
fn has_label(node: Node<'_>, context: Context<'_>) -> Read<Condition> {
    if !context.blocks {
        return Err(node.reject_key(
            "here a label would permit more, and labels can only restrict",
            "test it in a hold or deny rule, or as `when.not.has_label` in an allow rule",
        ));
    }
    context.vocabulary.labels(node).map(Condition::HasLabel)
}

fn fields(node: Node<'_>, context: Context<'_>) -> Read<Vec<Condition>> {
    let members = node.members()?;
    if members.is_empty() {
        return Err(tests_nothing(node));
    }
    all(members.into_iter().map(|member| {
        if member.key.trim().is_empty() {
            return Err(member.reject_key("this argument's name is blank", "give it one"));
        }
        let tests = table(member, context)?;
        Ok(Condition::Field(member.key.into(), tests.into()))
    }))
}

fn branches(node: Node<'_>, context: Context<'_>) -> Read<Vec<Condition>> {
    let branches = node.list()?;
    if branches.is_empty() {
        return Err(tests_nothing(node));
    }
    all(branches.into_iter().map(|branch| table(branch, context)))
}

fn value_set(values: Vec<Node<'_>>) -> Read<ValueSet> {
    let values = all(values.into_iter().map(|value| match value.as_str() {
        Some("") => Err(value.advise(
            format!("{} has a blank value", quoted(value.key)),
            "to test for empty text, write `max_length = 0`",
        )),
        _ => value.json(),
    }))?;
    Ok(values.into_iter().collect())
}

fn pattern(node: Node<'_>) -> Read<Pattern> {
    let expression = node.characters()?;
    link::pattern(node, expression)?.map_err(|error| {
        // The library draws the expression first, and gives the cause on its last line.
        let drawing = error.to_string();
        let cause = drawing.lines().last().unwrap_or_default();
        node.unusable(expression, cause.trim_start_matches("error: "))
    })
}

fn under(node: Node<'_>) -> Read<PathPattern> {
    let pattern = PathPattern::under(node.parsed()?);
    link::admit_paths(node, std::slice::from_ref(&pattern)).map(|()| pattern)
}

fn glob(node: Node<'_>) -> Read<Vec<PathPattern>> {
    let glob = node.name()?;
    let patterns = PathPattern::glob(glob).map_err(|error| node.unusable(glob, error))?;
    link::admit_paths(node, &patterns).map(|()| patterns)
}

fn mail_domain(node: Node<'_>) -> Read<HostPattern> {
    let text = node.name()?;
    if text.contains(['@', ':', '/']) {
        return Err(node.unusable(text, "write the domain alone, as in `example.com`"));
    }
    node.parsed()
}

fn network(node: Node<'_>) -> Read<IpNet> {
    let text = node.name()?;
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| node.unusable(text, "write a network as `10.0.0.0/8` or `fc00::/7`"))
}

fn tests_nothing(node: Node<'_>) -> Reported {
    let message = format!("{} tests nothing", quoted(node.key));
    node.advise(message, "add a test, or remove it")
}

fn unknown_test(node: Node<'_>, known: &[&str]) -> Reported {
    let name = text::clip(node.key, 120);
    let is_nested_name = node.is_table() && text::nearest(&name, known.iter().copied()).is_none();
    let suggestion = if is_nested_name {
        let holder = if known == WHEN_KEYS { "args" } else { "fields" };
        format!("to test a member of that name, write `{holder}.{name}`")
    } else {
        suggest(&name, known.iter().copied())
    };
    node.reject_key(format!("unknown key {}", quoted(&name)), suggestion)
}
