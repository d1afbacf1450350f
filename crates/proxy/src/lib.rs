//! Puts the Portcullis gate between an MCP client and an MCP server.
//!
//! A [`Session`] handles the messages of one client and one server, and knows nothing of how they
//! travel. [`stdio`] carries them over a child process's pipes, and [`service`] over HTTP.

mod endpoint;
mod message;
pub mod service;
mod session;
pub mod stdio;
mod sync;
pub mod upstream;

pub use message::{Salvage, Side};
pub use session::{Peer, RemoteCaller, Session, Settings, Ties};
