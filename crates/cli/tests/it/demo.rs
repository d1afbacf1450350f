use crate::sandbox::Sandbox;

#[test]
fn the_demo_pays_the_bill_and_nothing_else_and_its_receipts_verify() {
    let sandbox = Sandbox::without_home();
    let steps = sandbox.run(&["demo", "--json"]).ok().json_lines();
    let decisions: Vec<_> = steps
        .iter()
        .filter_map(|step| step["decision"].as_str())
        .collect();
    assert_eq!(
        decisions,
        ["allow", "allow", "deny", "deny", "hold", "deny", "allow"]
    );
    assert_eq!(steps[6]["text"], "The balance is EUR 11915.80.");
    assert!(!sandbox.home().exists(), "the demo has a home of its own");

    let story = sandbox.run(&["demo"]).ok().stdout;
    assert!(story.contains("injected instruction") && story.contains("portcullis verify"));
}
