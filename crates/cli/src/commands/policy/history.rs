//! Choosing among the recorded calls.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result, ensure};
use portcullis_gate::{Desk, HistoryFilter, PolicyFile};
use portcullis_gate_core::Millis;
use portcullis_gate_core::text::printable;

use crate::options::Global;

#[derive(clap::Args)]
#[command(next_help_heading = "Which recorded calls")]
pub struct HistoryArgs {
    /// Only those of this long ago or later, as in `24h`
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only those decided under this policy's file or `shipped:NAME`, in any of its versions
    #[arg(long, value_name = "FILE")]
    under: Option<PathBuf>,
    /// Only this agent's
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// Only those to this server
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    server: Option<String>,
}

impl HistoryArgs {
    /// Opens the home, unless it has never been used.
    pub fn open(self, global: &Global) -> Result<(Desk, HistoryFilter)> {
        let home = global.home()?;
        ensure!(
            home.has_store(),
            "no gate has used the home {} yet",
            home.path().display()
        );
        let desk = global.desk()?;
        let under = self
            .under
            .map(|path| PolicyFile::open(path).current().name.clone());
        if let Some(name) = &under {
            let is_known = !desk.versions(name).into_diagnostic()?.is_empty();
            ensure!(is_known, "no gate has enforced {}", printable(name));
        }
        let now = desk.now().into_diagnostic()?;
        let ago =
            |span: Duration| now.saturating_sub(span.as_millis().try_into().unwrap_or(Millis::MAX));
        let filter = HistoryFilter {
            since: self.since.map(ago),
            under,
            agent: self.agent,
            server: self.server,
        };
        Ok((desk, filter))
    }
}
