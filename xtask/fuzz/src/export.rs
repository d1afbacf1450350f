//! Exports, with the audit of what they record.

use std::sync::LazyLock;

use portcullis_judge::audit::audit;
use portcullis_receipt::verify::Checks;
use portcullis_receipt::{Checkpoint, LogKey, Mark};

const GENUINE: [&str; 2] = [
    include_str!("../../../crates/cli/tests/vectors/whole.jsonl"),
    include_str!("../../../crates/cli/tests/vectors/disclosed.jsonl"),
];
static KEY: LazyLock<LogKey> = LazyLock::new(|| {
    LogKey::parse(include_str!("../../../crates/cli/tests/vectors/key.json")).unwrap()
});

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = LogKey::parse(&text);
    for mark in Mark::all_in(&text).unwrap_or_default() {
        let _ = Checkpoint::open(&mark.to_string(), &KEY);
    }
    if audit(input, &KEY, Checks::default()).is_ok() {
        let is_genuine = GENUINE.iter().any(|it| lines(it).eq(lines(&text)));
        assert!(is_genuine, "an altered export verified");
    }
}

/// Without what an editor may add on saving.
fn lines(export: &str) -> impl Iterator<Item = &str> {
    let lines = export.trim_start_matches('\u{feff}').lines();
    lines.map(str::trim).filter(|line| !line.is_empty())
}
