//! The archive. It is laid out as a prefix, so that it can be unpacked over `~/.local`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

const LIBRARIES: &str = "lib/portcullis";

/// Each shell, and where under `share` it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/portcullis"),
    ("fish", "fish/vendor_completions.d/portcullis.fish"),
    ("zsh", "zsh/site-functions/_portcullis"),
];

/// Packs the executables in `built` into `out`.
pub fn pack(sh: &Shell, built: &Path, packers: &Path, out: &Path) -> Result<()> {
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let name = format!("portcullis-{}-{host}", env!("CARGO_PKG_VERSION"));
    let stage = sh.create_temp_dir()?;
    let (stage, root) = (stage.path(), stage.path().join(&name));

    let bin = sh.create_dir(root.join("bin"))?;
    sh.copy_file(built.join("portcullis"), &bin)?;
    sh.copy_file(built.join("portcullis-prove"), &bin)?;
    bundle_z3(sh, &root, &packers.join("patchelf"))?;
    add_help(sh, &bin.join("portcullis"), &root.join("share"))?;
    add_documents(sh, &root.join("share/doc/portcullis"))?;

    let archive = out.join(format!("{name}.tar.gz"));
    cmd!(sh, "tar --create --gzip --file {archive} --sort=name")
        .args(["--owner=0", "--group=0", "--numeric-owner"])
        .arg("--mode=u=rwX,go=rX")
        .arg("--directory")
        .args([stage, Path::new(&name)])
        .run()?;
    Ok(())
}

/// Copies the library that the prover was linked to, and has the prover look there alone. As
/// built, it would also load libraries from a folder of the checkout, which a user's machine lacks
/// and someone else could create.
fn bundle_z3(sh: &Shell, root: &Path, patchelf: &Path) -> Result<()> {
    let prover = root.join("bin/portcullis-prove");
    let linked = cmd!(sh, "ldd {prover}").read()?;
    let library = linked.lines().find_map(|line| {
        let (_, found) = line.trim().strip_prefix("libz3")?.split_once(" => ")?;
        Some(found.rsplit_once(" (")?.0)
    });
    let library = library.context("the prover was built without Z3")?;
    sh.copy_file(library, sh.create_dir(root.join(LIBRARIES))?)?;
    let search_path = format!("$ORIGIN/../{LIBRARIES}");
    Ok(cmd!(sh, "{patchelf} --set-rpath {search_path} {prover}").run()?)
}

fn add_help(sh: &Shell, gate: &Path, share: &Path) -> Result<()> {
    for (shell, file) in COMPLETIONS {
        let script = cmd!(sh, "{gate} generate completions {shell}").read()?;
        sh.write_file(share.join(file), script + "\n")?;
    }
    let pages = share.join("man/man1");
    Ok(cmd!(sh, "{gate} generate man {pages}").run()?)
}

fn add_documents(sh: &Shell, folder: &Path) -> Result<()> {
    sh.create_dir(folder)?;
    let documents = ["CHANGELOG.md", "LICENSE", "README.md", "docs", "policies"];
    cmd!(sh, "cp --recursive {documents...} {folder}").run()?;
    sh.copy_file("xtask/dist/LICENSE-z3", folder)?;
    Ok(sh.write_file(folder.join("LICENSE-crates"), notices(sh)?)?)
}

/// The licence of each crate that is linked in. Crates that share a text are listed above it.
fn notices(sh: &Shell) -> Result<String> {
    let mut texts = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, licence, folder) in linked_crates(sh)? {
        let mut text = format!("Licence: {licence}\n");
        for file in sh.read_dir(folder)? {
            if file.is_file() && is_notice(&file) {
                text += "\n";
                text += &String::from_utf8_lossy(&sh.read_binary_file(file)?);
            }
        }
        texts.entry(text).or_default().insert(name);
    }
    let section = |(text, names): (String, BTreeSet<String>)| {
        format!("==== {}\n\n{text}\n", Vec::from_iter(names).join(", "))
    };
    Ok(texts.into_iter().map(section).collect())
}

fn is_notice(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let starts = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];
    starts.iter().any(|it| name.to_uppercase().starts_with(it))
}

/// The name and version, the licence and the source folder of each.
fn linked_crates(sh: &Shell) -> Result<Vec<(String, String, PathBuf)>> {
    let tree = cmd!(sh, "cargo tree --locked --prefix none --no-dedupe")
        .args(["-p", "portcullis", "-p", "portcullis-prover"])
        .args(["--edges", "normal,no-proc-macro"])
        .read()?;
    let linked: BTreeSet<_> = tree.lines().collect();
    let metadata = cmd!(sh, "cargo metadata --locked --format-version 1")
        .args(["--filter-platform", "host-tuple"])
        .read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata.get("packages").and_then(Value::as_array);
    let describe = |package: &Value| {
        let field = |name| package.get(name)?.as_str();
        // The workspace's own crates have their folder after this, and so do not match.
        let name = format!("{} v{}", field("name")?, field("version")?);
        let licence = field("license").unwrap_or("as follows").to_owned();
        let folder = Path::new(field("manifest_path")?).parent()?.to_owned();
        linked.contains(&*name).then_some((name, licence, folder))
    };
    let packages = packages.context("cargo lists no packages")?;
    Ok(packages.iter().filter_map(describe).collect())
}
