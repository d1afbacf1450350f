//! Lays out a release executable so that a hook or a proxy maps few of its pages.

use std::env;
use std::path::Path;
use std::process::Command;

/// Puts the code that they run side by side. `cargo xtask hot-code` writes it.
const SCRIPT: &str = "hot-code.ld";
/// Names a file for the linker's map, from which that task works.
const MAP_VARIABLE: &str = "PORTCULLIS_LINK_MAP";
/// Shrinks the table that each start reads through from over a megabyte to a few pages.
const PACKED_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    println!("cargo::rerun-if-env-changed={MAP_VARIABLE}");
    let is_native = variable("HOST") == variable("TARGET");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || !is_native
    {
        return;
    }
    let layout = match env::var(MAP_VARIABLE) {
        Ok(map) => format!("-Wl,-Map={map}"),
        Err(_) => format!("-T{}/{SCRIPT}", variable("CARGO_MANIFEST_DIR")),
    };
    for argument in [&layout, PACKED_RELOCATIONS] {
        if works(argument) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Whether an empty program links with this argument and then runs. That depends on the linker,
/// and on the C library.
fn works(argument: &str) -> bool {
    let program = Path::new(&variable("OUT_DIR")).join("probe");
    let source = program.with_extension("rs");
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program);
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}"));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    std::fs::write(&source, "fn main() {}").is_ok()
        && succeeds(&mut rustc)
        && succeeds(&mut Command::new(&program))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
