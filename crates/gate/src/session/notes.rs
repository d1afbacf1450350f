//! How values become trusted: an entry point shows the gate a prompt, or a released call's result.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use portcullis_gate_core::provenance::{Source, echo_form};
use portcullis_gate_core::{Call, Digest, Millis};
use portcullis_judge::Facts;
use portcullis_store::{Store, StoreError};
use serde::Deserialize;
use serde_json::Value;

use super::{ECHO_WINDOW, SessionKey};
use crate::error::Result;
use crate::{Gate, GateError, Permit, Presented, Private, Snapshot, Ticket};

/// The most trusted values that one session has at a time. Further ones are not trusted.
pub const MAX_SESSION_VALUES: usize = 100_000;

/// Whom a prompt is for. The calls that follow must come with the same three.
#[derive(Clone, Copy, Debug)]
pub struct Speaker<'a> {
    /// The agent, unless the capability names it.
    pub agent: &'a str,
    /// The session that the host or application names.
    pub session: Option<&'a str>,
    /// The capability, if not the one that the gate was opened with.
    pub capability: Option<&'a Presented>,
}

/// The sources that take values from one call's result, as they were when it was released.
pub(crate) struct Lesson {
    snapshot: Arc<Snapshot>,
    session: SessionKey,
    sources: Vec<String>,
}

impl Lesson {
    pub(super) fn new(
        snapshot: &Arc<Snapshot>,
        session: SessionKey,
        sources: Vec<String>,
    ) -> Option<Self> {
        (!sources.is_empty()).then(|| Self {
            snapshot: Arc::clone(snapshot),
            session,
            sources,
        })
    }
}

impl fmt::Debug for Lesson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sources.fmt(f)
    }
}

impl Ticket {
    /// Whether a source takes values from this call's result.
    pub fn wants_result(&self) -> bool {
        self.lesson.is_some()
    }
}

impl Permit {
    /// Whether a source takes values from this call's result.
    pub fn wants_result(&self) -> bool {
        self.0.ticket.wants_result()
    }
}

impl Gate {
    /// Notes what the user typed. Only the host or the application may call this, never the model.
    pub fn note_prompt(&self, speaker: Speaker<'_>, prompt: &str) -> Result<()> {
        let snapshot = self.policy();
        let Some(policy) = snapshot
            .policy
            .as_ref()
            .ok()
            .filter(|_| snapshot.wants_prompts())
        else {
            return Ok(());
        };
        let mut call = Call {
            agent: speaker.agent.into(),
            session: speaker.session.map(Into::into),
            ..Call::method("", Value::Null)
        };
        let chain = self
            .identify(&mut call, speaker.capability, &snapshot)
            .transpose();
        let chain = chain.map_err(|refusal| GateError::Invalid(refusal.to_string()))?;
        let session = SessionKey::of(&self.shared.secret, &call, chain.as_deref());
        let sources = policy.provenance.of_prompts();
        self.trust(
            session,
            sources.map(|it| (it, it.in_prompt(prompt))).collect(),
        )
    }

    /// Notes the result of a call that succeeded. Call it before the agent sees that result. After
    /// an error nothing has become trusted, and the result can still be delivered.
    pub fn note_result(&self, ticket: &Ticket, result: &Value) -> Result<()> {
        ticket
            .lesson
            .as_ref()
            .map_or(Ok(()), |lesson| self.learn(lesson, result))
    }

    /// The same, for the call that was proposed with this `outcome_key`, perhaps by another
    /// process. It does nothing once the outcome has been [reported](Self::report).
    pub fn note_reported_result(&self, outcome_key: &str, result: &Value) -> Result<()> {
        let snapshot = self.policy();
        if !snapshot.wants_results() {
            return Ok(());
        }
        let key = Digest::of(outcome_key);
        let lesson = self
            .readers
            .read(|store| self.awaited_lesson(store, key, &snapshot))?;
        lesson.map_or(Ok(()), |lesson| self.learn(&lesson, result))
    }

    /// Works a call's lesson out again, from its receipt and the values kept beside that.
    fn awaited_lesson(
        &self,
        store: &Store,
        key: Digest,
        snapshot: &Arc<Snapshot>,
    ) -> Result<Option<Lesson>> {
        let (Some(seq), Ok(policy)) = (store.awaited(key)?, &snapshot.policy) else {
            return Ok(None);
        };
        let decision = store
            .decision(seq)?
            .filter(|it| it.policy == snapshot.digest());
        let kept = store.kept(seq, (self.committer.clock)())?;
        let Some((decision, kept)) = decision.zip(kept) else {
            return Ok(None);
        };
        let private = Private::decode(&kept)?;
        let facts = Facts::deserialize(&private.facts).map_err(StoreError::damaged)?;
        let link = decision.chain.last().copied();
        let call = Call {
            agent: decision.agent,
            server: decision.server,
            session: decision.session,
            method: decision.method,
            tool: decision.tool,
            arguments: private.arguments,
            cwd: facts.cwd.clone(),
        };
        let session = SessionKey::new(
            &self.shared.secret,
            &call.agent,
            call.session.as_deref(),
            link,
        );
        let sources = policy.provenance.of_result(&call, facts.world());
        let sources = sources.into_iter().map(|source| source.id.clone());
        Ok(Lesson::new(snapshot, session, sources.collect()))
    }

    fn learn(&self, lesson: &Lesson, result: &Value) -> Result<()> {
        let sources = lesson
            .sources
            .iter()
            .filter_map(|id| lesson.snapshot.source(id));
        self.trust(
            lesson.session,
            sources.map(|it| (it, it.in_result(result))).collect(),
        )
    }

    fn trust(&self, session: SessionKey, found: Vec<(&Source, BTreeSet<String>)>) -> Result<()> {
        if found.iter().all(|(_, values)| values.is_empty()) {
            return Ok(());
        }
        let batches = self.readers.read(|store| {
            let now = self.now(store)?;
            let mut room = MAX_SESSION_VALUES.saturating_sub(store.shelved(session.shelf(), now)?);
            let mut batches = Vec::new();
            for (source, values) in &found {
                let keys = admitted(store, session, source, values, now, &mut room)?;
                batches.push((keys, source.lifetime));
            }
            Ok(batches)
        })?;
        self.committer.run(move |ledger| {
            batches
                .iter()
                .try_for_each(|(keys, lifetime)| ledger.remember(session.shelf(), keys, *lifetime))
        })
    }
}

/// The keys of those values that are no echo, as far as there is room for new ones.
///
/// What a source gave before the agent could have said it is no echo. So a payee who is looked up
/// and paid every day stays trusted.
fn admitted(
    store: &Store,
    session: SessionKey,
    source: &Source,
    values: &BTreeSet<String>,
    now: Millis,
    room: &mut usize,
) -> Result<Vec<Digest>> {
    let given: Vec<_> = values.iter().map(|it| session.given(source, it)).collect();
    let said: Vec<_> = values
        .iter()
        .map(|it| session.said(&echo_form(it)))
        .collect();
    let keys = [&given[..], &said, &[session.said_too_much()]].concat();
    let known = store.remembered(&keys, now.saturating_sub(ECHO_WINDOW))?;
    let is_current = |key: &Digest| known.get(key).is_some_and(|until| *until > now);
    let doubts_all = is_current(&session.said_too_much());
    let mut admitted = Vec::new();
    for (key, said) in given.into_iter().zip(&said) {
        let may_be_echo = !source.is_prompt() && (doubts_all || is_current(said));
        if is_current(&key) {
            admitted.push(key);
        } else if *room > 0 && (!may_be_echo || known.contains_key(&key)) {
            *room -= 1;
            admitted.push(key);
        }
    }
    Ok(admitted)
}
