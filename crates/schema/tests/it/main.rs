//! Definitions as servers send them, against arguments as agents send them.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod arguments;
mod definitions;
mod suite;

use portcullis_schema::Tool;
use serde_json::{Value, json};

fn tool(schema: Value) -> Tool {
    Tool::parse(&json!({ "name": "t", "inputSchema": schema }).to_string()).unwrap()
}
