//! `serve`, through its real socket.

mod callers;
mod connections;
mod decisions;
mod operators;
mod rig;
mod wrong_replies;
