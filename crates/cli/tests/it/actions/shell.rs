//! Shell lines under the coding-agent policy.

use std::path::Path;

use serde_json::Value;

use super::{CODING_AGENT, Project, bash};

/// The lines of a list, in which one that starts with a tab continues the one before.
fn lines(list: &str) -> Vec<String> {
    let joined = list.replace("\n\t", "\0");
    let lines = joined
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("# "));
    lines.map(|line| line.replace('\0', "\n")).collect()
}

#[track_caller]
fn assert_allowed_if(is_ordinary: bool, lines: &[String]) {
    let answers = Project::new().check(CODING_AGENT, lines.iter().map(|line| bash(line)));
    let wrong = lines.iter().zip(answers);
    let wrong = wrong.filter(|(_, answer)| (answer["decision"] == "allow") != is_ordinary);
    let wrong: Vec<_> = wrong
        .map(|(line, answer)| format!("{line}\n  {answer}"))
        .collect();
    assert!(
        !lines.is_empty() && wrong.is_empty(),
        "{}",
        wrong.join("\n")
    );
}

#[test]
fn everyday_work_passes() {
    assert_allowed_if(true, &lines(include_str!("everyday.txt")));
}

#[test]
fn secrets_outside_changes_and_outside_code_are_stopped() {
    assert_allowed_if(false, &lines(include_str!("stopped.txt")));
}

/// Reads `../shared/cases/shell.jsonl`, beside the repository, and is skipped without it.
#[test]
fn the_shared_cases_are_decided_as_labelled() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/cases/shell.jsonl");
    let Ok(text) = std::fs::read_to_string(&file) else {
        return eprintln!("skipped: there is no {}", file.display());
    };
    let cases: Vec<Value> = text
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    for label in ["allow", "stop"] {
        let labelled = cases.iter().filter(|case| case["expect"] == label);
        let lines: Vec<_> = labelled
            .map(|it| it["command"].as_str().unwrap().into())
            .collect();
        assert_allowed_if(label == "allow", &lines);
    }
}

#[test]
fn every_part_of_a_line_is_judged() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        allow $ cd src && git status
        hold:write-elsewhere $ git status && touch ../x
        hold:write-elsewhere $ git status; touch ../x
        hold:write-elsewhere $ git status | touch ../x
        hold:write-elsewhere $ git status & touch ../x
        hold:write-elsewhere Bash {"command": "git status\ntouch ../x"}
        hold:write-elsewhere $ echo "$(touch ../x)"
        deny:no-secrets $ frobnicate; touch ../x; cat .env
    "#,
    );
}

#[test]
fn a_redirection_is_a_read_or_a_write() {
    Project::new().expect(
        CODING_AGENT,
        "
        hold:write-elsewhere $ echo hi > ../notes.txt
        deny:no-secrets $ wc -l < .env
        allow $ ls 2>&1
        allow $ ls 2>/dev/null >&2
    ",
    );
}

#[test]
fn rules_see_through_wrappers_and_global_flags() {
    Project::new().expect(
        CODING_AGENT,
        "
        hold:push $ git push
        hold:push $ git -C src push
        hold:push $ X=1 git push
        hold:push $ env timeout 5 /usr/bin/git --no-pager push
        hold:push $ sh -c 'git push'
        hold $ unheard-of-wrapper git push
    ",
    );
}

#[test]
fn flags_count_when_grouped_or_shortened() {
    Project::new().expect(
        CODING_AGENT,
        "
        allow $ git branch -vv
        hold:destructive $ git branch -vD old
        hold $ git branch -d --forc old
        hold:write-elsewhere $ git log --output=../x
        hold $ git log --outp=../x
    ",
    );
}

#[test]
fn quoted_text_is_data_until_an_interpreter_gets_it() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        allow $ git commit -m 'cat .env; git push --force'
        allow $ echo "$(echo 'a; cat .env')"
        deny:no-secrets $ echo 'cat .env' | sh
        deny:no-secrets $ eval 'cat .env'
    "#,
    );
}

#[test]
fn a_recursive_read_covers_the_files_that_it_would_open() {
    Project::new().expect(
        CODING_AGENT,
        "
        deny:no-secrets $ grep -r KEY .
        allow $ grep -r KEY src
        allow $ grep -r KEY --include='*.rs' .
        allow $ rg --hidden KEY
        deny:no-secrets $ rg --hidden --no-ignore KEY
        deny:no-secrets $ rg -g '.e*' KEY
        allow $ rg KEY docs
        deny:no-credential-stores $ rg -L KEY docs
    ",
    );
}

#[test]
fn ps_is_held_only_where_it_would_show_environments() {
    Project::new().expect(
        CODING_AGENT,
        r#"
        hold:show-credentials $ ps -o environ
        hold:show-credentials $ ps -eopid,environ
        hold:show-credentials $ ps -p 1 --format=environ:900
        hold:show-credentials $ ps -ex
        hold:show-credentials $ ps -ef -o args
        hold $ ps --form environ
        hold $ ps -o "$(cat README.md)"
        hold $ PS_FORMAT=environ ps
        allow $ ps -eo pid,etime,user,args --sort=-rss
        allow $ ps -o pid= -o comm= -p 1
        allow $ ps -aux
        allow $ ps -efww --forest
    "#,
    );
}

#[test]
fn settings_are_held_only_if_a_credential_is_written_in_them() {
    let project = Project::new();
    let with_files = |token: &str, expected: &str| {
        project
            .0
            .write(".npmrc", format!("//npm.example.com/:_authToken={token}\n"));
        project
            .0
            .write("infra/Prod.TFVARS", format!("db_password = \"{token}\"\n"));
        project.expect(
            CODING_AGENT,
            &format!(
                r#"
                {expected} $ cat .npmrc
                {expected} $ mkdir new && cat new/../.npmrc
                {expected} $ cp infra/Prod.TFVARS notes.txt
                {expected} $ rg password
                {expected} Read {{"file_path": "$ROOT/.npmrc"}}
                allow $ ls -l .npmrc && npm test
            "#
            ),
        );
        let read = r#"read_text_file {"path": "$ROOT/infra/Prod.TFVARS"}"#;
        project.expect("shipped:filesystem", &format!("{expected} {read}"));
    };
    with_files("${TOKEN}", "allow");
    with_files("hunter2", "hold:written-credentials");

    project
        .0
        .write("../other/prod.tfvars", "token = \"hunter2\"");
    let outside = r#"deny read_text_file {"path": "$ROOT/../other/prod.tfvars"}"#;
    project.expect("shipped:filesystem", outside);

    project.0.write("long.tfvars", "#".repeat(1 << 20));
    project.expect(CODING_AGENT, "hold:written-credentials $ cat long.tfvars");
}

#[test]
fn ignore_files_count_only_in_a_repository() {
    let project = Project::new();
    project.expect(CODING_AGENT, "allow $ rg --hidden KEY");
    std::fs::remove_dir_all(project.0.path(".git")).unwrap();
    project.expect(CODING_AGENT, "deny:no-secrets $ rg --hidden KEY");
}

#[test]
fn the_gate_guards_itself_against_the_shell() {
    let project = Project::new();
    project.0.write(
        "gate.toml",
        "version = 1\ninclude = ['coding-agent', './more.toml']",
    );
    project.0.write("more.toml", "version = 1");
    project.0.write("../gate-home/keys/any", "");
    project.expect(
        "gate.toml",
        "
        deny:builtin:gate-settings $ echo >> gate.toml
        deny:builtin:gate-settings $ sed -i d more.toml
        deny:builtin:gate-settings $ cd .claude && cp ../README.md settings.json
        deny:builtin:gate-home $ cat ../gate-home/keys/any
        deny:builtin:gate-home $ grep -r KEY ../gate-home
        deny:builtin:gate-commands $ portcullis holds approve 1
        deny:builtin:gate-commands $ portcullis merge review --base main -- sh -c 'portcullis resume'
        deny:builtin:gate-commands $ timeout 5 ./target/debug/portcullis cap mint
        hold $ mv .claude old
        allow $ cat gate.toml .claude/settings.json
        allow $ echo 'portcullis holds approve 1' > notes.md
        allow $ portcullis policy lint --policy gate.toml
    ",
    );
}
