//! `verify`.

mod report;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, Result, WrapErr};
use portcullis_gate_core::text::printable;
use portcullis_judge::audit::{Finding, History};
use portcullis_receipt::verify::{Checks, Failure};
use portcullis_receipt::{LogKey, Mark};
use serde_json::json;

use self::report::{Joined, Valid, unchecked};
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
    /// What `log archive` wrote, to check that it joins up with the export. Give several oldest first
    #[arg(long, value_name = "FILE", num_args = 1..)]
    archive: Vec<PathBuf>,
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
        let marks = self.checkpoint.as_deref().map(read_marks).transpose()?;
        let checks = Checks {
            every_signature: self.every_signature,
            marks: marks.unwrap_or_default(),
        };
        let audited = reading(&self.export, |export| History::audit(export, &key, checks))?;
        let (report, mut history) = match audited {
            Ok(audited) => audited,
            Err(failure) => return print_failure(&failure, None, global.json),
        };
        let mut archives = Vec::new();
        for file in self.archive.iter().rev() {
            match reading(file, |archive| history.join(archive))? {
                Ok((report, earlier)) => {
                    archives.insert(
                        0,
                        Joined {
                            file: file.display().to_string(),
                            report,
                        },
                    );
                    history = earlier;
                }
                Err(failure) => return print_failure(&failure, Some(file), global.json),
            }
        }
        let valid = Valid {
            status: "valid",
            unchecked: unchecked(&report, history.archived()),
            report,
            archives,
        };
        match history.finish() {
            Ok(()) => valid.print(global.json).map(|()| Exit::Yes),
            Err(failure) => print_failure(&failure, None, global.json),
        }
    }
}

/// The checkpoints in a file.
pub fn read_marks(path: &Path) -> Result<Vec<Mark>> {
    Mark::all_in(&read(path)?)
        .into_diagnostic()
        .wrap_err_with(|| cannot_read(path))
}

/// Gives a file to `check`, and shows how far it has come.
fn reading<T>(path: &Path, check: impl FnOnce(&mut dyn BufRead) -> T) -> Result<T> {
    let (file, progress) = open(path)
        .into_diagnostic()
        .wrap_err_with(|| cannot_read(path))?;
    progress.set_style(
        ProgressStyle::with_template("Verifying {wide_bar} {bytes}/{total_bytes}, {eta} left")
            .into_diagnostic()?,
    );
    let outcome = check(&mut BufReader::new(progress.wrap_read(file)));
    progress.finish_and_clear();
    Ok(outcome)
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

fn print_failure(
    failure: &Failure<Finding>,
    archive: Option<&Path>,
    as_json: bool,
) -> Result<Exit> {
    let (status, headline, exit) = if failure.cause.is_inconclusive() {
        ("undetermined", "Undetermined", Exit::Undetermined)
    } else {
        ("invalid", "Invalid", Exit::No)
    };
    let archive = archive.map(|file| file.display().to_string());
    if as_json {
        let Failure {
            line,
            gate,
            receipt,
            cause,
        } = failure;
        output::json(&json!({
            "status": status,
            "archive": archive,
            "gate": gate,
            "receipt": receipt,
            "line": line,
            "cause": cause.to_string(),
        }))?;
    } else {
        let file = archive.map(|file| format!("{file}: ")).unwrap_or_default();
        let cause = format!("{file}{failure}");
        output::line(format!("{headline}: {}", printable(&cause)))?;
    }
    Ok(exit)
}
