//! The gate and its log, as the merge gate uses them.

use portcullis_gate::{Desk, Gate, GateOptions, Home, PolicyFile};
use portcullis_gate_core::Digest;
use portcullis_receipt::event::Decision;
use portcullis_receipt::{Event, Receipt};

use crate::error::{MergeError, Result};

/// Stands for the top of the repository in a policy's paths. Nothing is there, so no link on this
/// disk can change what a changed path means.
pub(crate) const ROOT: &str = "/portcullis-repository";

pub(crate) fn open(home: &Home, policy: PolicyFile) -> Result<Gate> {
    let options = GateOptions {
        project: Some(ROOT.into()),
        ..GateOptions::new("merge")
    };
    Ok(Gate::open(home.clone(), policy, options)?)
}

/// For a receipt that no policy has a part in.
pub(crate) fn open_for_records(home: &Home) -> Result<Gate> {
    open(home, crate::settings::built_in_policy())
}

/// With the `id` that the gate gave for it, nobody who can write to the store can change the answer.
pub(crate) fn decision(home: &Home, seq: u64, id: Option<Digest>) -> Result<Decision> {
    let receipt = Desk::open(home.clone())?.store().receipt(seq);
    let receipt = receipt.map_err(MergeError::store)?;
    if id.is_some() && receipt.as_ref().map(Receipt::id) != id {
        return Err(MergeError::Store(format!("receipt {seq} has been changed")));
    }
    match receipt.as_ref().map(event) {
        Some(Ok(Event::Decision(decision))) => Ok(*decision),
        _ => Err(MergeError::Store(format!("receipt {seq} is no decision"))),
    }
}

pub(crate) fn event(receipt: &Receipt) -> Result<Event> {
    Ok(receipt.body().map_err(MergeError::store)?.event)
}
