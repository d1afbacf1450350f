//! Likely mistakes in a policy, as far as they show without a solver.

use std::collections::BTreeSet;

use portcullis_gate_core::provenance::Origin;
use portcullis_gate_core::text::nearest;
use portcullis_gate_core::{
    Condition, Effect, Names, Partition, Policy, Rule, Scope, TOOLS_CALL, Target,
};
use portcullis_schema::{Catalogue, Shape, Tool, View};
use serde::{Deserialize, Serialize};

use crate::proof::Example;

/// One likely mistake.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Lint {
    /// The rule, limit, claim or source.
    pub id: String,
    /// What sort of mistake.
    pub kind: LintKind,
    /// One sentence. It can quote a server's text.
    pub message: String,
    /// A call that shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
}

/// The sorts of mistake.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LintKind {
    /// A name that no tool in the catalogue has.
    UnknownTool,
    /// A test of an argument that no schema in scope declares.
    UnknownArgument,
    /// A rule that is true of no call.
    NeverMatches,
    /// A rule that others outrank whenever it is true.
    Shadowed,
    /// An allow that outranks a deny.
    OverridesDeny,
    /// An allowed tool that action rules cannot see into.
    UndeclaredTool,
    /// Arguments that an allow does not test.
    OpenArguments,
    /// A check that the solver could not finish.
    Undecided,
}

impl LintKind {
    /// Whether it is only worth knowing, and does not fail the lint.
    pub fn is_note(self) -> bool {
        matches!(self, Self::OpenArguments | Self::Undecided)
    }
}

impl Lint {
    /// A lint with no call to show.
    pub fn new(id: &str, kind: LintKind, message: String) -> Self {
        Self {
            id: id.into(),
            kind,
            message,
            example: None,
        }
    }
}

/// The lints that need no solver. Those on names and arguments need a catalogue.
pub fn lint(policy: &Policy, catalogue: Option<&Catalogue>) -> Vec<Lint> {
    let mut lints = Vec::new();
    for rule in policy.rules.all() {
        lints.extend(rank(rule, policy));
        lints.extend(undeclared_tools(rule, policy, catalogue));
    }
    let Some(catalogue) = catalogue else {
        return lints;
    };
    let mut check = |id: &str, scope: &Scope, tested: Vec<Vec<Key<'_>>>| {
        lints.extend(unknown_tools(id, scope, catalogue));
        let tools = in_scope(scope, catalogue);
        let unknown: BTreeSet<_> = tested
            .iter()
            .filter_map(|it| unknown_key(it, &tools))
            .collect();
        lints.extend(
            unknown
                .into_iter()
                .map(|it| Lint::new(id, LintKind::UnknownArgument, it)),
        );
    };
    // An included policy may well be about more tools than this server has.
    let own_rules = || policy.rules.all().iter().filter(|it| it.include.is_none());
    for rule in own_rules() {
        check(&rule.id, &rule.scope, tested(&rule.condition));
    }
    for limit in &policy.limits {
        let parts = limit
            .for_each
            .iter()
            .filter_map(|partition| match partition {
                Partition::Argument(keys) => Some(keys),
                Partition::Agent | Partition::Session => None,
            });
        let mut tested = tested(&limit.condition);
        tested.extend(parts.chain(&limit.total.sum).map(|keys| members(keys)));
        check(&limit.id, &limit.scope, tested);
    }
    for source in &policy.provenance.sources {
        if let (
            Origin::Result {
                scope, condition, ..
            },
            None,
        ) = (&source.origin, &source.include)
        {
            check(&source.id, scope, tested(condition));
        }
    }
    for claim in &policy.claims {
        let mut tested = tested(&claim.condition);
        tested.extend(
            claim
                .total
                .iter()
                .flat_map(|it| &it.sum)
                .map(|keys| members(keys)),
        );
        check(&claim.id, &claim.scope, tested);
    }
    for rule in own_rules().filter(|rule| rule.effect == Effect::Allow) {
        lints.extend(open_arguments(rule, catalogue));
    }
    lints
}

/// Whether `winner` decides when both rules are true, and by rank rather than by a tie.
pub fn outranks(winner: &Rule, rule: &Rule) -> bool {
    (winner.priority, winner.effect) > (rule.priority, rule.effect)
}

/// A rule under another that tests nothing and covers all that it does.
fn rank(rule: &Rule, policy: &Policy) -> Vec<Lint> {
    // It adds its labels whether or not it wins.
    if !rule.adds_labels.is_empty() {
        return Vec::new();
    }
    let is_blanket = |other: &&Rule| {
        outranks(other, rule) && other.condition.is_empty() && includes(&other.scope, &rule.scope)
    };
    let Some(blanket) = policy.rules.all().iter().find(is_blanket) else {
        return Vec::new();
    };
    let mut lints = vec![shadowed(rule, &[blanket])];
    if (blanket.effect, rule.effect) == (Effect::Allow, Effect::Deny) {
        lints.push(overrides(blanket, rule));
    }
    lints
}

/// The lint for a rule that `winners` always outrank.
pub fn shadowed(rule: &Rule, winners: &[&Rule]) -> Lint {
    let winners = quoted(winners.iter().map(|winner| winner.id.as_str()));
    let message = format!("it is shadowed: whenever it matches, it is outranked by {winners}");
    Lint::new(&rule.id, LintKind::Shadowed, message)
}

/// The lint for an allow that outranks a deny.
pub fn overrides(allow: &Rule, deny: &Rule) -> Lint {
    let message = format!("this allow overrides the deny rule `{}`", deny.id);
    Lint::new(&allow.id, LintKind::OverridesDeny, message)
}

fn includes(wide: &Scope, narrow: &Scope) -> bool {
    let within = |wide: &Names, narrow: &Names| {
        let has_glob = |glob: String| wide.globs().any(|it| it == glob || it == "*");
        narrow.exact().iter().all(|name| wide.matches(name)) && narrow.globs().all(has_glob)
    };
    let optional = |wide: &Option<Names>, narrow: &Option<Names>| match (wide, narrow) {
        (Some(wide), Some(narrow)) => within(wide, narrow),
        (wide, _) => wide.is_none(),
    };
    let target = match (&wide.target, &narrow.target) {
        (Target::Tool(wide), Target::Tool(narrow))
        | (Target::Method(wide), Target::Method(narrow)) => within(wide, narrow),
        (Target::Method(wide), Target::Tool(_)) => wide.matches(TOOLS_CALL),
        (Target::Action(wide), Target::Action(narrow)) => narrow.iter().all(|it| wide.contains(it)),
        (Target::Tool(_) | Target::Method(_) | Target::Action(_), _) => false,
    };
    target && optional(&wide.server, &narrow.server) && optional(&wide.agent, &narrow.agent)
}

fn tool_names(scope: &Scope) -> Option<&Names> {
    match &scope.target {
        Target::Tool(names) => Some(names),
        Target::Method(_) | Target::Action(_) => None,
    }
}

fn in_scope<'a>(scope: &Scope, catalogue: &'a Catalogue) -> Vec<&'a Tool> {
    let is_named = |tool: &&Tool| tool_names(scope).is_some_and(|it| it.matches(tool.name()));
    catalogue
        .tools()
        .map(AsRef::as_ref)
        .filter(is_named)
        .collect()
}

fn unknown_tools(id: &str, scope: &Scope, catalogue: &Catalogue) -> Vec<Lint> {
    let known = || catalogue.tools().map(|tool| tool.name());
    let written = tool_names(scope).into_iter();
    let written = written.flat_map(|names| names.exact().iter().cloned().chain(names.globs()));
    let unknown = written.filter(|name| !known().any(|it| Names::new([name]).matches(it)));
    let lint = |name: String| {
        let message = format!("no tool is called `{name}`{}", suggestion(&name, known()));
        Lint::new(id, LintKind::UnknownTool, message)
    };
    unknown.map(lint).collect()
}

/// One step from a value into a part of it.
#[derive(Clone, Copy, PartialEq)]
enum Key<'a> {
    Member(&'a str),
    Item,
}

fn members(keys: &[String]) -> Vec<Key<'_>> {
    keys.iter().map(|key| Key::Member(key)).collect()
}

/// The way to each member that a condition names.
fn tested(condition: &Condition) -> Vec<Vec<Key<'_>>> {
    let inside = condition.parts().iter().flat_map(tested);
    let behind = |key| move |way: Vec<_>| [vec![key], way].concat();
    if let Condition::Field(name, _) = condition {
        inside
            .chain([Vec::new()])
            .map(behind(Key::Member(name)))
            .collect()
    } else if let Condition::OnlyFields(names) = condition {
        names.iter().map(|name| vec![Key::Member(name)]).collect()
    } else if matches!(condition, Condition::Every(_) | Condition::Some(_)) {
        inside.map(behind(Key::Item)).collect()
    } else {
        inside.collect()
    }
}

/// Describes the first member on `way` that none of the tools declares, although each declares some.
fn unknown_key(way: &[Key<'_>], tools: &[&Tool]) -> Option<String> {
    let shapes = tools.iter().filter_map(|tool| tool.shape());
    let mut views: Vec<(&Shape, View)> = shapes.map(|it| (it, it.top().clone())).collect();
    for key in way {
        let Key::Member(name) = key else {
            views
                .iter_mut()
                .for_each(|(shape, view)| *view = shape.item(view));
            continue;
        };
        let declared: Vec<_> = views
            .iter()
            .map(|(shape, view)| shape.names(view))
            .collect();
        if declared.is_empty() || declared.iter().all(Vec::is_empty) {
            return None;
        }
        if !declared.iter().flatten().any(|it| it == name) {
            let hint = suggestion(name, declared.into_iter().flatten());
            let of = quoted(tools.iter().map(|tool| tool.name()));
            return Some(format!("unknown argument `{name}` for {of}{hint}"));
        }
        views
            .iter_mut()
            .for_each(|(shape, view)| *view = shape.member(view, name));
    }
    None
}

fn open_arguments(rule: &Rule, catalogue: &Catalogue) -> Vec<Lint> {
    let mut lints = Vec::new();
    for tool in in_scope(&rule.scope, catalogue) {
        let mut open = tool.declared_arguments();
        open.retain(|name| !restricts(&rule.condition, name));
        if !open.is_empty() {
            let (tool, open) = (tool.name(), quoted(open));
            let message = format!("it allows `{tool}` with any value of {open}");
            lints.push(Lint::new(&rule.id, LintKind::OpenArguments, message));
        }
    }
    lints
}

fn restricts(condition: &Condition, argument: &str) -> bool {
    if let Condition::Field(name, _) = condition {
        name == argument
    } else if let Condition::OnlyFields(names) = condition {
        !names.iter().any(|name| name == argument)
    } else {
        condition.parts().iter().any(|it| restricts(it, argument))
    }
}

fn undeclared_tools(rule: &Rule, policy: &Policy, catalogue: Option<&Catalogue>) -> Option<Lint> {
    let is_for_actions = |rule: &Rule| matches!(rule.scope.target, Target::Action(_));
    let is_own_allow = rule.effect == Effect::Allow && rule.include.is_none();
    if !is_own_allow || !policy.rules.all().iter().any(is_for_actions) {
        return None;
    }
    let mut allowed: Vec<String> = match catalogue {
        Some(catalogue) => {
            let mut tools = in_scope(&rule.scope, catalogue);
            tools.retain(|tool| !tool.is_closed() || !tool.declared_arguments().is_empty());
            tools.iter().map(|tool| tool.name().to_owned()).collect()
        }
        None => {
            let names = tool_names(&rule.scope)?;
            names.exact().iter().cloned().chain(names.globs()).collect()
        }
    };
    allowed.retain(|name| !policy.declarations.tools.contains_key(name));
    let names = quoted(allowed.iter().map(String::as_str));
    let message = format!("action rules do not apply to {names}, for want of a `[tools]` entry");
    (!allowed.is_empty()).then(|| Lint::new(&rule.id, LintKind::UndeclaredTool, message))
}

fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let nearest = nearest(word, candidates);
    nearest
        .map(|it| format!("; did you mean `{it}`?"))
        .unwrap_or_default()
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    names.join(", ")
}
