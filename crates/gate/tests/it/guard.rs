//! The gate protects itself, whatever the policy says.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::rig::{Expect, Rig, runs};

const ANYTHING: &str = "rule = [{ id = 'all', effect = 'allow', tool = '*', priority = 1000000 }]";

#[test]
fn no_argument_may_name_the_home_or_the_policy() {
    let rig = Rig::new(ANYTHING);
    symlink("home/keys", rig.path("innocent")).unwrap();
    for path in [
        "home",
        "home/keys/log.key",
        "innocent/log.key",
        "conf/../HOME/portcullis.db",
    ] {
        rig.call("any", json!({ "files": [{ "name": rig.path(path) }] }))
            .denied("home is closed");
    }
    rig.call("any", json!({ "path": rig.path("conf/policy.toml") }))
        .denied("own settings");
    for path in ["conf/policy.toml", "../policy.toml", "./home/keys/log.key"] {
        rig.call("any", json!({ "path": path })).held();
    }
}

#[test]
fn their_neighbours_and_ordinary_words_pass() {
    let rig = Rig::new(ANYTHING);
    for path in ["", "conf", "home-old/notes", "conf/policy.toml.md"] {
        runs(rig.call("any", json!({ "path": rig.path(path) })));
    }
    for text in [
        "home",
        ".",
        "..",
        "my-policy.toml",
        "docs/policy.toml",
        "see conf/policy.toml",
        "src/keys/a.rs",
    ] {
        runs(rig.call("any", json!({ "text": text })));
    }
}
