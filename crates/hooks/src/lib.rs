//! Answers the hooks of coding agents, and installs them.
//!
//! [`hook`] is what a host runs before each tool call. Every failure there blocks the call, in the
//! form that the host obeys. [`survey`] finds what there is to gate, [`settings`] plans and makes the
//! changes to the hosts' files, and [`doctor`] tries the result.

pub mod doctor;
mod error;
pub mod hook;
mod host;
pub mod settings;
pub mod survey;

pub use error::SetupError;
pub use host::{Host, UnknownHost};
