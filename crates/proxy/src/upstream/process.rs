//! A stdio server behind the service. Each session has a process of its own, because nothing in
//! the protocol keeps one client's roots, logs or state from another's.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::{Inlet, Link};
use crate::Peer;
use crate::stdio::lines::{self, Line};
use crate::stdio::{self, GRACE, Group, StdioError, ToServer, await_exit};
use crate::sync::lock;

/// All that a server inherits. The rest of the gate's environment may hold others' secrets.
const INHERITED: [&str; 9] = [
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER",
];
const MAX_LOG_LINE: usize = 64 << 10;

/// How to start a server.
pub struct Program {
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
    pub max_processes: usize,
    /// Shared with each process, to count them.
    pub running: Arc<()>,
}

pub struct ProcessLink {
    program: Arc<Program>,
    process: Mutex<Option<Process>>,
}

struct Process {
    group: Group,
    child: Child,
    to_server: Arc<ToServer>,
    _place: Arc<()>,
}

impl ProcessLink {
    pub fn new(program: Arc<Program>) -> Self {
        Self {
            program,
            process: Mutex::default(),
        }
    }

    fn launch(self: &Arc<Self>, inlet: &Arc<Inlet>) -> Result<(), StdioError> {
        let program = &self.program;
        let place = Arc::clone(&program.running);
        if Arc::strong_count(&place) - 1 > program.max_processes {
            let text = format!(
                "all {} of `max_processes` are running",
                program.max_processes
            );
            return Err(io::Error::other(text).into());
        }
        let inherited = INHERITED
            .iter()
            .filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(&program.program);
        command
            .args(&program.arguments)
            .current_dir(&program.folder)
            .stderr(Stdio::piped());
        command
            .env_clear()
            .envs(inherited)
            .envs(program.env.iter().cloned());
        let (group, mut child, to_server, stdout) = stdio::launch(&mut command)?;
        let (stderr, pid) = (child.stderr.take(), Pid::from_child(&child));
        *lock(&self.process) = Some(Process {
            group,
            child,
            to_server,
            _place: place,
        });

        let log = Arc::clone(inlet);
        thread::Builder::new().spawn(move || stderr.map(|stderr| copy_log(stderr, &log)))?;
        let both = || (Arc::clone(self), Arc::clone(inlet));
        let (link, inlet) = both();
        let reader = thread::Builder::new().spawn(move || {
            // A stream that cannot be read has ended.
            let _ = lines::for_each(stdout, inlet.limit, |line| match line {
                Line::Whole(message) => inlet.message(message, None),
                Line::TooLong(salvage) => inlet.too_long(&salvage),
            });
            inlet.end();
            link.close();
        })?;
        // A process that the server started may keep its output open after it has gone.
        let (link, inlet) = both();
        thread::Builder::new().spawn(move || {
            let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), unreaped));
            link.close();
            thread::sleep(GRACE);
            if !reader.is_finished() {
                inlet.end();
            }
        })?;
        Ok(())
    }
}

impl Link for ProcessLink {
    fn start(self: Arc<Self>, inlet: Inlet) {
        let inlet = Arc::new(inlet);
        if let Err(error) = self.launch(&inlet) {
            inlet.remark(error.to_string().as_bytes());
            inlet.end();
            self.close();
        }
    }

    fn is_full(&self) -> bool {
        let process = lock(&self.process);
        process.as_ref().is_some_and(|it| it.to_server.is_full())
    }

    /// Closes the server's input, then terminates it, then kills it.
    fn close(&self) {
        let Some(mut process) = lock(&self.process).take() else {
            return;
        };
        process.to_server.close();
        await_exit(&mut process.child, GRACE);
        process.group.signal(Signal::TERM);
        await_exit(&mut process.child, GRACE / 2);
        drop(process.group);
        // It may have left its group.
        let _ = process.child.kill();
        let _ = process.child.wait();
    }
}

impl Peer for ProcessLink {
    fn send(&self, message: &[u8]) {
        if let Some(process) = &*lock(&self.process) {
            process.to_server.send(message);
        }
    }
}

fn copy_log(stderr: impl Read, inlet: &Inlet) {
    let _ = lines::for_each(stderr, MAX_LOG_LINE, |line| match line {
        Line::Whole(text) => inlet.remark(text),
        Line::TooLong(_) => inlet.remark(b"(a very long line)"),
    });
}
