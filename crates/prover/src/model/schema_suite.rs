//! The encoding against the JSON Schema Test Suite, in `../shared/data`. Skipped without it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jsonschema::Draft;
use serde_json::Value;

use crate::budget::Deadline;
use crate::engine::{Answer, Engine};
use crate::text::Texts;

/// The files that use what is not modelled, or refer to other documents.
const MAY_STAY_OPEN: &[&str] = &[
    "defs",
    "definitions",
    "dynamicRef",
    "not",
    "ref",
    "refRemote",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
    "vocabulary",
];

#[test]
fn the_encoding_never_contradicts_the_json_schema_suite() {
    let suite =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/json-schema-suite");
    if !suite.is_dir() {
        return eprintln!("skipped: there is no {}", suite.display());
    }
    let (mut decided, mut total) = (0, 0);
    for (folder, draft) in [
        ("draft7", Draft::Draft7),
        ("draft2020-12", Draft::Draft202012),
    ] {
        for file in fs::read_dir(suite.join(folder)).unwrap() {
            let path = file.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let groups: Vec<Value> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            for group in groups {
                for test in group["tests"].as_array().unwrap() {
                    let place = format!(
                        "{folder}/{name}: {} {}",
                        group["description"], test["description"]
                    );
                    let can_be = |valid| can_be(&group["schema"], draft, &test["data"], valid);
                    let expected = test["valid"] == true;
                    assert!(can_be(expected), "{place}");
                    let is_decided = !can_be(!expected);
                    assert!(is_decided || MAY_STAY_OPEN.contains(&name), "open: {place}");
                    decided += usize::from(is_decided);
                    total += 1;
                }
            }
        }
    }
    eprintln!("{decided} of {total} decided, and none contradicted");
}

/// Whether the encoding leaves room for `instance` to be valid, or to be invalid.
fn can_be(schema: &Value, draft: Draft, instance: &Value, valid: bool) -> bool {
    let mut engine = Engine {
        shapes: Default::default(),
        texts: Texts::new(Default::default()),
    };
    let accepted = super::schema::accepted(&mut engine, schema, draft);
    let parts = [accepted.signed(valid), engine.shapes.equals(instance)];
    let goal = engine.shapes.all(parts);
    let deadline = Deadline::after(Duration::from_secs(600));
    !matches!(
        engine.find(goal, deadline, &mut |_| true),
        Ok(Answer::Impossible(_))
    )
}
