//! Policies as the store has them.

use std::cell::RefCell;
use std::sync::Arc;

use portcullis_gate::Desk;
use portcullis_gate_core::{Digest, Policy, PolicySource};

/// How many stay loaded. A stream may go back and forth between a few gates' policies.
const REMEMBERED: usize = 8;

#[derive(Default)]
pub(super) struct Versions(RefCell<Vec<(Digest, Arc<Policy>)>>);

impl Versions {
    /// The policy that a receipt cites.
    pub fn get(&self, desk: &Desk, digest: Digest) -> Option<Arc<Policy>> {
        let mut loaded = self.0.borrow_mut();
        if let Some((_, policy)) = loaded.iter().find(|(known, _)| *known == digest) {
            return Some(Arc::clone(policy));
        }
        let policy = Arc::new(Policy::from_source(&recorded(desk, digest)?).ok()?);
        loaded.insert(0, (digest, Arc::clone(&policy)));
        loaded.truncate(REMEMBERED);
        Some(policy)
    }
}

/// The stored text of a policy, if it is the one that has this digest.
pub(super) fn recorded(desk: &Desk, digest: Digest) -> Option<PolicySource> {
    let source: PolicySource = serde_json::from_slice(&desk.fetch(digest).ok()??).ok()?;
    (source.digest() == digest).then_some(source)
}
