use portcullis_gate_core::PathFacts;

use crate::{F, T, U, call, check, policy, rule};

#[test]
fn every_test_but_present_is_unknown_of_an_absent_null_or_mistyped_value() {
    for test in [
        "equals = 'a'",
        "one_of = [1]",
        "none_of = ['a']",
        "min = 1",
        "max = 1",
        "above = 1",
        "below = 1",
        "starts_with = 'a'",
        "ends_with = 'a'",
        "contains = 'a'",
        "matches = 'a'",
        "min_length = 1",
        "max_length = 1",
        "under = ['/']",
        "glob = ['**']",
        "host = ['*']",
        "email_domain = ['*']",
        "cidr = ['::/0']",
        "every.min = 1",
        "some.min = 1",
        "fields.a.min = 1",
        "only_fields = ['a']",
    ] {
        for tests in [test.to_owned(), format!("not = {{ {test} }}")] {
            check(&tests, &[("", U), ("null", U), ("true", U)]);
        }
    }
    check(
        "present = true",
        &[("", F), ("null", F), ("false", T), ("\"\"", T)],
    );
    check("present = false", &[("", T), ("null", T), ("0", F)]);
}

#[test]
fn if_absent_speaks_only_for_an_absent_value() {
    check(
        "max = 5, if_absent = true",
        &[("", T), ("null", T), ("5", T), ("6", F), ("\"5\"", U)],
    );
    check(
        "max = 5, if_absent = false",
        &[("", F), ("5", T), ("{}", U)],
    );
}

#[test]
fn sets_compare_by_value_and_never_across_types() {
    check(
        "equals = 25",
        &[("25.0", T), ("2.5e1", T), ("26", F), ("\"25\"", U)],
    );
    check(
        "equals = 'EUR'",
        &[("\"EUR\"", T), ("\"eur\"", F), ("[\"EUR\"]", U)],
    );
    check("equals = true", &[("true", T), ("false", F), ("1", U)]);
    check(
        "equals = { a = [1] }",
        &[(r#"{"a": [1.0]}"#, T), (r#"{"a": [1], "b": 2}"#, F)],
    );
    check(
        "one_of = ['a', 2]",
        &[("\"a\"", T), ("2", T), ("\"2\"", F), ("false", U)],
    );
    check(
        "none_of = ['root']",
        &[("\"pat\"", T), ("\"root\"", F), ("[\"root\"]", U)],
    );
}

#[test]
fn an_empty_list_of_permitted_values_permits_nothing() {
    check("one_of = []", &[("\"a\"", F), ("", U)]);
    check("under = []", &[("\"/a\"", F)]);
    check("glob = []", &[("\"/a\"", F)]);
    check("host = []", &[("\"https://a.test\"", F)]);
    check("email_domain = []", &[("\"a@a.test\"", F)]);
    check("cidr = []", &[("\"10.0.0.1\"", F)]);
}

#[test]
fn numbers_are_exact_in_the_policy_and_in_the_call() {
    check(
        "min = 0.01, max = 100",
        &[
            ("0.01", T),
            ("1e2", T),
            ("-400", F),
            ("0.009999999999999999999", F),
        ],
    );
    check(
        "max = 0.3",
        &[("0.30", T), ("0.30000000000000001", F), ("\"9000\"", U)],
    );
    check(
        "above = 9007199254740992",
        &[("9007199254740993", T), ("9007199254740992.0", F)],
    );
    check(
        "below = 0.10000000000000000001",
        &[("0.1", T), ("0.10000000000000000001", F)],
    );
    check(
        "one_of = [1_000, +2, 0xff, 1e-2]",
        &[("1000", T), ("2", T), ("255", T), ("0.01", T)],
    );
    check(
        "equals = 123456789012345678901234567890",
        &[("123456789012345678901234567891", F)],
    );
}

#[test]
fn text_tests_see_the_whole_value() {
    check("starts_with = 'ab'", &[("\"abc\"", T), ("\"cab\"", F)]);
    check("ends_with = 'ab'", &[("\"cab\"", T), (r#""cab\n""#, F)]);
    check("contains = ' '", &[("\"a b\"", T), ("\"ab\"", F)]);
    check(
        "matches = 'a|b'",
        &[("\"b\"", T), ("\"ab\"", F), (r#""a\n""#, F)],
    );
    check("matches = '(?m)^a$'", &[(r#""a\nb""#, F)]);
    check("matches = '.*secret.*'", &[(r#""one\nsecret""#, T)]);
    check(
        "min_length = 2, max_length = 2",
        &[("\"é😀\"", T), ("\"a\"", F), ("\"abc\"", F), ("[1, 2]", U)],
    );
}

#[test]
fn lists_and_objects() {
    check(
        "every.max = 5",
        &[
            ("[]", T),
            ("[1, 5]", T),
            ("[null, 6]", F),
            ("[1, \"2\"]", U),
            ("1", U),
        ],
    );
    check(
        "some.max = 5",
        &[("[]", F), ("[null, 5]", T), ("[6]", F), ("[6, null]", U)],
    );
    check(
        "fields.a.max = 5",
        &[(r#"{"a": 5, "b": 9}"#, T), (r#"{"a": 6}"#, F), ("{}", U)],
    );
    check(
        "only_fields = ['a']",
        &[("{}", T), (r#"{"a": 1}"#, T), (r#"{"b": null}"#, F)],
    );
}

#[test]
fn logic_is_kleenes_in_either_order() {
    for pair in [
        "{ max = 5 }, { contains = 'a' }",
        "{ contains = 'a' }, { max = 5 }",
    ] {
        check(&format!("any_of = [{pair}]"), &[("5", T), ("6", U)]);
        check(&format!("all_of = [{pair}]"), &[("5", U), ("6", F)]);
    }
    check("not.max = 5", &[("6", T), ("5", F), ("\"6\"", U)]);
}

#[test]
fn args_only_args_and_when_must_all_pass() {
    let lines = "args.a.min = 0\nonly_args = ['a', 'b']\nwhen.any_of = [{ args.a.max = 1 }, { not.fields.b.present = false }]";
    let policy = policy(&rule("r", "allow", lines));
    for (arguments, expected) in [
        (r#"{"a": 1}"#, T),
        (r#"{"a": 2, "b": 0}"#, T),
        (r#"{"a": 2}"#, F),
        (r#"{"a": -1}"#, F),
        (r#"{"a": 1, "c": 0}"#, F),
        (r#"{"b": 0}"#, U),
    ] {
        assert_eq!(
            policy.rules.all()[0].eval((&call(arguments)).into(), PathFacts::NONE),
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn an_explanation_names_the_place_and_the_key_as_written_but_no_value() {
    for (tests, value, expected) in [
        ("min = 1, max = 5", "77", "args.v fails `max = 5`"),
        ("equals = 'a'", "\"b\"", "args.v fails `equals`"),
        ("one_of = ['a']", "\"b\"", "args.v fails `one_of`"),
        ("none_of = ['b']", "\"b\"", "args.v fails `none_of`"),
        (
            "every.fields.n.max = 5",
            r#"[{"n": 1}, {"n": 77}]"#,
            "args.v[1].n fails `max = 5`",
        ),
        (
            "max = 5",
            "\"77\"",
            "`max = 5` cannot be tested, as args.v has the wrong type (text)",
        ),
    ] {
        let policy = policy(&rule("r", "allow", &format!("args.v = {{ {tests} }}")));
        let arguments = call(&format!(r#"{{"v": {value}}}"#)).arguments;
        let findings = policy.rules.all()[0]
            .condition
            .explain(&arguments, PathFacts::NONE);
        assert_eq!(
            findings.iter().map(ToString::to_string).collect::<Vec<_>>(),
            [expected]
        );
    }
}

#[test]
fn a_tested_field_in_another_case_is_noticed_but_a_free_form_map_is_left_alone() {
    let policy = policy(&rule(
        "r",
        "deny",
        "args.files.some.fields.path.equals = 'a'",
    ));
    for (arguments, field) in [
        (r#"{"files": [], "FILES": []}"#, Some("files")),
        (r#"{"fileſ": []}"#, Some("files")),
        (r#"{"files": [{"Path": "a"}]}"#, Some("path")),
        (r#"{"files": [], "headers": {"Path": 1, "path": 2}}"#, None),
    ] {
        assert_eq!(
            policy.rules.all()[0]
                .condition
                .impersonated_field(&call(arguments).arguments),
            field
        );
    }
}

#[test]
fn rules_and_limits_read_as_sentences() {
    let rule = rule(
        "r",
        "hold",
        "args.to = { one_of = ['b', 'a'], if_absent = true }\nargs.in.every.under = ['~/x']\napprovals = 2",
    );
    let limit =
        "[[limit]]\nid = 'l'\ntool = '*'\nsum = 'n'\nmax = 5\nper = '1h'\nfor_each = 'agent'";
    assert_eq!(
        policy(&(rule + limit)).in_words(),
        [
            r#"r: hold t when every item of in is a path like ~/x/** and (to is absent or to is one of ["a", "b"]); 2 operators must approve"#,
            "l: limit *; at most a total n of 5 in 1h; for each agent",
        ]
    );
}
