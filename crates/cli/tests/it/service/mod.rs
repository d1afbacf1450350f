//! `serve`, through its real socket.

mod callers;
mod connections;
mod decisions;
mod hook;
mod operators;
pub mod rig;
mod wrong_replies;
