//! Enforcement: a protected branch moves only by a receipt that its own configuration trusts.

mod apply;
pub(crate) mod filed;
mod hook;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

pub use apply::apply;
pub use hook::{Hook, check_push, install_hook};
use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::PublicKey;
use portcullis_gate_core::text::fold;
use portcullis_receipt::merge::ReviewStatus;
use portcullis_receipt::{Event, Receipt};
use serde::{Deserialize, Serialize};

use crate::error::{MergeError, Result};
use crate::git::Repository;
use crate::settings::{self, Choices};

/// In the git folder, where no commit or push can change it.
const FILE_NAME: &str = "portcullis-guard.toml";
const VERSION: u32 = 1;

/// What a receipt for one branch must show.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Protection {
    /// The keys whose receipts count.
    pub keys: Vec<PublicKey>,
    /// The digest of the reviewers' commands and settings.
    pub reviewer: Digest,
    /// The digest of the policy.
    pub policy: Digest,
}

/// One proposed move of a branch, and the answer to it.
#[derive(Clone, Debug)]
pub struct Update {
    /// The branch, without `refs/heads/`.
    pub branch: String,
    /// Where it was.
    pub old: String,
    /// Where it would be.
    pub new: String,
    /// The id of the receipt that admits the move, or why none does.
    pub admitted: Result<Digest, Rejection>,
}

/// Why a branch may not move. Of several receipts' faults, the last in this list is reported.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, thiserror::Error)]
pub enum Rejection {
    /// The configuration does not name the branch.
    #[error("the branch has no pinned key, reviewer and policy; run `portcullis merge protect`")]
    NotConfigured,
    /// There is no pair of commits to have reviewed.
    #[error("a protected branch cannot be created or deleted")]
    NotAnUpdate,
    /// The move would drop commits.
    #[error("the new commit does not contain the branch's current one")]
    NotAFastForward,
    /// Nothing is filed under the new commit.
    #[error("there is no ready receipt for this commit; run `portcullis merge review`")]
    NoReceipt,
    /// A stranger signed it, or it was altered.
    #[error("the receipt is not signed by a pinned key")]
    UnknownKey,
    /// It records something else.
    #[error("the receipt is not that of a ready review")]
    NotReady,
    /// It is about other commits.
    #[error("the receipt's base and head are not the branch's old and new commits")]
    OtherCommits,
    /// Another reviewer ran, or under other settings.
    #[error("the receipt's reviewer or its settings are not the pinned ones")]
    OtherReviewer,
    /// Another policy judged it.
    #[error("the receipt's policy is not the pinned one")]
    OtherPolicy,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Guard {
    version: u32,
    branch: BTreeMap<String, Protection>,
}

/// Pins the keys, and the reviewers and policy that a review from the branch's tip would use.
pub fn protect(
    repository: &Repository,
    branch: &str,
    keys: Vec<PublicKey>,
    choices: &Choices,
) -> Result<Protection> {
    let branch = short_name(branch);
    let tip = repository.commit(&format!("refs/heads/{branch}"))?;
    let protection = Protection {
        keys,
        reviewer: choices.settings(repository, &tip)?.digest(),
        policy: choices.policy(repository, &tip)?.1,
    };
    let mut guard = Guard::read(repository)?.unwrap_or_default();
    guard.version = VERSION;
    guard.branch.insert(branch.into(), protection.clone());
    let path = Guard::path(repository)?;
    let draft = path.with_extension("new");
    toml::to_string(&guard)
        .map_err(io::Error::other)
        .and_then(|text| fs::write(&draft, text))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(MergeError::io(format!("write {}", path.display())))?;
    Ok(protection)
}

impl Guard {
    fn read(repository: &Repository) -> Result<Option<Self>> {
        let path = Self::path(repository)?;
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(MergeError::io(format!("read {}", path.display())))?,
        };
        let invalid = |why: &str| MergeError::Configuration(format!("{}: {why}", path.display()));
        let guard: Self =
            toml::from_str(&text).map_err(|error| invalid(&settings::locate(&error, &text)))?;
        if guard.version != VERSION {
            return Err(invalid("this program reads only `version = 1`"));
        }
        Ok(Some(guard).filter(|guard| !guard.branch.is_empty()))
    }

    fn path(repository: &Repository) -> Result<PathBuf> {
        Ok(repository.common_folder()?.join(FILE_NAME))
    }

    /// On a disk that ignores case, `Main` is the same ref as `main`.
    fn protection(&self, reference: &str) -> Option<&Protection> {
        let folded = fold(reference);
        let mut branches = self.branch.iter();
        let alike = branches.find(|(name, _)| fold(&format!("refs/heads/{name}")) == folded);
        let exact = reference.strip_prefix("refs/heads/");
        exact
            .and_then(|name| self.branch.get(name))
            .or(alike.map(|(_, protection)| protection))
    }
}

impl Protection {
    /// Judges one move. `arriving` are refs of the same push, with the objects they point to.
    fn judge(
        &self,
        repository: &Repository,
        (old, new): (&str, &str),
        arriving: &[(&str, &str)],
    ) -> Result<Result<Digest, Rejection>> {
        if is_null(old) || is_null(new) {
            return Ok(Err(Rejection::NotAnUpdate));
        }
        if !repository.is_ancestor(old, new)? {
            return Ok(Err(Rejection::NotAFastForward));
        }
        let mut nearest = Rejection::NoReceipt;
        for receipt in filed::find(repository, new, arriving)? {
            match self.admits(&receipt, old, new) {
                Ok(()) => return Ok(Ok(receipt.id())),
                Err(rejection) => nearest = nearest.max(rejection),
            }
        }
        Ok(Err(nearest))
    }

    fn admits(&self, receipt: &Receipt, old: &str, new: &str) -> Result<(), Rejection> {
        if !self.keys.iter().any(|key| receipt.is_signed_by(key)) {
            return Err(Rejection::UnknownKey);
        }
        let body = receipt.body().map_err(|_| Rejection::NotReady)?;
        let Event::MergeReview(review) = body.event else {
            return Err(Rejection::NotReady);
        };
        if review.status != ReviewStatus::MergeReady {
            Err(Rejection::NotReady)
        } else if (review.base.as_deref(), review.head.as_deref()) != (Some(old), Some(new)) {
            Err(Rejection::OtherCommits)
        } else if review.reviewer != Some(self.reviewer) {
            Err(Rejection::OtherReviewer)
        } else if review.policy != Some(self.policy) {
            Err(Rejection::OtherPolicy)
        } else {
            Ok(())
        }
    }
}

fn short_name(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}

/// Git's id for a ref that does not exist.
fn is_null(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}
