use portcullis_gate_core::paths::{Folders, Links, NoLinks, PathPattern, normalize};
use portcullis_gate_core::{PathFacts, Truth};

use crate::{F, T, U, check_texts};

/// Links, each with its absolute target; an empty one dangles.
struct Disk(&'static [(&'static str, &'static str)]);

impl Links for Disk {
    fn resolve(&self, absolute: &str) -> Option<String> {
        absolute
            .split('/')
            .try_fold("/".to_owned(), |folder, name| {
                let path = normalize(&format!("{folder}/{name}"));
                let link = self.0.iter().find(|(link, _)| *link == path);
                Some(link.map_or(path, |(_, target)| (*target).into())).filter(|it| !it.is_empty())
            })
    }
}

#[track_caller]
fn check_on(links: &dyn Links, tests: &str, cases: &[(&str, Truth)]) {
    let folders = &Folders {
        policy: Some("/etc/gate".into()),
        project: Some("/work/app".into()),
        home: Some("/home/pat".into()),
        base: Some("/work/app".into()),
    };
    check_texts(tests, PathFacts { links, folders }, cases);
}

#[test]
fn under_goes_by_components() {
    for root in ["/work/app", "/work/app/", "$PROJECT", "../../work/app"] {
        check_on(
            &NoLinks,
            &format!("under = ['{root}']"),
            &[
                ("/work/app", T),
                ("/work/app/", T),
                ("//work/./app/a/../b", T),
                ("notes/a.txt", T),
                ("..a", T),
                ("file:///work/app/a%20b", T),
                ("/work/app-old/key.txt", F),
                ("/work/app/../app-old/key.txt", F),
                ("..", F),
                ("/work", F),
            ],
        );
    }
}

#[test]
fn a_path_with_no_single_meaning_is_unknown() {
    let long = "a/".repeat(3000);
    let unknown = [
        "",
        "a\0b",
        " /etc/passwd",
        "a\n",
        "~/a",
        "~root/a",
        "$HOME/a",
        "${HOME}/a",
        "s3://bucket/a",
        "file:///work/app/%2e%2e/a",
        "file:///work/app/a?b",
        "file:///work/app/a#b",
        &long,
    ];
    check_on(
        &NoLinks,
        "under = ['$PROJECT']",
        &unknown.map(|path| (path, U)),
    );
    check_on(
        &NoLinks,
        "under = ['$PROJECT']",
        &[("./$id.tsx", T), ("routes/$id.tsx", T)],
    );
}

#[test]
fn a_start_that_is_not_known_makes_the_test_unknown() {
    check_texts(
        "under = ['/']",
        PathFacts::NONE,
        &[("/a", T), ("a", U), ("~/a", U)],
    );
    check_texts("under = ['$PROJECT']", PathFacts::NONE, &[("/a", U)]);
}

#[test]
fn a_link_out_of_the_root_does_not_pass() {
    let disk = Disk(&[
        ("/work/app/out", "/srv/data"),
        ("/work/app/in", "/work/app/src"),
        ("/work/app/gone", ""),
        ("/tmp/back", "/work/app/a"),
    ]);
    check_on(
        &disk,
        "under = ['/work/app']",
        &[
            ("in/new.txt", T),
            ("out/new.txt", F),
            ("out", U),
            ("out/../a", U),
            ("gone", U),
            ("/tmp/back", U),
        ],
    );
}

#[test]
fn a_root_that_is_a_link_admits_both_spellings() {
    let disk = Disk(&[("/work/app", "/mnt/app")]);
    check_on(
        &disk,
        "under = ['/work/app']",
        &[
            ("/work/app", T),
            ("/work/app/a", T),
            ("/mnt/app/a", T),
            ("/mnt/b", F),
        ],
    );
}

#[test]
fn a_link_does_not_hide_a_protected_name() {
    let disk = Disk(&[
        ("/work/app/notes", "/work/app/.env"),
        ("/home/pat/.ssh", "/mnt/keys"),
    ]);
    check_on(
        &disk,
        "glob = ['**/.env', '**/.ssh/*']",
        &[("notes", U), ("/home/pat/.ssh/id", U), ("a", F)],
    );
}

#[test]
fn another_case_or_unicode_form_is_neither_allowed_nor_cleared() {
    check_on(
        &NoLinks,
        "glob = ['**/.env']",
        &[(".env", T), (".ENV", U), (".envrc", F)],
    );
    check_on(
        &NoLinks,
        "under = ['/caf\u{e9}']",
        &[("/caf\u{e9}/a", T), ("/cafe\u{301}/a", U), ("/cafe/a", F)],
    );
}

#[test]
fn globs() {
    check_on(
        &NoLinks,
        "glob = ['$PROJECT/*.{md,t?t}']",
        &[("a.md", T), (".a.txt", T), ("docs/a.md", F), ("a.mdx", F)],
    );
    check_on(
        &NoLinks,
        "glob = ['~/**/keys/**']",
        &[
            ("/home/pat/keys", T),
            ("/home/pat/a/b/keys/c", T),
            ("/keys/c", F),
        ],
    );
    check_on(
        &NoLinks,
        "glob = ['./data/']",
        &[("/etc/gate/data/a/b", T), ("data/a", F)],
    );
    let many = format!("glob = ['{}b']", "**/a/".repeat(30));
    check_on(&NoLinks, &many, &[(&"a/".repeat(200), F)]);
}

#[test]
fn each_pattern_of_a_list_has_its_own_root() {
    check_on(
        &NoLinks,
        "glob = ['/a/*.md', '/b/*.txt']",
        &[("/a/x.md", T), ("/b/x.txt", T), ("/a/x.txt", F)],
    );
    check_on(
        &NoLinks,
        "under = ['~', '$PROJECT']",
        &[("~/a", T), ("~", T)],
    );
}

#[test]
fn only_a_final_separator_opens_a_folder() {
    for (glob, cases) in [
        ("/a/b", [("/a/b", T), ("/a/b/c", F)]),
        ("/*/b/", [("/a/b/c", T), ("/a/c", F)]),
        ("/*//b", [("/a/b", T), ("/a/x/b", F)]),
        ("*/key", [("/etc/gate/a/key", T), ("/a/key", F)]),
    ] {
        check_on(&NoLinks, &format!("glob = ['{glob}']"), &cases);
    }
}

#[test]
fn a_link_out_of_a_folder_does_not_clear_a_glob_of_it() {
    let disk = Disk(&[("/data/out", "/srv")]);
    check_on(
        &disk,
        "glob = ['/data/']",
        &[("/data/out/a", U), ("/srv/a", F)],
    );
}

#[test]
fn syntax_that_other_globs_have_is_refused_and_not_taken_as_a_name() {
    for glob in ["/a/[bc]", "!/a/*", "/a/b**c"] {
        assert!(PathPattern::glob(glob).is_err(), "{glob}");
    }
}

#[test]
fn a_glob_has_at_most_1024_alternatives() {
    let load = |last: &str| {
        let tests = format!("args.p.glob = '/{}{last}'", "{a,b}".repeat(9));
        portcullis_gate_core::Policy::parse(&format!(
            "version = 1\n{}",
            crate::rule("r", "allow", &tests)
        ))
    };
    assert!(load("{a,b}").is_ok());
    let refusal = load("{a,b,c}").unwrap_err().to_string();
    assert!(refusal.contains("1,024"), "{refusal}");
}
