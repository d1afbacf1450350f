//! The frozen vectors of `docs/capabilities.md`. A change here is a change of the format.

use portcullis_capability::{Grant, Possession};
use portcullis_gate_core::Call;
use serde_json::{Value, json};

use crate::{NOW, PAY, chained, grant, key, verified};

const VECTORS: &str = include_str!("../vectors.json");

fn call() -> Call {
    Call::tool("pay", json!({ "to": "Zoë", "amount": 9.5 }))
}

#[test]
fn the_same_inputs_still_give_the_frozen_bytes() {
    let child = Grant {
        agent: "helper".into(),
        audience: Some("bank".into()),
        max_depth: Some(0),
        ..grant(&PAY.replace("tool =", "args.amount.max = 10, tool ="))
    };
    let credential = chained([grant(PAY), child]);
    let chain = credential.chain().unwrap();
    let made = json!({
        "issuer": key(0).public(),
        "now": NOW,
        "token": credential.token().as_str(),
        "link_ids": chain.links().iter().map(|link| link.id).collect::<Vec<_>>(),
        "call": { "method": call().method, "tool": call().tool, "arguments": call().arguments },
        "possession": credential.prove(&call(), NOW, [7; 16]).to_string(),
    });
    assert_eq!(
        made,
        serde_json::from_str::<Value>(VECTORS).unwrap(),
        "\n{made}\n"
    );
}

#[test]
fn the_frozen_token_and_proof_verify() {
    let vectors: Value = serde_json::from_str(VECTORS).unwrap();
    let chain = verified(vectors["token"].as_str().unwrap()).unwrap();
    assert_eq!(chain.check(NOW, Some("bank"), |_| false), Ok(()));
    let proof: Possession = vectors["possession"].as_str().unwrap().parse().unwrap();
    assert_eq!(proof.verify(&chain, &call()), Ok(()));
}
