//! The whole decision of the Portcullis gate, as a pure function of a call and given facts.
//!
//! It has two steps, so that the slow one needs no lock. [`Brief::assess`] applies the schema, the
//! built-in rules and the policy. [`Assessment::settle`] then adds what only the store knows.
//!
//! ```
//! use portcullis_gate_core::{Call, Effect, Policy};
//! use portcullis_judge::{Brief, Standing};
//! use serde_json::json;
//!
//! let policy = Policy::parse(r#"
//!     version = 1
//!     rule = [{ id = "pay", effect = "allow", tool = "pay" }]
//!     limit = [{ id = "daily", tool = "pay", sum = "amount", max = 100, per = "24h" }]
//! "#)?;
//! let call = Call::tool("pay", json!({ "amount": 30 }));
//! let assessment = Brief::new(&call, &policy).assess();
//!
//! let having_spent = |used: i64| Standing { used: vec![used.into()], ..Standing::default() };
//! assert_eq!(assessment.settle(&having_spent(70)).effect, Effect::Allow);
//! assert_eq!(assessment.settle(&having_spent(71)).effect, Effect::Deny);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assess;
pub mod audit;
mod charge;
pub mod draft;
mod facts;
mod guard;
pub mod lint;
mod mentions;
pub mod proof;
mod recall;
pub mod replay;
mod rules;
mod settle;
mod verdict;

pub use assess::{Assessment, Brief, Definition, MAX_NAME_LENGTH};
pub use charge::Charge;
pub use facts::{Facts, RecordedLinks};
pub use guard::Guarded;
pub use settle::Standing;
pub use verdict::Verdict;
