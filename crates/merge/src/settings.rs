//! Who reviews and how strictly, and where that and the policy come from.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use portcullis_gate::PolicyFile;
use portcullis_gate_core::Digest;
use portcullis_gate_core::json::canonical;
use portcullis_gate_core::paths::normalize;
use serde::{Deserialize, Deserializer};
use serde_json::json;

use crate::answer::Severity;
use crate::error::{MergeError, Result};
use crate::git::Repository;
use crate::ledger::ROOT;
use crate::prompt::{INSTRUCTIONS_BYTES, Stance};

const SETTINGS_PATH: &str = ".portcullis/merge.toml";
const POLICY_PATH: &str = ".portcullis/merge-policy.toml";

const BUILT_IN_POLICY: &str = r#"version = 1

[[rule]]
id = "clean-review"
effect = "allow"
method = "merge"
reason = "The review is clean"
"#;

/// What the command line says of the reviewers and the policy. What it leaves out comes from the
/// base commit.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// The policy file.
    pub policy: Option<PathBuf>,
    /// The settings file.
    pub settings: Option<PathBuf>,
    /// A reviewer's command, in place of those in the settings.
    pub reviewer: Vec<String>,
    /// Adds the adversarial pass.
    pub adversarial: bool,
    /// The least severity that blocks.
    pub threshold: Option<Severity>,
    /// How long one run of a reviewer may take.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    version: u32,
    pub reviewers: Vec<Vec<String>>,
    adversarial: bool,
    pub threshold: Severity,
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    pub max_prompt_bytes: usize,
    pub from_base: Vec<String>,
    require_pull_request: bool,
    pub bots: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: 0,
            reviewers: Vec::new(),
            adversarial: false,
            threshold: Severity::Medium,
            timeout: Duration::from_secs(600),
            max_prompt_bytes: 400_000,
            from_base: Vec::new(),
            require_pull_request: false,
            bots: Vec::new(),
        }
    }
}

impl Choices {
    pub(crate) fn settings(&self, repository: &Repository, base: &str) -> Result<Settings> {
        let file = self.settings.as_deref();
        let mut settings = match trusted_text(repository, base, file, SETTINGS_PATH)? {
            Some(text) => Settings::parse(&text)?,
            None => Settings::default(),
        };
        if !self.reviewer.is_empty() {
            settings.reviewers = vec![self.reviewer.clone()];
        }
        settings.adversarial |= self.adversarial;
        settings.threshold = self.threshold.unwrap_or(settings.threshold);
        settings.timeout = self.timeout.unwrap_or(settings.timeout);
        if settings.reviewers.is_empty() {
            return Err(MergeError::Configuration(format!(
                "no reviewer: give a command after `--`, or list `reviewers` in {SETTINGS_PATH} \
                 on the base"
            )));
        }
        let words = settings.reviewers.iter_mut().flatten();
        for word in words.filter(|word| word.contains('/')) {
            *word = anchored(repository, base, word)?;
        }
        Ok(settings)
    }

    /// The policy and its digest. One that does not load is an error, before any reviewer is paid.
    pub(crate) fn policy(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<(PolicyFile, Digest)> {
        let policy = match trusted_text(repository, base, self.policy.as_deref(), POLICY_PATH)? {
            // Limits keep their totals under this name, which all work trees share.
            Some(text) => {
                let name = format!("merge:{}", repository.common_folder()?.display());
                PolicyFile::fixed(&name, Some(ROOT), &text)
            }
            None => built_in_policy(),
        };
        let snapshot = policy.current();
        match &snapshot.policy {
            Ok(loaded) => Ok((policy, loaded.source.digest())),
            Err(error) => Err(MergeError::Configuration(format!(
                "the merge policy is invalid: {error}"
            ))),
        }
    }
}

pub(crate) fn built_in_policy() -> PolicyFile {
    PolicyFile::fixed("merge:built-in", Some(ROOT), BUILT_IN_POLICY)
}

impl Settings {
    fn parse(text: &str) -> Result<Self> {
        let invalid =
            |why: &str| MergeError::Configuration(format!("the merge settings are invalid: {why}"));
        let settings: Self =
            toml::from_str(text).map_err(|error| invalid(&locate(&error, text)))?;
        if settings.version != 1 {
            return Err(invalid("they must start with `version = 1`"));
        }
        if settings.reviewers.iter().any(Vec::is_empty) {
            return Err(invalid("a reviewer's command is empty"));
        }
        let least = 2 * INSTRUCTIONS_BYTES;
        if settings.max_prompt_bytes < least {
            return Err(invalid(&format!("`max_prompt_bytes` is below {least}")));
        }
        Ok(settings)
    }

    /// Covers everything that could make a review more lenient. A time limit cannot.
    pub fn digest(&self) -> Digest {
        Digest::of(self.describe())
    }

    pub fn describe(&self) -> String {
        canonical(&json!({
            "version": 1,
            "reviewers": self.reviewers,
            "adversarial": self.adversarial,
            "threshold": self.threshold,
            "max_prompt_bytes": self.max_prompt_bytes,
            "from_base": self.from_base,
            "require_pull_request": self.require_pull_request,
            "bots": self.bots,
        }))
    }

    pub fn stances(&self) -> &'static [Stance] {
        if self.adversarial {
            &[Stance::Ordinary, Stance::Adversarial]
        } else {
            &[Stance::Ordinary]
        }
    }

    pub fn needs_pull_request(&self) -> bool {
        self.require_pull_request || !self.bots.is_empty()
    }
}

/// A TOML error on one line.
pub(crate) fn locate(error: &toml::de::Error, text: &str) -> String {
    let before = error.span().and_then(|span| text.get(..span.start));
    let line = before.unwrap_or_default().matches('\n').count() + 1;
    format!("line {line}: {}", error.message())
}

/// Globs over paths from the top of the repository.
pub(crate) fn globs<S: AsRef<str>>(patterns: &[S]) -> Result<GlobSet> {
    let glob = |pattern: &S| {
        let pattern = pattern.as_ref().trim_start_matches("./");
        GlobBuilder::new(pattern).literal_separator(true).build()
    };
    let globs: Result<Vec<_>, _> = patterns.iter().map(glob).collect();
    globs
        .and_then(GlobSet::new)
        .map_err(|error| MergeError::Configuration(error.to_string()))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// A file's text. The work tree holds the change, so a file in it is read from the base instead.
fn trusted_text(
    repository: &Repository,
    base: &str,
    named: Option<&Path>,
    usual: &str,
) -> Result<Option<String>> {
    let bytes = match named {
        None => repository.file(base, usual)?,
        Some(path) => Some(match within_work_tree(repository, path)? {
            Some(inner) => repository.file(base, &inner)?.ok_or_else(|| {
                MergeError::Configuration(format!(
                    "{} is in the work tree but not in the base: merge it first, or keep it \
                     outside the repository",
                    path.display()
                ))
            })?,
            None => fs::read(repository.folder().join(path))
                .map_err(MergeError::io(format!("read {}", path.display())))?,
        }),
    };
    bytes.map(String::from_utf8).transpose().map_err(|_| {
        let path = named.unwrap_or(Path::new(usual));
        MergeError::Configuration(format!("{} is not UTF-8 text", path.display()))
    })
}

/// A word of a reviewer's command, made to mean the same in the reviewer's checkout. A file of the
/// base is named from the top; one outside the repository gets its absolute path.
fn anchored(repository: &Repository, base: &str, word: &str) -> Result<String> {
    let path = repository.folder().join(word);
    if !path.is_file() {
        return Ok(word.into());
    }
    match within_work_tree(repository, &path)? {
        Some(inner) if repository.file(base, &inner)?.is_none() => {
            Err(MergeError::Configuration(format!(
                "the reviewer's file {word} is in the work tree but not in the base: merge it \
                 first, or keep it outside the repository"
            )))
        }
        Some(inner) if inner == word => Ok(inner),
        Some(inner) => Ok(format!("./{inner}")),
        None => Ok(normalize(&path.to_string_lossy())),
    }
}

/// The path from the top of the work tree, if the file or a link on the way to it lies there.
fn within_work_tree(repository: &Repository, path: &Path) -> Result<Option<String>> {
    let Some(top) = repository.work_tree()? else {
        return Ok(None);
    };
    let path = repository.folder().join(path);
    let written = PathBuf::from(normalize(&path.to_string_lossy()));
    let readings = [written, path.canonicalize().unwrap_or(path)];
    let inner = readings
        .iter()
        .find_map(|path| path.strip_prefix(&top).ok());
    let tracked = inner.filter(|inner| !inner.starts_with(".git"));
    Ok(tracked.map(|inner| inner.to_string_lossy().into_owned()))
}
