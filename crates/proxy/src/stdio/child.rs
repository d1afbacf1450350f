//! The server's process group, which ends when the proxy does.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// Leads the group and waits on a pipe from the proxy. If the proxy is killed outright the pipe
/// closes, and this ends the group in its place.
const WATCHDOG: &str = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0";

/// Variables with this prefix configure the gate, and may name or hold its secrets.
const PRIVATE_PREFIX: &[u8] = b"PORTCULLIS_";

/// A process group that is killed when this is dropped.
pub struct Group {
    watchdog: Child,
}

impl Group {
    /// Starts `server` in a new group, with piped input and output. Its errors go to ours.
    pub fn spawn(server: &mut Command) -> io::Result<(Self, Child)> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = Self { watchdog };

        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(PRIVATE_PREFIX) {
                server.env_remove(name);
            }
        }
        let child = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(group.id().as_raw_nonzero().get())
            .spawn()?;
        Ok((group, child))
    }

    /// Signals every process of the group.
    pub fn signal(&self, signal: Signal) {
        // This fails only if the group is already gone. Its id cannot have been given to another,
        // because its leader is not reaped before `drop`.
        let _ = kill_process_group(self.id(), signal);
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.watchdog.wait();
    }
}

/// Waits for a process to exit, but no longer than `patience`.
pub fn await_exit(child: &mut Child, patience: Duration) {
    let started = Instant::now();
    while matches!(child.try_wait(), Ok(None)) && started.elapsed() < patience {
        thread::sleep(Duration::from_millis(2));
    }
}
