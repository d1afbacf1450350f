//! The actions of a call on an empty disk, and the bounds on working them out.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

use portcullis_actions::{
    Answer, Question, Recorded, Recorder, Surroundings, implied, not_understood,
};
use portcullis_gate_core::paths::Folders;
use portcullis_gate_core::{Action, ActionKind, Call, Policy};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const DECLARATIONS: &str = "version = 1
    [tools]
    shell = { shell = ['text'] }
    patch = { patches = ['text'] }
    postgres = { sql = ['text'], dialect = 'postgres' }
    mysql = { sql = ['text'], dialect = 'mysql' }
    sqlite = { sql = ['text'], dialect = 'sqlite' }
    nested = { writes = ['text.files.path'] }";

fn actions_on(disk: &dyn Surroundings, tool: &str, text: impl Into<Value>) -> Vec<Action> {
    let policy = Policy::parse(DECLARATIONS).unwrap();
    let folders = Folders {
        base: Some("/app".into()),
        ..Folders::default()
    };
    let call = Call::tool(tool, json!({ "text": text.into() }));
    implied(&call, &policy.declarations, &folders, disk)
}

fn actions(tool: &str, text: impl Into<Value>) -> Vec<Action> {
    actions_on(Recorded::NOTHING, tool, text)
}

fn arguments(tool: &str, text: impl Into<Value>) -> Vec<Value> {
    actions(tool, text)
        .into_iter()
        .map(|it| it.arguments)
        .collect()
}

fn is_understood(tool: &str, text: &str) -> bool {
    actions(tool, text)
        .iter()
        .all(|it| not_understood(it).is_none())
}

#[test]
fn a_run_names_its_program_words_and_class() {
    let run = json!({
        "program": "git", "words": ["-C", "sub", "push", "origin", "+a:main"], "command": "git push",
        "class": "push", "path": "/app/sub", "branch": "main", "force": true,
    });
    assert_eq!(
        arguments("shell", "/usr/bin/git -C sub push origin +a:main"),
        [run]
    );
}

#[test]
fn a_recursive_delete_says_that_it_covers_the_tree() {
    let write = json!({ "path": "/app/build", "recursive": true, "delete": true, "bulk": false });
    assert!(arguments("shell", "rm -r build").contains(&write));
}

#[test]
fn each_object_of_a_list_must_have_the_declared_argument() {
    let found = actions(
        "nested",
        json!({ "files": [{ "path": "a" }, { "name": "b" }] }),
    );
    assert!(found.iter().any(|it| it.arguments["path"] == "/app/a"));
    assert!(found.iter().any(|it| not_understood(it).is_some()));
}

#[test]
fn a_write_inside_a_query_is_an_action_of_its_own() {
    let found = arguments(
        "postgres",
        "WITH t AS (SELECT 1), d AS (DELETE FROM t) SELECT lower(a) FROM u",
    );
    let expected = ["delete", "select"].map(|kind| {
        json!({ "kind": kind, "tables": ["t", "u"], "functions": ["lower"], "statements": 1 })
    });
    assert_eq!(found, expected);
}

#[test]
fn each_dialect_has_its_own_names_and_traps() {
    assert_eq!(
        arguments("sqlite", "SELECT * FROM [Orders]")[0]["tables"],
        json!(["orders"])
    );
    assert_eq!(
        arguments("mysql", "SELECT * FROM `Orders`")[0]["tables"],
        json!(["Orders"])
    );
    assert!(!is_understood("mysql", "SELECT 1 /*!50000 , sleep(9) */"));
    assert!(!is_understood("mysql", "SELECT @a := 1"));
    assert!(!is_understood("sqlite", "ATTACH 'other.db' AS other"));
    let hidden = arguments("mysql", "SELECT 1 --sleep(9)");
    assert_eq!(hidden[0]["functions"], json!(["sleep"]));
    let to_file = arguments("mysql", "SELECT 1 INTO OUTFILE '/tmp/a'");
    assert!(to_file.iter().any(|it| it["kind"] != "select"));
}

#[test]
fn recorded_answers_give_the_same_actions_again() {
    struct OneFolder;
    impl Surroundings for OneFolder {
        fn answer(&self, question: &Question) -> Answer {
            match question {
                Question::Kind(path) if path == "/app" => Answer::Folder,
                Question::Walk(_) => Answer::Partial(vec![".env".into()]),
                Question::Kind(_) | Question::Repository(_) | Question::Credential(_) => {
                    Answer::Nothing
                }
            }
        }
    }
    let recorder = Recorder::new(OneFolder);
    let first = actions_on(&recorder, "shell", "grep -r KEY");
    assert!(first.iter().any(|it| it.arguments["path"] == "/app/.env"));
    assert!(first.iter().any(|it| not_understood(it).is_some()));

    let stored = serde_json::to_string(&recorder.into_recorded()).unwrap();
    let recorded: Recorded = serde_json::from_str(&stored).unwrap();
    assert_eq!(actions_on(&recorded, "shell", "grep -r KEY"), first);
}

#[test]
fn input_that_would_take_too_long_is_not_understood() {
    let nest = |open: &str, close: &str, depth| {
        format!("echo {}a{}", open.repeat(depth), close.repeat(depth))
    };
    for line in [
        nest("$(echo ", ")", 100),
        nest("$(", "", 3000),
        nest("${a:-", "}", 100),
        nest("{a,", "", 100),
        nest("$((", "))", 200),
        nest("; ( ", " )", 100),
        nest("; { echo ", "; }", 200),
        nest("; case a in a) echo ", " ;; esac", 50),
        nest("; for a in {1..99}; do echo ", "; done", 4),
        format!("[[ {}a ]]", "! ".repeat(10_000)),
        format!("{}ls", "env ".repeat(2000)),
        format!("yq {}", "e ".repeat(2000)),
        format!("a=b; {}", "a=$a$a; ".repeat(64)),
        "echo {1..9999}{1..9999}".into(),
        "echo {1..999999999999999999}".into(),
    ] {
        assert!(!is_understood("shell", &line), "{line:.60}");
    }
    assert!(!is_understood(
        "postgres",
        &format!("SELECT {}1", "(".repeat(10_000))
    ));
}

#[test]
fn numbers_in_a_line_are_read_as_bash_reads_them() {
    let huge = "99999999999999999999";
    for (written, words) in [
        ("key{08..10}".into(), json!(["key08", "key09", "key10"])),
        ("a{-01..1}".into(), json!(["a-01", "a000", "a001"])),
        ("{1..003}".into(), json!(["001", "002", "003"])),
        (format!("{{1..{huge}}}"), json!([format!("{{1..{huge}}}")])),
        (format!("{huge}>a"), json!([huge])),
    ] {
        let found = arguments("shell", format!("cat {written}"));
        let run = found.iter().find(|it| it["program"] == "cat").unwrap();
        assert_eq!(run["words"], words);
    }
}

#[test]
fn commands_are_found_after_wide_letters_and_in_nested_subshells() {
    for line in ["echo $(echo é日本) $(ls)", "( (ls) )", "[[ -f a ]] |& ls"] {
        assert!(is_understood("shell", line), "{line}");
        let found = arguments("shell", line);
        assert!(found.iter().any(|it| it["program"] == "ls"), "{line}");
    }
}

#[test]
fn sql_that_would_take_gigabytes_is_not_understood() {
    let sum = format!("SELECT 1{}", "+1".repeat(500_000));
    assert!(!is_understood("postgres", &sum));
}

#[test]
fn a_stray_end_does_not_hide_the_rest_of_a_query() {
    for dialect in ["postgres", "mysql", "sqlite"] {
        for (sql, word) in [
            ("SELECT 1 END; DELETE FROM t", "delete"),
            ("SELECT secret END FROM hidden", "hidden"),
        ] {
            let found = Value::from(arguments(dialect, sql)).to_string();
            let is_seen = found.contains(word) || !is_understood(dialect, sql);
            assert!(is_seen, "{dialect}: {found}");
        }
        assert!(is_understood(
            dialect,
            "SELECT CASE WHEN a THEN 1 END; -- a"
        ));
    }
}

#[test]
fn large_honest_input_is_understood() {
    let script = "const a = `${b}` + $(c) + {d: (1)};\n".repeat(1500);
    assert!(is_understood(
        "shell",
        &format!("cat > a.js <<'EOF'\n{script}EOF")
    ));
    assert!(is_understood("shell", &"touch a && ls\n".repeat(1000)));
    assert!(is_understood(
        "postgres",
        &format!("SELECT 1{}", " + 1".repeat(20_000))
    ));
}

fn fragments(of: &'static str) -> impl Strategy<Value = String> {
    let fragments = prop::sample::select(of.split('·').collect::<Vec<_>>());
    prop::collection::vec(fragments, 0..14).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    /// Whatever comes before it, a command on a line of its own is seen or the line is refused.
    /// The fragments cannot open a here-document, and any quote that they open stays open.
    #[test]
    fn nothing_hides_a_later_command(before in fragments(
        " · ·a·é·echo ·sed ·awk ·find ·'·\"·`·$·$(·${·$((·(·)·{·}·[[ · ]]·;·&&·|·#·\\a·\\\\·\n·=·*·~·-·>·,·..",
    )) {
        let found = actions("shell", format!("{before}\n\ncat /secret"));
        let is_seen = |it: &Action| it.kind == ActionKind::Read && it.arguments["path"] == "/secret";
        prop_assert!(found.iter().any(|it| is_seen(it) || not_understood(it).is_some()));
    }

    #[test]
    fn any_patch_gives_an_action(text in fragments(
        "*** Begin Patch·*** Add File: ·*** ·--- ·+++ ·diff --git ·/dev/null·a/·é·\n·\n·\r· ·\t",
    )) {
        prop_assert!(!actions("patch", text).is_empty());
    }

    #[test]
    fn any_sql_gives_an_action(text in fragments(
        "SELECT ·1 ·FROM ·t ·WITH ·AS ·TABLE ·(·)·'·\"·;·--·/*·*/·\\·é·,",
    )) {
        prop_assert!(!actions("postgres", text).is_empty());
    }
}
