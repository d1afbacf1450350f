//! The open conversations: who may use each, and when it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderValue;
use tokio::sync::Semaphore;
use tokio::task::{block_in_place, spawn_blocking};
use tokio::time::{interval, sleep};

use super::Endpoint;
use super::conversation::Conversation;
use crate::service::{Caller, Rejection};
use crate::sync::lock;

const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
const DRAIN_GLANCE: Duration = Duration::from_millis(10);
/// A caller's unanswered requests may add up to this many of the largest.
const OPEN_BODIES: usize = 32;

/// Each caller's conversations, under its id. No lookup can reach another caller's.
pub type Table = HashMap<String, Owned>;

#[derive(Default)]
pub struct Owned {
    by_id: HashMap<String, Arc<Conversation>>,
    /// The one that its modern requests share, for each session that it names to the gate. That
    /// protocol has no sessions of its own.
    modern: HashMap<Option<String>, String>,
}

impl Owned {
    fn usable(&self, id: &str) -> Option<Arc<Conversation>> {
        let conversation = self.by_id.get(id).filter(|it| !it.is_broken())?;
        conversation.touch();
        Some(Arc::clone(conversation))
    }

    fn shared(&self, caller: &Caller) -> Option<Arc<Conversation>> {
        self.usable(self.modern.get(&caller.session)?)
    }
}

impl Endpoint {
    /// A legacy session. Another caller's is no more there than one that has ended.
    pub(super) fn find(
        &self,
        caller: &Caller,
        id: &HeaderValue,
    ) -> Result<Arc<Conversation>, Rejection> {
        let table = lock(&self.table);
        let found = table
            .get(&caller.id)
            .and_then(|owned| owned.usable(id.to_str().ok()?));
        let found = found.filter(|it| !it.is_modern && it.caller.session == caller.session);
        found.ok_or_else(|| {
            Rejection::NotFound("there is no such session; send `initialize` for a new one".into())
        })
    }

    pub(super) fn modern(&self, caller: &Caller) -> Result<Arc<Conversation>, Rejection> {
        let shared = lock(&self.table)
            .get(&caller.id)
            .and_then(|it| it.shared(caller));
        shared.map_or_else(|| block_in_place(|| self.open(caller, true)), Ok)
    }

    pub(super) fn open(
        &self,
        caller: &Caller,
        is_modern: bool,
    ) -> Result<Arc<Conversation>, Rejection> {
        self.make_room(caller);
        // The lock is kept until it has started, so that no request finds it half made.
        let mut table = lock(&self.table);
        if self.service.is_draining() {
            return Err(Rejection::Unavailable("the gate is stopping".into()));
        }
        let owned = table.get(&caller.id);
        if is_modern && let Some(shared) = owned.and_then(|it| it.shared(caller)) {
            return Ok(shared);
        }
        if self.is_full(owned.map_or(0, |owned| owned.by_id.len())) {
            let why = "sessions or server processes are at their limit, and none of yours is idle";
            return Err(Rejection::Unavailable(why.into()));
        }
        let allowance = match owned.and_then(|it| it.by_id.values().next()) {
            Some(other) => Arc::clone(&other.allowance),
            None => {
                let bytes = self.service.config.limits.body.saturating_mul(OPEN_BODIES);
                Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS)))
            }
        };
        let conversation =
            Conversation::start(&self.service, &self.upstreams, caller, is_modern, allowance)
                .map_err(|error| Rejection::Unavailable(error.to_string()))?;
        let owned = table.entry(caller.id.clone()).or_default();
        if is_modern {
            owned
                .modern
                .insert(caller.session.clone(), conversation.id.clone());
        }
        owned
            .by_id
            .insert(conversation.id.clone(), Arc::clone(&conversation));
        Ok(conversation)
    }

    /// Stops its requests at once, and lets its servers go in the background.
    pub(super) fn close(&self, conversation: &Arc<Conversation>) {
        self.remove(conversation);
        block_in_place(|| conversation.end());
        let (conversation, closing) = (Arc::clone(conversation), Arc::clone(&self.closing));
        let lingering = self.service.linger();
        tokio::spawn(async move {
            let _turn = closing.acquire().await;
            let _ = spawn_blocking(move || conversation.disconnect()).await;
            drop(lingering);
        });
    }

    /// Passes on reloads and ends conversations, until the service has drained.
    pub(super) async fn maintain(self: Arc<Self>) {
        let _lingering = self.service.linger();
        let mut reloads = self.service.reloads.clone();
        let mut sweeps = interval(SWEEP_INTERVAL);
        loop {
            tokio::select! {
                () = self.service.draining() => break,
                Ok(()) = reloads.changed() => block_in_place(|| {
                    self.all().iter().for_each(|it| it.revise_listings());
                }),
                _ = sweeps.tick() => block_in_place(|| self.sweep()),
            }
        }
        let started = Instant::now();
        while !lock(&self.table).is_empty() {
            let is_late = started.elapsed() >= self.service.config.limits.drain;
            for conversation in self.all() {
                conversation.stop_waiting();
                if is_late || !conversation.board.is_busy() {
                    self.close(&conversation);
                }
            }
            sleep(DRAIN_GLANCE).await;
        }
    }

    fn sweep(&self) {
        let mut lapsed = HashMap::new();
        for conversation in self.all() {
            let caller = &conversation.caller;
            let has_lapsed = *lapsed
                .entry(caller.id.clone())
                .or_insert_with(|| self.service.has_lapsed(caller).unwrap_or(false));
            // A call that nobody waits for keeps no session, as its server may never answer.
            let is_read = conversation.board.is_read();
            if is_read {
                conversation.touch();
            }
            if has_lapsed
                || (conversation.is_broken() && !conversation.board.is_busy())
                || (!is_read && conversation.unused_for() >= self.service.config.mcp.idle_timeout)
            {
                self.close(&conversation);
            } else {
                conversation.board.prune();
            }
        }
    }

    /// Many clients never end their sessions, so at a limit the caller's longest idle one goes.
    fn make_room(&self, caller: &Caller) {
        let table = lock(&self.table);
        let full = table
            .get(&caller.id)
            .filter(|owned| self.is_full(owned.by_id.len()));
        let conversations = full.into_iter().flat_map(|owned| owned.by_id.values());
        let idle = conversations.filter_map(|it| Some((it.idle_for()?, it)));
        let oldest = idle
            .max_by_key(|(idle, _)| *idle)
            .map(|(_, it)| Arc::clone(it));
        drop(table);
        if let Some(conversation) = oldest {
            self.remove(&conversation);
            conversation.end();
            conversation.disconnect();
        }
    }

    fn is_full(&self, sessions: usize) -> bool {
        sessions >= self.service.config.mcp.max_sessions
            || self.upstreams.iter().any(|it| it.is_at_limit())
    }

    fn remove(&self, conversation: &Conversation) {
        let mut table = lock(&self.table);
        let caller = &conversation.caller.id;
        if let Some(owned) = table.get_mut(caller) {
            owned.by_id.remove(&conversation.id);
            owned.modern.retain(|_, id| *id != conversation.id);
            if owned.by_id.is_empty() {
                table.remove(caller);
            }
        }
    }

    fn all(&self) -> Vec<Arc<Conversation>> {
        let table = lock(&self.table);
        table
            .values()
            .flat_map(|owned| owned.by_id.values().cloned())
            .collect()
    }
}
