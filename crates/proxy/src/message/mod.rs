//! MCP messages: reading them and writing the proxy's own. Nothing here keeps state.

pub mod edit;
mod envelope;
mod id;
pub mod methods;
mod problem;
pub mod reply;
mod request;
mod salvage;

pub use envelope::Envelope;
pub use id::Id;
pub use methods::{Class, Side};
pub use problem::Problem;
pub use request::{Request, embedded_requests};
pub use salvage::Salvage;
