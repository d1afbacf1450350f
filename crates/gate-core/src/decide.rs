//! From rules to a decision.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::{Call, Effect, Rule, Subject, Target, Truth, World};

/// Rules, indexed so that those for other tools cost nothing.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    rules: Vec<Rule>,
    by_tool: HashMap<String, Vec<usize>>,
    for_any_call: Vec<usize>,
    for_actions: Vec<usize>,
}

/// What a set of rules says of one subject.
#[derive(Clone, Debug)]
pub struct Ruling<'a> {
    /// The decision.
    pub effect: Effect,
    /// The deciding rule, and whether it was true or unknown. Absent for the default deny.
    pub decided_by: Option<(&'a Rule, Truth)>,
    /// Every rule that is true or unknown.
    pub matched: Vec<(&'a Rule, Truth)>,
}

impl RuleSet {
    /// Indexes the rules. Their order never matters.
    pub fn new(rules: Vec<Rule>) -> Self {
        let mut set = Self::default();
        for (index, rule) in rules.iter().enumerate() {
            match &rule.scope.target {
                Target::Tool(names) if names.globs().next().is_none() => {
                    for name in names.exact() {
                        set.by_tool.entry(name.clone()).or_default().push(index);
                    }
                }
                Target::Tool(_) | Target::Method(_) => set.for_any_call.push(index),
                Target::Action(_) => set.for_actions.push(index),
            }
        }
        Self { rules, ..set }
    }

    /// Every rule.
    pub fn all(&self) -> &[Rule] {
        &self.rules
    }

    /// The rules whose scope does not exclude the subject, whatever its arguments.
    pub fn covering<'a>(&'a self, subject: Subject<'_>) -> impl Iterator<Item = &'a Rule> {
        self.candidates(subject)
            .filter(move |rule| rule.scope.covers(subject) != Truth::False)
    }

    fn candidates<'a>(&'a self, subject: Subject<'_>) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let (named, general) = match subject.action {
            Some(_) => (None, &self.for_actions),
            None => (
                subject
                    .call
                    .tool
                    .as_ref()
                    .and_then(|tool| self.by_tool.get(tool)),
                &self.for_any_call,
            ),
        };
        named
            .into_iter()
            .flatten()
            .chain(general)
            .filter_map(|index| self.rules.get(*index))
    }

    /// Decides one call or action.
    pub fn decide<'w>(&self, subject: Subject<'_>, world: impl Into<World<'w>>) -> Ruling<'_> {
        let world = world.into();
        let results = self
            .candidates(subject)
            .map(|rule| (rule, rule.eval(subject, world)));
        winning(
            results
                .filter(|(_, truth)| *truth != Truth::False)
                .collect(),
        )
    }

    /// False if the call is denied whatever its arguments, so that listings can leave its tool out.
    pub fn could_admit(&self, call: &Call) -> bool {
        let subject = Subject::from(call);
        let certain_deny = self
            .covering(subject)
            .filter(|rule| rule.effect == Effect::Deny && rule.condition.is_empty())
            .filter(|rule| rule.scope.covers(subject) == Truth::True)
            .map(|rule| rule.priority)
            .max();
        self.covering(subject)
            .any(|rule| rule.effect != Effect::Deny && Some(rule.priority) > certain_deny)
    }
}

/// The decision, given the rules that are true or unknown: the strictest of the winner among the
/// true ones (deny if there is none) and every unknown one of at least its priority.
pub fn winning<'a>(matched: Vec<(&'a Rule, Truth)>) -> Ruling<'a> {
    let with = |wanted: Truth| {
        matched
            .iter()
            .copied()
            .filter(move |(_, truth)| *truth == wanted)
    };
    let winner =
        with(Truth::True).max_by_key(|(rule, _)| (rule.priority, rule.effect, Reverse(&rule.id)));
    let settled = winner.map_or(Effect::Deny, |(rule, _)| rule.effect);
    let doubt = with(Truth::Unknown)
        .filter(|(rule, _)| winner.is_none_or(|(winner, _)| rule.priority >= winner.priority))
        .max_by_key(|(rule, _)| (rule.if_unknown, rule.priority, Reverse(&rule.id)));
    let effect = doubt.map_or(settled, |(rule, _)| rule.if_unknown.max(settled));
    let decided_by = winner
        .filter(|(rule, _)| rule.effect == effect)
        .or(doubt.filter(|(rule, _)| rule.if_unknown == effect));
    Ruling {
        effect,
        decided_by,
        matched,
    }
}

impl<'a> Ruling<'a> {
    /// The deciding rule.
    pub fn rule(&self) -> Option<&'a Rule> {
        self.decided_by.map(|(rule, _)| rule)
    }

    /// The labels that releasing the subject adds. A rule need not win, or be certain, to add its own.
    pub fn labels(&self) -> impl Iterator<Item = &'a String> {
        self.matched.iter().flat_map(|(rule, _)| &rule.adds_labels)
    }

    /// Every rule that holds the subject and that no true rule outranks. Each is a ground.
    pub fn holding(&self) -> impl Iterator<Item = (&'a Rule, Truth)> {
        let true_rules = self
            .matched
            .iter()
            .filter(|(_, truth)| *truth == Truth::True);
        let top = true_rules.map(|(rule, _)| rule.priority).max();
        self.matched.iter().copied().filter(move |(rule, truth)| {
            let counts_as = if *truth == Truth::True {
                rule.effect
            } else {
                rule.if_unknown
            };
            counts_as == Effect::Hold && Some(rule.priority) >= top
        })
    }
}
