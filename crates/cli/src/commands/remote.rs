//! The flags that point a command at a gate that runs elsewhere.

use std::path::PathBuf;

use clap::ArgGroup;
use miette::{IntoDiagnostic, Result, bail};
use portcullis_remote::{Client, Credentials, RemoteError};

use crate::output::{self, Exit};

const KEY_VARIABLE: &str = "PORTCULLIS_API_KEY";

/// No variable gives the URL: a command must never mean another gate than the one that it names.
#[derive(clap::Args)]
#[command(next_help_heading = "Remote gate")]
pub struct RemoteArgs {
    /// Use the `portcullis serve` at this URL instead of the home
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// A file with its API key, or a capability [default: the key in $PORTCULLIS_API_KEY]
    #[arg(long, value_name = "FILE", requires = "url")]
    credentials: Option<PathBuf>,
    /// A PEM file with the certificates to trust in place of the public ones
    #[arg(long, value_name = "FILE", requires = "url")]
    ca: Option<PathBuf>,
}

impl RemoteArgs {
    /// `None` if the home is meant.
    pub fn connect(&self) -> Option<Result<Client, RemoteError>> {
        let url = self.url.as_ref()?;
        let credentials = match (&self.credentials, std::env::var(KEY_VARIABLE)) {
            (Some(path), _) => Credentials::from_file(path),
            (None, Ok(key)) => Credentials::parse(&key),
            (None, Err(_)) => Err(RemoteError::Setup(format!(
                "give `--credentials FILE`, or set {KEY_VARIABLE}"
            ))),
        };
        Some(credentials.and_then(|it| Client::new(url, it, self.ca.as_deref())))
    }

    pub fn client(&self) -> Result<Option<Client>> {
        self.connect().transpose().into_diagnostic()
    }

    /// The same flags, checked, for a command that will run in another folder and environment.
    pub fn flags(&self) -> Result<Option<Vec<String>>> {
        if self.url.is_some() && self.credentials.is_none() {
            bail!("an installed hook reads its key from a file; give `--credentials FILE`");
        }
        let Some(client) = self.client()? else {
            return Ok(None);
        };
        let mut flags = vec!["--url".into(), client.url().into()];
        for (flag, path) in [("--credentials", &self.credentials), ("--ca", &self.ca)] {
            if let Some(path) = path {
                let path = std::path::absolute(path).into_diagnostic()?;
                flags.extend([flag.into(), path.to_string_lossy().into()]);
            }
        }
        Ok(Some(flags))
    }
}

/// The flags of a command that mean nothing to a remote gate, and so cannot go with `--url`.
pub fn local_only<const N: usize>(flags: [&'static str; N]) -> ArgGroup {
    let group = ArgGroup::new("local").args(flags);
    group.multiple(true).conflicts_with("url")
}

/// A request that the gate understood and turned down is a "no". Any other error leaves it open.
pub fn refusal(error: RemoteError) -> Result<Exit> {
    if matches!(
        error,
        RemoteError::Refused {
            status: 403 | 404 | 409,
            ..
        }
    ) {
        output::remark(format_args!("Nothing was done: {error}."));
        return Ok(Exit::No);
    }
    bail!("{error}");
}
