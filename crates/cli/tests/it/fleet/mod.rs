//! Services that share a store, set up as the deployment page says.

use crate::sandbox::Sandbox;

/// Runs a command, whose arguments have no spaces, on one of the sandbox's homes.
fn run(sandbox: &Sandbox, home: &str, line: &str) -> crate::sandbox::Ran {
    let home = format!("../{home}");
    sandbox.run(
        &["--home", &home]
            .into_iter()
            .chain(line.split(' '))
            .collect::<Vec<_>>(),
    )
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_home_moves_to_a_fleet_and_comes_back_from_its_backup() {
    let sandbox = Sandbox::new();
    let run = |home, line: &str| run(&sandbox, home, line);
    run("first", "stop --agent rogue").ok();
    sandbox.write("key.json", run("first", "key show").ok().stdout);
    assert!(
        run("first", "fleet add second --out ../second")
            .stderr
            .contains("store move")
    );

    run(
        "first",
        &format!("store move {}", test_store::empty().unwrap()),
    )
    .ok();
    run("first", "fleet add second --out ../second").ok();
    assert!(
        run("second", "stop --agent other")
            .ok()
            .stdout
            .contains("other, rogue")
    );
    run("first", "store backup --out backup").ok();

    run(
        "restored",
        &format!("store restore backup --to {}", test_store::empty().unwrap()),
    )
    .ok();
    let gates = run("restored", "fleet list --json").ok().json_lines();
    assert_eq!(
        gates.iter().map(|gate| &gate["name"]).collect::<Vec<_>>(),
        ["first", "second"]
    );
    sandbox.write("export.jsonl", run("restored", "log export").ok().stdout);
    sandbox
        .run(&["verify", "export.jsonl", "--key", "key.json"])
        .ok();
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_late_operator_is_told_to_copy_their_key() {
    let sandbox = Sandbox::new();
    let run = |home, line: &str| run(&sandbox, home, line);
    assert_eq!(run("first", "operator add early").ok().stderr, "");
    let url = test_store::empty().unwrap();
    run("first", &format!("store move {url}")).ok();
    run("first", "fleet add second --out ../second").ok();

    let issued = run("first", "access issue --operator late --role approver").ok();
    assert!(issued.stderr.contains("Copy keys/operators/late.key"));
    run("second", "stop --as early").ok();
    let refused = run("second", "resume --as late");
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("`late`"), "{}", refused.stderr);
}
