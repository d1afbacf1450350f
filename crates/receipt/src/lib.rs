//! Signed receipts.

mod checkpoint;
pub mod event;
mod keys;
mod opening;
mod receipt;
pub mod tree;

pub use checkpoint::{Checkpoint, NoteError};
pub use event::Event;
pub use keys::{KeyChange, LogKey, LogKeys};
pub use opening::{Disclosed, Disclosure, Opening, Part, Reveal};
pub use receipt::{BadBody, Body, Receipt};
pub use tree::Frontier;

/// The version of the formats of receipts, published keys and exports.
pub const VERSION: u32 = 1;
