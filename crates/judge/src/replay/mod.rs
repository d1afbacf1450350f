//! What another policy would have made of past decisions, on the facts that were recorded of them.

mod cited;
mod disk;
mod session;
mod summary;
mod totals;

use std::cmp::Ordering;
use std::collections::BTreeMap;

pub use cited::Fetch;
use portcullis_capability::Refusal;
use portcullis_gate_core::paths::{Folders, Links};
use portcullis_gate_core::text::clip;
use portcullis_gate_core::{Action, Call, Decimal, Digest, Effect, Millis, PathFacts, Policy};
use portcullis_receipt::event::{Decision, HoldId, HoldStep};
pub use summary::{Flip, Gap, Summary};

use self::cited::{Cited, Library};
use self::disk::{NotedLinks, NotedSurroundings, Recalled, Roots};
use self::session::View;
use self::totals::Totals;
use crate::{Assessment, Brief, Charge, Facts, Guarded, Standing, Verdict};

/// How many holds are remembered, so that a call and its release count once.
const MAX_OPEN_HOLDS: usize = 50_000;
/// How much of a recorded reason is compared, in bytes. A receipt may have cut it short.
const REASON_COMPARED: usize = 1000;

/// One past decision.
#[derive(Clone, Debug)]
pub struct Record {
    /// Its receipt's place.
    pub seq: u64,
    /// Its receipt's id.
    pub id: Digest,
    /// When it was made.
    pub time: Millis,
    /// Before this, there may have been calls that the history does not have.
    pub whole_since: Millis,
    /// What the receipt says.
    pub decision: Decision,
    /// The call and its facts, checked against the receipt's commitment.
    pub values: Result<(Call, Facts), Gap>,
}

/// A candidate on its way through a history. Give it the decisions in the order of their times.
pub struct Replay {
    /// What it has found so far.
    pub summary: Summary,
    candidate: Policy,
    folder: Option<String>,
    roots: Roots,
    library: Library,
    /// The totals of the calls replayed, as they were and as they would have been.
    recorded: Totals,
    imagined: Totals,
    /// When a call was last released that those totals lack.
    last_missed: Millis,
    /// What the candidate said of each call whose hold may yet be released, and when that opened.
    open: BTreeMap<HoldId, (Effect, Millis)>,
}

/// One call under both policies.
struct Judged<T> {
    verdict: Verdict,
    charges: Vec<Charge>,
    recorded_charges: Vec<Charge>,
    is_partial: bool,
    seen: T,
}

impl Replay {
    /// The candidate's relative paths start in `folder`, and `disk` resolves the folders that it
    /// names.
    pub fn new(candidate: Policy, folder: Option<String>, disk: Box<dyn Links>) -> Self {
        Self {
            summary: Summary::default(),
            roots: Roots::of(&candidate, disk),
            candidate,
            folder,
            library: Library::default(),
            recorded: Totals::default(),
            imagined: Totals::default(),
            last_missed: Millis::MIN,
            open: BTreeMap::new(),
        }
    }

    /// Decides one call again, and says if the decision flips. A call counts once, however often
    /// it was repeated while it was held.
    pub fn step<E>(&mut self, record: &Record, fetch: &Fetch<'_, E>) -> Result<Option<Flip>, E> {
        let Record { decision, time, .. } = record;
        let (before, at_opening) = match &decision.hold {
            _ if decision.continues.is_some() => return Ok(None),
            Some(HoldStep::Joined(_) | HoldStep::Ended(_)) => return Ok(None),
            Some(HoldStep::Released { id, .. }) => {
                (Effect::Hold, self.open.remove(id).map(|(effect, _)| effect))
            }
            Some(HoldStep::Opened(_) | HoldStep::Delegated(_)) | None => (decision.decision, None),
        };
        self.last_missed = self.last_missed.max(record.whole_since);
        self.recorded.advance(*time);
        self.imagined.advance(*time);
        let judged = match self.judge(record, fetch, |_| ())? {
            Ok(judged) => judged,
            Err(gap) => {
                *self.summary.not_replayed.entry(gap).or_default() += 1;
                if decision.releases() {
                    self.last_missed = self.last_missed.max(*time);
                }
                return Ok(None);
            }
        };
        let after = judged.verdict.effect;
        if decision.releases() {
            self.recorded.add(&judged.recorded_charges, *time);
        }
        if at_opening.is_some_and(|effect| effect != Effect::Hold) {
            return Ok(None);
        }
        // Nobody was asked about a call that only the candidate holds, so it does not run.
        let was_approved = before == Effect::Hold && decision.releases();
        if after == Effect::Allow || (after == Effect::Hold && was_approved) {
            self.imagined.add(&judged.charges, *time);
        }
        if matches!(decision.hold, Some(HoldStep::Opened(_))) {
            self.remember(record, after);
        }
        if at_opening.is_some() && after != Effect::Deny {
            return Ok(None);
        }
        Ok(self.count(before, judged))
    }

    /// The candidate's verdict on one call, and what `look` makes of the call as the candidate
    /// sees it. Nothing is counted or charged.
    pub fn examine<T, E>(
        &mut self,
        record: &Record,
        fetch: &Fetch<'_, E>,
        look: impl FnOnce(&Brief<'_>) -> T,
    ) -> Result<Result<(Verdict, T), Gap>, E> {
        Ok(self
            .judge(record, fetch, look)?
            .map(|it| (it.verdict, it.seen)))
    }

    fn count(&mut self, before: Effect, judged: Judged<()>) -> Option<Flip> {
        let Verdict {
            effect: after,
            rule,
            reason,
            ..
        } = judged.verdict;
        let summary = &mut self.summary;
        summary.on_partial_totals += u64::from(judged.is_partial);
        *match after.cmp(&before) {
            Ordering::Less => &mut summary.looser,
            Ordering::Equal => &mut summary.same,
            Ordering::Greater => &mut summary.stricter,
        } += 1;
        (after != before).then_some(Flip {
            before,
            after,
            rule,
            reason,
        })
    }

    fn remember(&mut self, record: &Record, effect: Effect) {
        if self.open.len() == MAX_OPEN_HOLDS {
            let mut times: Vec<_> = self.open.values().map(|(_, time)| *time).collect();
            let (_, median, _) = times.select_nth_unstable(MAX_OPEN_HOLDS / 2);
            self.open.retain(|_, (_, time)| time > median);
        }
        self.open.insert(record.id.short(), (effect, record.time));
    }

    fn judge<T, E>(
        &mut self,
        record: &Record,
        fetch: &Fetch<'_, E>,
        look: impl FnOnce(&Brief<'_>) -> T,
    ) -> Result<Result<Judged<T>, Gap>, E> {
        let (call, facts) = match &record.values {
            Err(gap) => return Ok(Err(*gap)),
            // These denials came first, and may hide others.
            Ok((_, facts))
                if record.decision.policy.is_none() || matches!(facts.proof, Some(Err(_))) =>
            {
                return Ok(Err(Gap::Refused));
            }
            Ok(values) => values,
        };
        let cited = self
            .library
            .cited(&record.decision, fetch)?
            .ok_or(Gap::Damaged);
        Ok(cited.and_then(|cited| self.compare(&record.decision, call, facts, &cited, look)))
    }

    fn compare<T>(
        &mut self,
        decision: &Decision,
        call: &Call,
        facts: &Facts,
        cited: &Cited,
        look: impl FnOnce(&Brief<'_>) -> T,
    ) -> Result<Judged<T>, Gap> {
        let (links, surroundings) = (NotedLinks::new(&facts.links), NotedSurroundings::new(facts));
        let capability = cited.chain.clone().map(Ok);
        let recorded = Brief {
            definition: &cited.definition,
            capability: capability.as_ref(),
            ..facts.brief(call, Ok(&cited.policy))
        };
        let enforced = Brief {
            paths: PathFacts {
                links: &links,
                folders: &facts.folders,
            },
            surroundings: &surroundings,
            ..recorded
        };
        let old_actions = enforced.actions();
        let old = enforced.assess_with(&old_actions);
        check_explained(decision, &old.settle(&facts.standing))?;

        let folders = self.folders(call, facts);
        let refusal = self
            .has_dropped_issuer(cited)
            .then_some(Err(Refusal::UnknownIssuer));
        let disk = Recalled::new(links, surroundings, self.roots.resolved(&folders));
        let brief = Brief {
            policy: Ok(&self.candidate),
            capability: refusal.as_ref().or(capability.as_ref()),
            // A candidate is proved before it is enforced, if it says that it must be.
            proof: Some(&Ok(Digest::default())),
            paths: PathFacts {
                links: &disk,
                folders: &folders,
            },
            surroundings: &disk,
            ..recorded
        };
        let actions = brief.actions();
        let new = brief.assess_with(&actions);
        if disk.has_gap.get() || lacks_guard(facts, &old_actions, &actions) {
            return Err(Gap::Disk);
        }
        let enforced = View {
            brief: &recorded,
            policy: &cited.policy,
            actions: &old_actions,
        };
        let candidate = View {
            brief: &brief,
            policy: &self.candidate,
            actions: &actions,
        };
        if !session::is_recorded(enforced, candidate) {
            return Err(Gap::Session);
        }
        let seen = look(&brief);
        let (standing, is_partial) = self.standing(&facts.standing, &old, &new);
        Ok(Judged {
            verdict: new.settle(&standing),
            charges: new.charges,
            recorded_charges: old.charges,
            is_partial,
            seen,
        })
    }

    fn folders(&self, call: &Call, facts: &Facts) -> Folders {
        let mut folders = Folders {
            policy: self.folder.clone(),
            ..facts.folders.clone()
        };
        if call.cwd.is_none() {
            let relative_to = self.candidate.relative_to.as_ref();
            folders.base = relative_to.and_then(|root| root.absolute(&folders));
        }
        folders
    }

    fn has_dropped_issuer(&self, cited: &Cited) -> bool {
        let root = cited.chain.as_ref().and_then(|chain| chain.links().first());
        let issuer = root.and_then(|link| link.terms.issuer);
        let lists = |policy: &Policy| policy.issuers.values().any(|key| Some(*key) == issuer);
        lists(&cited.policy) && !lists(&self.candidate)
    }

    /// The standing with the candidate's totals, and whether one of those may be too low. Where the
    /// enforced policy kept the same total, its record says what the replay has not seen.
    fn standing(
        &self,
        recorded: &Standing,
        old: &Assessment,
        new: &Assessment,
    ) -> (Standing, bool) {
        let known: BTreeMap<_, _> = old
            .charges
            .iter()
            .map(totals::key)
            .zip(&recorded.used)
            .collect();
        let mut standing = Standing {
            used: Vec::new(),
            ..recorded.clone()
        };
        let mut is_partial = false;
        for charge in &new.charges {
            let key = totals::key(charge);
            let unseen = known.get(&key).map(|used| *used - &self.recorded.used(key));
            is_partial |= unseen.is_none()
                && (recorded.now.saturating_sub(charge.total.per) < self.last_missed
                    || recorded.now < self.imagined.short_until);
            let unseen = unseen.unwrap_or_default().max(Decimal::default());
            standing.used.push(&self.imagined.used(key) + &unseen);
        }
        (standing, is_partial)
    }
}

/// Whether the recorded facts lead to the recorded decision. Those of an unknown tool do not.
fn check_explained(decision: &Decision, verdict: &Verdict) -> Result<(), Gap> {
    let is_same_cause = verdict.rule == decision.rule
        && (verdict.rule.is_some()
            || clip(&verdict.reason, REASON_COMPARED) == clip(&decision.reason, REASON_COMPARED));
    match (
        decision.decision == Effect::Deny,
        verdict.effect == Effect::Deny,
    ) {
        (false, false) => Ok(()),
        (false, true) => Err(Gap::Damaged),
        (true, true) if is_same_cause => Ok(()),
        (true, _) => Err(Gap::Refused),
    }
}

/// An allowed call's facts leave out what the built-in rules protected, which matters once the
/// call is read as touching other paths.
fn lacks_guard(facts: &Facts, old: &[Action], new: &[Action]) -> bool {
    let is_new_path = |action| !old.contains(action) && action.arguments.get("path").is_some();
    facts.guarded == *Guarded::NOTHING
        && (new.iter().any(is_new_path) || (new.is_empty() && !old.is_empty()))
}
