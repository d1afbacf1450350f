//! `serve`, through its real socket.

mod balanced;
mod callers;
mod connections;
mod decisions;
mod hook;
mod operators;
mod provenance;
pub mod rig;
mod wrong_replies;
