//! Answers the hooks of coding agents, and installs them.
//!
//! [`hook`] is what a host runs before each tool call. Every failure there blocks the call, in the
//! form that the host obeys.

mod error;
pub mod hook;
mod host;
pub mod settings;

pub use error::SetupError;
pub use host::{Host, UnknownHost};
