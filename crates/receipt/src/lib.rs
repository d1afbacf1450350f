//! The receipts of the Portcullis gate: a signed, hash-linked log under a Merkle tree, and exports
//! of it that anyone can check with the log's published key. There is no database here.
//!
//! - A [`Receipt`] records one [`Event`], cites the receipt before it and is a leaf of the tree.
//! - A [`Checkpoint`] signs the tree's root, in the standard note format; [`proof`] has the
//!   standard inclusion and consistency proofs.
//! - An [`Opening`] commits to a call's arguments without showing them, and can disclose some.
//! - [`export::Writer`] writes all or part of a log, or of a fleet's logs, and
//!   [`verify::Verifier`] checks it in one pass.
//! - An [`Archive`] receipt says which old receipts were moved to a file.
//!
//! `docs/receipt-formats.md` specifies the formats.
//!
//! ```
//! use portcullis_gate_core::Digest;
//! use portcullis_receipt::export::Writer;
//! use portcullis_receipt::verify::{Checks, Verifier};
//! use portcullis_receipt::{Event, KeyChange, LogKeys, Receipt};
//!
//! let keys = LogKeys::from_seed(&[7; 32]); // Use random bytes.
//! let published = keys.public();
//! let start = Event::Key(KeyChange::first(&keys));
//! let first = Receipt::sign(0, Digest::default(), 1_000, start, &keys.receipt);
//! let revoked = Event::Revocation { link: Digest::of("a capability link") };
//! let second = Receipt::sign(1, first.id(), 2_000, revoked, &keys.receipt);
//!
//! let mut export = Vec::new();
//! let mut writer = Writer::new(&mut export, &published.origin)?;
//! writer.receipt(&first)?;
//! writer.receipt(&second)?;
//! writer.seal(&keys)?;
//!
//! let verify = |bytes: &[u8]| Verifier::new(bytes, &published, Checks::default())?.finish();
//! assert_eq!(verify(&export)?.receipts, 2);
//!
//! let backdated = String::from_utf8(export)?.replace(r#""time":2000"#, r#""time":1999"#);
//! assert_eq!(verify(backdated.as_bytes()).unwrap_err().receipt, Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
mod checkpoint;
mod compact;
pub mod event;
pub mod export;
mod keys;
mod mark;
pub mod merge;
mod opening;
pub mod place;
pub mod proof;
mod receipt;
mod summary;
pub mod tree;
pub mod verify;

pub use archive::{Archive, Cut};
pub use checkpoint::{Checkpoint, NoteError};
pub use event::Event;
pub use keys::{KeyChange, LogKey, LogKeys};
pub use mark::Mark;
pub use opening::{ArgumentHashes, Disclosed, Disclosure, Opening, Part, Reveal};
pub use receipt::{BadBody, Body, Receipt, Unsigned};
pub use tree::Frontier;

/// The version of the formats of receipts, published keys and exports of one log.
pub const VERSION: u32 = 1;

const BYTE_ORDER_MARK: &str = "\u{feff}";
