//! Rules and limits in plain words, for people who did not write them.

use std::time::Duration;

use serde_json::Value;

use crate::condition::{Comparison, HostPattern, ValueSet};
use crate::paths::{Anchor, PathPattern, Segment};
use crate::{
    Condition, Effect, Limit, Millis, Names, Partition, Policy, Review, Rule, Scope, Target,
};

impl Policy {
    /// One sentence for each rule, highest priority first, and then one for each limit. They are
    /// not yet escaped for a terminal.
    pub fn in_words(&self) -> Vec<String> {
        let mut rules: Vec<_> = self.rules.all().iter().collect();
        rules.sort_by_key(|rule| std::cmp::Reverse((rule.priority, rule.effect)));
        let rules = rules.into_iter().map(rule);
        rules.chain(self.limits.iter().map(limit)).collect()
    }
}

fn rule(rule: &Rule) -> String {
    let clauses = [
        Some(format!(
            "{} {}",
            rule.effect.name(),
            covered(&rule.scope, &rule.condition)
        )),
        (rule.if_unknown != rule.effect).then(|| "hold if that cannot be told".into()),
        quorum(&rule.review),
        (!rule.adds_labels.is_empty())
            .then(|| format!("label the session {}", rule.adds_labels.join(" and "))),
        rule.no_repeat_within
            .map(|within| format!("no repeat within {}", span(within))),
        (rule.priority != 0).then(|| format!("priority {}", rule.priority)),
    ];
    sentence(&rule.id, clauses)
}

fn limit(limit: &Limit) -> String {
    let (max, per) = (&limit.total.max, span(limit.total.per));
    let what = limit.total.sum.as_ref().map_or_else(
        || format!("{max} calls"),
        |keys| format!("a total {} of {max}", keys.join(".")),
    );
    let each = limit.for_each.iter().map(|partition| match partition {
        Partition::Agent => "agent".into(),
        Partition::Session => "session".into(),
        Partition::Argument(keys) => keys.join("."),
    });
    let clauses = [
        Some(format!("limit {}", covered(&limit.scope, &limit.condition))),
        Some(format!("at most {what} in {per}")),
        (!limit.for_each.is_empty()).then(|| format!("for each {}", joined(each, " and "))),
        (limit.over == Effect::Hold).then(|| "hold beyond that".into()),
        quorum(&limit.review),
    ];
    sentence(&limit.id, clauses)
}

fn sentence(id: &str, clauses: impl IntoIterator<Item = Option<String>>) -> String {
    format!("{id}: {}", joined(clauses.into_iter().flatten(), "; "))
}

fn quorum(review: &Review) -> Option<String> {
    let quorum = Some(&review.quorum).filter(|it| **it != Default::default())?;
    let names = quorum.approvers.iter().map(|it| it.name.clone());
    Some(match quorum.approvers.len() {
        0 => format!("{} operators must approve", quorum.required),
        _ => format!(
            "{} of {} must approve",
            quorum.required,
            joined(names, ", ")
        ),
    })
}

fn covered(scope: &Scope, condition: &Condition) -> String {
    let names = |names: &Names| choice(names.exact().iter().cloned().chain(names.globs()));
    let parts = [
        Some(match &scope.target {
            Target::Tool(tools) => names(tools),
            Target::Method(methods) => format!("the method {}", names(methods)),
            Target::Action(kinds) => {
                format!("any {}", choice(kinds.iter().map(|it| it.name().into())))
            }
        }),
        scope.server.as_ref().map(|it| format!("on {}", names(it))),
        scope.agent.as_ref().map(|it| format!("by {}", names(it))),
        (!condition.is_empty()).then(|| format!("when {}", test(condition, ""))),
    ];
    joined(parts.into_iter().flatten(), " ")
}

/// What a condition says of the value at `place`, which is empty for the arguments as a whole.
fn test(condition: &Condition, place: &str) -> String {
    let grouped = |inner: &Condition, place: &str| match inner {
        Condition::AllOf(_) | Condition::AnyOf(_) => format!("({})", test(inner, place)),
        _ => test(inner, place),
    };
    let each = |tests: &[Condition], word| joined(tests.iter().map(|it| grouped(it, place)), word);
    let quoted = |text: &str| Value::from(text).to_string();
    let predicate = match condition {
        Condition::AllOf(tests) => return each(tests, " and "),
        Condition::AnyOf(tests) => return each(tests, " or "),
        Condition::Not(inner) => return format!("not ({})", test(inner, place)),
        Condition::Field(name, inner) if place.is_empty() => return grouped(inner, name),
        Condition::Field(name, inner) => return grouped(inner, &format!("{place}.{name}")),
        Condition::Every(inner) => return grouped(inner, &format!("every item of {place}")),
        Condition::Some(inner) => return grouped(inner, &format!("some item of {place}")),
        Condition::EveryMention(kind, inner) => {
            return grouped(inner, &format!("every {} in {place}", kind.noun()));
        }
        Condition::HasLabel(labels) => {
            return format!("the session is labelled {}", labels.join(" or "));
        }
        Condition::From(sources) => format!("came from {}", sources.join(" or ")),
        Condition::IfAbsent(true, inner) => {
            return format!("({place} is absent or {})", grouped(inner, place));
        }
        Condition::IfAbsent(false, inner) => format!("is given and {}", grouped(inner, place)),
        Condition::OnlyFields(names) if place.is_empty() => {
            return format!("no argument but {} is given", choice(names.clone()));
        }
        Condition::OnlyFields(names) => format!("has no member but {}", choice(names.clone())),
        Condition::Present(true) => "is given".into(),
        Condition::Present(false) => "is absent".into(),
        Condition::OneOf(set) => format!("is {}", choice(values(set))),
        Condition::Compare(Comparison::Min, bound) => format!("is at least {bound}"),
        Condition::Compare(Comparison::Max, bound) => format!("is at most {bound}"),
        Condition::Compare(Comparison::Above, bound) => format!("is above {bound}"),
        Condition::Compare(Comparison::Below, bound) => format!("is below {bound}"),
        Condition::StartsWith(start) => format!("starts with {}", quoted(start)),
        Condition::EndsWith(end) => format!("ends with {}", quoted(end)),
        Condition::Contains(part) => format!("contains {}", quoted(part)),
        Condition::Matches(pattern) => format!("matches `{}`", pattern.as_written()),
        Condition::MinLength(least) => format!("has at least {least} characters"),
        Condition::MaxLength(most) => format!("has at most {most} characters"),
        Condition::Path(patterns) => {
            format!("is a path like {}", choice(patterns.iter().map(path)))
        }
        Condition::Host(hosts) => format!("leads to {}", choice(hosts.iter().map(host))),
        Condition::EmailDomain { domains, .. } => {
            format!("is mail to {}", choice(domains.iter().map(host)))
        }
        Condition::Cidr(networks) => {
            format!("is in {}", choice(networks.iter().map(ToString::to_string)))
        }
    };
    format!("{place} {predicate}")
}

fn values(set: &ValueSet) -> Vec<String> {
    let mut texts: Vec<_> = set
        .texts
        .iter()
        .map(|it| Value::from(&**it).to_string())
        .collect();
    texts.sort();
    texts.extend(set.numbers.iter().map(ToString::to_string));
    texts.extend(set.others.iter().map(Value::to_string));
    texts
}

fn path(pattern: &PathPattern) -> String {
    let start = match pattern.root.anchor {
        Anchor::Absolute => "",
        Anchor::Policy => ".",
        Anchor::Project => "$PROJECT",
        Anchor::Home => "~",
    };
    let plain = pattern
        .root
        .path
        .split('/')
        .filter(|it| !matches!(*it, "" | "."));
    let wild = pattern.segments.iter().map(|segment| match segment {
        Segment::AnyDepth => "**".into(),
        Segment::Name(name) => name.pattern(),
    });
    format!(
        "{start}/{}",
        joined(plain.map(String::from).chain(wild), "/")
    )
}

fn host(pattern: &HostPattern) -> String {
    let scheme = pattern
        .scheme
        .as_ref()
        .map(|it| format!("{it}://"))
        .unwrap_or_default();
    let star = if pattern.wildcard { "*" } else { "" };
    let port = pattern.port.map(|it| format!(":{it}")).unwrap_or_default();
    format!("{scheme}{star}{}{port}", pattern.host)
}

fn span(millis: Millis) -> String {
    humantime::format_duration(Duration::from_millis(millis.unsigned_abs())).to_string()
}

fn choice(options: impl IntoIterator<Item = String>) -> String {
    match options.into_iter().collect::<Vec<_>>().as_slice() {
        [] => "nothing".into(),
        [only] => only.clone(),
        several => format!("one of [{}]", several.join(", ")),
    }
}

fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}
