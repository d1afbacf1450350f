//! Keeps `policy.schema.json` true to the loader.

use std::collections::BTreeSet;

use serde_json::Value;

use super::file::File;
use super::{POLICY_KEYS, REQUIRE_KEYS, cases, conditions, entries, provenance};
use crate::{POLICY_SCHEMA, Policy};

#[test]
fn the_schema_has_exactly_the_loaders_keys() {
    let schema: Value = serde_json::from_str(POLICY_SCHEMA).unwrap();
    let definition = |name: &str| &schema["definitions"][name];
    for (table, known) in [
        (&schema, &[POLICY_KEYS][..]),
        (definition("rule"), entries::RULE_KEYS),
        (definition("limit"), entries::LIMIT_KEYS),
        (definition("claim"), entries::CLAIM_KEYS),
        (definition("source"), provenance::SOURCE_KEYS),
        (definition("memory"), &[provenance::MEMORY_KEYS]),
        (definition("test"), &[cases::CASE_KEYS]),
        (definition("call"), &[cases::CALL_KEYS]),
        (definition("require"), &[REQUIRE_KEYS]),
        (definition("when"), &[conditions::WHEN_KEYS]),
        (definition("tests"), &[conditions::TEST_KEYS]),
    ] {
        let described = table["properties"].as_object().unwrap().keys();
        let described: BTreeSet<_> = described.map(String::as_str).collect();
        assert_eq!(described, known.concat().into_iter().collect());
    }
}

#[test]
#[expect(
    clippy::disallowed_methods,
    reason = "the test reads the repository's policies and docs"
)]
fn the_schema_accepts_the_shipped_policies_and_the_references_examples() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = root
        .join("policies")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "toml"));
    let mut texts: Vec<_> = files
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let pages = ["docs/policy.md", "docs/provenance.md"];
    let reference = pages
        .map(|page| std::fs::read_to_string(root.join(page)).unwrap())
        .concat();
    for block in reference.split("```toml\n").skip(1) {
        let example = block
            .split("```")
            .next()
            .unwrap()
            .replace("version = 1", "");
        let example = format!("version = 1\n{example}");
        Policy::load(&example, &mut |_| Ok("version = 1".into())).unwrap();
        texts.push(example);
    }

    let validator =
        jsonschema::validator_for(&serde_json::from_str(POLICY_SCHEMA).unwrap()).unwrap();
    let as_json = |text: &str| File::parse(None, text).root().json().unwrap();
    for text in texts {
        validator.validate(&as_json(&text)).unwrap();
        if text.contains("\neffect = \"") {
            assert!(
                !validator.is_valid(&as_json(&text.replace("\neffect = \"", "\neffect = \"x")))
            );
        }
    }
}
