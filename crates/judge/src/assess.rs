//! The first step of a decision: all that can be said without the store.

use std::collections::BTreeSet;
use std::sync::Arc;

use portcullis_actions::{Recorded, Surroundings, implied, not_understood};
use portcullis_capability::{Chain, Refusal};
use portcullis_gate_core::{
    Action, Call, Digest, Effect, Memory, PathFacts, Policy, Subject, World,
};
use portcullis_schema::{Catalogue, Tool};

use crate::mentions::Mentions;
use crate::rules::Authority;
use crate::{Charge, Guarded, Verdict};

/// The longest name of a tool, method, agent, server or session, in bytes.
pub const MAX_NAME_LENGTH: usize = 512;

/// What is known of the tool that a call names.
#[derive(Clone, Debug)]
pub enum Definition {
    /// There is no catalogue, or the call is not a tool call. Pin and schema are skipped.
    Unchecked,
    /// The catalogue has no such tool.
    Missing,
    /// The tool as its server defines it.
    Known(Arc<Tool>),
}

impl Definition {
    /// The definition that a catalogue, if there is one, has for a call.
    pub fn of(call: &Call, catalogue: Option<&Catalogue>) -> Self {
        match (catalogue, &call.tool) {
            (Some(catalogue), Some(name)) => catalogue.get(name).map_or(Self::Missing, Self::Known),
            _ => Self::Unchecked,
        }
    }

    /// The tool, if it is known.
    pub fn tool(&self) -> Option<&Arc<Tool>> {
        match self {
            Self::Known(tool) => Some(tool),
            Self::Unchecked | Self::Missing => None,
        }
    }
}

/// A call, and all that it is judged against.
#[derive(Clone, Copy)]
pub struct Brief<'a> {
    /// The call.
    pub call: &'a Call,
    /// Its tool.
    pub definition: &'a Definition,
    /// The gate's policy, or why there is none.
    pub policy: Result<&'a Policy, &'a str>,
    /// The call's capability, verified against the pinned issuers, if it came with one.
    pub capability: Option<&'a Result<Arc<Chain>, Refusal>>,
    /// The proof that covers the call, or why none does, if the policy requires one.
    pub proof: Option<&'a Result<Digest, String>>,
    /// The disk, as far as path tests see it.
    pub paths: PathFacts<'a>,
    /// The session: its labels, and at least those of its values that [`Self::sought`] lists.
    pub memory: &'a Memory,
    /// The disk, as far as it decides what the call would do.
    pub surroundings: &'a dyn Surroundings,
    /// What the built-in rules protect.
    pub guarded: &'a Guarded,
}

/// What the rules say of a call, and what it would cost.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// The decision before limits, pins and stops, which can only make it stricter.
    pub verdict: Verdict,
    /// What releasing the call would add to running totals.
    pub charges: Vec<Charge>,
    /// The labels that releasing the call would give its session.
    pub labels: BTreeSet<String>,
    /// The ids of the sources that take values from the call's result.
    pub feeds: Vec<String>,
    /// Where links take the paths in the call. An approval is bound to these.
    pub redirected: Vec<String>,
    /// The capability, whose windows and revocations are still to be checked, and its audience.
    pub(crate) chain: Option<(Arc<Chain>, Option<String>)>,
}

impl From<Verdict> for Assessment {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            charges: Vec::new(),
            labels: BTreeSet::new(),
            feeds: Vec::new(),
            redirected: Vec::new(),
            chain: None,
        }
    }
}

impl<'a> Brief<'a> {
    /// A call under a policy alone: no schema, no disk, a new session and nothing guarded.
    pub fn new(call: &'a Call, policy: &'a Policy) -> Self {
        Self {
            call,
            definition: &Definition::Unchecked,
            policy: Ok(policy),
            capability: None,
            proof: None,
            paths: PathFacts::NONE,
            memory: Memory::EMPTY,
            surroundings: Recorded::NOTHING,
            guarded: Guarded::NOTHING,
        }
    }

    /// Applies the schema, the built-in rules, the policy and each link of the capability.
    pub fn assess(&self) -> Assessment {
        self.assess_with(&self.actions())
    }

    /// What the call would do, by the policy's declarations.
    pub fn actions(&self) -> Vec<Action> {
        let Self { call, paths, .. } = *self;
        self.policy.map_or_else(
            |_| Vec::new(),
            |policy| implied(call, &policy.declarations, paths.folders, self.surroundings),
        )
    }

    /// The same, for a call whose actions are given.
    pub fn assess_with(&self, actions: &[Action]) -> Assessment {
        let admitted = self
            .admissible()
            .and_then(|policy| Ok((policy, self.chain(policy)?)));
        admitted.map_or_else(Assessment::from, |(policy, chain)| {
            self.under(policy, chain, actions)
        })
    }

    fn admissible(&self) -> Result<&'a Policy, Verdict> {
        let policy = self.policy.map_err(|cause| {
            Verdict::deny(format!(
                "every call is denied until the policy is mended: {cause}"
            ))
        })?;
        let Call {
            agent,
            server,
            session,
            method,
            tool,
            arguments,
            cwd: _,
        } = self.call;
        if [server, session, tool]
            .into_iter()
            .flatten()
            .chain([agent, method])
            .any(|name| name.len() > MAX_NAME_LENGTH)
        {
            return Err(Verdict::deny(format!(
                "a name in the call is longer than {MAX_NAME_LENGTH} bytes"
            )));
        }
        if policy.require.proof && !matches!(self.proof, Some(Ok(_))) {
            let cause = self.proof.and_then(|proof| proof.as_ref().err());
            return Err(Verdict::deny(format!(
                "the policy requires a proof of its claims, which `portcullis prove --sign` makes, but {}",
                cause.map_or("none was given", String::as_str)
            )));
        }
        if !arguments.is_object() {
            return Err(Verdict::deny("the arguments are not a JSON object"));
        }
        match self.definition {
            Definition::Unchecked => Ok(policy),
            Definition::Missing => Err(Verdict::deny("the server defines no such tool")),
            Definition::Known(tool) => match tool.check(arguments) {
                Ok(()) => Ok(policy),
                Err(violation) => {
                    Err(Verdict::deny(violation.reason()).with_detail(violation.detail()))
                }
            },
        }
    }

    fn chain(&self, policy: &Policy) -> Result<Option<&'a Arc<Chain>>, Verdict> {
        let chain = match self.capability {
            None if policy.require.capability => return Err((&Refusal::Missing).into()),
            None => return Ok(None),
            Some(verified) => verified.as_ref()?,
        };
        if self.call.tool.is_some() {
            chain
                .check_schema(self.definition.tool().map(|tool| tool.digest()))
                .as_ref()?;
        }
        // A test of a label that nothing adds would never hold anything back.
        for link in chain.links() {
            let rules = link.policy.rules.all().iter().map(|rule| &rule.condition);
            let limits = link.policy.limits.iter().map(|limit| &limit.condition);
            let defined = rules
                .chain(limits)
                .try_for_each(|it| policy.provenance.defines(it));
            defined.map_err(|undefined| {
                Verdict::deny(format!("capability link {}: {undefined}", link.id.short()))
            })?;
        }
        Ok(Some(chain))
    }

    fn under(&self, policy: &Policy, chain: Option<&Arc<Chain>>, actions: &[Action]) -> Assessment {
        let Self { call, paths, .. } = *self;
        let mentions = Mentions::of(call, actions, paths);
        let objection = self.objection(&mentions, actions);
        if let Some(denial) = objection
            .as_ref()
            .filter(|objection| objection.effect == Effect::Deny)
        {
            return denial.clone().into();
        }

        let world = World {
            paths,
            memory: Some(self.memory),
        };
        let own = Authority { link: None, policy };
        let links = Authority::links(chain);
        let mut assessment = own.assess(call.into(), world);
        links
            .clone()
            .for_each(|link| assessment.absorb(link.assess(call.into(), world)));
        for action in actions {
            let subject = Subject {
                call,
                action: Some(action),
            };
            [own]
                .into_iter()
                .chain(links.clone())
                .for_each(|authority| assessment.absorb(authority.assess(subject, world)));
        }
        // On a tie the built-in reason leads: a rule that could not be tested is only its echo.
        if let Some(mut hold) = objection {
            hold.tighten(assessment.verdict);
            assessment.verdict = hold;
        }
        if assessment.verdict.effect == Effect::Deny {
            return assessment.verdict.into();
        }
        if !actions.is_empty() {
            assessment.charges = Charge::combine(assessment.charges);
        }
        let fed = policy.provenance.of_result(call, world);
        Assessment {
            feeds: fed.into_iter().map(|source| source.id.clone()).collect(),
            redirected: mentions.redirected(),
            chain: chain.map(|chain| (Arc::clone(chain), call.server.clone())),
            ..assessment
        }
    }

    /// What the built-in rules say. Where a call's actions are known, they speak for its arguments.
    fn objection(&self, mentions: &Mentions<'_>, actions: &[Action]) -> Option<Verdict> {
        if actions.is_empty() {
            return self.guarded.judge_mentions(mentions);
        }
        let doubts = actions.iter().filter_map(not_understood);
        let doubts = doubts.map(|why| {
            Verdict::built_in_hold(
                "builtin:not-understood",
                &format!("part of the call is not understood: {why}"),
            )
        });
        let objections = actions
            .iter()
            .filter_map(|action| self.guarded.judge_action(action, self.paths));
        objections.chain(doubts).reduce(|mut strictest, other| {
            strictest.tighten(other);
            strictest
        })
    }
}

impl Assessment {
    /// Adds what another link, or another action of the same call, came to.
    fn absorb(&mut self, other: Self) {
        self.verdict.tighten(other.verdict);
        self.charges.extend(other.charges);
        self.labels.extend(other.labels);
    }
}
