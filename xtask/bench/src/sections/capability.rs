//! A decision under a capability of three links, before its receipt.

use std::sync::Arc;

use anyhow::{Result, ensure};
use portcullis_capability::{Chain, Credential, Grant, Refusal, Token};
use portcullis_gate::{Definition, Site, system_clock};
use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::{Call, Effect, Millis, Policy};
use portcullis_judge::{Brief, Standing};
use xshell::cmd;

use crate::payment::{self, ARGUMENTS, POLICY};
use crate::report::Bound::AtLeast;
use crate::timing::time;
use crate::{Bench, peers};

const HOUR: Millis = 3_600_000;

/// What stays the same from one decision to the next.
struct Setting {
    policy: Policy,
    definition: Definition,
    now: Millis,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let (python, tenuo) = (bench.python_peer("raucle")?, bench.rust_peer("tenuo")?);
    let issuer = SecretKey::from_seed(&[0; 32]);
    let policy = format!("{POLICY}\n[issuers]\nbench = '{}'", issuer.public());
    let setting = Setting {
        policy: Policy::parse(&policy)?,
        definition: payment::definition()?,
        now: system_clock()(),
    };
    let credential = three_links(&issuer, setting.now)?;
    let token = credential.token().as_str();
    let verify = || {
        Token::parse(token)?
            .verify(|key| *key == issuer.public())
            .map(Arc::new)
    };

    let script = "xtask/peers/raucle/capability.py";
    let raucle = peers::reported(
        cmd!(bench.sh, "{python} {script} {ARGUMENTS}"),
        "three_links",
    )?;
    let chain = verify();
    let cached = time(2000, || setting.decide(&payment::call()?, &chain))?;
    let cold = time(50, || setting.decide(&payment::call()?, &verify()))?;

    let folder = bench.scratch()?;
    let gate = payment::gate(folder.path(), &policy)?;
    let (snapshot, site) = (gate.policy(), Site::default());
    // Nonces are used up in the receipt's transaction, so one proof serves every round.
    let proof = credential
        .prove(&payment::call()?, setting.now, [0; 16])
        .to_string();
    let tenuo = peers::reported(cmd!(bench.sh, "{tenuo} {ARGUMENTS}"), "three_links")?;
    let proven = time(200, || {
        let call = payment::call()?;
        let presented = gate.present(token, Some(&proof), &call);
        setting.decide(&call, &presented.chain(&snapshot, &site))
    })?;

    let report = &mut bench.report;
    report.figure(
        "a token of three links",
        format_args!("{} bytes", token.len()),
    );
    report.time(
        "a decision from JSON text, with the links' signatures cached",
        cached,
    );
    report.time("the same from the token's text, with nothing cached", cold);
    report.time("Raucle, with three links", raucle);
    report.ratio("times as fast as Raucle", raucle, cached, AtLeast(100.0));
    report.time("a cached decision with a proof of possession", proven);
    report.time("Tenuo, with three links and a proof of possession", tenuo);
    report.ratio("times as fast as Tenuo", tenuo, proven, AtLeast(2.0));
    Ok(())
}

fn three_links(issuer: &SecretKey, now: Millis) -> Result<Credential> {
    let up_to = |most: &str| Grant::new("payer", POLICY.replace("max = 500", most), now, HOUR);
    let [first, second, third] = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]));
    Ok(Credential::mint(issuer, up_to("max = 500"), first)?
        .attenuate(up_to("max = 400"), second)?
        .attenuate(up_to("max = 300"), third)?)
}

impl Setting {
    fn decide(&self, call: &Call, chain: &Result<Arc<Chain>, Refusal>) -> Result<()> {
        let brief = Brief {
            definition: &self.definition,
            capability: Some(chain),
            ..Brief::new(call, &self.policy)
        };
        let standing = Standing {
            now: self.now,
            ..Standing::default()
        };
        let verdict = brief.assess().settle(&standing);
        ensure!(verdict.effect == Effect::Allow, "{}", verdict.reason);
        Ok(())
    }
}
