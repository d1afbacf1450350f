//! What a decision needs to know of its session, so that the store is asked once and beforehand.

use portcullis_gate_core::provenance::Origin;
use portcullis_gate_core::{Action, Memory, Subject, Truth};

use crate::Brief;
use crate::rules::Authority;

impl Brief<'_> {
    /// Every label and value that could bear on the call. Those of them that the session has make
    /// up the [`memory`](Self::memory) to judge it with.
    pub fn sought(&self, actions: &[Action]) -> Memory {
        let Ok(policy) = self.policy else {
            return Memory::default();
        };
        let mut sought = Memory {
            labels: policy.provenance.labels.clone(),
            ..Memory::default()
        };
        if policy.provenance.sources.is_empty() {
            return sought;
        }
        let call = self.call;
        let chain = self.capability.and_then(|verified| verified.as_ref().ok());
        for authority in Authority::links(chain).chain([Authority { link: None, policy }]) {
            for action in actions.iter().map(Some).chain([None]) {
                let subject = Subject { call, action };
                for condition in authority.conditions(subject) {
                    condition.seek(subject.arguments(), &mut sought);
                }
            }
        }
        for source in &policy.provenance.sources {
            if let Origin::Result {
                scope, condition, ..
            } = &source.origin
                && scope.covers(call.into()) == Truth::True
            {
                condition.seek(&call.arguments, &mut sought);
            }
        }
        sought
    }
}
