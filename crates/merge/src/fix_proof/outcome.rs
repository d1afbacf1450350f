//! Whether a test runner's output shows that one named test ran, and how it ended.

use regex::RegexSet;

/// A runner's line for a test that passed and for one that failed, with `NAME` for its name.
const FORMS: [(&str, &str); 7] = [
    // cargo test
    (
        r"test (\S+::)?NAME( - should panic)? \.\.\. ok",
        r"test (\S+::)?NAME( - should panic)? \.\.\. FAILED",
    ),
    // pytest -v
    (
        r"(\S+::)?NAME(\[.*\])? PASSED( .*)?",
        r"(\S+::)?NAME(\[.*\])? FAILED( .*)?",
    ),
    // python -m unittest -v, which adds a line for a docstring and calls an exception an error
    (
        r"NAME \(\S+\)(\n.*)? \.\.\. ok",
        r"NAME \(\S+\)(\n.*)? \.\.\. (FAIL|ERROR)",
    ),
    // go test -v
    (r"--- PASS: NAME \(.*\)", r"--- FAIL: NAME \(.*\)"),
    // TAP. A directive such as `# SKIP` after the name makes the line count for nothing.
    (r"ok \d+ (- )?NAME", r"not ok \d+ (- )?NAME"),
    // jest --verbose, node --test
    (
        r"[✓✔] NAME( \([\d.]+ ?m?s\))?",
        r"[✕✖] NAME( \([\d.]+ ?m?s\))?",
    ),
    // Any other runner, through a wrapper.
    (r"PASS: NAME", r"FAIL: NAME"),
];

pub(super) struct Reader {
    passed: RegexSet,
    failed: RegexSet,
    colour: regex::Regex,
}

impl Reader {
    pub fn new(name: &str) -> Result<Self, regex::Error> {
        let name = regex::escape(name);
        let whole_line =
            |form: &str| format!(r"(?mR)^[ \t]*{}[ \t]*$", form.replace("NAME", &name));
        Ok(Self {
            passed: RegexSet::new(FORMS.map(|(passed, _)| whole_line(passed)))?,
            failed: RegexSet::new(FORMS.map(|(_, failed)| whole_line(failed)))?,
            colour: regex::Regex::new(r"\x1b(\[[0-9;]*m|\(B)")?,
        })
    }

    /// Nothing if no line speaks of the test. If any of its cases failed, it failed.
    pub fn passed(&self, output: &[u8]) -> Option<bool> {
        let output = String::from_utf8_lossy(output);
        let output = self.colour.replace_all(&output, "");
        if self.failed.is_match(&output) {
            Some(false)
        } else {
            self.passed.is_match(&output).then_some(true)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_runners_line_for_the_named_test_alone() {
        let cases = [
            ("test money::adds ... ok", Some(true)),
            ("test adds ... \x1b[31mFAILED\x1b(B\x1b[m\r", Some(false)),
            ("tests/test_a.py::adds PASSED      [100%]", Some(true)),
            ("t.py::adds[1] PASSED\nt.py::adds[2] FAILED", Some(false)),
            ("adds (test_a.Case.adds) ... FAIL", Some(false)),
            ("adds (test_a.Case.adds)\nAdds up. ... ok", Some(true)),
            ("    --- PASS: adds (0.00s)", Some(true)),
            ("not ok 3 - adds", Some(false)),
            ("  ✓ adds (3 ms)", Some(true)),
            ("✖ adds (1.25ms)", Some(false)),
            ("PASS: adds", Some(true)),
            ("test adds ... ignored", None),
            ("test readds ... ok\ntest adds_more ... ok", None),
            ("tests/test_a.py::adds SKIPPED", None),
            ("ok 1 - adds # SKIP", None),
            ("+ echo PASS: adds", None),
            ("running 0 tests", None),
        ];
        let reader = Reader::new("adds").unwrap();
        for (output, expected) in cases {
            assert_eq!(reader.passed(output.as_bytes()), expected, "{output}");
        }
    }
}
