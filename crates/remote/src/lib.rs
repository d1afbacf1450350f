//! The wire types of the Portcullis HTTP API, and a blocking client of it.
//!
//! Only a well-formed allow of the very call that was sent is an allow. A gate that cannot be
//! reached, or any other reply, is a deny.
//!
//! ```no_run
//! use portcullis_gate_core::{Call, Effect};
//! use portcullis_receipt::event::Status;
//! use portcullis_remote::{Client, Credentials, Request};
//! use serde_json::json;
//!
//! let key = Credentials::from_file("agent.key".as_ref())?;
//! let gate = Client::new("http://127.0.0.1:8787", key, None)?;
//! let reply = gate.decide(Request::of(Call::tool("pay", json!({ "amount": 20 }))));
//! if reply.decision == Effect::Allow {
//!     println!("paying");
//!     gate.report(&reply.id, Status::Ok)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod credentials;
mod decisions;
mod error;
pub mod http;
pub mod operators;
pub mod wire;

pub use client::Client;
pub use credentials::Credentials;
pub use error::RemoteError;
pub use wire::{Reply, Request};

/// The API's OpenAPI document.
pub const OPENAPI: &str = include_str!("../openapi.json");
