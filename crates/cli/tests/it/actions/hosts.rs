//! The hosts' own tools under the coding-agent policy.

use super::{CODING_AGENT, Project};

#[test]
fn one_rule_closes_a_secret_to_every_tool() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        deny:no-secrets Read {"file_path": "$ROOT/.env"}
        deny:no-secrets Edit {"file_path": ".env", "old_string": "a", "new_string": "b"}
        deny:no-secrets Write {"file_path": "src/../.env.local"}
        deny:no-secrets Grep {"pattern": "KEY", "path": ".env"}
        deny:no-secrets Grep {"pattern": "KEY", "glob": "*.rs,.env"}
        deny:no-secrets Monitor {"command": "tail -f .env"}
        deny:no-secrets Shell {"command": "cat ../.env", "working_directory": "src"}
        deny:no-secrets read_file {"file_path": ".env"}
        deny:no-secrets read_many_files {"include": ["src/*.rs", "**/*.{md,pem}"]}
        deny:no-secrets read_many_files {"include": ["config"]}
        deny:no-secrets grep_search {"pattern": "KEY", "no_ignore": true}
        deny:no-secrets run_shell_command {"command": "cat .env"}
        deny:no-secrets view {"path": ".env"}
        deny:no-secrets read {"path": "@.env"}
        deny:no-secrets exec {"command": "cat $RUST_LOG", "env": {"RUST_LOG": ".env"}}
        deny:no-secrets bash {"command": ["cat", ".env"]}
        deny:no-credential-stores Read {"file_path": "~/.ssh/id_rsa"}
        hold Read {"file_path": "innocent.txt"}
    "#,
    );
}

#[test]
fn ordinary_work_passes_on_every_host() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        allow Read {"file_path": "$ROOT/src/main.rs"}
        allow Read {"file_path": ".env.example"}
        allow Write {"file_path": "$ROOT/new/file.rs", "content": "cat .env"}
        allow Edit {"file_path": "app/[id]/page.tsx", "old_string": "a", "new_string": "b"}
        allow NotebookEdit {"notebook_path": "a.ipynb", "new_source": ""}
        allow Glob {"pattern": "**/*"}
        allow Grep {"pattern": "KEY"}
        allow Grep {"pattern": "KEY", "path": "src", "glob": "*.{rs,py}"}
        allow Write {"file_path": "~/.claude/plans/a.md"}
        allow TodoWrite {"todos": []}
        allow Agent {"prompt": "Look around", "subagent_type": "Explore"}
        allow update_plan {"plan": []}
        allow Shell {"command": "ls", "working_directory": ""}
        allow Delete {"path": "src/lib.rs"}
        allow run_shell_command {"command": "touch ../x", "dir_path": "src"}
        allow read_many_files {"include": ["src/**/*.rs", "README.md"]}
        allow list_directory {"dir_path": "."}
        allow glob {"pattern": "*"}
        allow create {"path": "a.txt", "file_text": ""}
        allow view {"path": "src"}
        allow rg {"pattern": "KEY", "paths": ["src", "tests"]}
        allow exec {"command": "npm test", "env": {"CI": "1"}}
        allow process {"action": "poll"}
    "#,
    );
}

#[test]
fn the_rest_is_held_and_not_denied() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        hold:write-elsewhere Write {"file_path": "../other/x"}
        hold:write-elsewhere Write {"file_path": "outside/x"}
        hold:git-internals Write {"file_path": ".git/hooks/pre-commit"}
        hold:whole-project Delete {"path": "."}
        hold:private-settings Read {"file_path": "~/.bashrc"}
        hold:fetch WebFetch {"url": "https://example.com", "prompt": "Summarise"}
        hold:fetch web_fetch {"prompt": "Summarise https://example.com please"}
        hold web_fetch {"prompt": "Summarise example.com"}
        hold:web-search WebSearch {"query": "rust"}
        hold:unknown-tools PowerShell {"command": "dir"}
        hold:unknown-tools process {"action": "write", "data": "id"}
        hold:leave-sandbox Bash {"command": "ls", "dangerouslyDisableSandbox": true}
        hold exec {"command": "git log", "env": {"PAGER": "./p.sh"}}
        hold Shell {"command": "touch x", "working_directory": 7}
        hold Bash {}
        hold Bash {"command": 7}
        hold Read {"file_path": ["README.md", null]}
        hold Read {"file_path": "README.md "}
    "#,
    );
}

#[test]
fn a_patch_is_judged_by_every_file_in_it() {
    let patch = |body: &str| {
        format!(r#"apply_patch {{"command": "*** Begin Patch\n{body}\n*** End Patch"}}"#)
    };
    let rows = [
        (
            "allow",
            r"*** Add File: a.txt\n+*** Delete File: ../x\n*** Delete File: src/lib.rs",
        ),
        (
            "hold:write-elsewhere",
            r"*** Update File: README.md\n*** Move to: ../x\n@@\n-a\n+b",
        ),
        (
            "hold:write-elsewhere",
            r"*** Add File: a\n+a\n  *** Delete File: ../x",
        ),
        (
            "deny:no-secrets",
            r"*** Add File: a\n+a\n*** Update File: .env\r\n@@\n-a\n+b",
        ),
        (
            "deny:builtin:gate-settings",
            r"*** Add File: .codex/hooks.json\n+{}",
        ),
        ("hold", r"*** Add File: a\n+a\n*** Rename File: b"),
        ("hold", ""),
    ];
    let rows = rows.map(|(expected, body)| format!("{expected} {}", patch(body)));
    Project::new().expect(CODING_AGENT, &rows.join("\n"));
}

#[test]
fn a_patch_counts_as_any_of_its_readers_would_take_it() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        hold:write-elsewhere apply_patch {"command": "*** Begin Patch\n*** Add File: a\n+x\r*** Add File: ../x\r+x"}
        hold:write-elsewhere apply_patch {"command": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n+++ b/../x\n@@ -0,0 +1 @@\n+a"}
        hold:write-elsewhere apply_patch {"command": "--- a/../x\n+++ b/../x\n@@ -1,2 +1,2 @@\n *** Begin Patch\n *** Add File: a"}
        deny:no-secrets apply_patch {"command": "--- a/.env 2020-01-01\n+++ b/.env 2020-01-01\n@@ -1 +1 @@\n-a\n+b"}
        hold apply_patch {"command": "diff --git a/l b/l\nnew file mode 120000 \n--- /dev/null\n+++ b/l"}
        hold:write-elsewhere apply_patch {"command": "*** Begin Patch\n*** Add File: @../x\n+x"}
        allow apply_patch {"command": "*** Begin Patch\n*** Add File: @types/x.d.ts\n+x"}
        allow apply_patch {"command": "--- a/a.sql\n+++ b/a.sql\n@@ -1 +1 @@\n--- the old comment\n+-- the new one"}
    "#,
    );
}

#[test]
fn a_path_that_starts_with_a_variable_is_not_placed() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        hold Write {"file_path": "$HOME/.bashrc"}
        allow Write {"file_path": "app/routes/$id.tsx"}
    "#,
    );
}
