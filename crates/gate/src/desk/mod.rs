//! The operator's side of a home: answering holds, stopping agents, and reading what happened.

mod access;
mod answers;
mod figures;
mod fleet;
mod history;
mod labels;
mod signer;

use std::fs::File;
use std::sync::Arc;

pub use answers::Answer;
pub use figures::Gauge;
pub use fleet::GateStatus;
pub use history::{History, HistoryFilter, replay};
use portcullis_gate_core::{Digest, Millis};
use portcullis_receipt::event::{Decision, Stop};
use portcullis_receipt::{Event, LogKey, LogKeys};
use portcullis_store::{HoldRecord, Store, StoreError, StoredCheckpoint};
pub use signer::Signer;

use crate::committer::Committer;
use crate::error::Result;
use crate::{Clock, GateError, Home, Private, approvals, system_clock};

/// Everything that an operator can do to a home. It releases no call: only a gate does.
pub struct Desk {
    store: Store,
    pub(crate) committer: Arc<Committer>,
}

impl Desk {
    /// Opens a home, which is made on first use.
    pub fn open(home: Home) -> Result<Self> {
        Self::with_clock(home, system_clock())
    }

    /// Opens a home with a clock of the caller's.
    pub fn with_clock(home: Home, clock: Clock) -> Result<Self> {
        let committer = Committer::open(home, clock)?;
        Ok(Self {
            store: committer.home.connect()?,
            committer,
        })
    }

    /// The home.
    pub fn home(&self) -> &Home {
        &self.committer.home
    }

    /// The number of the home's own log.
    pub fn log(&self) -> u32 {
        self.committer.log
    }

    /// Tells the gates that a console is open: this machine's until the file is dropped, and the
    /// rest of its fleet until the desk is.
    pub fn attend(&self) -> Result<File> {
        self.store.attend()?;
        self.home().attend()
    }

    /// The store, for reading. Its generation also changes with this desk's own writes.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The gate's time: the clock's, or the last receipt's if that is later.
    pub fn now(&self) -> Result<Millis> {
        Ok((self.committer.clock)().max(self.store.head(self.log())?.map_or(0, |head| head.time)))
    }

    /// The arguments and facts of a decision, unless they have expired. They are checked against
    /// the receipt's commitment, so what is shown is what was judged.
    pub fn private(&self, seq: u64) -> Result<Option<Private>> {
        let (Some(decision), Some(bytes)) =
            (self.decision(seq)?, self.store.kept(seq, self.now()?)?)
        else {
            return Ok(None);
        };
        let private = Private::decode(&bytes)?;
        if decision.commitment != private.opening().commitment() {
            return Err(StoreError::damaged(format!(
                "the values kept for receipt {seq} are not those it commits to"
            ))
            .into());
        }
        Ok(Some(private))
    }

    /// The decision that a receipt records, if it records one.
    pub fn decision(&self, seq: u64) -> Result<Option<Decision>> {
        Ok(self.store.decision(seq)?)
    }

    /// The decision that opened a hold.
    pub fn opening(&self, hold: &HoldRecord) -> Result<Decision> {
        approvals::opening(&self.store, hold)
    }

    /// Pulls or lifts the emergency stop, for one agent or for all. It counts from the next call.
    pub fn set_stopped(&self, agent: Option<&str>, stopped: bool, signer: &Signer) -> Result<()> {
        let stop = Stop {
            agent: agent.map(Into::into),
            stopped,
            operator: signer.key.public(),
        };
        self.committer.run(move |ledger| {
            ledger.tx.set_stopped(stop.agent.as_deref(), stopped)?;
            ledger.append(Event::Stop(stop), None).map(drop)
        })
    }

    /// Pins the changed definition whose digest is `shown`.
    pub fn accept(&self, server: &str, tool: &str, shown: Digest, signer: &Signer) -> Result<()> {
        let (server, name, operator) = (server.to_owned(), tool.to_owned(), signer.key.public());
        let accepted = self
            .committer
            .run(move |ledger| ledger.accept(&server, &name, shown, operator))?;
        accepted
            .then_some(())
            .ok_or_else(|| GateError::Invalid(format!("no such change of `{tool}` is waiting")))
    }

    /// Revokes a capability link and all that descends from it. It counts from the next call.
    pub fn revoke(&self, link: Digest) -> Result<()> {
        self.committer.run(move |ledger| {
            ledger.tx.revoke(link)?;
            ledger.append(Event::Revocation { link }, None).map(drop)
        })
    }

    /// Hands the log over to a new key, erases the old one, and gives the new public key.
    pub fn rotate(&self) -> Result<LogKey> {
        let key = self.committer.run(|ledger| {
            ledger
                .rotate()
                .map(|()| ledger.pen.keys.public_for(&ledger.pen.origin))
        })?;
        self.committer.reload_key()?;
        Ok(key)
    }

    /// A signed checkpoint over the whole log as it is now.
    pub fn checkpoint(&self) -> Result<StoredCheckpoint> {
        Ok(self.checkpoint_with_keys()?.0)
    }

    /// Also gives the keys that were current at that checkpoint.
    pub(crate) fn checkpoint_with_keys(&self) -> Result<(StoredCheckpoint, LogKeys)> {
        self.committer
            .run(|ledger| Ok((ledger.checkpoint()?, ledger.pen.keys.clone())))
    }
}
