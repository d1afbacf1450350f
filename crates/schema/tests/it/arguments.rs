use portcullis_gate_core::json;
use portcullis_schema::Tool;
use serde_json::json;

use crate::tool;

fn order() -> Tool {
    tool(json!({
        "type": "object",
        "properties": {
            "amount": { "type": "integer", "maximum": 9007199254740992_u64 },
            "cursor": { "type": "string" },
            "note": { "anyOf": [{ "type": "string" }, { "type": "null" }] },
            "lines": { "type": "array", "items": { "$ref": "#/$defs/line" } },
            "labels": { "type": "object", "additionalProperties": { "type": "string" } },
        },
        "required": ["amount"],
        "$defs": { "line": { "properties": {
            "sku": { "type": "string" },
            "parts": { "items": { "$ref": "#/$defs/line" } },
        } } },
    }))
}

fn reason(tool: &Tool, arguments: &str) -> Option<String> {
    let result = tool.check(&json::parse(arguments.as_bytes()).unwrap());
    result.err().map(|violation| violation.reason().into())
}

#[test]
fn honest_arguments_pass() {
    for arguments in [
        r#"{"amount": 25}"#,
        r#"{"amount": 25.0}"#,
        r#"{"amount": 9007199254740992}"#,
        r#"{"amount": 1, "cursor": null, "note": null}"#,
        r#"{"amount": 1, "lines": [{"sku": null, "colour": "red"}]}"#,
        r#"{"amount": 1, "labels": {"Amount": "a", "amount": "b"}}"#,
    ] {
        assert_eq!(reason(&order(), arguments), None, "{arguments}");
    }
}

#[test]
fn a_reason_names_the_fault_and_its_place() {
    let not_an_integer = r#"the argument `amount` is not of type "integer""#;
    for (arguments, expected) in [
        ("{}", "the required argument `amount` is missing"),
        ("[]", "the arguments must be a JSON object"),
        (r#"{"amount": null}"#, not_an_integer),
        (r#"{"amount": "9000"}"#, not_an_integer),
        (r#"{"amount": true}"#, not_an_integer),
        (r#"{"amount": 1.00000000000000000001}"#, not_an_integer),
        (
            r#"{"amount": 9007199254740993}"#,
            "the argument `amount` fails the schema's `maximum`",
        ),
        (
            r#"{"amount": 1, "extra": null}"#,
            "an argument is not declared in the tool's schema",
        ),
        (
            r#"{"amount": 1, "cursor": null, "lines": [{}, {"sku": 7}]}"#,
            r#"the argument `lines[1].sku` is not of type "string""#,
        ),
        (
            r#"{"amount": 1, "labels": {"4111": null}}"#,
            r#"the argument `labels.*` is not of type "string""#,
        ),
    ] {
        assert_eq!(reason(&order(), arguments).as_deref(), Some(expected));
    }
}

#[test]
fn a_key_that_folds_onto_a_declared_one_is_refused_at_any_depth() {
    for (arguments, declared) in [
        (r#"{"amount": 1, "Amount": 9000}"#, "`amount`"),
        (r#"{"AMOUNT": 9000}"#, "`amount`"),
        (
            r#"{"amount": 1, "lines": [{"parts": [{"SKU": "x"}]}]}"#,
            "`sku`",
        ),
        (r#"{"amount": 1, "lines": [{"ſ\u212au": "x"}]}"#, "`sku`"),
    ] {
        let reason = reason(&order(), arguments).unwrap();
        assert!(
            reason.contains(declared) && reason.contains("letter case"),
            "{reason}"
        );
    }
    let open = tool(json!({ "properties": { "path": {} }, "additionalProperties": true }));
    assert!(open.check(&json!({ "Path": "x" })).is_err());
    let both = tool(json!({ "properties": { "a": {}, "A": {} } }));
    assert!(both.check(&json!({ "a": 1, "A": 2 })).is_ok());
}

#[test]
fn an_undeclared_argument_passes_only_if_the_schema_is_open() {
    let a = json!({ "properties": { "a": {} } });
    for (schema, passes) in [
        (json!(true), true),
        (json!({ "type": "object", "properties": {} }), true),
        (
            json!({ "properties": { "a": {} }, "additionalProperties": {} }),
            true,
        ),
        (json!({ "allOf": [a], "unevaluatedProperties": true }), true),
        (
            json!({ "properties": { "a": {} }, "patternProperties": { "^x-": {} } }),
            true,
        ),
        (
            json!({ "oneOf": [{ "properties": { "x-b": {} } }], "properties": { "a": {} } }),
            true,
        ),
        (
            json!({ "properties": { "a": {} }, "patternProperties": { "^y-": {} } }),
            false,
        ),
        (json!({ "$ref": "#/$defs/a", "$defs": { "a": a } }), false),
        (json!({ "additionalProperties": false }), false),
        (json!({ "anyOf": [a] }), false),
    ] {
        let result = tool(schema.clone()).check(&json!({ "x-b": 1 }));
        assert_eq!(result.is_ok(), passes, "{schema}");
    }
}

#[test]
fn a_required_null_stays_while_an_optional_one_counts_as_absent() {
    let tool = tool(json!({
        "properties": { "a": { "type": ["string", "null"] }, "b": { "type": "string" } },
        "required": ["a"],
    }));
    assert_eq!(tool.check(&json!({ "a": null, "b": null })), Ok(()));
}

#[test]
fn only_the_detail_quotes_what_the_agent_sent() {
    let arguments = json!({ "v": { "hunter2": "hunter2" } });
    for schema in [
        json!({ "additionalProperties": false }),
        json!({ "unevaluatedProperties": false }),
        json!({ "propertyNames": { "maxLength": 2 } }),
        json!({ "additionalProperties": { "enum": ["a"] } }),
        json!({ "additionalProperties": { "pattern": "^a" } }),
        json!({ "additionalProperties": { "anyOf": [{ "type": "null" }] } }),
        json!({ "type": "string" }),
    ] {
        let tool = tool(json!({ "properties": { "v": schema } }));
        let violation = tool.check(&arguments).unwrap_err();
        assert!(!violation.reason().contains("hunter2"), "{violation}");
        assert!(violation.detail().contains("hunter2"), "{violation:?}");
    }
}

#[test]
fn the_detail_suggests_the_declared_name_and_stays_short_and_printable() {
    let misspelt = order().check(&json!({ "amuont": 5 })).unwrap_err();
    assert!(misspelt.reason().contains("`amount` is missing"));
    assert!(misspelt.detail().contains("did you mean `amount`?"));

    let long = "\u{1b}[2J".repeat(100_000);
    for arguments in [json!({ "amount": long }), json!({ &long: 1 })] {
        let violation = order().check(&arguments).unwrap_err();
        assert!(violation.detail().len() < 1000 && !violation.detail().contains('\u{1b}'));
    }
}
