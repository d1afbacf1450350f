//! Deleting what is archived, in transactions short enough for the gates to go on deciding.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use portcullis_capability::Token;
use portcullis_gate_core::{Digest, Millis, Policy};
use portcullis_judge::audit::MAX_SKEW;
use portcullis_receipt::place;
use portcullis_store::{Counter, Document, Needs, Tx};

use super::view::View;
use crate::Desk;
use crate::error::Result;
use crate::trial::limit_key;

/// About how many rows one transaction deletes.
const BATCH: usize = 512;
/// Left between transactions, since SQLite's waiting writers poll for the lock.
const PAUSE: Duration = Duration::from_millis(3);

impl Desk {
    /// Deletes every archived receipt with the rows that only it needed, and the charges from
    /// before `before` that no window reaches.
    pub(super) fn prune(&self, before: Millis, now: Millis) -> Result<()> {
        let view = self.store().snapshot(View::read)?;
        self.prune_awaited(&view)?;
        for log in &view.logs {
            for gap in &log.archived {
                let mut rest = log.place(gap.from)..log.place(gap.to);
                while let Some(first) = self.store().page(rest.clone(), 1)?.pop() {
                    rest.start = rest.end.min(first.seq + BATCH as u64);
                    let places = first.seq..rest.start;
                    self.delete(Needs::default(), move |tx| tx.prune(places))?;
                }
            }
        }
        self.prune_charges(before, now)
    }

    fn prune_awaited(&self, view: &View) -> Result<()> {
        let mut after = None;
        loop {
            let mut page = self.store().awaited_after(after, BATCH)?;
            let Some((last, _)) = page.last() else {
                return Ok(());
            };
            after = Some(*last);
            page.retain(|(_, at)| {
                let log = view.log(place::log(*at));
                log.is_some_and(|log| log.is_archived(place::seq(*at)))
            });
            if !page.is_empty() {
                let keys = page.iter().map(|(key, _)| *key).collect();
                let needs = Needs {
                    keys,
                    ..Needs::default()
                };
                self.delete(needs, move |tx| {
                    page.iter()
                        .try_for_each(|(key, at)| tx.prune_awaited(*key, *at))
                })?;
            }
        }
    }

    /// Each total keeps its last charge from before the longest window, so that a window made still
    /// longer can only count too much.
    fn prune_charges(&self, before: Millis, now: Millis) -> Result<()> {
        let windows = self.windows(now)?;
        let horizon = |counter: &Counter| {
            let start = now.saturating_sub(windows.of(counter.limit));
            before.min(start.saturating_sub(MAX_SKEW))
        };
        let mut after = None;
        loop {
            let page = self.store().charges_after(after, BATCH)?;
            let mut bases = BTreeMap::new();
            for &(counter, time) in &page {
                let earlier = after.replace((counter, time));
                if earlier.is_some_and(|(it, _)| it == counter) && time <= horizon(&counter) {
                    bases.insert(counter, time);
                }
            }
            if !bases.is_empty() {
                self.delete(Needs::default(), move |tx| {
                    tx.lock_common()?;
                    bases
                        .iter()
                        .try_for_each(|(counter, time)| tx.prune_charges(*counter, *time))
                })?;
            }
            if page.len() < BATCH {
                return Ok(());
            }
        }
    }

    fn windows(&self, now: Millis) -> Result<Windows> {
        let (mut windows, mut after) = (Windows::default(), None);
        loop {
            let page = self.store().rules_after(after, BATCH / 16)?;
            let Some(last) = page.last() else {
                return Ok(windows);
            };
            after = Some(last.digest);
            page.iter().for_each(|document| windows.add(document, now));
        }
    }

    fn delete(
        &self,
        needs: Needs,
        work: impl FnOnce(&Tx<'_>) -> portcullis_store::Result<()> + Send + 'static,
    ) -> Result<()> {
        self.committer
            .run_needing(needs, move |ledger| Ok(work(&ledger.tx)?))?;
        sleep(PAUSE);
        Ok(())
    }
}

/// How far back limits look.
#[derive(Default)]
struct Windows {
    /// The longest in any policy that a gate has loaded.
    policies: Millis,
    /// Those of the limits of capabilities that have not expired.
    capabilities: BTreeMap<Digest, Millis>,
}

impl Windows {
    fn of(&self, limit: Digest) -> Millis {
        self.capabilities
            .get(&limit)
            .copied()
            .unwrap_or(self.policies)
    }

    /// What cannot be read is enforced by no gate.
    fn add(&mut self, Document { kind, bytes, .. }: &Document, now: Millis) {
        if kind == "policy" {
            let source = serde_json::from_slice(bytes).ok();
            let policy = source.and_then(|source| Policy::from_source(&source).ok());
            let spans = policy.iter().flat_map(windows).map(|(_, _, span)| span);
            self.policies = spans.fold(self.policies, Millis::max);
            return;
        }
        let token = str::from_utf8(bytes)
            .ok()
            .and_then(|it| Token::parse(it).ok());
        let chain = token.and_then(|token| token.verify(|_| true).ok());
        for link in chain.iter().flat_map(|chain| chain.links()) {
            if link.terms.expires_at > now.saturating_sub(MAX_SKEW) {
                for (id, is_repeat, span) in windows(&link.policy) {
                    let limit = limit_key(&link.id.to_string(), id, is_repeat);
                    self.capabilities.insert(limit, span);
                }
            }
        }
    }
}

/// The id of each limit and of each rule against repeats, which of those it is, and its window.
fn windows(policy: &Policy) -> impl Iterator<Item = (&str, bool, Millis)> {
    let limits = policy
        .limits
        .iter()
        .map(|limit| (&*limit.id, false, limit.total.per));
    let rules = policy.rules.all().iter();
    limits.chain(rules.filter_map(|rule| Some((&*rule.id, true, rule.no_repeat_within?))))
}
