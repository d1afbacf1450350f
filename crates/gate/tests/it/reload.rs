//! What is on disk is what is enforced.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::mpsc::channel;
use std::time::Duration;

use portcullis_gate::Cause;
use portcullis_gate_core::{Call, Digest};
use portcullis_receipt::Event;
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, Rig, runs};

/// Each way of replacing the file, twice in a row, is noticed with no call to prompt it.
fn takes_effect(replace: impl Fn(&Rig, &str, usize)) {
    let rig = Rig::new(ALLOW_ALL);
    let (sender, reloads) = channel();
    let _watch = rig
        .gate
        .watch(move |snapshot| sender.send(snapshot.digest()).unwrap())
        .unwrap();
    for round in 0..2 {
        let text = format!(
            "version = 1\nrule = [{{ id = 'round-{round}', effect = 'deny', tool = '*' }}]"
        );
        replace(&rig, &text, round);
        while reloads.recv_timeout(Duration::from_secs(30)).unwrap() != Some(Digest::of(&text)) {}
        assert!(
            matches!(rig.events().last(), Some(Event::Policy(load)) if load.policy == Some(Digest::of(&text)))
        );
        rig.pay(1).denied(&format!("round-{round}"));
    }
}

#[test]
fn an_edit_in_place() {
    takes_effect(|rig, text, _| fs::write(rig.path("conf/policy.toml"), text).unwrap());
}

#[test]
fn a_rename() {
    takes_effect(|rig, text, _| {
        fs::write(rig.path("conf/new"), text).unwrap();
        fs::rename(rig.path("conf/new"), rig.path("conf/policy.toml")).unwrap();
    });
}

#[test]
fn a_swap_of_a_link_behind_a_link() {
    takes_effect(|rig, text, round| {
        let relink = |target: &str, link: &str| {
            symlink(target, rig.path("conf/new")).unwrap();
            fs::rename(rig.path("conf/new"), rig.path(link)).unwrap();
        };
        fs::create_dir(rig.path(&format!("conf/v{round}"))).unwrap();
        fs::write(rig.path(&format!("conf/v{round}/policy.toml")), text).unwrap();
        relink(&format!("v{round}"), "conf/..data");
        if round == 0 {
            relink("..data/policy.toml", "conf/policy.toml");
        }
    });
}

#[test]
fn a_recreated_folder() {
    takes_effect(|rig, text, _| {
        fs::remove_dir_all(rig.path("conf")).unwrap();
        fs::create_dir(rig.path("conf")).unwrap();
        fs::write(rig.path("conf/policy.toml"), text).unwrap();
    });
}

#[test]
fn an_edit_of_an_included_file() {
    let rig = Rig::new("include = ['base.toml']");
    rig.pay(1).denied("base.toml");
    fs::write(
        rig.path("conf/base.toml"),
        format!("version = 1\n{ALLOW_ALL}"),
    )
    .unwrap();
    runs(rig.pay(1));
    fs::write(rig.path("conf/base.toml"), "version = 1").unwrap();
    rig.pay(1).denied("no rule matches");
}

#[test]
fn a_broken_policy_denies_with_a_receipt_and_hides_nothing_until_it_is_mended() {
    let policy = "rule = [{ id = 'pay', effect = 'allow', tool = 'pay' }]";
    let rig = Rig::new(policy);
    let (path, other) = (rig.path("conf/policy.toml"), Call::tool("other", json!({})));
    for content in [
        Some(&b""[..]),
        Some(b"version = 1\n[[rule]"),
        Some(b"\xff\xfe"),
        None,
    ] {
        runs(rig.pay(1));
        assert!(!rig.gate.could_admit(&other));
        content
            .map_or_else(
                || fs::remove_file(&path),
                |content| fs::write(&path, content),
            )
            .unwrap();

        let denial = rig.pay(1).denied("until the policy is mended");
        assert!(denial.cause == Cause::Fault && denial.notice.receipt.is_some());
        assert!(rig.gate.could_admit(&other));
        rig.set_policy(policy);
    }
}
