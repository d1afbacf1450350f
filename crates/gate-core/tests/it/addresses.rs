use portcullis_gate_core::{Effect, PathFacts};

use crate::{F, T, U, call, check, check_texts, policy, rule};

const NONE: PathFacts<'_> = PathFacts::NONE;

#[test]
fn a_host_matches_by_whole_labels() {
    check_texts(
        "host = ['Example.test.']",
        NONE,
        &[
            ("https://example.test/a?b=c@d#e", T),
            ("HTTP://EXAMPLE.TEST.:8080", T),
            ("https://notexample.test/", F),
            ("https://a.example.test/", F),
            ("https://example.test.other.test/", F),
            ("https://other.test/example.test", F),
            ("https://other.test#@example.test", F),
        ],
    );
    check_texts(
        "host = ['*.example.test']",
        NONE,
        &[
            ("https://a.b.example.test", T),
            ("https://example.test", F),
            ("https://aexample.test", F),
        ],
    );
    check_texts(
        "host = ['bücher.test']",
        NONE,
        &[
            ("https://xn--bcher-kva.test", T),
            ("https://BÜCHER.test", T),
        ],
    );
}

#[test]
fn scheme_and_port_count_where_the_pattern_has_them() {
    check_texts(
        "host = ['https://example.test:443']",
        NONE,
        &[
            ("https://example.test", T),
            ("http://example.test:443", F),
            ("https://example.test:8443", F),
        ],
    );
    check_texts(
        "host = ['example.test']",
        NONE,
        &[("ftp://example.test", U), ("file://example.test/etc", U)],
    );
}

#[test]
fn a_url_that_parsers_read_differently_is_unknown() {
    let unknown = [
        r"https://a.example.test\@b.test/",
        "https://example.test@b.test/",
        "https://u:p@example.test/",
        "https://exam\tple.test/",
        " https://example.test/",
        "https://example.test/\n",
        r"https://example.test/a\b",
        "https://example.test/a b",
        "https://example.test/\u{1}",
        "https:example.test",
        "https:///example.test",
        "//example.test",
        "example.test",
        "https://%65xample.test/",
        "https://example.test../",
        "https://ｅxample.test/",
        "https://example。test/",
        "https://faß.test/",
        "http://2130706433/",
        "http://0x7f.0.0.1/",
        "http://127.1/",
        "http://0177.0.0.1/",
    ];
    check_texts("host = ['*']", NONE, &unknown.map(|url| (url, U)));
}

#[test]
fn an_address_matches_in_each_of_its_plain_forms() {
    check_texts(
        "host = ['127.0.0.1', '[::1]']",
        NONE,
        &[
            ("http://[::ffff:127.0.0.1]/", T),
            ("http://[0:0::1]:80/", T),
            ("http://127.0.0.2/", F),
        ],
    );
    check_texts(
        "cidr = ['10.0.0.0/8', 'fc00::/7', '192.0.2.1']",
        NONE,
        &[
            ("10.1.2.3", T),
            ("::ffff:10.0.0.1", T),
            ("fd00::1", T),
            ("192.0.2.1", T),
            ("192.0.2.2", F),
            ("010.0.0.1", U),
            ("10.1", U),
            ("10.0.0.0/8", U),
            ("localhost", U),
        ],
    );
}

#[test]
fn every_mailbox_must_be_in_a_listed_domain() {
    check_texts(
        "email_domain = ['example.com']",
        NONE,
        &[
            ("Pat <A@EXAMPLE.COM>", T),
            ("\"Doe, Pat\" <a+b@example.com>, c@example.com", T),
            ("a@example.com <a@example.com>", T),
            ("a@example.com, b@other.test", F),
            ("a@example.com.other.test", F),
            ("a@sub.example.com", F),
            ("a@example.com b@other.test", U),
            ("a@example.com; b@other.test", F),
            ("a@example.com\nBcc: b@other.test", U),
            ("\"b@other.test\"@example.com", U),
            ("\"a@example.com\" <b@other.test>", U),
            ("b%other.test@example.com", U),
            ("a@example.com (b@other.test)", U),
            ("a@example.com, root", U),
            ("", U),
        ],
    );
    check(
        "email_domain = ['example.com']",
        &[
            (r#"["a@example.com", "b@example.com"]"#, T),
            (r#"["a@example.com", "b@other.test"]"#, F),
            (r#"["a@example.com", 1]"#, U),
            ("[]", T),
        ],
    );
}

#[test]
fn another_recipient_cannot_lift_a_block() {
    let everything = rule("all", "allow", "");
    for rules in [
        everything.clone() + &rule("r", "deny", "args.to.email_domain = ['bad.test']"),
        everything + &rule("r", "deny", "args.to.not.email_domain = ['good.test']"),
        rule("r", "allow", "args.to.not.email_domain = ['bad.test']"),
        rule("r", "allow", "when.not.args.to.email_domain = ['bad.test']"),
    ] {
        for (to, effect) in [
            ("a@good.test", Effect::Allow),
            ("b@bad.test", Effect::Deny),
            ("a@good.test, b@bad.test", Effect::Deny),
        ] {
            let call = call(&format!(r#"{{"to": "{to}"}}"#));
            assert_eq!(
                policy(&rules).decide(&call, NONE).effect,
                effect,
                "{rules}{to}"
            );
        }
    }
}
