//! A whole policy, as loaded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::declaration::Declarations;
use crate::hold::Operator;
use crate::paths::Root;
use crate::provenance::Provenance;
use crate::signing::PublicKey;
use crate::{
    Action, Call, Condition, Digest, Effect, Limit, Memory, Millis, RuleSet, Ruling, Scope,
    Subject, Total, World,
};

/// A policy. The default one has no rules, and so denies everything.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Its rules, with those of its includes.
    pub rules: RuleSet,
    /// Its limits, with those of its includes.
    pub limits: Vec<Limit>,
    /// What its tools' arguments and the programs they run mean.
    pub declarations: Declarations,
    /// Its sources and labels, with those of its includes.
    pub provenance: Provenance,
    /// What the prover should show.
    pub claims: Vec<Claim>,
    /// Its `[[test]]` cases.
    pub cases: Vec<Case>,
    /// Where relative paths in arguments start, when the call has no working folder.
    pub relative_to: Option<Root>,
    /// Its `[operators]`: people who may answer holds, beside those whose keys are in the home.
    pub operators: Vec<Operator>,
    /// Its `[issuers]`: keys that may mint capabilities, beside the home's own.
    pub issuers: BTreeMap<String, PublicKey>,
    /// Its `[provers]`: keys whose proofs count, beside the home's own.
    pub provers: BTreeMap<String, PublicKey>,
    /// Its `[require]`.
    pub require: Requirements,
    /// How long a hold waits for an answer, if not the gate's default.
    pub holds_expire_after: Option<Millis>,
    /// How long argument values are kept, if not the gate's default.
    pub keep_values_for: Option<Millis>,
    /// The text that it was loaded from.
    pub source: PolicySource,
}

impl Policy {
    /// What the rules say of one call or action. Limits need totals, and are not applied here.
    pub fn decide<'a, 'w>(
        &self,
        subject: impl Into<Subject<'a>>,
        world: impl Into<World<'w>>,
    ) -> Ruling<'_> {
        self.rules.decide(subject.into(), world)
    }
}

/// What every call needs before the rules are asked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requirements {
    /// A valid capability.
    pub capability: bool,
    /// A signed proof of the policy's claims.
    pub proof: bool,
}

/// All the text of a policy.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct PolicySource {
    /// The policy's own file.
    pub text: String,
    /// What it includes, directly or not, by the name written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub includes: BTreeMap<String, String>,
}

impl PolicySource {
    /// The digest that receipts cite. With no includes it is the SHA-256 of the file.
    pub fn digest(&self) -> Digest {
        if self.includes.is_empty() {
            return Digest::of(&self.text);
        }
        let included = self
            .includes
            .iter()
            .flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]);
        Digest::of_parts(
            &[self.text.as_bytes()]
                .into_iter()
                .chain(included)
                .collect::<Vec<_>>(),
        )
    }
}

/// One `[[claim]]`. It is about every subject of which its scope and condition are not false.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Unique in its policy.
    pub id: String,
    /// What it is about.
    pub scope: Scope,
    /// Its `args`, `only_args` and `when`.
    pub condition: Condition,
    /// With a total, the claim is only about what would pass beyond that total.
    pub total: Option<Total>,
    /// The least strict decision that such a subject may get.
    pub at_least: Effect,
    /// The line on which it starts, from 1.
    pub line: usize,
}

/// One `[[test]]`.
#[derive(Clone, Debug)]
pub struct Case {
    /// What it shows.
    pub name: Option<String>,
    /// The call to judge.
    pub call: Call,
    /// An action to judge instead of the call itself.
    pub action: Option<Action>,
    /// What is remembered of its session.
    pub memory: Memory,
    /// The decision expected.
    pub expect: Effect,
    /// The rule expected to decide.
    pub rule: Option<String>,
    /// The line on which it starts, from 1.
    pub line: usize,
}
