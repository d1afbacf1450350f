//! Times Portcullis beside its peers and the machine's floors. Run it as `cargo xtask bench`.

mod payment;
mod peers;
mod report;
mod sections;
mod timing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xshell::Shell;

use crate::report::Report;
use crate::sections::SECTIONS;

/// What every section works with.
struct Bench {
    /// A shell in the root of the checkout.
    sh: Shell,
    /// The folder with the release executables.
    built: PathBuf,
    report: Report,
}

impl Bench {
    /// A scratch folder on the checkout's disk. The system's may be in memory, where a sync is free.
    fn scratch(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(&self.built)?)
    }
}

fn main() -> Result<ExitCode> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let known: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    ensure!(
        wanted.iter().all(|name| known.contains(&name.as_str())),
        "the sections are: {}",
        known.join(", ")
    );

    let built = std::env::current_exe()?.with_file_name("");
    let mut bench = Bench {
        sh: Shell::new()?,
        built,
        report: Report::default(),
    };
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            if let Err(error) = section(&mut bench) {
                bench.report.failure(name, &error);
            }
        }
    }
    Ok(bench.report.finish())
}
