use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_capability::{CLOCK_SKEW, Possession, Refusal};
use portcullis_gate_core::signing::Domain;
use portcullis_gate_core::{Call, json};

use crate::{NOW, PAY, chained, grant, key, verified};

fn call(tool: &str, arguments: &str) -> Call {
    Call::tool(tool, json::parse(arguments.as_bytes()).unwrap())
}

#[test]
fn a_proof_covers_the_arguments_whatever_their_layout() {
    let credential = chained([grant(PAY)]);
    let chain = credential.chain().unwrap();
    let made = credential.prove(
        &call("pay", r#"{"to":"é","n":9007199254740993}"#),
        NOW,
        [7; 16],
    );
    let proof: Possession = made.to_string().parse().unwrap();

    let relaid = call("pay", r#"{ "n": 9007199254740993, "to": "\u00e9" }"#);
    assert_eq!(
        proof.verify(
            &chain,
            &Call {
                server: Some("bank".into()),
                ..relaid
            }
        ),
        Ok(())
    );
    for other in [
        call("pay", r#"{"to":"é","n":9007199254740992}"#),
        call("pay", r#"{"to":"é","n":9007199254740993,"x":null}"#),
        call("refund", r#"{"to":"é","n":9007199254740993}"#),
    ] {
        assert_eq!(proof.verify(&chain, &other), Err(Refusal::BadPossession));
    }
}

#[test]
fn a_proof_is_for_one_chain_and_comes_from_its_last_holder() {
    let (parent, child) = (chained([grant(PAY)]), chained([grant(PAY), grant(PAY)]));
    let same_key = chained([grant("version = 1")]);
    let call = call("pay", "{}");
    for (prover, target) in [(&child, &parent), (&parent, &child), (&same_key, &parent)] {
        let result = prover
            .prove(&call, NOW, [7; 16])
            .verify(&target.chain().unwrap(), &call);
        assert_eq!(result, Err(Refusal::BadPossession));
    }
}

#[test]
fn no_part_of_a_proof_can_be_changed_to_make_it_new() {
    let (credential, call) = (chained([grant(PAY)]), call("pay", "{}"));
    let chain = credential.chain().unwrap();
    let bytes = BASE64_URL_SAFE_NO_PAD
        .decode(credential.prove(&call, NOW, [7; 16]).to_string())
        .unwrap();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        let proof: Possession = BASE64_URL_SAFE_NO_PAD.encode(changed).parse().unwrap();
        assert_eq!(proof.verify(&chain, &call), Err(Refusal::BadPossession));
    }
}

#[test]
fn a_proof_is_stale_by_the_time_that_its_nonce_is_forgotten() {
    let proof = chained([grant(PAY)]).prove(&call("pay", "{}"), NOW, [7; 16]);
    for (now, is_fresh) in [
        (NOW - CLOCK_SKEW - 1, false),
        (NOW - CLOCK_SKEW, true),
        (proof.stale_at() - 1, true),
        (proof.stale_at(), false),
    ] {
        assert_eq!(proof.check_fresh(now).is_ok(), is_fresh);
    }
}

#[test]
fn a_signature_for_another_purpose_does_not_sign_a_link() {
    let credential = chained([grant(PAY)]);
    let (version, link) = credential.token().as_str().split_once('.').unwrap();
    let link = BASE64_URL_SAFE_NO_PAD.decode(link).unwrap();
    for domain in [
        Domain::CapabilityLink,
        Domain::Possession,
        Domain::Approval,
        Domain::Note,
    ] {
        let signed = [&key(0).sign(domain, &link[64..]).0, &link[64..]].concat();
        let token = format!("{version}.{}", BASE64_URL_SAFE_NO_PAD.encode(signed));
        assert_eq!(verified(&token).is_ok(), domain == Domain::CapabilityLink);
    }
}
