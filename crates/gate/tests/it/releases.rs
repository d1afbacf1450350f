//! What a release rests on: the signed answers whatever the stored hold says, every stop, each
//! limit's own total, and values that the agent did not supply.

use portcullis_capability::{Credential, Grant};
use portcullis_gate::{Answer, Proposal};
use portcullis_gate_core::Call;
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::signing::SecretKey;
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, HOLD_ALL, MINUTE, Rig, runs};

#[test]
fn a_hold_that_is_only_marked_approved_releases_nothing() {
    let rig = Rig::new(HOLD_ALL);
    let mut record = rig.desk.hold(&rig.pay(50).held().id).unwrap();
    record.hold.state = HoldState::Approved;
    let mut store = rig.store();
    let tx = store.begin(0, &Default::default()).unwrap();
    tx.update_hold(&record).unwrap();
    tx.commit().unwrap();
    rig.pay(50).held();
}

#[test]
fn a_key_that_is_also_the_requesters_approves_under_no_other_name() {
    let rig = Rig::new(HOLD_ALL);
    let signer = rig.desk.signer(None).unwrap();
    rig.set_policy(&format!(
        "operators.local = '{}'\n{HOLD_ALL}",
        signer.public()
    ));
    let id = rig.pay(50).held().id;
    let refusal = rig.desk.answer(&id, Answer::Approve, None, &signer);
    assert!(refusal.unwrap_err().to_string().contains("its own call"));
    rig.pay(50).held();
}

#[test]
fn stopping_any_agent_of_a_chain_stops_its_calls() {
    for stopped in ["lead", "helper"] {
        let rig = Rig::new(ALLOW_ALL);
        let rules = format!("version = 1\n{ALLOW_ALL}");
        let grant = |agent| Grant::new(agent, &rules, rig.desk.now().unwrap(), MINUTE);
        let key = |seed| SecretKey::from_seed(&[seed; 32]);
        let issuer = rig.desk.home().issuer_key().unwrap();
        let root = Credential::mint(&issuer, grant("lead"), key(1)).unwrap();
        let delegated = root.attenuate(grant("helper"), key(2)).unwrap();
        let decide = || {
            rig.gate.decide(Proposal {
                capability: Some(delegated.clone().into()),
                ..Proposal::new(Call::tool("pay", json!({})))
            })
        };
        runs(decide());
        let signer = rig.desk.signer(None).unwrap();
        rig.desk.set_stopped(Some(stopped), true, &signer).unwrap();
        decide().denied("emergency stop");
    }
}

#[test]
fn two_limits_keep_two_totals() {
    let rig = Rig::new(&format!(
        "{ALLOW_ALL}
         limit = [{{ id = 'a', tool = 'a', max = 1, per = '1h' }}, {{ id = 'b', tool = 'b', max = 1, per = '1h' }}]"
    ));
    for tool in ["a", "b"] {
        runs(rig.call(tool, json!({})));
        rig.call(tool, json!({})).denied("would be exceeded");
    }
}

#[test]
fn what_the_agent_said_earlier_that_day_is_still_an_echo() {
    let rig = Rig::new(
        "source = [{ id = 'payees', tool = 'orders', fields = ['to'] }]
         rule = [
             { id = 'look', effect = 'allow', tool = ['orders', 'jot'] },
             { id = 'pay', effect = 'allow', tool = 'pay', args.to.from = 'payees' },
         ]",
    );
    runs(rig.call("jot", json!({ "note": "GB29" })));
    rig.advance(23 * 60 * MINUTE);
    let ticket = rig.call("orders", json!({})).allowed().release().ticket;
    let result = json!({ "to": ["GB29", "DE89"] });
    rig.gate.note_result(&ticket, &result).unwrap();
    runs(rig.call("pay", json!({ "to": "DE89" })));
    rig.call("pay", json!({ "to": "GB29" }))
        .denied("no rule matches");
}
