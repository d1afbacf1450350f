//! What the gate remembers of a session. It is all in the store, so every process and every gate
//! of a fleet knows the same, and a new connection changes nothing.

mod notes;
mod traces;

pub(crate) use notes::Lesson;
pub use notes::{MAX_SESSION_VALUES, Speaker};
use portcullis_capability::Chain;
use portcullis_gate_core::provenance::Source;
use portcullis_gate_core::{Call, Digest, Memory, Millis};
use portcullis_store::{Bearer, Store};
pub(crate) use traces::Traces;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::{Gate, Snapshot};

/// The most values of one call that are looked up, or noted as the agent's own words.
pub const MAX_CALL_VALUES: usize = 10_000;

/// How long a value that the agent put into a call cannot become trusted by coming back: one day.
const ECHO_WINDOW: Millis = 24 * 60 * 60 * 1000;

/// Names the values of one agent, session and capability. It is keyed by the home's secret, so the
/// store's digests cannot be tried against guesses.
#[derive(Clone, Copy)]
pub(crate) struct SessionKey(Digest);

impl SessionKey {
    /// The last link counts and not the root, since a delegate can give itself any agent's name.
    fn new(secret: &[u8; 32], agent: &str, session: Option<&str>, link: Option<Digest>) -> Self {
        Self(Digest::of_parts(&[
            secret,
            b"session",
            agent.as_bytes(),
            session.unwrap_or_default().as_bytes(),
            &link.unwrap_or_default().0,
        ]))
    }

    fn of(secret: &[u8; 32], call: &Call, chain: Option<&Chain>) -> Self {
        Self::new(
            secret,
            &call.agent,
            call.session.as_deref(),
            chain.map(Chain::id),
        )
    }

    /// A source gave this value.
    fn given(self, source: &Source, value: &str) -> Digest {
        self.key(&source.fingerprint.0, value)
    }

    /// The agent put a value of this form into a released call.
    fn said(self, form: &str) -> Digest {
        self.key(b"said", form)
    }

    /// The agent put more into one call than could be noted.
    fn said_too_much(self) -> Digest {
        self.key(b"said too much", "")
    }

    /// Where the values that sources gave are counted.
    fn shelf(self) -> Digest {
        self.key(b"shelf", "")
    }

    fn key(self, kind: &[u8], value: &str) -> Digest {
        Digest::of_parts(&[&self.0.0, kind, value.as_bytes()])
    }
}

fn bearer<'a>(call: &'a Call, chain: Option<&Chain>) -> Bearer<'a> {
    Bearer {
        agent: &call.agent,
        session: call.session.as_deref(),
        root: chain.map(Chain::root),
    }
}

impl Gate {
    /// Those of the `sought` labels and values that a call's session has, or why the call is denied.
    ///
    /// This needs no lock. A label is committed with the release of the call that earns it, so it
    /// is there before the agent can act on that call's result.
    pub(crate) fn recall(
        &self,
        snapshot: &Snapshot,
        call: &Call,
        chain: Option<&Chain>,
        sought: &Memory,
    ) -> std::result::Result<Memory, String> {
        if sought.pairs().count() > MAX_CALL_VALUES {
            return Err(format!(
                "the call has more than {MAX_CALL_VALUES} values to trace to their sources"
            ));
        }
        let session = SessionKey::of(&self.shared.secret, call, chain);
        let asked: Vec<_> = sought
            .pairs()
            .filter_map(|(id, value)| Some((session.given(snapshot.source(id)?, value), id, value)))
            .collect();
        let keys: Vec<_> = asked.iter().map(|(key, ..)| *key).collect();
        let recalled = self.readers.read(|store| {
            let mut memory = Memory::default();
            for label in &sought.labels {
                if store.has_label(bearer(call, chain), label)? {
                    memory.labels.insert(label.clone());
                }
            }
            if keys.is_empty() {
                return Ok(memory);
            }
            let known = store.remembered(&keys, self.now(store)?)?;
            for (_, id, value) in asked.iter().filter(|(key, ..)| known.contains_key(key)) {
                memory.add(id, *value);
            }
            Ok(memory)
        });
        recalled.map_err(|error| format!("its session could not be read: {error}"))
    }

    /// The gate's time, so that a clock that steps back revives no value.
    fn now(&self, store: &Store) -> Result<Millis> {
        let last = store.head(self.committer.log)?.map_or(0, |head| head.time);
        Ok((self.committer.clock)().max(last))
    }
}

impl Ledger<'_> {
    /// Each new key pays for the removal of two old ones, so the table does not outgrow its use.
    fn remember(&self, shelf: Digest, keys: &[Digest], lifetime: Millis) -> Result<()> {
        if !keys.is_empty() {
            let lapsed = self.now.saturating_sub(ECHO_WINDOW);
            self.tx.forget(lapsed, 2 * keys.len(), self.log)?;
            let until = self.now.saturating_add(lifetime);
            self.tx.remember(shelf, keys, until, self.log)?;
        }
        Ok(())
    }
}
