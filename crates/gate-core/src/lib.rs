//! The pure core of the Portcullis gate: calls, conditions, policies, the decision and the hold
//! state machine. Nothing here reads a file, a clock or the network.
//!
//! [`Policy::parse`] turns text into closed types or reports every problem in it. [`Policy::decide`]
//! is total: a test of an absent or mistyped value is [`Truth::Unknown`], which can make a decision
//! stricter and never looser. What path tests need to know of the disk comes in as [`PathFacts`],
//! and what is remembered of the session as a [`Memory`].
//!
//! ```
//! use portcullis_gate_core::{Call, Effect, PathFacts, Policy, json};
//!
//! let policy = Policy::parse(r#"
//!     version = 1
//!     rule = [
//!         { id = "pay", effect = "allow", tool = "pay" },
//!         { id = "large", effect = "hold", tool = "pay", args.amount.above = 500 },
//!     ]
//! "#)?;
//! for (arguments, effect) in [
//!     (r#"{"amount": 500.00}"#, Effect::Allow),
//!     (r#"{"amount": 500.01}"#, Effect::Hold),
//!     (r#"{"amount": "9000"}"#, Effect::Hold),
//! ] {
//!     let call = Call::tool("pay", json::parse(arguments.as_bytes())?);
//!     assert_eq!(policy.decide(&call, PathFacts::NONE).effect, effect);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
pub mod provenance;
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
pub use load::{Include, LoadError, MAX_POLICY_BYTES, Problem};
pub use names::Names;
pub use paths::PathFacts;
pub use policy::{Case, Claim, Policy, PolicySource, Requirements};
pub use provenance::{Memory, World};
pub use rule::{Effect, Review, Risk, Rule, Scope, Target};
pub use truth::Truth;

/// The JSON Schema of the policy format, for editors. The loader checks more than it can say.
pub const POLICY_SCHEMA: &str = include_str!("../policy.schema.json");

/// Milliseconds: since the Unix epoch for a moment, or the length of a span.
pub type Millis = i64;
