//! What an operator can change from the policy.

use super::Project;

const POLICY: &str = "../policy.toml";

fn including_the_default(more: &str) -> Project {
    let project = Project::new();
    let policy = format!("version = 1\ninclude = ['coding-agent']\n{more}");
    project.0.write(POLICY, policy);
    project
}

#[test]
fn a_described_program_is_judged_by_its_words() {
    let project = including_the_default(
        r#"
        [programs.pandoc]
        class = "inspect"
        flags = { switch = "-s", text = "-t", write = "-o" }
        operands = "read..."

        [programs."docker compose"]
        class = "build"
        operands = "text..."

        [programs.docker]
        class = "system"
        subcommands = true

        [variables]
        roles.text = "DATABASE_URL"
        public = "APP_*"
        secret = "APP_LICENCE"
    "#,
    );
    project.expect(
        POLICY,
        "
        allow $ pandoc -st html -o out.html README.md
        deny:no-secrets $ pandoc .env
        hold:write-elsewhere $ pandoc -o ../out.html README.md
        hold $ pandoc --filter x README.md
        allow $ docker compose up
        hold $ docker run alpine
        allow $ DATABASE_URL=postgres://localhost/test npm test
        allow $ echo $APP_NAME
        hold:show-credentials $ echo $APP_LICENCE
    ",
    );
}

#[test]
fn git_rules_tell_branches_and_forced_pushes_apart() {
    let project = including_the_default(
        "rule = [{ id = 'push', effect = 'allow', priority = 10, action = 'run', args.class.equals = 'push' }]",
    );
    project.expect(
        POLICY,
        "
        allow $ git push
        allow $ git push -u origin HEAD
        allow $ git push origin main:feature/y
        allow $ git push origin $(git branch --show-current)
        hold:push-trunk $ git push origin main
        hold:push-trunk $ git push origin feature/x HEAD:refs/heads/master
        hold:push-trunk $ git switch main && git push
        hold:force-push $ git push -uf
        hold:force-push $ git push origin +feature/x
        hold:force-push $ git push origin :feature/x
        hold $ git push --all
        hold $ git push https://example.com/x.git feature/x
    ",
    );
    project.0.write(".git/HEAD", "ref: refs/heads/main\n");
    project.expect(POLICY, "hold:push-trunk $ git push");
}

#[test]
fn a_shipped_rule_can_be_loosened() {
    let project = including_the_default(
        r#"
        [[rule]]
        id = "delete-branches"
        effect = "allow"
        priority = 25
        action = "run"
        args.command = { equals = "git branch" }
    "#,
    );
    project.expect(
        POLICY,
        "
        allow $ git branch -vD old
        hold:destructive $ git reset --hard
    ",
    );
}

#[test]
fn what_is_not_understood_is_held_even_if_everything_is_allowed() {
    let project = Project::new();
    let policy = "version = 1
        tools.Bash.shell = ['command']
        rule = [{ id = 'a', effect = 'allow', tool = '*' }, { id = 'b', effect = 'allow', action = '*' }]";
    project.0.write(POLICY, policy);
    project.expect(
        POLICY,
        "
        allow $ rm -rf /srv/other
        hold:builtin:not-understood $ frobnicate
        hold:builtin:not-understood $ cat $FILE
        hold:builtin:not-understood $ export PAGER=./p.sh
        hold:builtin:not-understood $ echo 'unterminated
    ",
    );
}

#[test]
fn a_mistake_in_a_declaration_fails_the_load_and_says_where() {
    let project = Project::new();
    for (declaration, message) in [
        ("[tools.a]\nraeds = ['path']", "did you mean `reads`?"),
        ("[tools.a]\nreads = 'path'", "`reads`: invalid type"),
        ("[tools.a]\nreads = ['a..b']", "blank argument name"),
        (
            "[tools.a]\nsql = ['text']",
            "`sql` and `dialect` go together",
        ),
        ("[tools.a]", "declares no argument"),
        ("[tools.'read_*']\nreads = ['path']", "write the exact name"),
        ("[programs.a]\noperands = 'read'", "has no `class`"),
        (
            "[programs.a]\nclass = 'build'\noperands = 'raed'",
            "unknown variant `raed`",
        ),
    ] {
        project
            .0
            .write(POLICY, format!("version = 1\n{declaration}"));
        let ran = project.0.run(&["policy", "test", "--policy", POLICY]);
        assert_ne!(ran.code, Some(0));
        assert!(
            ran.stderr.contains(message) && ran.stderr.contains("policy.toml:"),
            "{ran:?}"
        );
    }
}
