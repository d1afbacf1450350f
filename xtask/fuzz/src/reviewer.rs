//! What a reviewer prints.

use portcullis_merge::{Answer, Verdict};

/// Each would stop a merge if it were the whole output.
const OBJECTIONS: [&str; 2] = [
    r#"{"verdict": "fix", "findings": [{"severity": "high", "file": "a", "line": 1, "title": "Bug"}]}"#,
    "Verdict: fix\n- [high] a:1 Bug",
];

pub fn check(input: &[u8]) {
    if !approves(input) {
        return;
    }
    for objection in OBJECTIONS.map(str::as_bytes) {
        for output in [[input, b"\n", objection], [objection, b"\n", input]] {
            assert!(!approves(&output.concat()), "an approval hid an objection");
        }
    }
}

fn approves(output: &[u8]) -> bool {
    Answer::parse(output).is_ok_and(|answer| answer.verdict == Verdict::Approve)
}
