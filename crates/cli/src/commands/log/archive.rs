//! `log archive`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::Archival;
use portcullis_gate_core::Millis;

use super::moment;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Archive what is older than this: `90d`, `2030-01-31` or `2030-01-31T09:00`, in UTC unless it has an offset
    #[arg(long, visible_alias = "before", value_name = "TIME", value_parser = moment)]
    older_than: Millis,
    /// The new file. It will be the only copy of those receipts
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let archival = global.desk()?.archive(self.older_than, &self.out);
        let archival @ Archival { archived, kept } = archival.into_diagnostic()?;
        if global.json {
            return output::json(&archival).map(|()| Exit::Yes);
        }
        output::line(match archived {
            0 => "There is nothing to archive, so no file was written.".into(),
            _ => format!("Moved {archived} receipts to {}.", self.out.display()),
        })?;
        if kept > 0 {
            output::line(format!(
                "Older receipts that stay in the store, as later ones may rest on them: {kept}."
            ))?;
        }
        Ok(Exit::Yes)
    }
}
