//! The worked example in `docs/receipt-formats.md`.

use portcullis_gate_core::Digest;
use portcullis_receipt::export::Writer;
use portcullis_receipt::{Event, KeyChange, LogKeys, Opening, Receipt, Reveal};
use serde_json::json;

#[test]
fn the_documented_vectors_are_what_the_code_makes() {
    let keys = LogKeys::from_seed(&[7; 32]);
    let first = Event::Key(KeyChange::first(&keys));
    let receipt = Receipt::sign(0, Digest::default(), 1_000, first, &keys.receipt);
    let mut export = Vec::new();
    let mut writer = Writer::new(&mut export, &keys.public().origin).unwrap();
    writer.receipt(&receipt).unwrap();
    writer.seal(&keys).unwrap();

    let opening = Opening {
        salt: [9; 32],
        arguments: &json!({"amount": 5, "to": "a"}),
        facts: &json!({}),
    };
    let disclosure = opening.disclose(&Reveal::Arguments(["amount".into()].into()));
    let vectors = format!(
        "An export of one receipt:\n{}\nIts id:   {}\nIts leaf: {}\n\n\
         Arguments {}, facts {}, and a secret of 32 bytes of 0x09.\n\
         Commitment: {}\nDisclosing the amount: {}\n",
        String::from_utf8(export).unwrap(),
        receipt.id(),
        receipt.leaf(),
        opening.arguments,
        opening.facts,
        opening.commitment(),
        serde_json::to_string(&disclosure).unwrap(),
    );
    let page = include_str!("../../../../docs/receipt-formats.md");
    assert!(page.contains(&vectors), "the page lacks:\n{vectors}");
}
