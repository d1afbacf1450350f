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

#[test]
fn padding_keys_and_file_urls_do_not_hide_the_home() {
    let rig = Rig::new(ANYTHING);
    let key = rig.path("home/keys/log.key").display().to_string();
    for path in [
        format!("{}{key}", "/.".repeat(3000)),
        format!("/two\nlines/..{key}"),
        format!("file://{key}#top"),
    ] {
        rig.call("any", json!({ "path": path }))
            .denied("home is closed");
    }
    rig.call("any", json!({ "files": { key: "text" } }))
        .denied("home is closed");
}

#[test]
fn a_path_that_could_lead_anywhere_is_held() {
    let rig = Rig::new(ANYTHING);
    let full = |path| rig.path(path).display().to_string();
    symlink("home/keys/operators/new.key", rig.path("dangling")).unwrap();
    for path in [
        full("dangling"),
        format!("file:///a/..{}", full("%68ome/keys/log.key")),
        format!("{}conf/policy.toml", "./".repeat(3000)),
        "$HOME/home/keys/log.key".into(),
        "~ann/conf/policy.toml".into(),
        "https://../../conf/policy.toml".into(),
    ] {
        rig.call("any", json!({ "path": path })).held();
    }
    if cfg!(target_os = "linux") {
        let path = format!("/proc/self/root{}", full("conf/policy.toml"));
        rig.call("any", json!({ "path": path })).held();
    }
}

#[test]
fn text_that_resolves_to_nothing_passes() {
    let rig = Rig::new(ANYTHING);
    for text in [
        format!("// {}", "a long comment ".repeat(40)),
        format!("/{}", "missing/".repeat(500)),
        "/* one */\nuse ../policy.toml;\n".into(),
        "https://example.com/app/blob/main/.mcp.json".into(),
        "file:///srv/notes.md#L10".into(),
        "File: which one...?".into(),
        "$5.00".into(),
        "$HOME/".into(),
        String::new(),
    ] {
        runs(rig.call("any", json!({ "text": text, "user.name": "Ann" })));
    }
}

#[test]
fn a_link_is_followed_after_a_detour_through_missing_folders() {
    let rig = Rig::new(ANYTHING);
    symlink("home/keys", rig.path("innocent")).unwrap();
    rig.call(
        "any",
        json!({ "path": rig.path("no/such/../../innocent/../portcullis.db") }),
    )
    .denied("home is closed");
}

#[test]
fn what_can_start_a_server_or_hook_is_not_written_unasked() {
    let rig = Rig::new(
        "tools = { save.writes = ['path'], open.reads = ['path'] }
         rule = [{ id = 'all', effect = 'allow', tool = '*' }, { id = 'any', effect = 'allow', action = '*' }]",
    );
    let call = |tool, path| rig.call(tool, json!({ "path": rig.path(path) }));
    for path in [
        ".claude/plugins/a/hooks.json",
        ".config/Code/User/mcp.json",
        ".gemini/extensions/a.json",
        ".gemini/trustedFolders.json",
        ".github/mcp.json",
    ] {
        call("save", path).denied("hook and MCP settings");
        runs(call("open", path));
    }
    for path in [
        ".claude/agents/a.md",
        ".claude/commands/a.md",
        ".claude/skills/a/SKILL.md",
        ".gemini/agents/a.md",
    ] {
        call("save", path).held();
        runs(call("open", path));
    }
    runs(call("save", ".claude/skills.md"));
}
