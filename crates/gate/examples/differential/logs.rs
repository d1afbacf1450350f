//! Logs, some of them reordered or spliced by someone who has the log's key, against the verifier.

use anyhow::Result;
use portcullis_gate_core::Digest;
use portcullis_receipt::export::Writer;
use portcullis_receipt::verify::{Checks, Verifier};
use portcullis_receipt::{Event, KeyChange, LogKeys, Receipt};
use serde_json::json;

use crate::dice::Dice;
use crate::model::Batch;

pub const OUTCOMES: &[&str] = &["linked", "broken"];

pub fn batch(dice: &Dice) -> Result<Batch> {
    let keys = LogKeys::from_seed(&[7; 32]);
    let start = Event::Key(KeyChange::first(&keys));
    let mut log = vec![Receipt::sign(0, Digest::default(), 0, start, &keys.receipt)];
    for place in 1..dice.between(1, 13) {
        let last = log.last().map(Receipt::id).unwrap_or_default();
        let (seq, prev) = match dice.between(1, 25) {
            1 => (dice.between(0, 13), last),
            2 => (place, dice.pick(&log).id()),
            3 => (place, Digest::default()),
            _ => (place, last),
        };
        let hold = dice.between(0, 1000).to_string();
        let event = Event::Cancellation { hold };
        log.push(Receipt::sign(seq.into(), prev, 0, event, &keys.receipt));
    }
    if dice.percent(10) {
        log.push(dice.pick(&log));
    }

    let published = keys.public();
    let mut export = Vec::new();
    let mut writer = Writer::new(&mut export, &published.origin)?;
    for receipt in &log {
        writer.receipt(receipt)?;
    }
    let root = writer.tree().root();
    writer.seal(&keys)?;
    let verifier = Verifier::new(export.as_slice(), &published, Checks::default());
    let linked = verifier.and_then(Verifier::finish).is_ok();

    let mut receipts = Vec::new();
    for Receipt { bytes, signature } in &log {
        receipts.push(json!([str::from_utf8(bytes)?, signature.0.as_slice()]));
    }
    let mut batch = Batch::new(json!({ "suite": "logs" }));
    let head = log.last().map(Receipt::id);
    let answer = json!({ "linked": linked, "head": head, "root": root });
    batch.case(receipts.into(), answer);
    batch.saw(if linked { "linked" } else { "broken" });
    Ok(batch)
}
