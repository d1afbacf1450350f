//! Splits all calls into cases, within each of which only the arguments and the session's memory
//! can change a decision.

use std::collections::{BTreeSet, HashSet};

use portcullis_gate_core::{
    Action, ActionKind, Call, Memory, Names, Policy, Scope, Subject, TOOLS_CALL, Target,
};
use portcullis_judge::Definition;
use portcullis_judge::proof::{Example, Setting};
use portcullis_schema::Catalogue;
use serde_json::Value;

use super::actions;
use crate::budget::{Cause, Deadline};
use crate::engine::Sample;
use crate::text::{Need, TextTest, Texts, either, whole, wildcards};

const MAX_CASES: usize = 200_000;

/// One agent, server and tool or method, or one kind of action. It stands for all the names that
/// the policies cannot tell from these.
#[derive(Clone, Debug)]
pub struct Case {
    pub call: Call,
    pub definition: Definition,
    pub action: Option<Action>,
    /// What the session remembers, at least.
    pub memory: Memory,
}

impl Case {
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            call: &self.call,
            action: self.action.as_ref(),
        }
    }

    pub fn name(&self) -> &str {
        let kind = self.action.as_ref().map(|action| action.kind.name());
        kind.unwrap_or(self.call.name())
    }

    /// The same case with these arguments for its subject, and this added to its memory.
    pub fn with(&self, Sample { value, memory }: &Sample) -> Self {
        let mut case = self.clone();
        match &mut case.action {
            Some(action) => action.arguments = value.clone(),
            None => case.call.arguments = value.clone(),
        }
        case.memory.labels.extend(memory.labels.iter().cloned());
        for (source, value) in memory.pairs() {
            case.memory.add(source, value);
        }
        case
    }

    /// Its call and memory, as a line of `check` input.
    pub fn example(&self) -> Example {
        Example {
            memory: self.memory.clone(),
            ..(&self.call).into()
        }
    }
}

/// Every case of these policies. Without a catalogue, a tool can have any name.
pub fn all(
    policies: &[&Policy],
    catalogue: Option<&Catalogue>,
    setting: &Setting,
    texts: &mut Texts,
    deadline: Deadline,
) -> Result<Vec<Case>, Cause> {
    let (mut agents, mut servers, mut tools, mut methods) = Default::default();
    for scope in policies.iter().flat_map(|policy| scopes(policy)) {
        Vec::extend(&mut agents, &scope.agent);
        Vec::extend(&mut servers, &scope.server);
        match &scope.target {
            Target::Tool(names) => Vec::push(&mut tools, names),
            Target::Method(names) => Vec::push(&mut methods, names),
            Target::Action(_) => {}
        }
    }
    let mut classes = |lists: &[&Names], known: Vec<&str>| classes(lists, &known, texts, deadline);
    let agents = match &setting.agent {
        Some(agent) => vec![agent.clone()],
        None => distinct(classes(&agents, vec![Call::LOCAL_AGENT])?, &agents),
    };
    let mut server_names = vec![setting.server.clone()];
    if setting.server.is_none() && !servers.is_empty() {
        let named = distinct(classes(&servers, Vec::new())?, &servers);
        server_names.splice(..0, named.into_iter().map(Some));
    }
    let tools: Vec<String> = match catalogue {
        Some(catalogue) => catalogue
            .tools()
            .map(|tool| tool.name().to_owned())
            .collect(),
        None => {
            let declared = policies.iter().flat_map(|it| it.declarations.tools.keys());
            classes(&tools, declared.map(String::as_str).collect())?
        }
    };
    let methods = classes(&methods, vec![TOOLS_CALL, "resources/read"])?;
    let methods = methods.into_iter().filter(|method| method != TOOLS_CALL);

    let declared = policies
        .iter()
        .flat_map(|policy| &policy.declarations.tools);
    let declared: Vec<_> = declared.filter(|(name, _)| tools.contains(name)).collect();
    // A capability's rules meet the actions that some gate's policy declares.
    let is_open = policies
        .iter()
        .all(|policy| policy.declarations.tools.is_empty());
    let arises = |kind: &ActionKind| {
        is_open
            || declared
                .iter()
                .any(|(_, tool)| actions::can_imply(tool, *kind))
    };
    let kinds: Vec<_> = ActionKind::ALL.into_iter().filter(arises).collect();

    let calls = tools.into_iter().map(|tool| Call::tool(tool, Value::Null));
    let calls = calls.chain(methods.map(|method| Call::method(method, Value::Null)));
    let actions = kinds.into_iter().map(|kind| {
        let arguments = Value::Null;
        (
            Call::tool(kind.name(), Value::Null),
            Some(Action { kind, arguments }),
        )
    });
    let mut cases = Vec::new();
    for (call, action) in calls.map(|call| (call, None)).chain(actions) {
        for (agent, server) in agents
            .iter()
            .flat_map(|it| server_names.iter().map(move |s| (it, s)))
        {
            if cases.len() == MAX_CASES {
                return Err(Cause::TooLarge);
            }
            cases.push(Case {
                definition: Definition::of(&call, catalogue.filter(|_| action.is_none())),
                action: action.clone(),
                memory: Memory::default(),
                call: Call {
                    agent: agent.clone(),
                    server: server.clone(),
                    ..call.clone()
                },
            });
        }
    }
    Ok(cases)
}

fn scopes(policy: &Policy) -> impl Iterator<Item = &Scope> {
    let rules = policy.rules.all().iter().map(|rule| &rule.scope);
    let limits = policy.limits.iter().map(|limit| &limit.scope);
    rules
        .chain(limits)
        .chain(policy.claims.iter().map(|claim| &claim.scope))
}

/// The `known` names, every plain name in `lists`, and one more for each way of matching globs.
fn classes(
    lists: &[&Names],
    known: &[&str],
    texts: &mut Texts,
    deadline: Deadline,
) -> Result<Vec<String>, Cause> {
    let mut names: Vec<String> = known.iter().map(|name| (*name).to_owned()).collect();
    names.extend(lists.iter().flat_map(|list| list.exact()).cloned());
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    let globbed = lists.iter().filter(|list| list.globs().next().is_some());
    let globs = globbed.map(|list| whole(&either(list.globs().map(|it| wildcards(&it, ".")))));
    let globs: BTreeSet<String> = globs.collect();

    let mut waiting: Vec<Vec<Need>> = vec![vec![(TextTest::OneOf(seen), false)]];
    while let Some(needs) = waiting.pop() {
        let Ok(example) = texts.example(&needs, deadline)? else {
            continue;
        };
        let Some(glob) = globs.iter().nth(needs.len() - 1) else {
            names.push(example);
            continue;
        };
        for matches in [false, true] {
            let need = (TextTest::Pattern(glob.clone()), matches);
            waiting.push([needs.as_slice(), &[need]].concat());
        }
    }
    Ok(names)
}

/// One name for each way of matching `lists`.
fn distinct(mut names: Vec<String>, lists: &[&Names]) -> Vec<String> {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(Vec::from_iter(lists.iter().map(|it| it.matches(name)))));
    names
}
