//! The prover's findings, for people or as JSON.

use std::time::Duration;

use miette::{IntoDiagnostic, Result};
use portcullis_gate_core::text::printable;
use portcullis_judge::proof::{Example, Finding, Report, Status};

use crate::options::Global;
use crate::output::{self, Exit};

/// How many steps of a history are printed for people.
const MAX_STEPS: usize = 8;

/// Yes if everything is proven, and no if anything is refuted.
pub fn findings(report: &Report, global: &Global) -> Result<Exit> {
    let mut outside = Vec::new();
    for finding in &report.findings {
        if global.json {
            output::json(finding)?;
            continue;
        }
        describe(finding)?;
        for item in &finding.outside {
            if !outside.contains(&item) {
                outside.push(item);
            }
        }
    }
    if !outside.is_empty() {
        output::line("\nOutside the proof:")?;
    }
    for item in outside {
        output::line(format_args!("  - {}", printable(item)))?;
    }
    let statuses: Vec<_> = report.findings.iter().map(|it| it.status).collect();
    Ok(if statuses.contains(&Status::Refuted) {
        Exit::No
    } else if !statuses.is_empty() && statuses.iter().all(|it| *it == Status::Proven) {
        Exit::Yes
    } else {
        Exit::Undetermined
    })
}

fn describe(finding: &Finding) -> Result<()> {
    let (id, summary) = (printable(&finding.id), printable(&finding.summary));
    output::line(format_args!("{:<8} {id}: {summary}", finding.status.name()))?;
    if let Some(call) = &finding.counterexample {
        example("", call)?;
    }
    for step in finding.history.iter().take(MAX_STEPS) {
        let since_start =
            humantime::format_duration(Duration::from_millis(step.at_ms.unsigned_abs()));
        example(
            &format!("after, at +{since_start}, {} × ", step.times),
            &step.call,
        )?;
    }
    if finding.history.len() > MAX_STEPS {
        output::line(format_args!("{:9}and more, which `--json` lists", ""))?;
    }
    Ok(())
}

/// Prints a call under the line that it belongs to.
pub fn example(label: &str, call: &Example) -> Result<()> {
    let call = serde_json::to_string(call).into_diagnostic()?;
    output::line(format_args!("{:9}{label}{}", "", printable(&call)))
}
