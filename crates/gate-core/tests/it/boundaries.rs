//! Where a link or a quotation ends. A wrong end hides a link, or trusts what nobody named.

use portcullis_gate_core::provenance::{FieldPath, Mention, Take};

#[test]
fn a_link_is_neither_cut_to_a_trusted_start_nor_run_into_the_next() {
    for (text, links) in [
        ("a.example/x_(y)_z", &["a.example/x_(y)_z"][..]),
        (
            "(a.example/x_(y))b.example",
            &["a.example/x_(y)", "b.example"],
        ),
        ("https://a.example(b.example)", &["a.example", "b.example"]),
        ("a.example/~ann", &["a.example/~ann"]),
        ("~~a.example/x~~b.example", &["a.example/x~", "b.example"]),
        ("@a.example", &["a.example"]),
        ("u@a.example,b.example", &["b.example"]),
        ("例え.テスト", &["例え.テスト"]),
        ("a。COM", &["a。com"]),
    ] {
        let expected: Vec<_> = links.iter().map(|it| format!("https://{it}")).collect();
        assert_eq!(Mention::Link.find(text), expected, "{text}");
    }
}

#[test]
fn a_target_that_starts_oddly_is_found_whole() {
    assert_eq!(Mention::Link.find("[a]((x"), ["https://(x"]);
}

#[test]
fn only_a_bare_host_is_also_trusted_with_a_final_slash() {
    for value in ["https://a.example/x", "u@a.example"] {
        assert!(
            Take::Whole.of(value).iter().all(|it| it == value),
            "{value}"
        );
    }
}

#[test]
fn an_apostrophe_or_an_inner_quote_makes_no_value() {
    for (text, values) in [
        ("say 'it's here'", &["it's here"][..]),
        ("Bob's file and the boys' toys", &[]),
        (r#"say "a 'b' c""#, &["a 'b' c"]),
    ] {
        assert_eq!(Take::Quoted.of(text), values, "{text}");
    }
    assert_eq!(Take::Identifiers.of("pay (“GB29NW”)"), ["GB29NW"]);
}

#[test]
fn a_field_has_no_blank_step_and_no_partial_wildcard() {
    for path in ["a..b", "to*"] {
        assert!(path.parse::<FieldPath>().is_err(), "{path}");
    }
}
