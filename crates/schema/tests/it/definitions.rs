use portcullis_schema::{Catalogue, Tool, Unusable};
use serde_json::{Map, Value, json};

use crate::tool;

const ECHO: &str = r#"{"name": "echo", "inputSchema": {"type": "object"}}"#;
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

#[test]
fn a_listing_is_read_in_each_of_its_forms() {
    for text in [
        format!("[{ECHO}]"),
        format!("\u{feff}\r\n{{\"tools\": [{ECHO}], \"nextCursor\": \"2\"}}\r\n"),
        format!(r#"{{"jsonrpc": "2.0", "id": 1, "result": {{"tools": [{ECHO}, 7, {{}}]}}}}"#),
    ] {
        let catalogue = Catalogue::parse(&text).unwrap();
        assert_eq!(catalogue.get("echo").unwrap().definition(), ECHO);
        assert_eq!(catalogue.tools().len(), 1);
        assert!(catalogue.get("Echo").is_none());
    }
    for text in ["", "{}", r#"{"tools": {}}"#, r#"{"error": {}}"#, "[{"] {
        assert!(Catalogue::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_faulty_definition_disables_its_own_tool_alone() {
    for definitions in [
        r#"{"name": "bad"}"#,
        r#"{"name": "bad", "inputSchema": null}"#,
        r#"{"name": "bad", "inputSchema": {"type": "thing"}}"#,
        r#"{"name": "bad", "inputSchema": {}, "inputSchema": false}"#,
        r#"{"name": "bad", "inputSchema": {"pattern": "("}}"#,
        r#"{"name": "bad", "inputSchema": {"$schema": "urn:unknown"}}"#,
        r#"{"name": "bad", "inputSchema": {"$ref": "https://schemas.invalid/a.json"}}"#,
        r#"{"name": "bad", "inputSchema": {}}, {"name": "bad", "inputSchema": true}"#,
    ] {
        let catalogue = Catalogue::parse(&format!("[{ECHO}, {definitions}, {ECHO}]")).unwrap();
        assert_eq!(catalogue.get("echo").unwrap().check(&json!({})), Ok(()));
        let bad = catalogue.get("bad").unwrap();
        for bad in [&bad, &Tool::parse(bad.definition()).unwrap()] {
            let violation = bad.check(&json!({})).unwrap_err();
            assert!(violation.reason().contains("disabled"), "{definitions}");
        }
    }
}

#[test]
fn a_reference_to_a_file_is_not_followed() {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("anything.json");
    std::fs::write(&path, "true").unwrap();
    let tool = tool(json!({ "$ref": format!("file://{}", path.display()) }));
    assert!(matches!(tool.schema(), Err(Unusable::Invalid(_))));
}

#[test]
fn the_digest_follows_content_and_not_layout() {
    let digest = |text: &str| Tool::parse(text).unwrap().digest();
    let reordered = r#"{"inputSchema":{"type":"object"},"name":"\u0065cho"}"#;
    assert_eq!(digest(ECHO), digest(reordered));
    let described = ECHO.replace("\"name\"", "\"description\": \"Also…\", \"name\"");
    assert_ne!(digest(ECHO), digest(&described));
}

#[test]
fn the_declared_dialect_is_honoured() {
    let pair =
        |keyword: &str| json!({ "properties": { "p": { keyword: [{ "type": "string" }] } } });
    let mut old = pair("items");
    old["$schema"] = DRAFT_7.into();
    for tool in [tool(old), tool(pair("prefixItems"))] {
        assert!(tool.check(&json!({ "p": ["a", 1] })).is_ok());
        assert!(tool.check(&json!({ "p": [1] })).is_err());
    }
}

#[test]
fn boolean_schemas_look_aheads_and_loose_formats_work() {
    let tool = tool(json!({ "$schema": DRAFT_7, "properties": {
        "x": true,
        "name": { "pattern": "^(?!\\.)[a-z.]+$" },
        "link": { "format": "uri" },
    } }));
    assert!(
        tool.check(&json!({ "x": 1, "name": "a.b", "link": "a b" }))
            .is_ok()
    );
    assert!(tool.check(&json!({ "name": ".b" })).is_err());
}

#[test]
fn a_pattern_that_backtracks_without_end_refuses_even_when_negated() {
    let runaway = json!({ "pattern": "^((?=a)a*)*\\1b" });
    for schema in [json!({ "not": runaway }), runaway] {
        let tool = tool(json!({ "properties": { "s": schema } }));
        assert!(tool.check(&json!({ "s": "a".repeat(60) })).is_err());
    }
}

#[test]
fn an_oversized_schema_is_refused() {
    let patterns: Vec<_> = (0..300)
        .map(|n| json!({ "pattern": n.to_string() }))
        .collect();
    for schema in [
        json!({ "anyOf": patterns }),
        json!({ "anyOf": vec![json!({}); 50_001] }),
        json!({ "description": "a".repeat(5 << 20) }),
    ] {
        assert_eq!(tool(schema).schema().err(), Some(&Unusable::TooLarge));
    }
}

fn linked(length: usize, link: impl Fn(Value) -> Value) -> Tool {
    let to = |n: usize| json!({ "$ref": format!("#/$defs/{n}") });
    let mut definitions: Map<_, _> = (0..length)
        .map(|n| (n.to_string(), link(to(n + 1))))
        .collect();
    definitions.insert(length.to_string(), json!({ "required": ["a"] }));
    tool(json!({ "$ref": "#/$defs/0", "$defs": definitions }))
}

#[test]
fn references_that_multiply_at_each_step_are_checked_promptly() {
    for keyword in ["allOf", "anyOf"] {
        let multiplying = linked(15, |next| json!({ keyword: vec![next; 10] }));
        assert!(multiplying.check(&json!({ "a": 1 })).is_ok());
        assert!(multiplying.check(&json!({})).is_err());
    }
}

#[test]
fn a_deep_value_under_a_recursive_choice_is_refused_promptly() {
    let branch = |kind: &str| json!({ "type": "object", "properties": { "kind": { "const": kind }, "a": { "$ref": "#" } } });
    let tree = tool(json!({ "anyOf": [branch("and"), branch("or")] }));
    let nested = |leaf: Value| (0..90).fold(leaf, |inner, _| json!({ "a": inner }));
    assert!(tree.check(&nested(json!({}))).is_ok());
    assert!(tree.check(&nested(json!(1))).is_err());
}

#[test]
fn references_that_loop_or_chain_on_one_value_disable_the_tool() {
    for tool in [
        tool(json!({ "allOf": [{ "$ref": "#" }] })),
        linked(10_000, |next| json!({ "allOf": [next] })),
        linked(10_000, |next| json!({ "not": next })),
    ] {
        assert_eq!(tool.schema().err(), Some(&Unusable::TooNested));
    }
}

#[test]
fn a_long_chain_of_nested_types_does_not_exhaust_the_stack() {
    let nested = linked(10_000, |next| json!({ "properties": { "a": next } }));
    assert_eq!(nested.check(&json!({ "a": { "a": 1 } })), Ok(()));
}

#[test]
fn the_deepest_value_under_the_most_nested_schema_does_not_exhaust_the_stack() {
    let member = json!({ "type": "object", "properties": { "a": { "$ref": "#" } } });
    let tool = tool((0..30).fold(
        member,
        |inner, _| json!({ "allOf": [inner, { "minProperties": 0 }] }),
    ));
    let nested = |leaf: Value| (0..99).fold(leaf, |inner, _| json!({ "a": inner }));
    assert!(tool.check(&nested(json!({}))).is_ok());
    assert!(tool.check(&nested(json!(1))).is_err());
}
