//! The three runs of a regression test.

use std::time::Duration;

use portcullis_merge::{FixRequest, prove_fix};
use portcullis_receipt::merge::FixProof;
use portcullis_receipt::merge::ProofStatus::{self, Indeterminate, NotProven, Proven};

use crate::support::Project;

const HONEST: &str = "test ! -e litter || exit 9; touch litter
     if cmp -s app.py tests/fixtures/right; then echo 'PASS: b'; else echo 'FAIL: b'; exit 1; fi";

fn with_fix() -> Project {
    let project = Project::new();
    project.write("tests/fixtures/right", "b = 4\n");
    project.write("tests/run.sh", HONEST);
    project.change("app.py", "b = 4\n");
    project
}

fn prove(project: &Project, edit: impl FnOnce(&mut FixRequest)) -> FixProof {
    let mut request = FixRequest {
        repository: project.repository(),
        fix: "HEAD".into(),
        base: None,
        test: "b".into(),
        test_files: Vec::new(),
        command: vec!["sh".into(), "tests/run.sh".into()],
        timeout: Duration::from_secs(600),
        interrupt: Default::default(),
    };
    edit(&mut request);
    let report = prove_fix(&project.home, &request).unwrap();
    assert!(
        project
            .receipt_line(report.receipt)
            .contains(report.proof.status.name())
    );
    report.proof
}

#[track_caller]
fn expect(proof: &FixProof, status: ProofStatus, ground: &str) {
    assert_eq!(proof.status, status, "{proof:?}");
    assert!(proof.grounds[0].contains(ground), "{proof:?}");
}

#[test]
fn a_test_that_depends_on_its_fix_is_proven() {
    let proof = prove(&with_fix(), |_| {});
    expect(&proof, Proven, "");
    let outcomes: Vec<_> = proof.runs.iter().map(|run| run.passed).collect();
    assert_eq!(outcomes, [Some(false), Some(true), Some(false)]);
}

#[test]
fn any_other_course_is_not_proven() {
    let project = with_fix();
    let cache = project.outside.join("cache").display().to_string();
    let cached =
        format!("test -e {cache} && echo 'PASS: b' || {{ sh tests/run.sh && touch {cache}; }}");
    for (script, ground) in [
        ("echo 'PASS: b'", "before the fix, the test passed"),
        ("echo 'FAIL: b'; exit 1", "with the fix, the test failed"),
        (&cached, "with the fix reverted, the test passed"),
        (
            "grep -q 4 app.py && echo 'PASS: b'",
            "does not show that the test ran",
        ),
        (
            "sh tests/run.sh | tr b c; exit 1",
            "does not show that the test ran",
        ),
        (
            "sh tests/run.sh; true",
            "the test failed, but the command exited with code 0",
        ),
        (
            "sh tests/run.sh; false",
            "the test passed, but the command exited with code 1",
        ),
        ("sh tests/run.sh || kill -9 $$", "killed by a signal"),
    ] {
        let command = ["sh", "-c", script].map(String::from).into();
        expect(
            &prove(&project, |it| it.command = command),
            NotProven,
            ground,
        );
    }
    let slow = prove(&project, |it| {
        it.command = vec!["sleep".into(), "600".into()];
        it.timeout = Duration::from_millis(100);
    });
    expect(&slow, NotProven, "timed out");
}

#[test]
fn what_cannot_be_tried_is_indeterminate() {
    let project = with_fix();
    let undecided = |edit: fn(&mut FixRequest), ground| {
        expect(&prove(&project, edit), Indeterminate, ground);
    };
    undecided(|it| it.test_files = vec!["**".into()], "only test files");
    undecided(|it| it.fix = "main".into(), "no single parent");
    undecided(|it| it.fix = "nope".into(), "not a commit");
    undecided(
        |it| (it.fix, it.base) = ("main".into(), Some("topic".into())),
        "does not contain",
    );
    undecided(
        |it| it.command = vec!["no-such-runner".into()],
        "could not start",
    );
    undecided(|it| it.command.clear(), "empty");
    undecided(|it| it.test.clear(), "blank");
    project.git("rm -qr tests");
    project.change("tests", "a file now");
    undecided(|_| {}, "a file for the test and a folder");
}
