//! What works without a solver. The system test covers the rest.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::sandbox::{Ran, Sandbox};

/// Runs a copy of `portcullis` that has no prover beside it or on its PATH.
fn alone(sandbox: &Sandbox, line: &str) -> Ran {
    let built = env!("CARGO_BIN_EXE_portcullis");
    // A link, since a file that was just written may still be too busy to run.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let copy = folder.path().join("portcullis");
    fs::hard_link(built, &copy).unwrap();
    let mut command = Command::new(copy);
    command.args(line.split(' ')).current_dir(sandbox.path("."));
    Ran::of(
        command
            .env_clear()
            .env("PATH", folder.path())
            .env("HOME", sandbox.path("../user")),
    )
}

#[test]
fn prove_says_how_to_get_the_prover() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.toml",
        "version = 1\nclaim = [{ id = 'c', tool = 't', at_least = 'deny' }]",
    );
    let ran = alone(&sandbox, "prove --policy p.toml --sign");
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
    assert!(ran.stderr.contains("xtask"), "{ran:?}");
    assert!(!sandbox.path("p.toml.proof").exists());
}

#[test]
fn lint_needs_no_solver_for_names_ranks_and_declarations() {
    let sandbox = Sandbox::new();
    let edits = json!({ "type": "array", "items": { "properties": { "old": {} } } });
    let tools = json!({ "tools": [
        { "name": "read_file", "inputSchema": { "properties": { "path": {}, "head": {} } } },
        { "name": "edit_file", "inputSchema": { "properties": { "path": {}, "edits": edits } } },
    ] });
    sandbox.write("tools.json", tools.to_string());
    sandbox.write(
        "p.toml",
        "version = 1
        tools.read_file.reads = ['path']
        rule = [
            { id = 'reads', effect = 'allow', tool = 'read_file', args.path = { under = ['/srv'] } },
            { id = 'typo', effect = 'deny', tool = 'raed_file' },
            { id = 'paht', effect = 'hold', tool = 'read_file', args.paht = { present = true } },
            { id = 'edits', effect = 'allow', priority = 1, tool = 'edit_*' },
            { id = 'guard', effect = 'deny', tool = 'edit_file', args.edits = { some.fields.odl = { equals = 'x' } } },
            { id = 'files', effect = 'allow', action = 'read' },
        ]",
    );
    let ran = alone(
        &sandbox,
        "policy lint --policy p.toml --tools tools.json --json",
    );
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert!(ran.stderr.contains("no solver"), "{ran:?}");
    let lints = ran.json_lines();
    for (id, kind, part) in [
        ("typo", "unknown-tool", "did you mean `read_file`?"),
        ("paht", "unknown-argument", "did you mean `path`?"),
        ("guard", "unknown-argument", "`odl`"),
        ("guard", "shadowed", "`edits`"),
        ("edits", "overrides-deny", "`guard`"),
        ("edits", "undeclared-tool", "`edit_file`"),
        ("reads", "open-arguments", "any value of `head`"),
        ("edits", "open-arguments", "`edits`, `path`"),
    ] {
        let lint = lints
            .iter()
            .find(|lint| lint["id"] == id && lint["kind"] == kind);
        assert!(
            lint.is_some_and(|it| it["message"].as_str().unwrap().contains(part)),
            "{id} {kind}: {ran:?}"
        );
    }
    assert_eq!(lints.len(), 8, "{ran:?}");
}
