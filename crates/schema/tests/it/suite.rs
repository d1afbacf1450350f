//! Outside data, read from `../shared/data` beside the repository and skipped when it is absent:
//! the JSON Schema Test Suite (its contributors, MIT) and the MCP reference servers' listings.

use std::fs;
use std::path::Path;

use portcullis_schema::Catalogue;
use serde_json::{Value, json};

use crate::tool;

fn texts_in(folder: &str) -> Vec<String> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let Ok(entries) = fs::read_dir(data.join(folder)) else {
        eprintln!("skipped: ../shared/data/{folder} is absent");
        return Vec::new();
    };
    let paths = entries.map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|it| it == "json"));
    files
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn every_tool_of_the_reference_servers_is_usable() {
    for listing in texts_in("tools") {
        for tool in Catalogue::parse(&listing).unwrap().tools() {
            assert_eq!(tool.schema().err(), None, "{}", tool.name());
        }
    }
}

#[test]
fn verdicts_agree_with_the_json_schema_test_suite() {
    for (folder, dialect) in [
        ("draft7", "http://json-schema.org/draft-07/schema#"),
        (
            "draft2020-12",
            "https://json-schema.org/draft/2020-12/schema",
        ),
    ] {
        for text in texts_in(&format!("json-schema-suite/{folder}")) {
            let groups: Vec<Value> = serde_json::from_str(&text).unwrap();
            groups.iter().for_each(|group| check_group(group, dialect));
        }
    }
}

fn check_group(group: &Value, dialect: &str) {
    let mut schema = group["schema"].clone();
    let needs_remote_files = schema.to_string().contains("localhost:1234");
    // As a resource of its own, the schema keeps its references when it describes one argument.
    if let Some(members) = schema.as_object_mut() {
        if dialect.contains("draft-07") && members.contains_key("$ref") {
            return;
        }
        members.entry("$id").or_insert("urn:case".into());
    }
    let tool =
        tool(json!({ "$schema": dialect, "properties": { "v": schema }, "required": ["v"] }));
    let has_own_dialect = schema["$schema"]
        .as_str()
        .is_some_and(|it| it.contains("localhost"));
    if has_own_dialect || needs_remote_files && tool.schema().is_err() {
        return;
    }
    for case in group["tests"].as_array().unwrap() {
        let verdict = tool.check(&json!({ "v": case["data"] }));
        let about = (&group["description"], &case["description"]);
        assert_eq!(verdict.is_ok(), case["valid"], "{about:?} {verdict:?}");
    }
}
