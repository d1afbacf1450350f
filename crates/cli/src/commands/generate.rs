//! `generate`: shell completions and man pages, from the same definitions as `--help`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;
use miette::{IntoDiagnostic, Result, WrapErr};

use crate::Cli;
use crate::output::{Exit, Unwritten};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions {
        /// Which shell
        shell: Shell,
    },
    /// Write a man page for each command
    Man {
        /// The folder for them, such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Completions { shell } => {
                // The generator panics on an output that it cannot write to.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "portcullis", &mut script);
                io::stdout().write_all(&script).map_err(Unwritten)?;
            }
            Self::Man { folder } => fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .into_diagnostic()
                .wrap_err_with(|| format!("cannot write to {}", folder.display()))?,
        }
        Ok(Exit::Yes)
    }
}
