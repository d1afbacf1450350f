//! The gate's decision, restated as shapes.

pub mod actions;
pub mod cases;
pub mod condition;
pub mod decision;
mod parsed;
mod schema;
#[cfg(test)]
mod schema_suite;
pub mod tool;
