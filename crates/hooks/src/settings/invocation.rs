//! The command lines that go into a host's settings, and recognising them there.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Host;
use crate::error::{Result, SetupError};
use crate::hook::DEADLINE;

/// Runs its arguments, and turns any failure into a block: a missing executable, a crash, a signal.
const FAIL_CLOSED: &str = r#""$@" || { echo "Blocked by the Portcullis hook." >&2; exit 2; }"#;
/// After a call there is nothing to block, and some hosts would put a complaint in place of its result.
const QUIET: &str = r#""$@" >/dev/null 2>&1; exit 0"#;
/// How much longer than the hook's own deadline a host must wait.
const MARGIN: Duration = Duration::from_secs(12);

/// What an installed hook or proxy runs with. All paths are absolute, since hosts start them in any
/// folder, and with little of the environment.
#[derive(Clone, Debug)]
pub struct Installation {
    /// The `portcullis` executable.
    pub executable: PathBuf,
    /// The gate's home.
    pub home: PathBuf,
    /// The hooks' policy, or `shipped:NAME`.
    pub policy: PathBuf,
    /// How long a held call waits for an open console.
    pub hold_wait: Duration,
    /// The flags that name a remote gate, which hooks then ask in place of the home.
    pub remote: Vec<String>,
}

/// A `portcullis` command line, starting with the executable.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Invocation(pub Vec<String>);

impl Installation {
    pub(super) fn hook(&self, host: Host) -> Result<Invocation> {
        let wait = humantime::format_duration(self.hold_wait).to_string();
        if !self.remote.is_empty() {
            let mut words = vec![
                text(&self.executable)?,
                "hook",
                host.name(),
                "--hold-wait",
                &wait,
            ];
            words.extend(self.remote.iter().map(String::as_str));
            return Ok(Invocation::of(&words));
        }
        Ok(Invocation::of(&[
            text(&self.executable)?,
            "hook",
            host.name(),
            "--policy",
            text(&self.policy)?,
            "--hold-wait",
            &wait,
            "--home",
            text(&self.home)?,
        ]))
    }

    /// The proxy for a server. Receipts name `host` as the agent.
    pub(crate) fn proxy(
        &self,
        host: Option<Host>,
        server: &str,
        policy: &Path,
        project: Option<&str>,
    ) -> Result<Invocation> {
        let flags = [
            ("--policy", Some(text(policy)?)),
            ("--server", Some(server)),
            ("--agent", host.map(Host::name)),
            ("--project", project),
            ("--home", Some(text(&self.home)?)),
        ];
        let mut words = vec![text(&self.executable)?, "proxy"];
        words.extend(
            flags
                .into_iter()
                .filter_map(|(flag, value)| Some([flag, value?]))
                .flatten(),
        );
        Ok(Invocation::of(&words))
    }

    /// How long the host must wait for the hook.
    pub(super) fn timeout(&self) -> Duration {
        self.hold_wait.saturating_add(2 * DEADLINE + MARGIN)
    }
}

impl Invocation {
    fn of(words: &[&str]) -> Self {
        Self(words.iter().map(|word| (*word).into()).collect())
    }

    /// Finds `portcullis hook` in a shell line, also in one that was written by hand.
    pub(super) fn in_shell_line(line: &str) -> Option<Self> {
        let words = shlex::split(line)?;
        let is_start =
            |pair: &[String]| matches!(pair, [program, hook] if is_gate(program) && hook == "hook");
        let start = words.windows(2).position(is_start)?;
        Some(Self(words.into_iter().skip(start).collect()))
    }

    /// The line for a hook before a call. The user's own shell may not be a POSIX one.
    pub(crate) fn fail_closed(&self) -> String {
        self.through(FAIL_CLOSED)
    }

    /// The line for a hook that only tells the gate of a prompt or an outcome.
    pub(super) fn quiet(&self) -> String {
        self.through(QUIET)
    }

    fn through(&self, script: &str) -> String {
        let words: Vec<_> = self.0.iter().map(|word| quote(word)).collect();
        format!("/bin/sh -c '{script}' sh {}", words.join(" "))
    }

    /// The executable.
    pub fn program(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    /// The value of a flag.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let mut words = self.0.iter().skip_while(|word| *word != name);
        words.nth(1).map(String::as_str)
    }

    /// Whether its executable has been moved or removed.
    pub fn is_missing(&self) -> bool {
        let named = Path::new(self.program());
        named.is_absolute() && !named.exists()
    }

    /// Whether it names, by an absolute path, the executable that is running now.
    pub fn is_this_executable(&self) -> bool {
        let named = Path::new(self.program());
        let running = env::current_exe().and_then(|path| path.canonicalize());
        named.is_absolute()
            && running.is_ok_and(|running| named.canonicalize().is_ok_and(|named| named == running))
    }
}

/// Whether a program's name is the gate's.
pub(super) fn is_gate(program: &str) -> bool {
    let name = Path::new(program)
        .file_name()
        .and_then(|name| name.to_str());
    name.is_some_and(|name| name.starts_with("portcullis"))
}

pub(crate) fn quote(word: &str) -> std::borrow::Cow<'_, str> {
    // The only error is for a NUL, which no path or argument can hold.
    shlex::try_quote(word).unwrap_or_default()
}

pub(super) fn text(path: &Path) -> Result<&str> {
    path.to_str()
        .ok_or_else(|| SetupError::NotText(path.into()))
}
