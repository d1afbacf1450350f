//! One executable for every target, so that the product is instrumented and linked once.
//! `cargo xtask fuzz` builds it, and names the target in `FUZZ_TARGET`.
#![no_main]

mod actions;
mod capability;
mod export;
mod free_text;
mod messages;
mod policy;
mod reviewer;

#[allow(
    unused,
    reason = "the proxy's private parsers, built from their source"
)]
#[path = "../../../crates/proxy/src/upstream/events.rs"]
mod events;
#[allow(
    unused,
    reason = "the proxy's private parsers, built from their source"
)]
#[path = "../../../crates/proxy/src/message/mod.rs"]
mod message;

use std::sync::LazyLock;
use std::{env, panic};

type Target = fn(&[u8]);

static TARGET: LazyLock<Target> = LazyLock::new(|| match env::var("FUZZ_TARGET").as_deref() {
    Ok("capability") => capability::check,
    Ok("events") => messages::check_events,
    Ok("export") => export::check,
    Ok("message") => messages::check_message,
    Ok("patch") => actions::check_patch,
    Ok("policy") => policy::check,
    Ok("reviewer") => reviewer::check,
    Ok("shell") => actions::check_shell,
    Ok("sql") => actions::check_sql,
    Ok("text") => free_text::check,
    Ok("tools") => messages::check_tools,
    other => panic!("FUZZ_TARGET names no target: {other:?}"),
});

libfuzzer_sys::fuzz_target!(
    // The engine's hook would abort on the shell parser's panics too, which `actions` catches.
    // One that escapes a target still aborts.
    init: drop(panic::take_hook()),
    |input: &[u8]| TARGET(input)
);
