//! The files in `tests/vectors` are never regenerated: a release that fails them has broken the
//! evidence that people already hold.

use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

fn verify(folder: &str, files: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["verify", "--json", "--every-signature"]);
    command.args(files);
    command.args(["--key", "key.json", "--checkpoint", "checkpoint.txt"]);
    command.current_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/vectors")
            .join(folder),
    );
    Ran::of(&mut command).ok().json_lines().remove(0)
}

#[test]
fn the_frozen_log_verifies() {
    let report = verify(".", &["whole.jsonl"]);
    let counts = [
        "receipts",
        "rotations",
        "allowed",
        "held",
        "denied",
        "approved",
    ]
    .map(|name| &report[name]);
    assert_eq!(counts, [11, 1, 2, 1, 1, 1]);
}

#[test]
fn the_frozen_disclosure_is_confirmed() {
    let call = &verify(".", &["disclosed.jsonl"])["disclosed"][0];
    assert_eq!(
        call["arguments"],
        json!({ "amount": 250.5, "memo": "Rent 🏠" })
    );
    assert_eq!(call["replay"], "confirmed");
}

#[test]
fn the_frozen_fleet_verifies_and_joins_its_archive() {
    let report = verify("fleet", &["export.jsonl", "--archive", "archive.jsonl"]);
    let counts = ["receipts", "archived", "extends", "approved"].map(|name| &report[name]);
    assert_eq!(counts, [15, 7, 11, 1]);
    assert_eq!(report["unchecked"], json!([]));
}
