//! Where things are in the checkout.

use std::path::Path;

use anyhow::Result;
use xshell::Shell;

/// A shell whose working folder is the root of the checkout.
pub fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("..")
            .canonicalize()?,
    );
    Ok(sh)
}
