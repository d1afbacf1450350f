//! Moving a local branch to exactly the commit that was reviewed.

use super::{Guard, Rejection, Update, short_name};
use crate::error::Result;
use crate::git::Repository;

/// Fast-forwards `branch` to `head`, if a trusted receipt covers where both are now.
pub fn apply(repository: &Repository, branch: &str, head: &str) -> Result<Update> {
    let branch = short_name(branch);
    let reference = format!("refs/heads/{branch}");
    let (old, new) = (repository.commit(&reference)?, repository.commit(head)?);
    let guard = Guard::read(repository)?.unwrap_or_default();
    let admitted = match guard.protection(&reference) {
        Some(protection) => protection.judge(repository, (&old, &new), &[])?,
        None => Err(Rejection::NotConfigured),
    };
    if let Ok(receipt) = admitted {
        let work_tree = checked_out_in(repository, &reference)?;
        if let Some(work_tree) = &work_tree {
            // Uncommitted work that is in the way stops the merge before anything has moved.
            work_tree.ask(&["update-index", "-q", "--refresh"])?;
            work_tree.bytes(&["read-tree", "--dry-run", "-mu", &old, &new])?;
        }
        // Given the old value, git refuses if the branch has moved since it was judged.
        let note = format!("portcullis: merge by receipt {}", receipt.short());
        repository.bytes(&["update-ref", "-m", &note, &reference, &new, &old])?;
        if let Some(work_tree) = &work_tree {
            work_tree.bytes(&["read-tree", "-mu", &old, &new])?;
        }
    }
    Ok(Update {
        branch: branch.into(),
        old,
        new,
        admitted,
    })
}

fn checked_out_in(repository: &Repository, reference: &str) -> Result<Option<Repository>> {
    let folder = repository.line(&["for-each-ref", "--format=%(worktreepath)", reference])?;
    if folder.is_empty() {
        return Ok(None);
    }
    Ok(Repository::at(folder).work_tree()?.map(Repository::at))
}
