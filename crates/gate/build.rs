//! Builds the shipped policies in, so that an installed gate needs no checkout.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=policies");
    let mut entries = Vec::new();
    for file in fs::read_dir("policies")? {
        let path = file?.path();
        if let Some(name) = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".toml"))
        {
            entries.push(format!("({name:?}, {:?})", fs::read_to_string(&path)?));
        }
    }
    entries.sort();
    let listing = PathBuf::from(env::var("OUT_DIR")?).join("shipped.rs");
    Ok(fs::write(listing, format!("&[{}]", entries.join(", ")))?)
}
