//! `policy test`.

use miette::{Result, ensure};
use portcullis_gate::Definition;
use portcullis_gate_core::paths::Root;
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Call, Case, Policy, Subject};
use portcullis_judge::Verdict;
use serde_json::json;

use super::{DryRun, DryRunArgs, problems};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    against: DryRunArgs,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let run = self.against.open(global)?;
        let policy = problems::loaded(&run.snapshot)?;
        let total = policy.cases.len();
        ensure!(total > 0, "the policy loads, but has no `[[test]]` to run");
        let mut failed = 0;
        for case in &policy.cases {
            let verdict = judge(&run, policy, case);
            let cites_the_rule = case.rule.is_none() || case.rule == verdict.rule;
            let passed = verdict.effect == case.expect && cites_the_rule;
            failed += usize::from(!passed);
            if global.json {
                output::json(&json!({
                    "name": case.name,
                    "line": case.line,
                    "passed": passed,
                    "expect": case.expect,
                    "decision": verdict.effect,
                    "rule": verdict.rule,
                    "reason": verdict.explanation(),
                }))?;
            } else if !passed {
                output::line(printable(&failure(case, &verdict)))?;
            }
        }
        if !global.json {
            output::line(format!("{} passed, {failed} failed", total - failed))?;
        }
        Ok((failed == 0).into())
    }
}

fn judge(run: &DryRun, policy: &Policy, case: &Case) -> Verdict {
    let definition = Definition::of(&case.call, run.catalogue.as_ref());
    let assess = |call| {
        run.snapshot
            .assess_remembering(call, &definition, None, &run.site, &case.memory)
    };
    // A case's working folder may start from the policy's folder, `$PROJECT` or `~`.
    let folders = assess(&case.call).1.folders;
    let cwd = case
        .call
        .cwd
        .as_ref()
        .and_then(|cwd| cwd.parse::<Root>().ok()?.absolute(&folders));
    let call = Call {
        cwd,
        ..case.call.clone()
    };
    let (assessment, facts) = assess(&call);
    let Some(action) = &case.action else {
        return assessment.settle_afresh();
    };
    let subject = Subject {
        call: &call,
        action: Some(action),
    };
    let ruling = policy.decide(subject, facts.world());
    match ruling.rule() {
        Some(rule) => Verdict::by_rule(
            ruling.effect,
            &rule.id,
            rule.reason.as_deref().unwrap_or("it matches"),
        ),
        None => Verdict::deny("no rule matches, and the default is to deny"),
    }
}

fn failure(case: &Case, verdict: &Verdict) -> String {
    let by = |rule: &Option<String>| {
        rule.as_ref()
            .map(|id| format!(" by `{id}`"))
            .unwrap_or_default()
    };
    format!(
        "FAILED line {}, {}: expected {}{}, got {}{}: {}",
        case.line,
        case.name.as_deref().unwrap_or(case.call.name()),
        case.expect.name(),
        by(&case.rule),
        verdict.effect.name(),
        by(&verdict.rule),
        verdict.explanation(),
    )
}
