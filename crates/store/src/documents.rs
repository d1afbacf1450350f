//! The policies, schemas and other texts that receipts cite by digest.

use portcullis_gate_core::Digest;

use crate::{Result, Store, Tx};

/// A text that a receipt cites.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Document {
    /// The digest that it is cited by.
    pub digest: Digest,
    /// What it is, such as `policy` or `schema`.
    pub kind: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl Store {
    /// The document with this digest.
    pub fn document(&self, digest: Digest) -> Result<Option<Document>> {
        self.one(
            "SELECT kind, bytes FROM documents WHERE digest = ?",
            [digest.0],
            |row| {
                Ok(Document {
                    digest,
                    kind: row.get(0)?,
                    bytes: row.get(1)?,
                })
            },
        )
    }
}

impl Tx<'_> {
    /// Stores a document, unless it is there.
    pub fn add_document(&self, digest: Digest, kind: &str, bytes: &[u8]) -> Result<()> {
        let is_new = self.memo().documents.insert(digest);
        if !is_new || self.exists("SELECT 1 FROM documents WHERE digest = ?", [digest.0])? {
            return Ok(());
        }
        self.lock_common()?;
        self.execute(
            "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (digest.0, kind, bytes),
        )
    }
}
