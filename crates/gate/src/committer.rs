//! Group commit: callers that arrive together share one transaction and one sync.
//!
//! Whoever finds nobody committing does the work of all who are queued, so a lone caller never
//! changes threads.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use portcullis_gate_core::Millis;
use portcullis_store::{Needs, Store};

use crate::error::{GateError, Result};
use crate::ledger::{Known, Ledger};
use crate::{Clock, Home};

/// How many receipts' expired values one commit erases, for each piece of work in it.
const ERASE_BATCH: usize = 64;
const SWEEP_INTERVAL: Millis = 100;
const SCRUB_INTERVAL: Duration = Duration::from_secs(60);
/// How long work that nobody waits for may wait for another's sync.
const DEFERRAL: Duration = Duration::from_millis(20);

type Work = Box<dyn FnOnce(&mut Ledger<'_>) -> Result<()> + Send>;

enum Signal {
    Committed,
    Failed(String),
    Lead,
}

#[derive(Default)]
struct Queue {
    work: Vec<Work>,
    needs: Needs,
    waiting: Vec<SyncSender<Signal>>,
    has_leader: bool,
    flush_planned: bool,
}

struct Writer {
    store: Store,
    known: Option<Known>,
    /// When nothing was last found to erase.
    swept_at: Option<Millis>,
    unscrubbed: bool,
    scrubbed_at: Option<Instant>,
}

pub(crate) struct Committer {
    pub home: Home,
    pub log: u32,
    pub is_fleet: bool,
    pub clock: Clock,
    queue: Mutex<Queue>,
    writer: Mutex<Writer>,
}

impl Committer {
    /// Opens the store, and begins the log if it is empty.
    pub fn open(home: Home, clock: Clock) -> Result<Arc<Self>> {
        let store = home.connect()?;
        let (log, is_fleet) = (home.log()?, store.is_fleet());
        let is_new = store.head(log)?.is_none();
        if is_fleet && !is_new && !home.has_log_key() {
            return Err(GateError::NotAMember(home.path().into()));
        }
        let writer = Mutex::new(Writer {
            store,
            known: None,
            swept_at: None,
            unscrubbed: false,
            scrubbed_at: None,
        });
        let committer = Arc::new(Self {
            home,
            log,
            is_fleet,
            clock,
            queue: Mutex::default(),
            writer,
        });
        if is_new {
            committer.run(|_| Ok(()))?;
            committer.reload_key()?;
        }
        Ok(committer)
    }

    /// Reads the store on the writer's own connection.
    pub fn read<T>(&self, read: impl FnOnce(&Store) -> portcullis_store::Result<T>) -> Result<T> {
        Ok(read(&self.writer.lock().store)?)
    }

    /// Reads the log's key from its file again, which also moves a staged key into place.
    pub fn reload_key(&self) -> Result<()> {
        self.writer.lock().known = None;
        self.run(|_| Ok(()))
    }

    /// Does `work` in a transaction and returns its result once that is on disk. An error from
    /// `work` undoes the whole transaction, so a refusal that concerns one caller belongs in `T`.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Ledger<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_needing(Needs::default(), work)
    }

    /// The same for work that touches totals, nonces or awaited outcomes, which it must name.
    pub fn run_needing<T: Send + 'static>(
        &self,
        needs: Needs,
        work: impl FnOnce(&mut Ledger<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::new(Mutex::new(None));
        let result = Arc::clone(&slot);
        let mut queue = self.queue.lock();
        queue.needs.merge(needs);
        queue.work.push(Box::new(move |ledger| {
            work(ledger).map(|value| *slot.lock() = Some(value))
        }));
        let signal = if mem::replace(&mut queue.has_leader, true) {
            let (sender, receiver) = sync_channel(1);
            queue.waiting.push(sender);
            drop(queue);
            receiver
                .recv()
                .unwrap_or_else(|_| Signal::Failed("the commit was abandoned".into()))
        } else {
            drop(queue);
            Signal::Lead
        };
        match signal {
            Signal::Committed => {}
            Signal::Failed(cause) => return Err(GateError::Uncommitted(cause)),
            Signal::Lead => self.lead()?,
        }
        let value = result.lock().take();
        value.ok_or_else(|| GateError::Uncommitted("the work was not done".into()))
    }

    fn lead(&self) -> Result<()> {
        let (work, needs, waiting) = {
            let mut queue = self.queue.lock();
            (
                mem::take(&mut queue.work),
                mem::take(&mut queue.needs),
                mem::take(&mut queue.waiting),
            )
        };
        // A panic rolls the transaction back as it unwinds.
        let result =
            catch_unwind(AssertUnwindSafe(|| self.commit(work, &needs))).unwrap_or_else(|_| {
                Err(GateError::Uncommitted(
                    "the gate failed while committing".into(),
                ))
            });
        // The next commit can begin while this one's callers are woken. A waiter is blocked on its
        // channel until it hears, so none of these sends can fail.
        let mut queue = self.queue.lock();
        queue.has_leader = queue
            .waiting
            .pop()
            .is_some_and(|next| next.send(Signal::Lead).is_ok());
        drop(queue);
        for waiter in waiting {
            let _ = waiter.send(result.as_ref().map_or_else(
                |error| Signal::Failed(error.to_string()),
                |()| Signal::Committed,
            ));
        }
        result
    }

    fn commit(&self, work: Vec<Work>, needs: &Needs) -> Result<()> {
        let writer = &mut *self.writer.lock();
        let tx = writer.store.begin(self.log, needs)?;
        let mut ledger = Ledger::new(
            tx,
            &self.home,
            self.log,
            (self.clock)(),
            writer.known.as_ref(),
        )?;
        ledger.tx.look_for_holds(&needs.bindings, ledger.now)?;
        ledger.tx.look_for_releases(&needs.releases)?;
        let batch = ERASE_BATCH * work.len();
        work.into_iter().try_for_each(|work| work(&mut ledger))?;
        ledger.checkpoint_if_due()?;
        ledger.tx.forget_nonces(ledger.now)?;
        let mut erased = 0;
        if writer
            .swept_at
            .is_none_or(|at| ledger.now.saturating_sub(at) >= SWEEP_INTERVAL)
        {
            ledger.sign_all()?;
            erased = ledger.tx.erase_expired(ledger.now, batch)?;
            writer.swept_at = (erased == 0).then_some(ledger.now);
        }
        writer.known = Some(ledger.commit()?);

        writer.unscrubbed |= erased > 0;
        if writer.unscrubbed
            && erased < batch
            && writer
                .scrubbed_at
                .is_none_or(|at| at.elapsed() > SCRUB_INTERVAL)
        {
            writer.unscrubbed = !writer.store.scrub().unwrap_or(false);
            writer.scrubbed_at = (!writer.unscrubbed).then(Instant::now);
        }
        Ok(())
    }

    /// Queues work that nobody waits for. It joins the next commit, or gets its own shortly.
    pub fn defer(
        self: &Arc<Self>,
        needs: Needs,
        work: impl FnOnce(&mut Ledger<'_>) -> Result<()> + Send + 'static,
    ) {
        let mut queue = self.queue.lock();
        queue.needs.merge(needs);
        queue.work.push(Box::new(work));
        if mem::replace(&mut queue.flush_planned, true) {
            return;
        }
        drop(queue);
        let committer = Arc::downgrade(self);
        let flusher = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(DEFERRAL);
            if let Some(committer) = committer.upgrade() {
                committer.queue.lock().flush_planned = false;
                // An outcome that cannot be written reads as unknown.
                let _ = committer.flush();
            }
        });
        if flusher.is_err() {
            self.queue.lock().flush_planned = false;
        }
    }

    /// Returns once all deferred work is on disk.
    pub fn flush(&self) -> Result<()> {
        let queue = self.queue.lock();
        let is_idle = queue.work.is_empty() && !queue.has_leader;
        drop(queue);
        if is_idle {
            Ok(())
        } else {
            self.run(|_| Ok(()))
        }
    }
}
