//! No input is known to make the executable panic, so here the library gets a clock that does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use portcullis_gate::{Gate, GateOptions, PolicyFile, Proposal, Speaker, system_clock};
use portcullis_gate_core::{Call, Effect};
use serde_json::json;

use super::site::Site;

/// Looking a value up reads the clock, before the store is locked.
const POLICY: &str = "
version = 1
source = [{ id = 'user', prompt = true }]
rule = [{ id = 'pay', effect = 'allow', tool = 'pay', args.to.from = 'user' }]
";

#[test]
fn a_panic_while_judging_denies_with_a_receipt() {
    let site = Site::new();
    let is_armed = Arc::new(AtomicBool::new(false));
    let trigger = Arc::clone(&is_armed);
    let clock = Arc::new(move || {
        assert!(!trigger.swap(false, Ordering::SeqCst), "no clock");
        system_clock()()
    });
    let options = GateOptions {
        clock,
        ..GateOptions::new("test")
    };
    let policy = PolicyFile::open(site.sandbox.write("traced.toml", POLICY));
    let gate = Gate::open(site.first_home(), policy, options).unwrap();
    let speaker = Speaker {
        agent: Call::LOCAL_AGENT,
        session: None,
        capability: None,
    };
    gate.note_prompt(speaker, "Pay 'GB29'").unwrap();
    let decide = || gate.decide(Proposal::new(Call::tool("pay", json!({ "to": "GB29" }))));

    is_armed.store(true, Ordering::SeqCst);
    let failed = decide();
    assert_eq!(failed.effect(), Effect::Deny);
    assert!(failed.notice().reason.contains("failed while judging"));
    assert!(failed.notice().receipt.is_some());
    assert_eq!(decide().effect(), Effect::Allow);
}
