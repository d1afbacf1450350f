//! Capabilities: authority for one task, signed by an issuer and narrowed offline by its holder.
//!
//! A [`Token`] is a chain of signed links, each with rules of its own. A call must pass every link,
//! so adding one can only narrow. [`Token::verify`] is the only way to a [`Chain`]; its result can
//! be cached, while [`Chain::check`] must run on every call. Nothing here reads a clock or draws
//! random numbers: times, keys and nonces are arguments.
//!
//! ```
//! use portcullis_capability::{Credential, Grant, Refusal, Token};
//! use portcullis_gate_core::signing::SecretKey;
//! use portcullis_gate_core::{Call, Effect, PathFacts};
//! use serde_json::json;
//!
//! let [issuer, agent, helper] = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]));
//! let up_to = |most: u32| format!(r#"
//!     version = 1
//!     rule = [{{ id = "pay", effect = "allow", tool = "pay", args.amount.max = {most} }}]
//! "#);
//! let (now, hour) = (1_800_000_000_000, 3_600_000);
//! let parent = Credential::mint(&issuer, Grant::new("payer", up_to(50), now, hour), agent)?;
//! let child = parent.attenuate(Grant::new("helper", up_to(9000), now, hour), helper)?;
//!
//! let chain = Token::parse(child.token().as_str())?.verify(|key| *key == issuer.public())?;
//! chain.check(now, None, |_| false)?;
//! let call = Call::tool("pay", json!({ "amount": 80 }));
//! let effects = chain.links().iter().map(|link| link.policy.decide(&call, PathFacts::NONE).effect);
//! assert_eq!(effects.max(), Some(Effect::Deny));
//! assert_eq!(chain.check(now + hour, None, |_| false), Err(Refusal::Expired(1)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
mod credential;
mod possession;
mod refusal;
mod token;

pub use chain::{Chain, Link};
pub use credential::{Credential, Grant, GrantError};
pub use possession::Possession;
pub use refusal::Refusal;
pub use token::{MAX_BYTES, MAX_LINKS, Terms, Token};

/// How far a caller's or issuer's clock may be from the gate's.
pub const CLOCK_SKEW: portcullis_gate_core::Millis = 60_000;
