use portcullis_gate::{Gate, GateOptions, Home, PolicyFile, Proposal};
use portcullis_gate_core::{Call, Effect};
use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn a_stop_counts_from_the_next_call_of_a_running_gate() {
    let sandbox = Sandbox::new();
    let policy = sandbox.write(
        "p.toml",
        "version = 1\nrule = [{ id = 'all', effect = 'allow', tool = '*' }]",
    );
    let gate = Gate::open(
        Home::at(sandbox.home()).unwrap(),
        PolicyFile::open(policy),
        GateOptions::new("test"),
    )
    .unwrap();
    let effects = || {
        ["one", "two"].map(|agent| {
            gate.decide(Proposal::new(Call {
                agent: agent.into(),
                ..Call::tool("t", json!({}))
            }))
            .effect()
        })
    };

    let stopped = sandbox.run(&["stop", "--agent", "one", "--json"]).ok();
    assert_eq!(
        stopped.json_lines(),
        [json!({ "all": false, "agents": ["one"] })]
    );
    assert_eq!(effects(), [Effect::Deny, Effect::Allow]);

    sandbox.run(&["stop"]).ok();
    assert_eq!(effects(), [Effect::Deny, Effect::Deny]);

    assert!(sandbox.run(&["resume"]).ok().stdout.contains(": one"));
    assert_eq!(effects(), [Effect::Deny, Effect::Allow]);

    sandbox.run(&["resume", "--agent", "one"]).ok();
    assert_eq!(effects(), [Effect::Allow, Effect::Allow]);
}
