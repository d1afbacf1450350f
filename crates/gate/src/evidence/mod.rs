//! What a home gives to someone who trusts only its published key: exports and proofs.

mod export;
mod proofs;
mod support;

pub use export::Selection;

/// How many receipts are read at a time, and about how far apart an export's checkpoints are.
const STRIDE: u64 = 2048;
