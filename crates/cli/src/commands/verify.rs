//! `verify`.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, Result, WrapErr};
use portcullis_gate_core::text::printable;
use portcullis_judge::audit::{Examined, Finding, Replay, Report, audit};
use portcullis_receipt::verify::{Checks, Failure};
use portcullis_receipt::{Checkpoint, LogKey};
use serde_json::json;

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// What `log export` wrote, or `-` for stdin
    export: PathBuf,
    /// What `key show` wrote. Get it from the log's owner, not from whoever gave you the export
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// What `log checkpoint` wrote earlier. It exposes a log that was rolled back or forked since
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Check each receipt's own signature as well as the checkpoints over them
    #[arg(long)]
    every_signature: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let key = LogKey::parse(&read(&self.key)?)
            .into_diagnostic()
            .wrap_err_with(|| {
                format!(
                    "{} is not a log's key, as `key show` writes it",
                    self.key.display()
                )
            })?;
        let checks = Checks {
            every_signature: self.every_signature,
            checkpoint: self
                .checkpoint
                .as_deref()
                .map(read_checkpoint)
                .transpose()?
                .map(|(note, _)| note),
        };
        let (export, progress) = open(&self.export)
            .into_diagnostic()
            .wrap_err_with(|| cannot_read(&self.export))?;
        progress.set_style(
            ProgressStyle::with_template("Verifying {wide_bar} {bytes}/{total_bytes}, {eta} left")
                .into_diagnostic()?,
        );
        let outcome = audit(BufReader::new(progress.wrap_read(export)), &key, checks);
        progress.finish_and_clear();
        match outcome {
            Ok(report) => print_report(&report, global.json),
            Err(failure) => print_failure(&failure, global.json),
        }
    }
}

/// The note in a file, and what it claims.
pub fn read_checkpoint(path: &Path) -> Result<(String, Checkpoint)> {
    let note = Checkpoint::note_in(&read(path)?);
    let claim = Checkpoint::unverified(&note)
        .into_diagnostic()
        .wrap_err_with(|| cannot_read(path))?;
    Ok((note, claim))
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path)
        .into_diagnostic()
        .wrap_err_with(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The bar shows only on a terminal, and only for input of a known length.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, ProgressBar)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), ProgressBar::hidden()));
    }
    let file = File::open(path)?;
    let progress = match file.metadata()?.len() {
        0 => ProgressBar::hidden(),
        length => ProgressBar::new(length),
    };
    Ok((Box::new(file), progress))
}

fn print_failure(failure: &Failure<Finding>, as_json: bool) -> Result<Exit> {
    let (status, headline, exit) = if failure.cause.is_inconclusive() {
        ("undetermined", "Undetermined", Exit::Undetermined)
    } else {
        ("invalid", "Invalid", Exit::No)
    };
    if as_json {
        let Failure {
            line,
            receipt,
            cause,
        } = failure;
        output::json(
            &json!({ "status": status, "receipt": receipt, "line": line, "cause": cause.to_string() }),
        )?;
    } else {
        output::line(format!("{headline}: {}", printable(&failure.to_string())))?;
    }
    Ok(exit)
}

fn print_report(report: &Report, as_json: bool) -> Result<Exit> {
    #[derive(serde::Serialize)]
    struct Valid<'a> {
        status: &'static str,
        #[serde(flatten)]
        report: &'a Report,
        unchecked: Vec<&'static str>,
    }

    let unchecked = unchecked(report);
    if as_json {
        output::json(&Valid {
            status: "valid",
            report,
            unchecked,
        })?;
        return Ok(Exit::Yes);
    }
    let Report {
        log,
        allowed,
        held,
        denied,
        approved,
        delegated,
        disclosed,
    } = report;
    let row = |label: &str, text: &str| output::line(format!("  {label:<12} {}", printable(text)));
    output::line(format!(
        "Valid: {} of the {} receipts of {}",
        log.receipts,
        log.size,
        printable(&log.origin)
    ))?;
    row(
        "Decisions",
        &format!("{allowed} allowed, {held} held, {denied} denied"),
    )?;
    row(
        "Held calls",
        &format!("{approved} ran with their approvals, {delegated} went to a host's own prompt"),
    )?;
    let signatures = if log.every_signature {
        "checked on every receipt and checkpoint"
    } else {
        "the checkpoints vouch for the receipts"
    };
    row("Signatures", signatures)?;
    if log.rotations > 0 {
        row(
            "Rotations",
            &format!("{}, each signed by the old key and the new", log.rotations),
        )?;
    }
    if let Some(size) = log.extends {
        row(
            "History",
            &format!("extends the given checkpoint of size {size}"),
        )?;
    }
    for call in disclosed {
        row(
            "Disclosed",
            &format!(
                "receipt {}: {} {}",
                call.seq, call.call, call.values.arguments
            ),
        )?;
        row("", &conclusion(call))?;
    }
    unchecked
        .iter()
        .try_for_each(|caveat| row("Not checked", caveat))?;
    Ok(Exit::Yes)
}

fn conclusion(call: &Examined) -> String {
    match call.replay {
        Some(Replay::Confirmed) => {
            format!("decided again, and confirmed: {}", call.decision.name())
        }
        Some(Replay::DeniedOutsidePolicy) => {
            "denied by an operator, an expiry or the gate itself, which no replay can confirm"
                .into()
        }
        None => "the rest stays hidden, so the call was not decided again".into(),
    }
}

fn unchecked(Report { log, .. }: &Report) -> Vec<&'static str> {
    let mut caveats = Vec::new();
    if log.extends.is_none() {
        caveats.push("whether the log was rolled back or forked: that needs --checkpoint");
    }
    if log.receipts < log.size {
        caveats.push("what the receipts outside this export say");
    }
    caveats
}
