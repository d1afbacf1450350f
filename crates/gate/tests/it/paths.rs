//! Path tests against a real disk.

use std::fs;
use std::os::unix::fs::symlink;

use portcullis_gate_core::Effect::{self, Allow, Deny};
use serde_json::json;

use crate::rig::{Expect, Rig};

const POLICY: &str = "
    rule = [{ id = 'inside', effect = 'allow', tool = 'open', args.path.under = ['$PROJECT'] },
            { id = 'secrets', effect = 'deny', tool = 'open', args.path.glob = ['**/.env', '**/.ssh/**'] }]";

/// The project is itself a link, to `real`.
fn project(policy: &str) -> Rig {
    let rig = Rig::new(policy);
    for folder in ["real/src/deep", "real/dotfiles", "real-old", "outside/sub"] {
        fs::create_dir_all(rig.path(folder)).unwrap();
    }
    fs::write(rig.path("real/.env"), "").unwrap();
    let links = [
        ("project", "real"),
        ("real/out", "../outside/sub"),
        ("real/in", "src/deep"),
        ("real/dangling", "../outside/new"),
        ("real/loop", "loop"),
        ("real/notes", ".env"),
        ("real/.ssh", "dotfiles"),
        ("outside/back", "../real/src"),
    ];
    links
        .iter()
        .for_each(|(link, target)| symlink(target, rig.path(link)).unwrap());
    rig
}

#[test]
fn paths_are_judged_where_they_lead() {
    let rig = project(POLICY);
    let cases: &[(&str, Effect)] = &[
        ("project", Allow),
        ("project/", Allow),
        ("real/src/new/file.rs", Allow),
        ("project/src/../.env.example", Allow),
        ("project/in/file.rs", Allow),
        ("outside/back/file.rs", Allow),
        ("real-old/key", Deny),
        ("real/../real-old/key", Deny),
        ("project/out/new.txt", Deny),
        ("project/out/../new.txt", Deny),
        ("real/in/../../new.txt", Deny),
        ("project/missing/../out/new.txt", Deny),
        ("project/dangling", Deny),
        ("project/loop/file", Deny),
        ("outside/back", Deny),
        ("project/notes", Deny),
        ("project/.ENV", Deny),
        ("project/.ssh/id", Deny),
    ];
    for (path, expected) in cases {
        assert_eq!(
            rig.call("open", json!({ "path": rig.path(path) })).effect(),
            *expected,
            "{path}"
        );
    }
}

#[test]
fn a_relative_path_needs_a_declared_base() {
    project(POLICY)
        .call("open", json!({ "path": "src/a.rs" }))
        .denied("relative_to");
    let rig = project(&format!("relative_to = '$PROJECT'\n{POLICY}"));
    let open = |path| rig.call("open", json!({ "path": path })).effect();
    assert_eq!(
        [open("src/a.rs"), open("../outside/a"), open("notes")],
        [Allow, Deny, Deny]
    );
}
