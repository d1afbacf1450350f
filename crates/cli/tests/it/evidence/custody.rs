//! What happens to a home over time: erasure, rotation, damage and restored backups.

use std::fs;
use std::path::Path;

use portcullis_gate::{Answer, Desk, Home};
use portcullis_gate_core::Digest;

use super::{Bank, HOUR};
use crate::sandbox::Sandbox;

/// Another process reads the files, because closing one would drop this process's SQLite locks.
fn is_on_disk(home: &Path, text: &str) -> bool {
    let search = std::process::Command::new("grep")
        .args(["-rqF", text])
        .arg(home)
        .status();
    search.unwrap().success()
}

#[test]
fn expired_values_and_salts_leave_the_disk_and_the_log_still_verifies() {
    let bank = Bank::within(Sandbox::without_home());
    let old = bank.pay(20, "expired-memo");
    bank.pay(21, &"long-expired-memo ".repeat(2000));
    let held = bank.pay(500, "still-held-memo");
    let salt = Digest(
        bank.desk()
            .private(old.parse().unwrap())
            .unwrap()
            .unwrap()
            .salt,
    )
    .to_string();
    let home = bank.sandbox.home();
    assert!(is_on_disk(&home, "expired-memo") && is_on_disk(&home, &salt));

    bank.pass(8 * 24 * HOUR);
    bank.pay(20, "recent-memo");
    assert!(!is_on_disk(&home, "expired-memo") && !is_on_disk(&home, &salt));
    assert!(is_on_disk(&home, "still-held-memo") && is_on_disk(&home, "recent-memo"));

    assert_eq!(bank.audited("")["allowed"], 3);
    assert_eq!(
        bank.run(&format!("log show {old} --json"))
            .ok()
            .json_lines()[0]["arguments_expired"],
        true
    );
    assert_eq!(
        bank.run(&format!("log export --receipt {old} --disclose-all"))
            .code,
        Some(2)
    );
    assert_eq!(
        bank.audited(&format!("--receipt {held} --disclose-all"))["disclosed"][0]["replay"],
        "confirmed"
    );
}

#[test]
fn the_first_published_key_verifies_across_rotations_under_a_running_gate() {
    let bank = Bank::today();
    bank.pay(500, "rent");
    bank.save("kept.txt", "log checkpoint");
    let second = bank.run("key rotate").ok().stdout;
    bank.answer_all(Answer::Approve);
    let third = bank.run("key rotate").ok().stdout;
    assert_ne!(second, third);
    assert_eq!(bank.run("key show").ok().stdout, third);
    let released = bank.pay(500, "rent");

    assert_eq!(
        bank.audited(&format!("--receipt {released}"))["rotations"],
        2
    );
    assert_eq!(bank.audited("--to 1")["rotations"], 2);
    assert_eq!(bank.audited("")["approved"], 1);
    assert_eq!(
        bank.verify("--every-signature --checkpoint kept.txt").0,
        Some(0)
    );
    for later in [second, third] {
        bank.sandbox.write("key.json", later);
        assert_eq!(
            bank.verify("--every-signature --checkpoint kept.txt").0,
            Some(0)
        );
    }
}

#[test]
fn a_damaged_or_missing_key_is_an_error_and_never_replaced() {
    let sandbox = Sandbox::new();
    let published = sandbox.run(&["key", "show"]).ok().stdout;
    let path = sandbox.home().join("keys/log.key");
    let whole = fs::read(&path).unwrap();
    let foreign = fs::read(sandbox.home().join("keys/issuer.key")).unwrap();
    for content in [Some(whole[..40].to_vec()), Some(foreign), None] {
        content
            .as_ref()
            .map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
            .unwrap();
        for command in [
            ["key", "show"],
            ["key", "rotate"],
            ["log", "export"],
            ["log", "checkpoint"],
        ] {
            let ran = sandbox.run(&command);
            assert_eq!(
                (ran.code, ran.stdout.as_str()),
                (Some(2), ""),
                "{command:?}"
            );
            assert_eq!(fs::read(&path).ok(), content);
        }
    }
    fs::write(&path, whole).unwrap();
    assert_eq!(sandbox.run(&["key", "show"]).ok().stdout, published);
}

fn revoke(sandbox: &Sandbox, links: &[&str]) {
    let desk = Desk::open(Home::at(sandbox.home()).unwrap()).unwrap();
    links
        .iter()
        .for_each(|link| desk.revoke(Digest::of(link)).unwrap());
}

#[test]
fn a_restored_backup_is_exposed_by_a_kept_checkpoint() {
    let sandbox = Sandbox::without_home();
    sandbox.write("key.json", sandbox.run(&["key", "show"]).ok().stdout);
    let store = sandbox.home().join("portcullis.db");
    let backup = fs::read(&store).unwrap();
    revoke(&sandbox, &["a", "b", "c"]);
    sandbox.write("kept.txt", sandbox.run(&["log", "checkpoint"]).ok().stdout);
    fs::write(&store, backup).unwrap();

    for (more, cause) in [
        (&[][..], "was rolled back"),
        (&["w", "x", "y", "z"], "was forked"),
    ] {
        revoke(&sandbox, more);
        sandbox.write("export.jsonl", sandbox.run(&["log", "export"]).ok().stdout);
        sandbox
            .run(&["verify", "export.jsonl", "--key", "key.json"])
            .ok();
        let ran = sandbox.run(&[
            "verify",
            "export.jsonl",
            "--key",
            "key.json",
            "--checkpoint",
            "kept.txt",
        ]);
        assert!(ran.code == Some(1) && ran.stdout.contains(cause), "{ran:?}");
        assert_eq!(
            sandbox
                .run(&["log", "checkpoint", "--since", "kept.txt"])
                .code,
            Some(1)
        );
    }
}

#[test]
fn a_receipt_edited_in_the_store_never_verifies() {
    for (edited, under_a_checkpoint) in [("a", true), ("a", false), ("b", false)] {
        let sandbox = Sandbox::without_home();
        sandbox.write("key.json", sandbox.run(&["key", "show"]).ok().stdout);
        revoke(&sandbox, &["a", "b"]);
        if under_a_checkpoint {
            sandbox.run(&["log", "checkpoint"]).ok();
        }
        let store = sandbox.home().join("portcullis.db");
        let mut bytes = fs::read(&store).unwrap();
        let [old, new] = [edited, "z"].map(|link| Digest::of(link).to_string());
        let at = bytes
            .windows(old.len())
            .position(|window| window == old.as_bytes())
            .unwrap();
        bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
        fs::write(&store, bytes).unwrap();

        let export = sandbox.run(&["log", "export"]);
        assert!(
            export.code == Some(2) && export.stderr.contains("damaged"),
            "{export:?}"
        );
        sandbox.write("export.jsonl", export.stdout);
        let ran = sandbox.run(&["verify", "export.jsonl", "--key", "key.json"]);
        assert_eq!(ran.code, Some(1));
        assert!(
            !under_a_checkpoint || ran.stdout.contains("receipt 1 "),
            "{ran:?}"
        );
    }
}
