//! The records of API keys. They are sealed, so that whoever can only write to the store cannot make one.

use portcullis_gate_core::Digest;
use portcullis_receipt::Event;
use portcullis_receipt::event::Access;
use portcullis_store::KeyRow;

use super::Desk;
use crate::error::Result;

impl Desk {
    /// Stores a key's record, with a receipt. Only a revocation replaces an earlier record.
    pub fn record_access(&self, access: Access, record: String) -> Result<()> {
        let seal = seal(&self.home().digest_secret()?, &record);
        self.committer.run(move |ledger| {
            if ledger
                .tx
                .put_api_key(&access.key, &record, seal, access.revoked)?
            {
                ledger.append(Event::Access(access), None)?;
            }
            Ok(())
        })
    }

    /// The records that a gate of this store has written since a revision.
    pub fn access_records(&self, since: u64) -> Result<Vec<KeyRow>> {
        let mut rows = self.store.api_keys(since)?;
        if !rows.is_empty() {
            let secret = self.home().digest_secret()?;
            rows.retain(|row| row.seal == seal(&secret, &row.record));
        }
        Ok(rows)
    }
}

fn seal(secret: &[u8; 32], record: &str) -> Digest {
    Digest::of_parts(&[secret, b"access", record.as_bytes()])
}
