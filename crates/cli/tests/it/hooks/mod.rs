//! `hook`, `install`, `init` and `doctor`, with a stand-in for each host that keeps to its contract.

mod deciding;
mod failures;
mod holds;
mod host;
mod init;
mod provenance;
mod settings;
mod wrapped;
