//! `init`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};

use miette::{IntoDiagnostic, Result};
use portcullis_gate::{Home, SHIPPED};
use portcullis_gate_core::text::printable;
use portcullis_hooks::settings::{Plan, hooks};
use portcullis_hooks::survey::{self, Found, Treatment};
use portcullis_proxy::stdio::list_tools;
use portcullis_schema::Catalogue;

use super::install::{HookArgs, folders, next_step, report, show};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    hook: HookArgs,
    /// Show the changes, make none, and start no server
    #[arg(long)]
    dry_run: bool,
    /// Ask nothing: start the servers that need a drafted policy, and make the changes
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (folders, home) = (folders()?, global.home()?);
        let hosts = folders.hosts();
        let servers = survey::servers(&hosts, &folders).into_diagnostic()?;
        if hosts.is_empty() && servers.is_empty() {
            output::remark(
                "No coding agent or MCP server was found. `portcullis install HOST` sets up one that is to come.",
            );
            return Ok(Exit::No);
        }

        let mut plan = Plan::default();
        for &host in &hosts {
            let installation = self.hook.installation(global, Some(host), &folders)?;
            say(
                global,
                format_args!(
                    "{host}: hooks, with the policy {}",
                    installation.policy.display()
                ),
            )?;
            hooks::install(&mut plan, host, &folders, &installation).into_diagnostic()?;
        }
        let installation = self.hook.installation(global, None, &folders)?;
        for found in &servers {
            say(global, describe(found, &home))?;
        }
        for found in &servers {
            let tools = self.tools(found, &home)?;
            found
                .plan(&mut plan, &installation, &tools)
                .into_diagnostic()?;
        }

        show_shipped(&servers, &home, global)?;
        show(&plan, global)?;
        if self.dry_run || plan.changes().next().is_none() {
            return Ok(Exit::Yes);
        }
        if !self.agrees("Make these changes?")? {
            output::remark("Nothing was changed.");
            return Ok(Exit::No);
        }
        // The home must be made, for its owner only, before a policy is put into it.
        global.desk()?;
        plan.apply().into_diagnostic()?;
        say(global, "")?;
        report(&plan, global)?;
        hosts
            .into_iter()
            .try_for_each(|host| say(global, next_step(host)))?;
        say(
            global,
            "Check it with `portcullis doctor`, and answer holds in `portcullis console`.",
        )?;
        Ok(Exit::Yes)
    }

    /// The tools to draft a policy from. With none, the draft holds every call under one rule.
    fn tools(&self, found: &Found, home: &Home) -> Result<Catalogue> {
        let needs_draft =
            matches!(found.treatment(home.path()), Treatment::Own(file) if !file.exists());
        let Some(process) = found
            .server
            .process()
            .filter(|_| needs_draft && !self.dry_run)
        else {
            return Ok(Catalogue::default());
        };
        // A project's settings can name any program, so nothing is started unasked.
        let name = printable(&found.server.name);
        let command = found.server.command().unwrap_or_default().join(" ");
        if !self.agrees(&format!(
            "Run `{}` to list the tools of `{name}`?",
            printable(&command)
        ))? {
            return Ok(Catalogue::default());
        }
        Ok(list_tools(process).unwrap_or_else(|error| {
            output::remark(format_args!(
                "The tools of `{name}` are not known, so one rule holds them all: {error}"
            ));
            Catalogue::default()
        }))
    }

    fn agrees(&self, question: &str) -> Result<bool> {
        if self.yes {
            return Ok(true);
        }
        write!(io::stderr(), "\n{question} [y/N] ").into_diagnostic()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).into_diagnostic()?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

fn describe(found: &Found, home: &Home) -> String {
    let treatment = match found.treatment(home.path()) {
        Treatment::Wrapped => "is wrapped already".into(),
        Treatment::Left(reason) => format!("is left as it is: {reason}"),
        Treatment::Shipped { name, .. } => format!("gets the policy shipped:{name}"),
        Treatment::Own(file) => format!("gets the policy {}", file.display()),
    };
    let (name, file) = (&found.server.name, found.server.file.display());
    printable(&format!("The server `{name}` in {file} {treatment}")).into_owned()
}

fn show_shipped(servers: &[Found], home: &Home, global: &Global) -> Result<()> {
    let treatments = servers.iter().map(|found| found.treatment(home.path()));
    let used: BTreeSet<_> = treatments
        .filter_map(|treatment| match treatment {
            Treatment::Shipped { name, .. } => Some(name),
            Treatment::Wrapped | Treatment::Left(_) | Treatment::Own(_) => None,
        })
        .collect();
    let mut policies = SHIPPED.iter().filter(|(name, _)| used.contains(name));
    policies.try_for_each(|(name, text)| {
        say(
            global,
            format_args!("\nThe policy shipped:{name}:\n{}", text.trim_end()),
        )
    })
}

/// Words for a person, which must not come between the lines of `--json`.
fn say(global: &Global, text: impl Display) -> Result<()> {
    if global.json {
        output::remark(text);
        return Ok(());
    }
    output::line(text)
}
