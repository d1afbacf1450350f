//! A network between a gate and its server that can be made to fail.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;

/// Passes bytes between a port of its own and a server's, both on loopback.
pub struct Relay {
    port: u16,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Faults {
    is_cut: AtomicBool,
    cuts_before_commit: AtomicBool,
    loses_next_commit_reply: AtomicBool,
}

impl Relay {
    /// A relay to the server on this port.
    pub fn to(server: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let relay = Self {
            port: listener.local_addr()?.port(),
            faults: Arc::default(),
        };
        let faults = Arc::downgrade(&relay.faults);
        thread::spawn(move || {
            listener
                .incoming()
                .try_for_each(|client| join(client.ok()?, server, &faults))
        });
        Ok(relay)
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// While it is cut, it keeps every connection open and passes nothing on.
    pub fn set_cut(&self, is_cut: bool) {
        self.faults.is_cut.store(is_cut, Ordering::SeqCst);
    }

    /// Cuts it just as the next transaction is about to commit, with its locks held.
    pub fn cut_before_commit(&self) {
        self.faults.cuts_before_commit.store(true, Ordering::SeqCst);
    }

    /// Whether it is cut.
    pub fn is_cut(&self) -> bool {
        self.faults.is_cut.load(Ordering::SeqCst)
    }

    /// Lets the next commit reach the server, and hangs up before the answer.
    pub fn lose_next_commit_reply(&self) {
        self.faults
            .loses_next_commit_reply
            .store(true, Ordering::SeqCst);
    }
}

fn join(client: TcpStream, server: u16, faults: &Weak<Faults>) -> Option<()> {
    let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else {
        return Some(());
    };
    for (from, to) in [
        (client.try_clone().ok()?, server.try_clone().ok()?),
        (server, client),
    ] {
        let faults = faults.upgrade()?;
        to.set_nodelay(true).ok()?;
        thread::spawn(move || {
            pass(&from, &to, &faults);
            to.shutdown(Shutdown::Write)
        });
    }
    Some(())
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, faults: &Faults) -> Option<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).ok()?;
        let bytes = buffer.get(..length)?;
        let is_commit = bytes.ends_with(b"; COMMIT\0");
        if is_commit && faults.cuts_before_commit.swap(false, Ordering::SeqCst) {
            faults.is_cut.store(true, Ordering::SeqCst);
        }
        if is_commit && faults.loses_next_commit_reply.swap(false, Ordering::SeqCst) {
            from.shutdown(Shutdown::Write).ok()?;
        }
        while faults.is_cut.load(Ordering::SeqCst) {
            thread::sleep(Duration::from_millis(10));
        }
        to.write_all(bytes).ok().filter(|()| length > 0)?;
    }
}
