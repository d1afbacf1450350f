//! Running another program: no shell, a time limit, an output limit and no survivors.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::error::{MergeError, Result};

/// The most that a program may print. Event streams repeat the output of every command they run.
const MAX_OUTPUT_MIB: u64 = 16;
const MAX_OUTPUT: u64 = MAX_OUTPUT_MIB << 20;

/// Set by a signal handler to end the current run. Programs run in their own process group, which
/// the terminal's Ctrl-C does not reach.
pub type Interrupt = Arc<AtomicBool>;

/// How a program ended.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Exited(i32),
    Killed,
    TimedOut,
    TooMuchOutput,
    CouldNotStart(String),
}

pub(crate) struct Finished {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A command for a checkout of code that is not trusted yet.
pub(crate) fn in_checkout(words: &[String], folder: &Path) -> Result<Command> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(MergeError::Configuration("the command is empty".into()));
    };
    let mut command = if program.contains('/') {
        Command::new(folder.join(program))
    } else {
        Command::new(program)
    };
    command.args(arguments).current_dir(folder);
    command.env("PWD", folder);
    forget_git(&mut command);
    // A relative entry would find the program inside the checkout.
    if let Some(path) = env::var_os("PATH")
        && let Ok(path) = env::join_paths(env::split_paths(&path).filter(|dir| dir.is_absolute()))
    {
        command.env("PATH", path);
    }
    Ok(command)
}

/// Removes the variables by which git would find, or be configured by, the caller's repository.
pub(crate) fn forget_git(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"GIT_") {
            command.env_remove(name);
        }
    }
}

/// Runs the command to its end, or to a limit.
pub(crate) fn run(
    mut command: Command,
    input: &[u8],
    timeout: Duration,
    interrupt: &Interrupt,
) -> Result<Finished> {
    // With files instead of pipes, nothing that the program does or leaves running can block us.
    let mut attempt = || -> io::Result<Option<Finished>> {
        let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
        let [stdout, stderr] = &outputs;
        command.stdin(file_with(input)?).process_group(0);
        command.stdout(stdout.try_clone()?);
        command.stderr(stderr.try_clone()?);
        let ending = match command.spawn() {
            Ok(mut child) => {
                let ending = watch(&mut child, &outputs, timeout, interrupt);
                // This fails only if the whole group is gone already.
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
                child.kill()?;
                child.wait()?;
                ending?
            }
            Err(cause) => Some(Ending::CouldNotStart(cause.to_string())),
        };
        let (stdout, stderr) = (contents(stdout)?, contents(stderr)?);
        Ok(ending.map(|ending| Finished {
            ending,
            stdout,
            stderr,
        }))
    };
    attempt()
        .map_err(MergeError::io("run a command"))?
        .ok_or(MergeError::Interrupted)
}

/// Waits for the child's ending; nothing if the gate is interrupted first.
fn watch(
    child: &mut Child,
    outputs: &[File],
    timeout: Duration,
    interrupt: &Interrupt,
) -> io::Result<Option<Ending>> {
    let started = Instant::now();
    while !interrupt.load(Ordering::Relaxed) {
        let status = child.try_wait()?;
        for output in outputs {
            if output.metadata()?.len() > MAX_OUTPUT {
                return Ok(Some(Ending::TooMuchOutput));
            }
        }
        if let Some(status) = status {
            return Ok(Some(status.code().map_or(Ending::Killed, Ending::Exited)));
        }
        if started.elapsed() > timeout {
            return Ok(Some(Ending::TimedOut));
        }
        let pause = started.elapsed() / 10;
        thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(20)));
    }
    Ok(None)
}

/// An unnamed file to give a program as its input.
pub(crate) fn file_with(bytes: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The last lines of a program's output, where the cause of a failure usually stands.
pub(crate) fn last_lines(output: &[u8]) -> String {
    let start = output.len().saturating_sub(2000);
    let tail = output.get(start..).unwrap_or_default();
    String::from_utf8_lossy(tail).trim().to_owned()
}

impl Ending {
    pub fn exit_code(&self) -> Option<i32> {
        match self {
            Self::Exited(code) => Some(*code),
            Self::Killed | Self::TimedOut | Self::TooMuchOutput | Self::CouldNotStart(_) => None,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Killed => write!(f, "was killed by a signal"),
            Self::TimedOut => write!(f, "timed out"),
            Self::TooMuchOutput => write!(f, "printed more than {MAX_OUTPUT_MIB} MiB"),
            Self::CouldNotStart(cause) => write!(f, "could not start: {cause}"),
        }
    }
}
