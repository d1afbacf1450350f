//! Which receipts move a protected branch.

use std::fs;
use std::path::Path;

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::SecretKey;
use portcullis_merge::{Choices, Hook, Rejection, apply, check_push, install_hook, protect};

use crate::support::*;

fn pin(project: &Project, choices: &Choices) {
    let key = project.key();
    protect(&project.repository(), "main", vec![key], choices).unwrap();
}

fn protected() -> Project {
    let project = Project::new();
    pin(&project, &saying(APPROVE));
    project
}

#[track_caller]
fn refused(project: &Project, why: Rejection) {
    let before = project.git("rev-parse main");
    let update = apply(&project.repository(), "main", "topic").unwrap();
    assert_eq!(update.admitted, Err(why));
    assert_eq!(project.git("rev-parse main"), before);
}

fn push(project: &Project, reference: &str) -> Vec<Result<Digest, Rejection>> {
    let ids = project.git("rev-parse main topic").replace('\n', " ");
    let input = format!("{ids} {reference}\n");
    let updates = check_push(&project.repository(), Hook::PreReceive, &input).unwrap();
    updates.into_iter().map(|update| update.admitted).collect()
}

#[test]
fn the_reviewed_commit_is_merged_and_uncommitted_work_is_kept() {
    let project = protected();
    let report = project.review(saying(APPROVE));
    project.git("switch -q main");
    project.write("app.py", "mine");
    assert!(apply(&project.repository(), "main", "topic").is_err());
    assert_eq!(Some(project.git("rev-parse main")), report.base);
    assert_eq!(fs::read(project.folder.join("app.py")).unwrap(), b"mine");

    project.write("app.py", "a = 1\nb = 2\n");
    project.write("notes", "mine");
    let update = apply(&project.repository(), "main", "topic").unwrap();
    assert_eq!(update.admitted, Ok(report.receipt));
    assert_eq!(Some(project.git("rev-parse main")), report.head);
    assert_eq!(project.git("status --short"), "?? notes");
}

#[test]
fn a_receipt_lapses_when_either_side_moves() {
    let project = protected();
    project.change("more", "x");
    ready(&project.review(saying(APPROVE)));
    project.git("branch -f main topic~1");
    refused(&project, Rejection::OtherCommits);
    project.git("switch -q main");
    project.change("other", "x");
    refused(&project, Rejection::NotAFastForward);
    project.git("switch -q topic");
    project.git("branch -f main topic~2");
    project.change("more", "y");
    refused(&project, Rejection::NoReceipt);
}

#[test]
fn a_ready_review_on_other_terms_admits_nothing() {
    let project = protected();
    ready(&project.review(command(&["echo", APPROVE])));
    refused(&project, Rejection::OtherReviewer);

    let policy = project.file_outside("policy.toml", HOLD_SECRETS);
    ready(&project.review(Choices {
        policy,
        ..saying(APPROVE)
    }));
    refused(&project, Rejection::OtherPolicy);

    ready(&project.review(saying(APPROVE)));
    pin(
        &project,
        &Choices {
            adversarial: true,
            ..saying(APPROVE)
        },
    );
    refused(&project, Rejection::OtherReviewer);

    let other = SecretKey::from_seed(&[1; 32]).public();
    for keys in [vec![other], Vec::new()] {
        protect(&project.repository(), "main", keys, &saying(APPROVE)).unwrap();
        refused(&project, Rejection::UnknownKey);
    }
}

#[test]
fn only_a_receipts_signed_content_counts() {
    let project = protected();
    let file = |line: &[u8]| {
        project.write(".git/receipt", line);
        let blob = project.git("hash-object -w .git/receipt");
        let head = project.git("rev-parse topic");
        project.git(&format!("update-ref refs/portcullis/{head}-0 {blob}"));
    };
    ready(&project.review(saying(APPROVE)));
    let failed = project.review(saying("LGTM"));
    refused(&project, Rejection::NoReceipt);

    let line = project.receipt_line(failed.receipt);
    file(line.as_bytes());
    refused(&project, Rejection::NotReady);
    file(line.replace("INDETERMINATE", "MERGE_READY").as_bytes());
    refused(&project, Rejection::UnknownKey);
    file(b"junk");
    refused(&project, Rejection::NoReceipt);
}

#[test]
fn without_a_sound_configuration_nothing_moves() {
    let project = Project::new();
    ready(&project.review(saying(APPROVE)));
    refused(&project, Rejection::NotConfigured);
    assert_eq!(
        push(&project, "refs/heads/main"),
        [Err(Rejection::NotConfigured)]
    );
    for text in [
        "",
        "version = 2\n[branch]",
        "version = 1\n[branch.main]\nkeys = []",
    ] {
        project.write(".git/portcullis-guard.toml", text);
        assert!(apply(&project.repository(), "main", "topic").is_err());
        assert!(check_push(&project.repository(), Hook::PreReceive, "").is_err());
    }
}

#[test]
fn other_names_for_a_protected_branch_are_protected() {
    let project = protected();
    project.git("symbolic-ref refs/heads/master refs/heads/main");
    for reference in ["refs/heads/main", "refs/heads/Main", "refs/heads/master"] {
        assert_eq!(push(&project, reference), [Err(Rejection::NoReceipt)]);
    }
    assert_eq!(push(&project, "refs/heads/topic"), []);
    assert!(check_push(&project.repository(), Hook::PrePush, "a b c d").is_err());
}

#[test]
fn another_hook_is_never_replaced() {
    let project = protected();
    let install = || install_hook(&project.repository(), None, Path::new("/bin/it's here"));
    let path = install().unwrap();
    assert_eq!(install().unwrap(), path);
    fs::write(&path, "mine").unwrap();
    assert!(
        install()
            .unwrap_err()
            .to_string()
            .contains("merge hook pre-push")
    );
    assert_eq!(fs::read(&path).unwrap(), b"mine");
    project.git("config core.hooksPath hooks");
    assert!(
        install()
            .unwrap_err()
            .to_string()
            .contains("core.hooksPath")
    );
}
