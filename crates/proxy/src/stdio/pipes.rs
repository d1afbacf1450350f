//! The writing ends: the client's is simple, and the server's never blocks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio};

use crate::session::Peer;
use crate::sync::{lock, wait_while};

/// How much may wait for the server before the client is made to wait too.
const BACKLOG: usize = 4 << 20;

/// The proxy's standard output.
pub struct ToClient(Mutex<File>);

impl ToClient {
    /// Goes around the standard library's line buffer, which would search every result again.
    pub fn open() -> io::Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        widen(&stdout);
        Ok(Self(Mutex::new(File::from(stdout))))
    }
}

impl Peer for ToClient {
    fn send(&self, message: &[u8]) {
        let file = lock(&self.0);
        let mut line = [IoSlice::new(message), IoSlice::new(b"\n")];
        let mut rest = line.as_mut_slice();
        // A client that has gone is noticed where its input ends.
        while write_some(&file, &mut rest) && !rest.is_empty() {
            wait_until_writable(&file);
        }
    }
}

/// The server's standard input.
///
/// The thread that reads the server sometimes answers it. If that could block while the server
/// was itself blocked writing, neither would move again. So what does not fit in the pipe is left
/// for a thread that does nothing else.
pub struct ToServer {
    state: Mutex<Outbox>,
    changed: Condvar,
}

struct Outbox {
    pipe: Option<Arc<File>>,
    backlog: VecDeque<u8>,
}

impl ToServer {
    pub fn open(stdin: OwnedFd) -> io::Result<Arc<Self>> {
        ioctl_fionbio(&stdin, true)?;
        let pipe = Arc::new(File::from(stdin));
        let this = Arc::new(Self {
            state: Mutex::new(Outbox {
                pipe: Some(Arc::clone(&pipe)),
                backlog: VecDeque::new(),
            }),
            changed: Condvar::new(),
        });
        let drainer = Arc::clone(&this);
        thread::Builder::new().spawn(move || drainer.drain(&pipe))?;
        Ok(this)
    }

    /// Waits until the server has taken most of what was sent to it.
    pub fn wait_for_room(&self) {
        drop(wait_while(&self.changed, &self.state, |outbox| {
            outbox.backlog.len() > BACKLOG
        }));
    }

    /// Whether [`Self::wait_for_room`] would wait.
    pub fn is_full(&self) -> bool {
        lock(&self.state).backlog.len() > BACKLOG
    }

    /// Ends the server's input, after what has been sent so far.
    pub fn close(&self) {
        lock(&self.state).pipe = None;
        self.changed.notify_all();
    }

    fn drain(&self, pipe: &File) {
        loop {
            let mut outbox = wait_while(&self.changed, &self.state, |outbox| {
                outbox.backlog.is_empty() && outbox.pipe.is_some()
            });
            if outbox.backlog.is_empty() {
                return;
            }
            let (front, back) = outbox.backlog.as_slices();
            let mut pieces = [IoSlice::new(front), IoSlice::new(back)];
            let mut rest = pieces.as_mut_slice();
            let left: usize = match write_some(pipe, &mut rest) {
                true => rest.iter().map(|piece| piece.len()).sum(),
                false => 0,
            };
            let written = outbox.backlog.len() - left;
            outbox.backlog.drain(..written);
            if left == 0 {
                outbox.backlog.shrink_to_fit();
            }
            drop(outbox);
            self.changed.notify_all();
            wait_until_writable(pipe);
        }
    }
}

impl Peer for ToServer {
    fn send(&self, message: &[u8]) {
        let mut outbox = lock(&self.state);
        let Some(pipe) = &outbox.pipe else { return };
        let mut line = [IoSlice::new(message), IoSlice::new(b"\n")];
        let mut rest = line.as_mut_slice();
        // A server that has gone is noticed where its output ends.
        if outbox.backlog.is_empty() && (!write_some(pipe, &mut rest) || rest.is_empty()) {
            return;
        }
        for piece in rest {
            outbox.backlog.extend(piece.iter());
        }
        self.changed.notify_all();
    }
}

/// Writes what the file will take, and moves `rest` past it. False if it will never take more.
fn write_some(mut file: &File, rest: &mut &mut [IoSlice]) -> bool {
    match file.write_vectored(rest) {
        Ok(written) => {
            IoSlice::advance_slices(rest, written);
            true
        }
        Err(error) => matches!(
            error.kind(),
            io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
        ),
    }
}

/// Lets a large result cross a pipe in fewer turns. Whatever is no pipe, or may not grow, stays as it is.
pub fn widen(pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 256 << 10);
    #[cfg(not(target_os = "linux"))]
    drop(pipe);
}

fn wait_until_writable(file: &File) {
    while poll(&mut [PollFd::new(file, PollFlags::OUT)], None) == Err(Errno::INTR) {}
}
