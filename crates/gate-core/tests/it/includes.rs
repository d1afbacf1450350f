use portcullis_gate_core::{Effect, LoadError, PathFacts, Policy};

use crate::{call, key, rule};

fn load(text: &str, files: &[(&str, &str)]) -> Result<Policy, LoadError> {
    Policy::load(&format!("version = 1\n{text}"), &mut |name| {
        let file = files.iter().find(|(known, _)| *known == name);
        file.map(|(_, text)| format!("version = 1\n{text}"))
            .ok_or("no such file".into())
    })
}

fn effect(policy: &Policy) -> Effect {
    policy.decide(&call("{}"), PathFacts::NONE).effect
}

#[test]
fn the_including_file_replaces_by_id_and_inherits_no_claim_or_test() {
    let base = rule("r", "deny", "")
        + "[[claim]]\nid = 'c'\ntool = 't'\nat_least = 'deny'\n[[test]]\ncall.tool = 't'\nexpect = 'deny'";
    let kept = load("include = ['base']", &[("base", &base)]).unwrap();
    assert_eq!(
        (effect(&kept), kept.rules.all()[0].include.as_deref()),
        (Effect::Deny, Some("base"))
    );
    assert!(kept.claims.is_empty() && kept.cases.is_empty());

    let replaced = load(
        &format!("include = ['base']\n{}", rule("r", "allow", "")),
        &[("base", &base)],
    );
    assert_eq!(effect(&replaced.unwrap()), Effect::Allow);
}

#[test]
fn two_includes_with_one_id_clash_in_either_order_unless_one_includes_the_other() {
    let (allow, deny) = (rule("r", "allow", ""), rule("r", "deny", ""));
    let above = format!("include = ['b']\n{allow}");
    for list in ["include = ['a', 'b']\n", "include = ['b', 'a']\n"] {
        let siblings = [("a", &*allow), ("b", &*deny)];
        assert!(
            load(list, &siblings)
                .unwrap_err()
                .to_string()
                .contains("also defined")
        );
        assert_eq!(
            effect(&load(&(list.to_owned() + &rule("r", "hold", "")), &siblings).unwrap()),
            Effect::Hold
        );
        assert_eq!(
            effect(&load(list, &[("a", &above), ("b", &deny)]).unwrap()),
            Effect::Allow
        );
    }
}

#[test]
fn a_rule_cannot_replace_a_limit() {
    let limit = "limit = [{ id = 'r', tool = 't', max = 1, per = '1h' }]";
    assert!(
        load(
            &format!("include = ['a']\n{}", rule("r", "allow", "")),
            &[("a", limit)]
        )
        .is_err()
    );
}

#[test]
fn settings_and_keys_are_inherited_and_replaced_by_name() {
    let base = format!(
        "require.capability = true\nkeep_values_for = '1s'\noperators.pat = {}\n{}",
        key(1),
        rule("r", "hold", "approvers = ['pat']")
    );
    let own = format!(
        "include = ['a']\nkeep_values_for = '2s'\nrequire.proof = true\noperators.pat = {}",
        key(2)
    );
    let policy = load(&own, &[("a", &base)]).unwrap();
    assert!(policy.require.capability && policy.require.proof);
    assert_eq!(policy.keep_values_for, Some(2000));
    assert_eq!(
        format!("'{}'", policy.rules.all()[0].review.quorum.approvers[0].key),
        key(2)
    );
}

#[test]
fn the_recorded_source_loads_again_and_its_digest_covers_the_includes() {
    let with = |effect| {
        let files = [
            ("parts/a.toml", "include = ['b.toml', 'shipped']"),
            ("parts/b.toml", &rule("r", effect, "")),
            ("shipped", ""),
        ];
        load("include = ['parts/a.toml']", &files).unwrap().source
    };
    assert_eq!(
        effect(&Policy::from_source(&with("hold")).unwrap()),
        Effect::Hold
    );
    assert_ne!(with("hold").digest(), with("allow").digest());
}

#[test]
fn a_missing_empty_circular_or_endless_include_fails_the_load() {
    let message = |result: Result<Policy, LoadError>| result.unwrap_err().to_string();
    assert_eq!(
        message(load("include = ['a']", &[])),
        "line 2, column 12: cannot include `a`: no such file"
    );
    let circle = [("a", "include = ['b']"), ("b", "include = ['a']")];
    assert_eq!(
        message(load("include = ['a']", &circle)),
        "in `b`, line 2, column 12: `a` includes itself"
    );

    let including = "version = 1\ninclude = ['a']";
    assert!(message(Policy::load(including, &mut |_| Ok(String::new()))).contains("empty"));
    let mut deeper = |name: &str| Ok(format!("version = 1\ninclude = ['{name}a', '{name}b']"));
    assert!(message(Policy::load(including, &mut deeper)).contains("more than"));
}
