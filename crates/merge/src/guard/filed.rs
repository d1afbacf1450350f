//! Ready receipts as git objects, so that a push can carry them. Where one is filed proves
//! nothing: only its signed content counts.

use portcullis_receipt::Receipt;

use crate::error::Result;
use crate::git::Repository;

/// A receipt for the most parts and many reviewers is far smaller.
const MAX_BYTES: usize = 1 << 20;

fn prefix(head: &str) -> String {
    format!("refs/portcullis/{head}-")
}

/// Files a receipt under its head. Each has a ref of its own, so no push needs force.
pub(crate) fn file(repository: &Repository, head: &str, receipt: &Receipt) -> Result<()> {
    let object = repository.feed(&["hash-object", "-w", "--stdin"], &receipt.to_line())?;
    let name = prefix(head) + &receipt.id().short();
    repository.bytes(&["update-ref", &name, &object]).map(drop)
}

/// Removes what earlier reviews filed under this head.
pub(crate) fn withdraw(repository: &Repository, head: &str) -> Result<()> {
    for name in list(repository, head, "%(refname)")?.lines() {
        repository.bytes(&["update-ref", "--no-deref", "-d", name])?;
    }
    Ok(())
}

/// The receipts filed under this head, here or among the refs that are arriving.
pub(super) fn find(
    repository: &Repository,
    head: &str,
    arriving: &[(&str, &str)],
) -> Result<Vec<Receipt>> {
    let prefix = prefix(head);
    let filed = list(repository, head, "%(objectname)")?;
    let arriving = arriving
        .iter()
        .filter(|(name, _)| name.starts_with(&prefix));
    let objects = arriving.map(|(_, object)| *object).chain(filed.lines());
    let receipts = objects.filter_map(|object| {
        // What is not a receipt admits nothing, and must not stand in the way of one that is.
        let bytes = repository.at_most(MAX_BYTES, &["cat-file", "blob", object]);
        Receipt::from_line(&bytes.ok()??)
    });
    Ok(receipts.collect())
}

fn list(repository: &Repository, head: &str, format: &str) -> Result<String> {
    let pattern = prefix(head) + "*";
    repository.line(&["for-each-ref", "--format", format, &pattern])
}
