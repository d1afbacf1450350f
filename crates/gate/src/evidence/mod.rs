//! What a home gives to someone who trusts only its published key: exports, archives and proofs.

mod archive;
mod assembly;
mod export;
mod omitted;
mod order;
mod proofs;
mod prune;
mod support;
mod timeline;
mod view;

pub use archive::Archival;
pub use export::Selection;
pub use timeline::Timeline;

/// How many receipts are read at a time, and about how far apart an export's checkpoints are.
const STRIDE: u64 = 2048;
