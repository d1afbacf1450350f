//! The pure core of the Portcullis gate: calls, conditions, policies, the decision and the hold
//! state machine. Nothing here reads a file, a clock or the network.

mod call;
pub mod condition;
mod decide;
mod decimal;
pub mod declaration;
mod digest;
pub mod hold;
pub mod json;
mod limit;
mod load;
mod names;
pub mod paths;
mod policy;
mod rule;
pub mod signing;
pub mod text;
mod truth;
mod words;

pub use call::{Action, ActionKind, Call, Subject, TOOLS_CALL};
pub use condition::Condition;
pub use decide::{RuleSet, Ruling, winning};
pub use decimal::{BadDecimal, Decimal};
pub use digest::Digest;
pub use limit::{Limit, Partition, Total};
pub use load::{Include, LoadError, Problem};
pub use names::Names;
pub use paths::PathFacts;
pub use policy::{Case, Claim, Policy, PolicySource, Requirements};
pub use rule::{Effect, Review, Risk, Rule, Scope, Target};
pub use truth::Truth;

/// The JSON Schema of the policy format, for editors. The loader checks more than it can say.
pub const POLICY_SCHEMA: &str = include_str!("../policy.schema.json");

/// Milliseconds: since the Unix epoch for a moment, or the length of a span.
pub type Millis = i64;
