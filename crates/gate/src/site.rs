//! The folders around a gate.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use portcullis_gate_core::paths::{Links, normalize};
use portcullis_gate_core::signing::PublicKey;
use portcullis_judge::Guarded;

use crate::Home;
use crate::links::DiskLinks;

/// Where a gate stands: the folders that policies and built-in rules refer to.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub(crate) project: Option<String>,
    pub(crate) user_home: Option<String>,
    pub(crate) guarded: Guarded,
    home: Option<Home>,
    issuer: OnceLock<Option<PublicKey>>,
}

impl Site {
    /// `$PROJECT` is `project`, or else the working folder. Some clients start their servers in `/`
    /// or in the user's home, which is nobody's project: then it stays unknown.
    pub fn new(home: Option<&Home>, project: Option<&Path>) -> Self {
        let user_home = dirs::home_dir();
        let is_project = |folder: &PathBuf| {
            folder.parent().is_some()
                && Some(folder)
                    != user_home
                        .as_ref()
                        .and_then(|home| home.canonicalize().ok())
                        .as_ref()
        };
        let project = match project {
            Some(project) => std::path::absolute(project).ok(),
            None => std::env::current_dir().ok().filter(is_project),
        };
        let text = |path: PathBuf| path.into_os_string().into_string().ok();
        Self {
            project: project.and_then(text),
            user_home: user_home.and_then(text),
            guarded: Guarded {
                home: home.map(|home| spellings(home.path())).unwrap_or_default(),
                settings: std::env::current_exe()
                    .map(|path| spellings(&path))
                    .unwrap_or_default(),
            },
            home: home.cloned(),
            issuer: OnceLock::new(),
        }
    }

    /// The key with which the home signs proofs.
    pub(crate) fn prover(&self) -> Option<PublicKey> {
        Some(self.home.as_ref()?.prover_key().ok()?.public())
    }

    /// The home's own issuer of capabilities.
    pub(crate) fn issuer(&self) -> Option<PublicKey> {
        *self
            .issuer
            .get_or_init(|| Some(self.home.as_ref()?.issuer_key().ok()?.public()))
    }
}

/// A path as written, with its folder resolved, and wholly resolved.
pub(crate) fn spellings(path: &Path) -> Vec<String> {
    let links = DiskLinks::default();
    let written = path.to_string_lossy();
    let entry = written
        .rsplit_once('/')
        .and_then(|(folder, name)| Some(normalize(&format!("{}/{name}", links.resolve(folder)?))));
    let mut spellings: Vec<_> = [Some(normalize(&written)), entry, links.resolve(&written)]
        .into_iter()
        .flatten()
        .collect();
    spellings.dedup();
    spellings
}
