//! MCP messages: reading them and writing the proxy's own. Nothing here keeps state.

pub mod edit;
mod envelope;
mod id;
pub mod methods;
pub mod mirror;
pub mod pages;
mod problem;
pub mod reply;
mod request;
mod salvage;

pub use envelope::{Envelope, on_one_line};
pub use id::Id;
pub use methods::{Class, Side};
pub use problem::Problem;
pub use request::{CLIENT_CAPABILITIES, PROTOCOL_VERSION, Request, embedded_requests, outline};
pub use salvage::Salvage;

/// The most of a peer's own text that goes into a warning or a refusal's receipt.
pub const MAX_QUOTED: usize = 200;
