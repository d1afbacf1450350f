//! Proves statements about every call that a policy could meet, or finds a call that breaks them.
//!
//! Schemas and policies are restated as shapes (`model`), and each question (`questions`) asks
//! whether any JSON value has some shape (`engine`). The model may admit more than the gate does,
//! never less, so a proof is sound; and a counterexample is shown only once `judge` has confirmed
//! it. What is neither is unknown.
//!
//! Without a supported Z3 at build time, this library is empty.

#![cfg(z3)]

mod budget;
mod engine;
mod formula;
mod model;
mod questions;
mod shape;
mod text;

pub use questions::{BadRequest, answer};
