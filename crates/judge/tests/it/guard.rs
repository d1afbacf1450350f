//! The built-in rules on actions, under a policy that allows everything.

use portcullis_gate_core::ActionKind::{self, Read, Run, Write};
use portcullis_gate_core::Effect::{self, Allow, Deny, Hold};
use portcullis_gate_core::PathFacts;
use portcullis_judge::{Brief, Guarded, RecordedLinks};
use serde_json::{Value, json};

use crate::{ANY_ACTION, ANY_CALL, action, call, policy};

fn judged(kind: ActionKind, arguments: Value) -> Effect {
    let (policy, call) = (policy(&[ANY_CALL, ANY_ACTION], ""), call());
    let brief = Brief {
        guarded: &Guarded {
            home: vec!["/var/gate/home".into()],
            settings: vec!["/srv/conf/policy.toml".into()],
        },
        ..Brief::new(&call, &policy)
    };
    brief.assess_with(&[action(kind, arguments)]).verdict.effect
}

#[test]
fn the_home_can_be_listed_but_not_read() {
    let read = |names_only| json!({ "path": "/var/gate/home/keys", "names_only": names_only });
    assert_eq!(judged(Read, read(true)), Allow);
    assert_eq!(judged(Read, read(false)), Deny);
}

#[test]
fn changing_a_whole_folder_is_held_if_the_gate_has_files_in_it() {
    for (path, effect) in [
        ("/var/gate", Hold),
        ("/srv", Hold),
        ("/work/.claude", Hold),
        ("/var/other", Allow),
        ("/work/etc", Allow),
    ] {
        for flag in ["recursive", "delete"] {
            assert_eq!(
                judged(Write, json!({ "path": path, flag: true })),
                effect,
                "{path}"
            );
        }
        assert_eq!(judged(Write, json!({ "path": path })), Allow, "{path}");
        assert_eq!(
            judged(Read, json!({ "path": path, "recursive": true })),
            Allow,
            "{path}"
        );
    }
}

#[test]
fn only_the_gates_harmless_commands_can_be_run() {
    for (program, line, effect) in [
        ("git", "holds approve", Allow),
        ("portcullis", "check", Allow),
        ("portcullis", "--json check --policy portcullis.toml", Allow),
        ("portcullis", "merge review -- reviewer", Allow),
        ("portcullis", "holds approve", Deny),
        ("Portcullis", "--json holds approve", Deny),
        ("portcullis", "prove --sign", Deny),
        (
            "portcullis",
            "merge review -- portcullis holds approve",
            Deny,
        ),
    ] {
        let run = json!({ "program": program, "words": line.split(' ').collect::<Vec<_>>() });
        assert_eq!(judged(Run, run), effect, "{program} {line}");
    }
}

#[test]
fn a_setting_is_guarded_by_its_name_when_its_folder_is_a_link() {
    let (policy, call) = (policy(&[ANY_CALL, ANY_ACTION], ""), call());
    let mut links = RecordedLinks::default();
    links.record("/work/.claude/settings.json", Some("/mnt/a/settings.json"));
    links.record("/work/.claude/", Some("/mnt/a"));
    let brief = Brief {
        paths: PathFacts {
            links: &links,
            ..PathFacts::NONE
        },
        ..Brief::new(&call, &policy)
    };
    let write = action(Write, json!({ "path": "/work/.claude/settings.json" }));
    assert_eq!(brief.assess_with(&[write]).verdict.effect, Deny);
}
