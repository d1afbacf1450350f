//! `store`.

use std::path::PathBuf;

use jiff::Timestamp;
use miette::{IntoDiagnostic, Result};
use serde_json::json;

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the home's keys and the whole store to a new folder, while gates keep running
    Backup {
        /// The folder to make. It holds private keys and kept argument values
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Fill an empty store from a backup, and pull the emergency stop
    Restore {
        /// What `store backup` made
        #[arg(value_name = "DIR")]
        backup: PathBuf,
        /// An empty PostgreSQL database [default: the store that the home or the backup names]
        #[arg(long, value_name = "URL")]
        to: Option<String>,
    },
    /// Move the home's SQLite store, whole, into an empty PostgreSQL database
    Move {
        /// Such as postgres://gate@db.example.com/portcullis. A password can be in PGPASSWORD
        url: String,
    },
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let home = global.home()?;
        let (facts, words) = match self {
            Self::Backup { out } => {
                let backup = home.back_up(&out).into_diagnostic()?;
                let words = format!(
                    "Backed up to {}. It holds private keys: keep it as you keep the home.",
                    out.display()
                );
                (
                    json!({ "backup": out.to_string_lossy(), "time": backup.time }),
                    words,
                )
            }
            Self::Restore { backup, to } => {
                let restored = home.restore(&backup, to.as_deref()).into_diagnostic()?;
                let time = restored.time;
                let mut words = format!(
                    "Restored the store as it was at {:.0}. All agents are stopped.\n\
                     Repeat any later revocation, restart the gates, then run `portcullis resume`.",
                    Timestamp::from_millisecond(time).into_diagnostic()?
                );
                if restored.fleet && to.is_some() {
                    words += "\nIf the database's URL is new, first put it in every other gate's config.toml.";
                }
                (json!({ "restored": time, "stopped": true }), words)
            }
            Self::Move { url } => {
                home.move_store(&url).into_diagnostic()?;
                let old = home.store_path();
                let words = format!(
                    "The store is on PostgreSQL. Restart this home's gates, which deny until then.\n\
                     Nothing erases the argument values in {} any more: delete it once you have checked the move.",
                    old.display()
                );
                (json!({ "moved": old.to_string_lossy() }), words)
            }
        };
        if global.json {
            output::json(&facts)?
        } else {
            output::line(words)?
        }
        Ok(Exit::Yes)
    }
}
