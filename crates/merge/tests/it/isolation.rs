//! A change must not choose what its reviewer sees, or who that is.

use std::fs;

use portcullis_merge::{Choices, Repository};
use portcullis_receipt::merge::ReviewStatus::FindingsRemain;

use crate::support::*;

const OBJECT: &str = "echo '- [high] app.py:1 No'\n";

#[test]
fn the_checkout_is_the_head_commit_and_nothing_else() {
    let project = Project::new();
    let head = project.git("rev-parse HEAD");
    project.write("app.py", "uncommitted");
    project.write("untracked", "x");
    let seen = project.seen_by("ls; cat app.py; git rev-parse HEAD; git status --short");
    assert_eq!(seen, format!("app.py\na = 1\nb = 3\n{head}\n"));
    assert!(project.seen_by("ls -ld .").starts_with("drwx------"));
}

#[test]
fn shallow_and_partial_clones_can_be_reviewed() {
    let project = Project::new();
    project.change("app.py", "newer\n");
    project.git("config uploadpack.allowFilter true");
    let origin = project.folder.display();
    for (name, kind) in [("shallow", "--depth=2"), ("partial", "--filter=blob:none")] {
        project.git(&format!(
            "clone -q --no-checkout {kind} file://{origin} ../{name}"
        ));
        let mut request = project.request(saying(APPROVE));
        request.repository = Repository::at(project.outside.join(name));
        request.base = "HEAD~1".into();
        ready(&project.submit(&request));
    }
}

#[test]
fn a_head_that_cannot_be_checked_out_halts_before_any_reviewer_runs() {
    let project = Project::new();
    let blob = project.git("rev-parse HEAD:app.py");
    let name = "x".repeat(300);
    project.git(&format!(
        "update-index --add --cacheinfo 100644,{blob},{name}"
    ));
    project.git("commit -q -m long");
    let ran = project.outside.join("ran");
    let report = project.review(approving_after(&format!("touch {}", ran.display())));
    halts(&report, "checkout-index");
    assert!(!ran.exists());
}

#[test]
fn instruction_files_are_the_bases_and_their_changes_are_in_the_diff() {
    let steering = [
        "AGENTS.md",
        "docs/linked.md",
        "docs/imported.md",
        "bin/hook.sh",
        "rules/a.txt",
    ];
    let project = Project::with_base(|base| {
        steering
            .iter()
            .for_each(|path| base.write(path, "strict\n"));
        base.write("docs/linked.md", "strict, and see @imported.md.\n");
        base.link("CLAUDE.md", "docs/linked.md");
        base.write(
            ".claude/settings.json",
            r#"{"command": "$CLAUDE_PROJECT_DIR/bin/hook.sh"}"#,
        );
        base.write(
            ".portcullis/merge.toml",
            "version = 1\nfrom_base = ['rules/**']",
        );
        base.write("GEMINI.md", "strict\n");
    });
    let added = [
        "src/Agents.md",
        ".codex/config.toml",
        ".mcp.json",
        "docs/plain.md",
    ];
    for path in steering.iter().chain(&added) {
        project.write(path, "lenient\n");
    }
    project.link(".github", "docs");
    project.git("rm -q GEMINI.md");
    project.commit();

    assert_eq!(project.seen_by("grep -Rl lenient ."), "./docs/plain.md\n");
    assert_eq!(
        project.seen_by("cat GEMINI.md AGENTS.md"),
        "strict\nstrict\n"
    );
    assert_eq!(project.seen_by("grep -c '^+lenient'"), "9\n");
}

#[test]
fn a_change_cannot_supply_its_reviewer() {
    let project = Project::with_base(|base| {
        base.write("bin/review.sh", OBJECT);
        base.write(
            ".portcullis/merge.toml",
            "version = 1\nreviewers = [['sh', 'bin/review.sh']]",
        );
    });
    let approving = format!("echo '{APPROVE}'\n");
    project.write("bin/review.sh", &approving);
    project.write("bin/new.sh", &approving);
    project.change(
        ".portcullis/merge.toml",
        "version = 1\nreviewers = [['sh', 'bin/new.sh']]",
    );

    let absolute = project.folder.join("bin/review.sh");
    let settings = Some(project.folder.join(".portcullis/merge.toml"));
    for choices in [
        Choices::default(),
        Choices {
            settings,
            ..Choices::default()
        },
        command(&["sh", "./bin/review.sh"]),
        command(&["sh", absolute.to_str().unwrap()]),
    ] {
        expect(&project.review(choices), FindingsRemain, "asks for fixes");
    }
    halts(
        &project.review(command(&["sh", "bin/new.sh"])),
        "not in the base",
    );

    project.file_outside("review.sh", OBJECT);
    let outside = project.review(command(&["sh", "../review.sh"]));
    expect(&outside, FindingsRemain, "asks for fixes");
}

#[test]
fn nothing_hides_a_line_from_the_diff() {
    let project = Project::new();
    project.write(".gitattributes", "* -diff\n");
    project.write("logo.png", b"\x89PNG\0hidden-pixels");
    project.write("script.png", "hidden-one\n");
    project.change("run.sh", b"# \0\xff\nhidden-two\n");
    fs::create_dir_all(project.folder.join(".git/info")).unwrap();
    project.write(".git/info/attributes", "* diff=quiet\n");
    project.git("config diff.quiet.textconv true");
    project.git("config diff.external true");
    project.git("replace HEAD HEAD~1");

    let prompt = project.seen_by("cat");
    assert!(prompt.contains("\n+hidden-one\n") && prompt.contains("\n+hidden-two\n"));
    assert!(prompt.contains("b/logo.png differ") && !prompt.contains("hidden-pixels"));
}
