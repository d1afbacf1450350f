//! `merge protect`, `merge apply` and `merge hook`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use miette::{IntoDiagnostic, Result, WrapErr};
use portcullis_gate_core::signing::PublicKey;
use portcullis_gate_core::text::printable;
use portcullis_merge::{Hook, Update};
use portcullis_receipt::LogKey;
use serde_json::json;

use super::{ChoiceArgs, explained, repository};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct ProtectArgs {
    /// The branch to protect
    #[arg(long)]
    branch: String,
    /// What `portcullis key show` prints where reviews run; repeat it for several gates
    #[arg(long = "key", value_name = "FILE", required = true)]
    keys: Vec<PathBuf>,
    /// pre-receive or pre-push [default: the first in a bare repository, else the second]
    #[arg(long)]
    hook: Option<Hook>,
    /// Only pin, for `merge apply` or a hook of your own
    #[arg(long, conflicts_with = "hook")]
    no_hook: bool,
    #[command(flatten)]
    choices: ChoiceArgs,
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// The protected branch to move
    #[arg(long)]
    branch: String,
    /// The reviewed commit
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    head: String,
}

#[derive(clap::Args)]
pub struct HookArgs {
    /// pre-receive or pre-push
    hook: Hook,
}

impl ProtectArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let repository = repository()?;
        let keys: Result<_> = self.keys.iter().map(|file| read_key(file)).collect();
        let choices = self.choices.choices(None);
        let pinned = portcullis_merge::protect(&repository, &self.branch, keys?, &choices);
        let pinned = pinned.map_err(explained)?;
        let program = env::current_exe().into_diagnostic()?;
        let install = || portcullis_merge::install_hook(&repository, self.hook, &program);
        let hook = (!self.no_hook).then(install).transpose();
        let hook = hook.map_err(explained)?;
        let hook = hook.map(|path| path.display().to_string());
        if global.json {
            output::json(&json!({"branch": self.branch, "pinned": pinned, "hook": hook}))?;
            return Ok(Exit::Yes);
        }
        output::line(format!(
            "{} now needs a ready receipt by a pinned key, with reviewer {} and policy {}.",
            printable(&self.branch),
            pinned.reviewer.short(),
            pinned.policy.short()
        ))?;
        if let Some(hook) = hook {
            output::line(format!("Installed {}", printable(&hook)))?;
        }
        Ok(Exit::Yes)
    }
}

impl ApplyArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let update = portcullis_merge::apply(&repository()?, &self.branch, &self.head);
        print(&[update.map_err(explained)?], global)
    }
}

impl HookArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let input = io::read_to_string(io::stdin()).into_diagnostic()?;
        let updates = portcullis_merge::check_push(&repository()?, self.hook, &input);
        print(&updates.map_err(explained)?, global)
    }
}

fn read_key(file: &Path) -> Result<PublicKey> {
    let text = fs::read_to_string(file).into_diagnostic();
    let key = text.and_then(|text| LogKey::parse(&text).into_diagnostic());
    let key = key.wrap_err_with(|| format!("cannot read a gate's key from {}", file.display()))?;
    Ok(key.receipt)
}

fn print(updates: &[Update], global: &Global) -> Result<Exit> {
    for update in updates {
        let Update {
            branch,
            old,
            new,
            admitted,
        } = update;
        let movement = format!("{} {old:.12}..{new:.12}", printable(branch));
        match admitted {
            _ if global.json => output::json(&json!({
                "branch": branch,
                "old": old,
                "new": new,
                "receipt": admitted.ok(),
                "rejected": admitted.err().map(|why| why.to_string()),
            }))?,
            Ok(receipt) => output::remark(format!(
                "portcullis: {movement} admitted by receipt {}",
                receipt.short()
            )),
            Err(why) => output::remark(format!("portcullis: {movement} rejected: {why}")),
        }
    }
    Ok(updates.iter().all(|it| it.admitted.is_ok()).into())
}
