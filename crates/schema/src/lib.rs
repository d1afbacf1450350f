//! Tool definitions, and the check of a call's arguments against them.
//!
//! A [`Tool`] is one entry of an MCP `tools/list` result. Its schema is compiled on first use, in
//! the dialect that it declares, and nothing is ever fetched for it. Beyond JSON Schema, the check
//! refuses arguments that the schema does not declare and keys that differ from a declared one only
//! in letter case, since a server might act on what no rule has seen.
//!
//! ```
//! use portcullis_schema::Catalogue;
//! use serde_json::json;
//!
//! let catalogue = Catalogue::parse(r#"{"tools": [{
//!     "name": "pay",
//!     "inputSchema": {"properties": {"amount": {"type": "number"}}, "required": ["amount"]}
//! }]}"#)?;
//! let pay = catalogue.get("pay").ok_or("no such tool")?;
//!
//! assert!(pay.check(&json!({"amount": 25})).is_ok());
//! let violation = pay.check(&json!({})).unwrap_err();
//! assert_eq!(violation.reason(), "the required argument `amount` is missing");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalogue;
mod checker;
mod shape;
mod tool;
mod violation;

pub use catalogue::{Catalogue, CatalogueError};
pub use checker::Unusable;
pub use shape::{Shape, View};
pub use tool::{Nameless, Tool};
pub use violation::Violation;
