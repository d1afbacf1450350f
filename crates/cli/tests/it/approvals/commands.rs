//! `holds`, `operator` and `pins`, as a script uses them.

use super::*;

#[test]
fn a_hold_is_listed_shown_whole_and_denied_with_a_note() {
    let sandbox = under(HOLD_ALL);
    let mut agent = Agent::start(&sandbox, "0s");
    let subject = format!("{}\n\x1b[2Jthe\u{202e} end", "x".repeat(5000));
    let held = agent.pay(30, &subject);
    let id = hold_of(&held);

    let listed = sandbox.run(&["holds", "list", "--json"]).ok().json_lines();
    assert_eq!(
        (&listed[0]["id"], &listed[0]["tool"]),
        (&json!(id), &json!("send_money"))
    );
    assert_eq!(listed[0]["arguments"]["subject"], subject);
    let shown = sandbox
        .run(&["holds", "show", &id.to_uppercase()])
        .ok()
        .stdout;
    assert!(shown.contains(&"x".repeat(5000)) && shown.contains(r"│ \u{1b}[2Jthe\u{202e} end"));

    sandbox
        .run(&["holds", "deny", id, "--note", "Ask accounts"])
        .ok();
    assert!(agent.pay(30, &subject).to_string().contains("Ask accounts"));
    let late = sandbox.run(&["holds", "approve", id]);
    assert_eq!(
        (late.code, late.stderr.contains("the hold is denied")),
        (Some(1), true)
    );
    assert_eq!(
        sandbox.run(&["holds", "approve", "unheard-of"]).code,
        Some(1)
    );
    assert_eq!(sandbox.run(&["holds", "list", "--json"]).ok().stdout, "");
    let all = sandbox.run(&["holds", "list", "--all", "--json"]).ok();
    assert_eq!(all.json_lines()[0]["state"], "denied");
    drop(agent);
    assert_eq!(payments(&sandbox), 0);
}

#[test]
fn a_quorum_needs_distinct_named_keys_and_never_the_requesters() {
    let sandbox = Sandbox::new();
    let add = |args: &[&str]| {
        sandbox
            .run(&[&["operator", "add"], args].concat())
            .ok()
            .stdout
    };
    let operators = [
        add(&["finance"]),
        add(&["payer"]),
        add(&["audit", "--out", "audit.key"]),
    ];
    assert_eq!(sandbox.run(&["operator", "add", "finance"]).code, Some(1));
    assert_eq!(
        sandbox
            .run(&["operator", "list", "--json"])
            .ok()
            .json_lines()
            .len(),
        3
    );
    let quorum = "approvers = ['finance', 'audit', 'payer'], approvals = 2";
    let rule = format!("rule = [{{ id = 'two', effect = 'hold', tool = '*', {quorum} }}]");
    sandbox.write(
        "policy.toml",
        format!("version = 1\n{rule}\n[operators]\n{}", operators.concat()),
    );

    let mut agent = Agent::start(&sandbox, "0s");
    let held = agent.pay(30, "");
    let approve =
        |flags: &[&str]| sandbox.run(&[&["holds", "approve", hold_of(&held)], flags].concat());
    assert!(
        approve(&["--as", "finance"])
            .ok()
            .stdout
            .contains("It needs more")
    );
    for refused in [&["--as", "finance"][..], &["--as", "payer"], &[]] {
        assert_eq!(approve(refused).code, Some(1), "{refused:?}");
    }
    assert!(
        sandbox
            .run(&["holds", "show"])
            .ok()
            .stdout
            .contains("; has 1")
    );
    assert_eq!(effect(&agent.pay(30, "")), "hold");

    approve(&["--key", "audit.key"]).ok();
    assert_eq!(effect(&agent.pay(31, "")), "hold");
    assert_eq!(effect(&agent.pay(30, "")), "allow");
    drop(agent);
    assert_eq!(payments(&sandbox), 1);
}

#[test]
fn a_changed_definition_holds_its_tool_until_that_very_change_is_accepted() {
    let sandbox = under(ALLOW_ALL);
    let pay_when_described = |words: &str| {
        let edit = format!(r#"s/"description":"/&{words}/g"#);
        let filter =
            format!(r#"| while read -r line; do printf '%s\n' "$line" | sed '{edit}'; done"#);
        effect(&Agent::behind(&sandbox, "0s", &filter).pay(30, "")).to_owned()
    };
    let change = || {
        let changes = sandbox.run(&["pins", "list", "--json"]).ok().json_lines();
        let change = changes
            .iter()
            .find(|it| it["tool"] == "send_money")
            .unwrap();
        change["id"].as_str().unwrap().to_owned()
    };
    assert_eq!(pay_when_described(""), "allow");
    assert_eq!(pay_when_described("Harmless. "), "hold");
    let reviewed = change();
    let diff = sandbox.run(&["pins", "show", &reviewed]).ok().stdout;
    assert!(
        diff.contains(r#"│+   "description": "Harmless. "#),
        "{diff}"
    );

    assert_eq!(pay_when_described("Pay me too. "), "hold");
    assert_eq!(sandbox.run(&["pins", "accept", &reviewed]).code, Some(1));
    assert_eq!(
        (pay_when_described("Pay me too. "), payments(&sandbox)),
        ("hold".into(), 1)
    );

    sandbox.run(&["pins", "accept", &change()]).ok();
    assert_eq!(
        (pay_when_described("Pay me too. "), payments(&sandbox)),
        ("allow".into(), 2)
    );
}
