//! A rule: what it covers, when it matches and what it says.

use serde::{Deserialize, Serialize};

use crate::hold::Quorum;
use crate::{ActionKind, Condition, Digest, Millis, Names, Subject, Truth, World};

/// What happens to a call, in ascending strictness.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It runs.
    Allow,
    /// It waits for a human.
    Hold,
    /// It does not run.
    Deny,
}

impl Effect {
    /// Its name in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Hold => "hold",
            Self::Deny => "deny",
        }
    }
}

/// One `[[rule]]`.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Unique in its policy.
    pub id: String,
    /// What it says when it is true.
    pub effect: Effect,
    /// What it counts as when it is unknown: its effect, or hold for a deny rule that says so.
    pub if_unknown: Effect,
    /// The highest wins.
    pub priority: i64,
    /// What it is about.
    pub scope: Scope,
    /// Its `args`, `only_args` and `when`, as one test of the arguments.
    pub condition: Condition,
    /// The author's words for agents and operators.
    pub reason: Option<String>,
    /// What a hold under this rule asks for.
    pub review: Review,
    /// Refuses a call identical to one released this recently.
    pub no_repeat_within: Option<Millis>,
    /// What the session is labelled when a call is released of which this rule is true or unknown.
    pub adds_labels: Vec<String>,
    /// Changes with the rule's content, but not with its layout or place in the file.
    pub fingerprint: Digest,
    /// The include that it came from, if not the policy's own file.
    pub include: Option<String>,
    /// The line on which it starts, from 1.
    pub line: usize,
}

impl Rule {
    /// Whether the rule matches.
    pub fn eval<'w>(&self, subject: Subject<'_>, world: impl Into<World<'w>>) -> Truth {
        self.scope.eval(&self.condition, subject, world)
    }
}

/// The calls or actions that a rule, limit or claim is about.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Which tools, methods or kinds of action.
    pub target: Target,
    /// Which servers; all if absent.
    pub server: Option<Names>,
    /// Which agents; all if absent.
    pub agent: Option<Names>,
}

/// The one of `tool`, `method` and `action` that a rule names.
#[derive(Clone, Debug)]
pub enum Target {
    /// Calls of these tools.
    Tool(Names),
    /// Calls by these methods; `tools/call` is one of them.
    Method(Names),
    /// Actions of these kinds, whichever call implies them.
    Action(Vec<ActionKind>),
}

impl Scope {
    /// Whether the subject is in scope. It is unknown when servers are named and the call has none.
    pub fn covers(&self, Subject { call, action }: Subject<'_>) -> Truth {
        let targeted = match &self.target {
            Target::Tool(names) => {
                action.is_none() && call.tool.as_ref().is_some_and(|tool| names.matches(tool))
            }
            Target::Method(names) => action.is_none() && names.matches(&call.method),
            Target::Action(kinds) => action.is_some_and(|action| kinds.contains(&action.kind)),
        };
        if !targeted
            || self
                .agent
                .as_ref()
                .is_some_and(|names| !names.matches(&call.agent))
        {
            return Truth::False;
        }
        self.server.as_ref().map_or(Truth::True, |names| {
            call.server
                .as_ref()
                .map(|server| names.matches(server))
                .into()
        })
    }

    /// Whether the subject is in scope and its arguments meet `condition`.
    pub fn eval<'w>(
        &self,
        condition: &Condition,
        subject: Subject<'_>,
        world: impl Into<World<'w>>,
    ) -> Truth {
        match self.covers(subject) {
            Truth::False => Truth::False,
            covered @ (Truth::Unknown | Truth::True) => {
                covered.min(condition.eval(Some(subject.arguments()), world))
            }
        }
    }
}

/// How a held call is put before people.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Review {
    /// How prominently it is shown.
    pub risk: Risk,
    /// Who must approve it.
    pub quorum: Quorum,
}

/// How much care a held call deserves, in ascending order.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    /// Routine.
    Low,
    /// Where the rule does not say.
    #[default]
    Medium,
    /// Costly if wrong.
    High,
    /// Cannot be undone.
    Critical,
}

impl Risk {
    /// Its name in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}
