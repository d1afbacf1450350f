//! Looks for a supported Z3. Without one the library is empty and the executable says how to get
//! it, so that the rest of the workspace builds and tests anywhere.

use std::env;
use std::path::{Path, PathBuf};

const OLDEST_SUPPORTED: &str = "4.13.3";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(z3)");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=Z3_LIBRARY_PATH_OVERRIDE");
    let Some(folders) = provided().or_else(installed) else {
        return;
    };
    println!("cargo::rustc-cfg=z3");
    // A packaged executable finds the library beside itself, a built one where it was linked.
    let beside = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "@executable_path",
        _ => "$ORIGIN",
    };
    println!("cargo::rustc-link-arg=-Wl,-rpath,{beside}");
    for folder in folders {
        println!("cargo::rerun-if-changed={}", folder.display());
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
}

/// The folder that the user names, else the one that `cargo xtask prover` fills.
fn provided() -> Option<Vec<PathBuf>> {
    let folder = match env::var_os("Z3_LIBRARY_PATH_OVERRIDE") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/z3/z3/lib"),
    };
    Some(vec![folder.canonicalize().ok()?])
}

fn installed() -> Option<Vec<PathBuf>> {
    let library = pkg_config::Config::new()
        .atleast_version(OLDEST_SUPPORTED)
        .cargo_metadata(false)
        .print_system_libs(false)
        .probe("z3");
    Some(library.ok()?.link_paths)
}
