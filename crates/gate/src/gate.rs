//! The way in.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use portcullis_capability::{Chain, Refusal};
use portcullis_gate_core::{Call, Digest, Millis};
use portcullis_judge::{Facts, Verdict};
use portcullis_receipt::event::{HoldId, Outcome, Status};
use portcullis_receipt::{Event, Receipt};
use portcullis_store::{Kept, Needs, Store};

use crate::committer::Committer;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::readers::Readers;
use crate::site::spellings;
use crate::trial::Trial;
use crate::{
    Cause, Clock, Continuation, Decision, Denial, GateError, Home, Notice, PolicyFile, PolicyWatch,
    Presented, Proposal, Site, Snapshot, Ticket, identify, system_clock,
};

/// How long a hold waits for an answer, unless the policy says otherwise: one hour.
pub const DEFAULT_HOLD_LIFETIME: Millis = 60 * 60 * 1000;
/// How long argument values are kept, unless the policy says otherwise: seven days.
pub const DEFAULT_RETENTION: Millis = 7 * 24 * 60 * 60 * 1000;

/// How a gate is set up.
#[derive(Clone)]
pub struct GateOptions {
    /// The entry point that receipts name, such as `proxy`.
    pub entry: String,
    /// What the console shows beside the entry point, such as a server's name.
    pub label: Option<String>,
    /// `$PROJECT` in the policy; the working folder if absent.
    pub project: Option<PathBuf>,
    /// The capability of every call that brings none of its own.
    pub capability: Option<Presented>,
    /// Files beside the policy that no call may change, such as the entry point's configuration.
    pub settings: Vec<PathBuf>,
    /// Files beside the home that no call may read or change, such as a server's token.
    pub secrets: Vec<PathBuf>,
    /// The time.
    pub clock: Clock,
}

impl GateOptions {
    /// The defaults for an entry point.
    pub fn new(entry: impl Into<String>) -> Self {
        Self {
            entry: entry.into(),
            label: None,
            project: None,
            capability: None,
            settings: Vec::new(),
            secrets: Vec::new(),
            clock: system_clock(),
        }
    }
}

/// Decides calls under one policy. Share it between threads: callers that arrive together share a sync.
pub struct Gate {
    pub(crate) shared: Arc<Shared>,
    pub(crate) committer: Arc<Committer>,
    pub(crate) readers: Readers<4>,
    /// The connection that calls waiting on holds share.
    pub(crate) listener: Readers<1>,
    pub(crate) chains: Mutex<HashMap<Digest, Arc<Chain>>>,
    pub(crate) site: Site,
    policy: PolicyFile,
    capability: Option<Presented>,
}

/// What a decision needs of its gate while another thread commits it.
pub(crate) struct Shared {
    pub entry: String,
    pub secret: [u8; 32],
    pub is_fleet: bool,
    name: String,
    /// The snapshot whose load is known to be in the log.
    recorded: Mutex<Weak<Snapshot>>,
}

impl Gate {
    /// Opens a gate. The home, with its keys, is made on first use.
    pub fn open(home: Home, policy: PolicyFile, options: GateOptions) -> Result<Self> {
        let GateOptions {
            entry,
            label,
            project,
            capability,
            settings,
            secrets,
            clock,
        } = options;
        let committer = Committer::open(home, clock)?;
        let name = label.map_or(entry.clone(), |label| format!("{entry} {label}"));
        let shared = Shared {
            entry,
            secret: committer.home.digest_secret()?,
            is_fleet: committer.is_fleet,
            name,
            recorded: Mutex::default(),
        };
        let mut site = Site::new(Some(&committer.home), project.as_deref());
        for (paths, guarded) in [
            (settings, &mut site.guarded.settings),
            (secrets, &mut site.guarded.home),
        ] {
            for path in paths {
                let whole = std::path::absolute(&path).map_err(GateError::file(&path))?;
                guarded.extend(spellings(&whole));
            }
        }
        // An agent behind this gate must not edit the policies of the home's other gates either.
        site.guarded
            .settings
            .extend(committer.read(Store::policy_files)?);
        Ok(Self {
            shared: Arc::new(shared),
            readers: Readers::new(committer.home.clone()),
            listener: Readers::new(committer.home.clone()),
            committer,

            chains: Mutex::default(),
            site,
            policy,
            capability,
        })
    }

    /// Decides a call and commits its receipt. Whatever goes wrong, the answer is a deny.
    pub fn decide(&self, proposal: Proposal) -> Decision {
        self.decide_awaiting(proposal, None)
    }

    pub(crate) fn decide_awaiting(
        &self,
        mut proposal: Proposal,
        awaited: Option<HoldId>,
    ) -> Decision {
        let snapshot = self.policy();
        let capability = self.identify(&mut proposal.call, proposal.capability.as_ref(), &snapshot);
        let chain = capability.clone().and_then(std::result::Result::ok);
        let assess = || {
            snapshot.assess_recalling(
                &proposal.call,
                &proposal.definition,
                capability.as_ref(),
                &self.site,
                |sought| self.recall(&snapshot, &proposal.call, chain.as_deref(), &sought),
            )
        };
        let assessed = catch_unwind(AssertUnwindSafe(assess)).unwrap_or_else(|_| {
            (
                Verdict::deny("the gate failed while judging the call").into(),
                Facts::default(),
            )
        });
        self.commit(Trial::new(
            Arc::clone(&self.shared),
            snapshot,
            proposal,
            chain,
            assessed,
            awaited,
        ))
    }

    /// The capability that applies to a call. If it is good, the call takes its agent from it.
    pub(crate) fn identify(
        &self,
        call: &mut Call,
        own: Option<&Presented>,
        snapshot: &Snapshot,
    ) -> Option<std::result::Result<Arc<Chain>, Refusal>> {
        let chain = own
            .or(self.capability.as_ref())?
            .chain(snapshot, &self.site);
        Some(chain.inspect(|chain| identify(call, chain)))
    }

    /// Denies input that could not be made into a call, with a receipt. `call` gives what is known
    /// of it. The reason must quote none of the input.
    pub fn refuse(&self, mut call: Call, reason: &str) -> Denial {
        let snapshot = self.policy();
        let chain = self
            .identify(&mut call, None, &snapshot)
            .and_then(std::result::Result::ok);
        let assessed = (Verdict::deny(reason).into(), Facts::default());
        match self.commit(Trial::new(
            Arc::clone(&self.shared),
            snapshot,
            Proposal::new(call),
            chain,
            assessed,
            None,
        )) {
            Decision::Deny(denial) => denial,
            Decision::Allow(_) | Decision::Hold(_) => fault(reason),
        }
    }

    fn commit(&self, trial: Trial) -> Decision {
        let (snapshot, needs) = (Arc::clone(&trial.snapshot), trial.needs());
        let keeping = trial.keeping();
        keeping
            .and_then(|keeping| {
                self.run_under(&snapshot, needs, move |ledger| {
                    trial.conclude(ledger, keeping)
                })
            })
            .unwrap_or_else(|error| {
                Decision::Deny(fault(&format!(
                    "its receipt could not be committed: {error}"
                )))
            })
    }

    /// Does work that cites a policy, after the receipt of that policy's load.
    fn run_under<T: Send + 'static>(
        &self,
        snapshot: &Arc<Snapshot>,
        needs: Needs,
        work: impl FnOnce(&mut Ledger<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.shared.recorded.lock().as_ptr() == Arc::as_ptr(snapshot) {
            return self.committer.run_needing(needs, work);
        }
        let (shared, loaded) = (Arc::clone(&self.shared), Arc::clone(snapshot));
        let value = self.committer.run_needing(needs, move |ledger| {
            ledger.record_load(&loaded, &shared.name, 0)?;
            work(ledger)
        })?;
        *self.shared.recorded.lock() = Arc::downgrade(snapshot);
        Ok(value)
    }

    /// Records how a released call ended. The receipt shares a later sync.
    pub fn finish(&self, ticket: Ticket, status: Status) {
        self.record_outcome(ticket.seq, status);
    }

    /// Records that the tool asked for input, and gives what the call's next round needs.
    pub fn pause(&self, ticket: Ticket) -> Continuation {
        self.record_outcome(ticket.seq, Status::InputRequired);
        ticket.next_round
    }

    fn record_outcome(&self, of: u64, status: Status) {
        let needs = Needs {
            releases: vec![of],
            ..Needs::default()
        };
        self.committer.defer(needs, move |ledger| {
            ledger.record_outcome(of, status).map(drop)
        });
    }

    /// Records the outcome of the call that was proposed with this `outcome_key`. False if no such
    /// call was released, or its outcome is already recorded.
    pub fn report(&self, outcome_key: &str, status: Status) -> Result<bool> {
        let key = Digest::of(outcome_key);
        let needs = Needs {
            keys: vec![key],
            ..Needs::default()
        };
        self.committer.run_needing(needs, move |ledger| {
            ledger
                .tx
                .take_awaited(key)?
                .map_or(Ok(false), |of| ledger.record_outcome(of, status))
        })
    }

    /// Commits an edge's own account of its work. `material` is kept beside the receipt for as long
    /// as argument values are.
    pub fn record(&self, event: Event, material: Vec<u8>) -> Result<Receipt> {
        if !matches!(event, Event::MergeReview(_) | Event::FixProof(_)) {
            return Err(GateError::Invalid(
                "only the gate itself records such an event".into(),
            ));
        }
        let snapshot = self.policy();
        let retention = snapshot.retention();
        self.run_under(&snapshot, Needs::default(), move |ledger| {
            let kept = Kept {
                bytes: &material,
                until: ledger.now.saturating_add(retention),
            };
            Ok(ledger.append(event, Some(kept))?.receipt)
        })
    }

    /// Returns once every outcome is on disk. Dropping the gate does this too.
    pub fn flush(&self) -> Result<()> {
        self.committer.flush()
    }

    /// The policy as it is on disk now.
    pub fn policy(&self) -> Arc<Snapshot> {
        self.policy.current()
    }

    /// The home.
    pub fn home(&self) -> &Home {
        &self.committer.home
    }

    /// Whether a console is open on this home, or anywhere in its fleet.
    pub fn is_attended(&self) -> bool {
        let elsewhere = || {
            self.readers
                .read(|store| Ok(store.is_attended()?))
                .unwrap_or(false)
        };
        self.home().is_attended() || (self.shared.is_fleet && elsewhere())
    }

    /// Whether a receipt could be committed now. This takes the log's lock and changes nothing.
    pub fn can_commit(&self) -> bool {
        self.committer.run(|_| Ok(())).is_ok() && self.home().has_store()
    }

    /// False if the call would be denied whatever its arguments, so that a listing can leave its
    /// tool out. A broken policy hides nothing, so that its denials are seen.
    pub fn could_admit(&self, call: &Call) -> bool {
        let (snapshot, mut call) = (self.policy(), call.clone());
        let Ok(policy) = &snapshot.policy else {
            return true;
        };
        let chain = self
            .identify(&mut call, None, &snapshot)
            .and_then(std::result::Result::ok);
        let links = chain
            .iter()
            .flat_map(|chain| chain.links())
            .map(|link| &link.policy);
        links
            .chain([policy])
            .all(|policy| policy.rules.could_admit(&call))
    }

    /// For a gate that stays up: records each reload as it happens, and then calls `reloaded`.
    pub fn watch(&self, reloaded: impl Fn(&Arc<Snapshot>) + Send + 'static) -> Result<PolicyWatch> {
        let (committer, shared) = (Arc::downgrade(&self.committer), Arc::clone(&self.shared));
        let record = move |snapshot: &Arc<Snapshot>| {
            let (shared, snapshot) = (Arc::clone(&shared), Arc::clone(snapshot));
            // If this fails, the next decision records the load, or is denied.
            let _ = committer.upgrade().map(|it| {
                it.run(move |ledger| {
                    ledger.record_load(&snapshot, &shared.name, std::process::id())
                })
            });
        };
        record(&self.policy());
        let watch = self.policy.watch(move |snapshot| {
            record(snapshot);
            reloaded(snapshot);
        });
        watch.map_err(GateError::file(self.home().path()))
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // An outcome that cannot be written reads as unknown.
        let _ = self.flush();
    }
}

impl Ledger<'_> {
    /// False if the call's receipt has been archived, which must not fail the others' commit.
    fn record_outcome(&mut self, of: u64, status: Status) -> Result<bool> {
        let is_there = self.tx.releases(of)?;
        if is_there {
            self.append_unsigned(Event::Outcome(Outcome { of, status }), None)?;
        }
        Ok(is_there)
    }
}

fn fault(reason: &str) -> Denial {
    Denial {
        notice: Notice {
            reason: reason.into(),
            ..Notice::default()
        },
        cause: Cause::Fault,
    }
}
