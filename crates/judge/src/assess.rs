//! The first step of a decision: all that can be said without the store.

use std::sync::Arc;

use portcullis_gate_core::{Call, Effect, PathFacts, Policy};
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
    /// The disk, as far as path tests see it.
    pub paths: PathFacts<'a>,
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
    /// Where links take the paths in the call. An approval is bound to these.
    pub redirected: Vec<String>,
}

impl From<Verdict> for Assessment {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            charges: Vec::new(),
            redirected: Vec::new(),
        }
    }
}

impl<'a> Brief<'a> {
    /// A call under a policy alone: no schema, no disk and nothing guarded.
    pub fn new(call: &'a Call, policy: &'a Policy) -> Self {
        Self {
            call,
            definition: &Definition::Unchecked,
            policy: Ok(policy),
            paths: PathFacts::NONE,
            guarded: Guarded::NOTHING,
        }
    }

    /// Applies the schema, the built-in rules and the policy.
    pub fn assess(&self) -> Assessment {
        self.admissible()
            .map_or_else(Assessment::from, |policy| self.under(policy))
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

    fn under(&self, policy: &Policy) -> Assessment {
        let mentions = Mentions::in_arguments(&self.call.arguments, self.paths);
        let objection = self.guarded.objection(&mentions);
        let mut assessment = Authority { link: None, policy }.assess(self.call.into(), self.paths);
        if let Some(objection) = objection {
            assessment.verdict.tighten(objection);
        }
        if assessment.verdict.effect == Effect::Deny {
            return assessment.verdict.into();
        }
        Assessment {
            redirected: mentions.redirected(),
            ..assessment
        }
    }
}
