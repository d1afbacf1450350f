//! The pure decision, on small and large policies.

use std::time::Instant;

use anyhow::{Result, ensure};
use portcullis_gate::Definition;
use portcullis_gate_core::{Effect, PathFacts, Policy};
use portcullis_judge::Brief;
use xshell::cmd;

use crate::payment::{self, ARGUMENTS, POLICY};
use crate::report::Bound::{AtLeast, AtMost};
use crate::timing::{time, time_both};
use crate::{Bench, peers};

pub fn run(bench: &mut Bench) -> Result<()> {
    let peer = bench.rust_peer("cedar")?;
    let cedar = peers::reported(cmd!(bench.sh, "{peer} {ARGUMENTS}"), "from_text")?;
    let (policy, definition) = (Policy::parse(POLICY)?, payment::definition()?);
    let ours = time(5000, || decide(&policy, &definition))?;
    bench
        .report
        .time("a decision from JSON text: parse, schema, policy", ours);
    bench
        .report
        .time("Cedar, from JSON text, with no schema", cedar);
    bench
        .report
        .ratio("times as fast as Cedar", cedar, ours, AtLeast(5.0));
    policy_alone(bench, &policy)?;

    let rule = |n| {
        format!(
            "[[rule]]\nid = 'r{n}'\neffect = 'deny'\ntool = 'tool_{n}'\nargs.n = {{ above = {n} }}\n"
        )
    };
    growth(bench, "rules for other tools", 10_000, |count| {
        POLICY.to_owned() + &(0..count).map(rule).collect::<String>()
    })?;
    let payees = |count| {
        (0..count)
            .map(|n| format!("'DE{n:08}', "))
            .collect::<String>()
    };
    growth(bench, "listed payees", 100_000, |count| {
        POLICY.replace("one_of = [", &format!("one_of = [{}", payees(count)))
    })
}

/// Tenuo has no schemas, limits or built-in rules, so this times only what it does too. It reads
/// numbers as floats and lets a duplicate key pass, where we are exact and refuse it.
fn policy_alone(bench: &mut Bench, policy: &Policy) -> Result<()> {
    let peer = bench.rust_peer("tenuo")?;
    let tenuo = peers::reported(cmd!(bench.sh, "{peer} {ARGUMENTS}"), "policy_alone")?;
    let ours = time(5000, || {
        let effect = policy.decide(&payment::call()?, PathFacts::NONE).effect;
        ensure!(effect == Effect::Allow, "the payment was not allowed");
        Ok(())
    })?;
    let report = &mut bench.report;
    report.time("the policy alone, from JSON text", ours);
    report.time("Tenuo's `check_constraints`, from JSON text", tenuo);
    report.ratio("times as fast as Tenuo", tenuo, ours, AtLeast(1.0));
    Ok(())
}

fn decide(policy: &Policy, definition: &Definition) -> Result<()> {
    let call = payment::call()?;
    let verdict = Brief {
        definition,
        ..Brief::new(&call, policy)
    }
    .assess()
    .verdict;
    ensure!(verdict.effect == Effect::Allow, "{}", verdict.reason);
    Ok(())
}

fn growth(
    bench: &mut Bench,
    what: &str,
    many: usize,
    text: impl Fn(usize) -> String,
) -> Result<()> {
    let load = |count| {
        let text = text(count);
        let started = Instant::now();
        Policy::parse(&text).map(|policy| (policy, started.elapsed()))
    };
    let ((small, _), (large, loading), (_, loading_more)) =
        (load(10)?, load(many)?, load(many * 10)?);
    let definition = payment::definition()?;
    let (few, lots) = time_both(
        2000,
        || decide(&small, &definition),
        || decide(&large, &definition),
    )?;
    bench.report.ratio(
        &format!("a decision with {many} {what}, against 10"),
        lots,
        few,
        AtMost(2.0),
    );
    bench.report.time("loading them", loading);
    bench.report.figure(
        "loading ten times as many",
        format_args!("{:.1}× as long", loading_more.div_duration_f64(loading)),
    );
    Ok(())
}
