//! What can be checked in the Lean sources without Lean. `lean/Audit.lean` checks the axioms.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use xshell::Shell;

/// The text of each module, by its name.
type Modules = BTreeMap<String, String>;

/// Each lets a statement through that the kernel has not checked.
const BANNED: [&str; 4] = ["sorry", "admit", "native_decide", "skipKernelTC"];

pub fn check(sh: &Shell) -> Result<()> {
    let mut modules = Modules::new();
    read(sh, &sh.current_dir().join("lean"), "", &mut modules)?;
    nothing_is_banned(&modules)?;
    all_are_imported(&modules)?;
    theorems_are_shown(&modules, &sh.read_file("docs/proofs.md")?)
}

fn read(sh: &Shell, folder: &Path, prefix: &str, modules: &mut Modules) -> Result<()> {
    for path in sh.read_dir(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(module) = name.strip_suffix(".lean") {
            modules.insert(format!("{prefix}{module}"), sh.read_file(&path)?);
        } else if path.is_dir() && name != ".lake" {
            read(sh, &path, &format!("{prefix}{name}."), modules)?;
        }
    }
    Ok(())
}

fn nothing_is_banned(modules: &Modules) -> Result<()> {
    for (module, text) in modules {
        if let Some(word) = words(text).find(|word| BANNED.contains(word)) {
            bail!("{module} uses `{word}`");
        }
    }
    Ok(())
}

/// The audit must see every model and proof file, and the build every other.
fn all_are_imported(modules: &Modules) -> Result<()> {
    let audited = imported_from("Audit", modules);
    let compiled = imported_from("Differential.Main", modules);
    for module in modules.keys().map(String::as_str) {
        let reached = if module.starts_with("Differential.") {
            &compiled
        } else {
            &audited
        };
        ensure!(reached.contains(&module), "nothing imports {module}");
    }
    Ok(())
}

fn imported_from<'a>(root: &'a str, modules: &'a Modules) -> Vec<&'a str> {
    let mut reached = Vec::new();
    let mut waiting = vec![root];
    while let Some(module) = waiting.pop() {
        if let Some(text) = modules.get(module).filter(|_| !reached.contains(&module)) {
            reached.push(module);
            waiting.extend(text.lines().map_while(|line| line.strip_prefix("import ")));
        }
    }
    reached
}

/// Each numbered theorem must be applied in an example, and be named on the docs page.
fn theorems_are_shown(modules: &Modules, page: &str) -> Result<()> {
    let examples = modules
        .get("Portcullis.Examples")
        .context("Portcullis.Examples is missing")?;
    for numbered in modules
        .values()
        .flat_map(|text| text.split("/-- **Theorem").skip(1))
    {
        let name = numbered
            .split_once("\ntheorem ")
            .and_then(|(_, statement)| words(statement).next())
            .context("a theorem's comment has no theorem")?;
        let is_in = |text| words(text).any(|word| word == name);
        ensure!(is_in(examples), "no example applies `{name}`");
        ensure!(is_in(page), "docs/proofs.md does not mention `{name}`");
    }
    Ok(())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modules(files: &[(&str, &str)]) -> Modules {
        let owned = |(name, text): &(&str, &str)| (name.to_string(), text.to_string());
        files.iter().map(owned).collect()
    }

    #[test]
    fn unchecked_proofs_are_refused() {
        let proved_by = |proof| nothing_is_banned(&modules(&[("A", proof)]));
        assert!(proved_by("by exact (sorry)").is_err());
        assert!(proved_by("by native_decide").is_err());
        assert!(proved_by("by simp [admits]").is_ok());
    }

    #[test]
    fn a_proof_file_that_the_audit_does_not_reach_is_refused() {
        let with_audit = |audit| {
            all_are_imported(&modules(&[
                ("Audit", audit),
                ("Differential.Main", "import Portcullis.B"),
                ("Portcullis.A", "import Portcullis.B"),
                ("Portcullis.B", ""),
            ]))
        };
        assert!(with_audit("import Portcullis.A").is_ok());
        assert!(with_audit("import Portcullis.B").is_err());
        assert!(with_audit("/-\nimport Portcullis.A\n-/").is_err());
    }

    #[test]
    fn a_numbered_theorem_needs_an_example_and_a_mention() {
        let shown = |example, page| {
            let proof = "/-- **Theorem 1.** So. -/\ntheorem so : True := trivial";
            let files = [("Portcullis.A", proof), ("Portcullis.Examples", example)];
            theorems_are_shown(&modules(&files), page)
        };
        assert!(shown(":= so", "`so`").is_ok());
        assert!(shown(":= also", "`so`").is_err());
        assert!(shown(":= so", "").is_err());
    }
}
