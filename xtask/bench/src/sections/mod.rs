//! One module for each part of the product that is timed.

mod capability;
mod commit;
mod console;
mod decision;
mod fleet;
mod history;
mod hook;
mod merge;
mod prover;
mod proxy;
mod python;
mod service;
mod verify;

use anyhow::Result;

use crate::Bench;

type Section = fn(&mut Bench) -> Result<()>;

pub const SECTIONS: &[(&str, Section)] = &[
    ("decision", decision::run),
    ("capability", capability::run),
    ("commit", commit::run),
    ("history", history::run),
    ("fleet", fleet::run),
    ("verify", verify::run),
    ("prover", prover::run),
    ("proxy", proxy::run),
    ("service", service::run),
    ("hook", hook::run),
    ("merge", merge::run),
    ("python", python::run),
    ("console", console::run),
];
