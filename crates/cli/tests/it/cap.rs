use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::check::{PAYMENTS, TOOLS, check, column, pay, with_policy};
use crate::sandbox::{Ran, Sandbox};

fn run(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.run(&line.split_whitespace().collect::<Vec<_>>())
}

/// A policy that allows 500, `root.cap` for 100 and its child `child.cap` for 10.
fn minted(flags: &str) -> Sandbox {
    let sandbox = with_policy(PAYMENTS);
    sandbox.write("tools.json", TOOLS);
    for most in ["10", "100", "9000"] {
        sandbox.write(&format!("{most}.toml"), PAYMENTS.replace("500", most));
    }
    let mint = "cap mint --policy 100.toml --agent payer --ttl 1h --out root.cap";
    run(&sandbox, &format!("{mint} {flags}")).ok();
    run(
        &sandbox,
        "cap attenuate root.cap --policy 10.toml --out child.cap",
    )
    .ok();
    sandbox
}

fn decisions(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let calls = [10, 100, 500].map(pay).concat();
    column(&check(sandbox, calls, &["--capability", file]), "decision")
}

fn reason(sandbox: &Sandbox, flags: &[&str]) -> String {
    column(&check(sandbox, pay(1), flags), "reason").remove(0)
}

#[test]
fn a_link_narrows_and_cannot_widen_and_needs_no_home() {
    let sandbox = minted("");
    run(
        &sandbox,
        "cap attenuate root.cap --policy 9000.toml --ttl 9d --out wide.cap --home none",
    )
    .ok();
    assert!(!sandbox.path("none").exists());
    assert_eq!(decisions(&sandbox, "root.cap"), ["allow", "allow", "deny"]);
    assert_eq!(decisions(&sandbox, "wide.cap"), ["allow", "allow", "deny"]);
    assert_eq!(decisions(&sandbox, "child.cap"), ["allow", "deny", "deny"]);
}

#[test]
fn revoking_a_link_revokes_its_descendants_and_spares_its_parent() {
    let sandbox = minted("");
    run(
        &sandbox,
        "cap attenuate child.cap --policy 10.toml --out grandchild.cap",
    )
    .ok();
    run(&sandbox, "cap revoke child.cap").ok();
    assert!(reason(&sandbox, &["--capability", "grandchild.cap"]).contains("revoked"));
    assert_eq!(run(&sandbox, "cap inspect grandchild.cap").code, Some(1));
    assert_eq!(decisions(&sandbox, "root.cap")[0], "allow");

    let root = column(&run(&sandbox, "cap inspect root.cap --json").ok(), "id").remove(0);
    run(&sandbox, &format!("cap revoke {root}")).ok();
    assert_eq!(decisions(&sandbox, "root.cap")[0], "deny");
}

#[test]
fn another_home_accepts_only_an_issuer_that_its_policy_pins() {
    let sandbox = minted("");
    let elsewhere = ["--capability", "root.cap", "--home", "elsewhere"];
    assert!(reason(&sandbox, &elsewhere).contains("unknown issuer"));
    let issuer = run(&sandbox, "cap issuer").ok().stdout;
    sandbox.write(
        "policy.toml",
        format!("{PAYMENTS}[issuers]\nops = '{}'", issuer.trim()),
    );
    check(&sandbox, pay(1), &elsewhere).ok();
}

#[test]
fn a_sub_agent_cannot_cut_its_own_link_off() {
    let sandbox = minted("");
    let read =
        |file| serde_json::from_slice::<Value>(&fs::read(sandbox.path(file)).unwrap()).unwrap();
    let mut cut = read("child.cap");
    cut["token"] = read("root.cap")["token"].take();
    sandbox.write("cut.cap", cut.to_string());
    assert!(reason(&sandbox, &["--capability", "cut.cap"]).contains("holder"));
}

#[test]
fn audience_depth_and_tool_definitions_bind() {
    let sandbox = minted("--audience bank --max-depth 1 --tools tools.json");
    let at = |server| {
        [
            "--capability",
            "child.cap",
            "--tools",
            "tools.json",
            "--server",
            server,
        ]
    };
    check(&sandbox, pay(1), &at("bank")).ok();
    assert!(reason(&sandbox, &at("bank2")).contains("audience"));

    sandbox.write(
        "tools.json",
        TOOLS.replace("\"name\"", "\"title\": \"New\", \"name\""),
    );
    assert!(reason(&sandbox, &at("bank")).contains("definition"));

    let deeper = run(
        &sandbox,
        "cap attenuate child.cap --policy 10.toml --out deep.cap",
    );
    assert!(deeper.stderr.contains("too deep") && !sandbox.path("deep.cap").exists());
}

#[test]
fn inspect_tells_the_chain_in_words_and_shows_no_private_key() {
    let sandbox = minted("");
    let words = run(&sandbox, "cap inspect child.cap").ok().stdout;
    for expected in [
        "for agent payer",
        "Issued by this home",
        "Link 2",
        "small: allow pay when",
        "amount is at most 10)",
    ] {
        assert!(words.contains(expected), "{words}");
    }
    let file: Value =
        serde_json::from_slice(&fs::read(sandbox.path("child.cap")).unwrap()).unwrap();
    let json = run(&sandbox, "cap inspect child.cap --json").ok().stdout;
    assert!(!(words + &json).contains(file["key"].as_str().unwrap()));
}

#[test]
fn the_file_is_private_and_replaces_nothing_but_a_capability() {
    let sandbox = minted("");
    let mode = fs::metadata(sandbox.path("root.cap"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o077, 0);
    let mint = "cap mint --policy 10.toml --agent a --ttl 1h --out";
    run(&sandbox, &format!("{mint} root.cap")).ok();
    assert_eq!(run(&sandbox, &format!("{mint} policy.toml")).code, Some(2));
    assert_eq!(
        fs::read_to_string(sandbox.path("policy.toml")).unwrap(),
        PAYMENTS
    );
}
