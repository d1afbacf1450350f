//! Calls under a capability.

use std::time::Duration;

use portcullis_capability::{Credential, Grant};
use portcullis_gate::{Answer, Decision, Presented, Proposal, Signer};
use portcullis_gate_core::Call;
use portcullis_gate_core::signing::SecretKey;
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, HOLD_ALL, MINUTE, Rig, runs};

fn grant(rig: &Rig, agent: &str, rules: &str, minutes: i64) -> Grant {
    Grant::new(
        agent,
        format!("version = 1\n{rules}"),
        rig.desk.now().unwrap(),
        minutes * MINUTE,
    )
}

fn key(seed: u8) -> SecretKey {
    SecretKey::from_seed(&[seed; 32])
}

fn mint(rig: &Rig, rules: &str) -> Credential {
    Credential::mint(
        &rig.desk.home().issuer_key().unwrap(),
        grant(rig, "payer", rules, 60),
        key(1),
    )
    .unwrap()
}

fn payment(amount: i32) -> Call {
    Call::tool("pay", json!({ "amount": amount }))
}

fn pay(rig: &Rig, presented: impl Into<Presented>, amount: i32) -> Decision {
    rig.gate.decide(Proposal {
        capability: Some(presented.into()),
        ..Proposal::new(payment(amount))
    })
}

#[test]
fn every_link_is_enforced_and_siblings_share_their_parents_limit() {
    let rig = Rig::new(ALLOW_ALL);
    let parent = mint(
        &rig,
        "rule = [{ id = 'small', effect = 'allow', tool = 'pay', args.amount.max = 60 }]
         limit = [{ id = 'task', tool = 'pay', sum = 'amount', max = 100, per = '1h' }]",
    );
    let [one, two] = [2, 3].map(|seed| {
        parent
            .attenuate(grant(&rig, "helper", ALLOW_ALL, 60), key(seed))
            .unwrap()
    });
    pay(&rig, one.clone(), 61).denied("capability link");

    let seq = pay(&rig, one, 60).allowed().notice().receipt.unwrap().seq;
    let decision = rig.desk.decision(seq).unwrap().unwrap();
    assert_eq!(
        (decision.agent.as_str(), decision.chain.len()),
        ("payer", 2)
    );
    pay(&rig, two, 60).denied("limit `task`");
}

#[test]
fn authority_ends_with_expiry_or_any_ancestors_revocation() {
    let rig = Rig::new(ALLOW_ALL);
    let parent = mint(&rig, ALLOW_ALL);
    let [brief, lasting] = [5, 50].map(|minutes| {
        Presented::from(
            parent
                .attenuate(grant(&rig, "helper", ALLOW_ALL, minutes), key(2))
                .unwrap(),
        )
    });
    runs(pay(&rig, brief.clone(), 1));
    rig.advance(5 * MINUTE);
    pay(&rig, brief.clone(), 1).denied("link 2 of the capability has expired");
    rig.advance(-5 * MINUTE);
    pay(&rig, brief, 1).denied("has expired");

    let seq = pay(&rig, lasting.clone(), 1)
        .allowed()
        .notice()
        .receipt
        .unwrap()
        .seq;
    rig.desk
        .revoke(rig.desk.decision(seq).unwrap().unwrap().chain[0])
        .unwrap();
    assert!(
        pay(&rig, lasting, 1)
            .denied("link 1 of the capability has been revoked")
            .notice
            .receipt
            .is_some()
    );
}

#[test]
fn a_missing_bad_or_foreign_capability_says_which() {
    let required = format!("require.capability = true\n{ALLOW_ALL}");
    let rig = Rig::new(&required);
    rig.pay(1).denied("requires a capability");
    pay(&rig, Presented::from_file(&rig.path("none")), 1).denied("missing");
    pay(&rig, Presented::from_file(&rig.path("conf/policy.toml")), 1).denied("malformed");

    let foreign = Presented::from(
        Credential::mint(&key(9), grant(&rig, "payer", ALLOW_ALL, 60), key(1)).unwrap(),
    );
    rig.set_policy(&format!("issuers.bank = '{}'\n{required}", key(9).public()));
    runs(pay(&rig, foreign.clone(), 1));
    rig.set_policy(&required);
    pay(&rig, foreign, 1).denied("unknown issuer");
}

#[test]
fn a_remote_caller_proves_possession_once_for_each_call() {
    let rig = Rig::new(HOLD_ALL);
    let credential = mint(&rig, ALLOW_ALL);
    let prove = |nonce| {
        credential
            .prove(&payment(5), rig.desk.now().unwrap(), [nonce; 16])
            .to_string()
    };
    let send = |proof: Option<&str>, amount| {
        pay(
            &rig,
            rig.gate
                .present(credential.token().as_str(), proof, &payment(amount)),
            amount,
        )
    };
    let (proof, unused) = (prove(1), prove(2));

    send(None, 5).denied("without a proof");
    send(Some(&proof), 5000).denied("not valid for this capability and call");
    let held = send(Some(&proof), 5).held();
    send(Some(&proof), 5).denied("used before");
    rig.advance(2 * MINUTE);
    send(Some(&unused), 5).denied("stale");
    rig.approve(&held.id);
    runs(rig.gate.wait(held, Duration::ZERO));
}

#[test]
fn a_link_cannot_bring_its_own_approver_or_borrow_an_approval() {
    let rig = Rig::new(HOLD_ALL);
    let spare = Signer::create(&rig.path("spare")).unwrap();
    let rules = format!(
        "operators.me = '{}'\nrule = [{{ id = 'mine', effect = 'hold', tool = '*', approvers = ['me'] }}]",
        spare.public()
    );
    let parent = mint(&rig, ALLOW_ALL);
    let child = parent
        .attenuate(grant(&rig, "helper", &rules, 60), key(2))
        .unwrap();
    assert!(
        rig.desk
            .answer(
                &pay(&rig, child, 5).held().id,
                Answer::Approve,
                None,
                &spare
            )
            .is_err()
    );

    rig.approve(&pay(&rig, parent.clone(), 5).held().id);
    pay(
        &rig,
        parent
            .attenuate(grant(&rig, "helper", ALLOW_ALL, 60), key(3))
            .unwrap(),
        5,
    )
    .held();
    runs(pay(&rig, parent, 5));
}
