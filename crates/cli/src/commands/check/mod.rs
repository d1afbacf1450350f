//! `check`.

pub mod input;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result, WrapErr, ensure};
use portcullis_capability::{Chain, Refusal};
use portcullis_gate::{Definition, Presented, identify, system_clock};
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Call, Effect, Memory};
use portcullis_judge::Verdict;
use serde::Serialize;

use self::input::Calls;
use super::cap::Known;
use super::policy::{DryRun, DryRunArgs, problems};
use crate::options::Global;
use crate::output::{self, Exit, Unwritten};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    against: DryRunArgs,
    /// A capability that every call must pass too
    #[arg(long, value_name = "FILE")]
    capability: Option<PathBuf>,
    /// The agent, for lines that name none
    #[arg(long, default_value = Call::LOCAL_AGENT, value_parser = NonEmptyStringValueParser::new())]
    agent: String,
    /// The server, for lines that name none
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    server: Option<String>,
    /// Calls, one `{"tool": …, "arguments": …}` a line [default: standard input]
    file: Option<PathBuf>,
}

struct Checker {
    run: DryRun,
    capability: Option<Result<Arc<Chain>, Refusal>>,
    known: Option<Known>,
}

#[derive(Serialize)]
struct Answer<'a> {
    decision: Effect,
    rule: Option<&'a str>,
    reason: String,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let checker = Checker::new(&self, global)?;
        // A gate would deny every call, so each line is still answered.
        let loaded = problems::loaded(&checker.run.snapshot);
        let mut exit = loaded.map_or_else(|report| output::failure(&report), |_| Exit::Yes);
        let for_people = !global.json && io::stdout().is_terminal();
        let mut out = BufWriter::new(io::stdout().lock());
        let mut calls = Calls::new(self.input()?, self.agent, self.server);
        let mut answered = false;
        while let Some(call) = calls
            .next()
            .into_diagnostic()
            .wrap_err("cannot read the calls")?
        {
            let verdict =
                call.map_or_else(Verdict::deny, |(call, memory)| checker.judge(call, &memory));
            answered = true;
            exit = exit.max((verdict.effect == Effect::Allow).into());
            print(&mut out, &verdict, for_people).map_err(Unwritten)?;
            if calls.would_wait() {
                out.flush().map_err(Unwritten)?;
            }
        }
        out.flush().map_err(Unwritten)?;
        ensure!(answered, "there is no call to check");
        Ok(exit)
    }

    fn input(&self) -> Result<Box<dyn Read>> {
        let Some(path) = self.file.as_ref().filter(|path| *path != "-") else {
            return Ok(Box::new(io::stdin()));
        };
        let file = File::open(path).into_diagnostic();
        Ok(Box::new(file.wrap_err_with(|| {
            format!("cannot read {}", path.display())
        })?))
    }
}

impl Checker {
    fn new(args: &Args, global: &Global) -> Result<Self> {
        let run = args.against.open(global)?;
        let presented = args.capability.as_deref().map(Presented::from_file);
        let capability = presented.map(|it| it.chain(&run.snapshot, &run.site));
        let chain = capability.as_ref().and_then(|it| it.as_ref().ok());
        let known = chain.map(|chain| Known::of(chain, global)).transpose()?;
        Ok(Self {
            run,
            capability,
            known,
        })
    }

    fn judge(&self, mut call: Call, memory: &Memory) -> Verdict {
        let DryRun {
            snapshot,
            catalogue,
            site,
        } = &self.run;
        if let Ok(policy) = &snapshot.policy
            && let Err(undefined) = policy.provenance.admits(memory)
        {
            return Verdict::deny(format!("the line's `memory` cannot be used: {undefined}"));
        }
        if let Some(Ok(chain)) = &self.capability {
            identify(&mut call, chain);
        }
        let definition = Definition::of(&call, catalogue.as_ref());
        let (assessment, _) =
            snapshot.assess_remembering(&call, &definition, self.capability.as_ref(), site, memory);
        let mut standing = assessment.no_history();
        if let Some(known) = &self.known {
            standing.now = known.now.max(system_clock()());
            standing.revoked.clone_from(&known.revoked);
        }
        assessment.settle(&standing)
    }
}

fn print(out: &mut impl Write, verdict: &Verdict, for_people: bool) -> io::Result<()> {
    let answer = Answer {
        decision: verdict.effect,
        rule: verdict.rule.as_deref(),
        reason: verdict.explanation(),
    };
    if for_people {
        let by = answer.rule.map(|id| format!("{id}: ")).unwrap_or_default();
        let words = format!("{:<5}  {by}{}", answer.decision.name(), answer.reason);
        return writeln!(out, "{}", printable(&words));
    }
    serde_json::to_writer(&mut *out, &answer)?;
    writeln!(out)
}
