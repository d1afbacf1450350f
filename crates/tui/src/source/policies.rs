//! Watching policies on disk, whether or not any gate is running.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;

use portcullis_gate::{Desk, PolicyError, PolicyFile, PolicyWatch, Snapshot};
use portcullis_gate_core::{Digest, Policy, PolicySource, Problem};
use portcullis_store::{LoadRecord, Tally};

use super::prover::{Prover, Question};
use super::versions::recorded;
use super::{Message, Result};
use crate::model::{Analysis, Mistake, RuleHits, Spot, Watched};

/// How many of a policy's loads are shown, and how many versions its rules' hits go back.
const SHOWN_LOADS: usize = 8;
const COUNTED_LOADS: usize = 500;

/// What other threads report.
pub(super) enum News {
    Opened {
        file: PolicyFile,
        watch: io::Result<PolicyWatch>,
        is_given: bool,
    },
    Changed(String),
    Analysed(String, Digest, Question, Analysis),
}

pub(super) struct Policies {
    inbox: Sender<Message>,
    prover: Option<Prover>,
    /// The names from the store that have been opened, or are being.
    discovered: BTreeSet<String>,
    watched: BTreeMap<String, Entry>,
}

struct Entry {
    file: PolicyFile,
    watch: io::Result<PolicyWatch>,
    snapshot: Arc<Snapshot>,
    /// Whether the operator named it.
    is_given: bool,
    last_loaded: Option<PolicySource>,
    /// The reloads that the console has seen for itself, newest first.
    reloads: Vec<LoadRecord>,
    claims: Option<Analysis>,
    loosened: Option<Analysis>,
}

impl Policies {
    pub fn new(
        given: &[PathBuf],
        prover: Option<PathBuf>,
        inbox: Sender<Message>,
    ) -> io::Result<Self> {
        let policies = Self {
            prover: prover
                .map(|it| Prover::start(it, inbox.clone()))
                .transpose()?,
            inbox,
            discovered: BTreeSet::new(),
            watched: BTreeMap::new(),
        };
        for path in given.iter().cloned() {
            policies.open(true, move || PolicyFile::open(path));
        }
        Ok(policies)
    }

    /// Starts watching the policies that gates have used since the last look.
    pub fn discover(&mut self, desk: &Desk) -> Result<()> {
        for name in own_paths(desk)? {
            if self.discovered.contains(&name) {
                continue;
            }
            if let Some(opener) = opener(desk, name.clone())? {
                self.open(false, opener);
            }
            self.discovered.insert(name);
        }
        Ok(())
    }

    /// Reading a policy waits for its file to settle, so it gets a thread.
    fn open(&self, is_given: bool, open: impl FnOnce() -> PolicyFile + Send + 'static) {
        let inbox = self.inbox.clone();
        thread::spawn(move || {
            let (file, changes) = (open(), inbox.clone());
            let watch = file.watch(move |snapshot| {
                let _ = changes.send(Message::Policy(News::Changed(snapshot.name.clone())));
            });
            let _ = inbox.send(Message::Policy(News::Opened {
                file,
                watch,
                is_given,
            }));
        });
    }

    pub fn hear(&mut self, news: News, desk: &Desk) {
        match news {
            News::Opened {
                file,
                watch,
                is_given,
            } => {
                let name = file.current().name.clone();
                let open = || Entry::new(file, watch, self.prover.as_ref());
                self.watched.entry(name).or_insert_with(open).is_given |= is_given;
            }
            News::Changed(name) => {
                if let Some(entry) = self.watched.get_mut(&name) {
                    entry.reload(desk, self.prover.as_ref());
                }
            }
            News::Analysed(name, digest, question, analysis) => {
                let entry = self.watched.get_mut(&name);
                if let Some(entry) = entry.filter(|entry| entry.snapshot.digest() == Some(digest)) {
                    match question {
                        Question::Claims => entry.claims = Some(analysis),
                        Question::LooserThan(_) => entry.loosened = Some(analysis),
                    }
                }
            }
        }
    }

    /// The policies that load, by name.
    pub fn loaded(&self) -> impl Iterator<Item = (&str, &Policy)> {
        self.watched
            .iter()
            .filter_map(|(name, entry)| Some((name.as_str(), entry.snapshot.policy.as_ref().ok()?)))
    }

    /// The paths and names of the watched policies.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.watched.keys().map(String::as_str)
    }

    pub fn describe(&self, desk: &Desk, tallies: &[Tally]) -> Result<Vec<Watched>> {
        let entries = self.watched.values();
        entries.map(|entry| entry.describe(desk, tallies)).collect()
    }
}

impl Entry {
    fn new(file: PolicyFile, watch: io::Result<PolicyWatch>, prover: Option<&Prover>) -> Self {
        let mut entry = Self {
            snapshot: file.current(),
            file,
            watch,
            is_given: false,
            last_loaded: None,
            reloads: Vec::new(),
            claims: None,
            loosened: None,
        };
        entry.analyse(prover);
        entry
    }

    fn reload(&mut self, desk: &Desk, prover: Option<&Prover>) {
        let current = self.file.current();
        if current.load == self.snapshot.load {
            return;
        }
        let reload = LoadRecord {
            log: desk.log(),
            time: desk.now().unwrap_or_default(),
            load: current.load.clone(),
        };
        self.reloads.insert(0, reload);
        self.reloads.truncate(SHOWN_LOADS);
        self.snapshot = current;
        self.analyse(prover);
    }

    fn analyse(&mut self, prover: Option<&Prover>) {
        (self.claims, self.loosened) = (None, None);
        let (Some(prover), Ok(policy)) = (prover, &self.snapshot.policy) else {
            return;
        };
        let ask = |question| {
            prover.ask(&self.snapshot.name, policy.source.digest(), question);
            Analysis::Running
        };
        let before = self.last_loaded.replace(policy.source.clone());
        self.loosened = before.map(|before| ask(Question::LooserThan(before)));
        self.claims = (!policy.claims.is_empty()).then(|| ask(Question::Claims));
    }

    fn describe(&self, desk: &Desk, tallies: &[Tally]) -> Result<Watched> {
        let Snapshot { name, policy, .. } = &*self.snapshot;
        let mut recorded = desk.store().policy_loads(name, COUNTED_LOADS)?;
        recorded.retain(|record| record.log == desk.log());
        let versions = recorded.iter().filter_map(|record| record.load.policy);
        let digests: BTreeSet<_> = versions.chain(self.snapshot.digest()).collect();
        let mut watched = Watched {
            name: name.clone(),
            is_file: self.snapshot.files().next().is_some(),
            digest: self.snapshot.digest(),
            enforcers: desk.enforcers(name)?,
            claims: self.claims.clone(),
            loosened: self.loosened.clone(),
            ..Watched::default()
        };
        match policy {
            Ok(policy) => {
                watched.source = policy.source.clone();
                watched.rules = hits(policy, &digests, tallies);
            }
            Err(PolicyError::Invalid(error)) => {
                watched.source = error.source.clone();
                watched.mistakes = error.problems.iter().map(mistake).collect();
            }
            Err(unreadable @ PolicyError::Unreadable(_)) => {
                watched.mistakes = vec![Mistake {
                    message: format!("it {unreadable}"),
                    at: None,
                }];
                watched.retired = !self.is_given
                    && self.reloads.is_empty()
                    && recorded
                        .first()
                        .is_some_and(|last| last.load.error.is_none())
                    && watched.enforcers.iter().all(|enforcer| enforcer.pid == 0)
                    && !Path::new(name).exists();
            }
        }
        if let Err(error) = &self.watch {
            watched.mistakes.push(Mistake {
                message: format!("the console cannot watch it: {error}"),
                at: None,
            });
        }
        watched.digests = digests.into_iter().collect();
        watched.loads = [&self.reloads[..], &recorded].concat();
        watched.loads.sort_by_key(|record| -record.time);
        // A gate and the console each note the same reload.
        watched.loads.dedup_by(|a, b| a.load == b.load);
        watched.loads.truncate(SHOWN_LOADS);
        Ok(watched)
    }
}

/// Every policy that the home has seen in use, as it is now.
pub fn policies_in_use(desk: &Desk) -> Result<Vec<PolicyFile>> {
    let mut files = Vec::new();
    for name in own_paths(desk)? {
        files.extend(opener(desk, name)?.map(|open| open()));
    }
    Ok(files)
}

/// Another gate's path names a file of its own machine.
fn own_paths(desk: &Desk) -> Result<Vec<String>> {
    let loads = desk.store().latest_loads()?.into_iter();
    let own = loads.filter(|record| record.log == desk.log());
    Ok(own.map(|record| record.load.path).collect())
}

/// How to open the policy that the store knows by this name, if it can be had.
fn opener(desk: &Desk, name: String) -> Result<Option<Box<dyn FnOnce() -> PolicyFile + Send>>> {
    if Path::new(&name).is_absolute() || name.starts_with("shipped:") {
        return Ok(Some(Box::new(|| PolicyFile::open(name))));
    }
    // A program gave this one as text, so the store has the only copy.
    let latest = desk.store().latest_load(desk.log(), &name)?;
    let Some(source) = latest.and_then(|latest| recorded(desk, latest.load.policy?)) else {
        return Ok(None);
    };
    Ok(Some(Box::new(move || {
        PolicyFile::fixed(&name, None, &source.text)
    })))
}

pub(super) fn hits(
    policy: &Policy,
    digests: &BTreeSet<Digest>,
    tallies: &[Tally],
) -> Vec<RuleHits> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for tally in tallies.iter().filter(|it| digests.contains(&it.policy)) {
        *counts.entry(&tally.rule).or_default() += tally.count;
    }
    let rules = policy.rules.all().iter();
    rules
        .map(|rule| RuleHits {
            id: rule.id.clone(),
            effect: rule.effect,
            priority: rule.priority,
            spot: Spot {
                include: rule.include.clone(),
                line: rule.line,
            },
            hits: counts.get(rule.id.as_str()).copied().unwrap_or_default(),
        })
        .collect()
}

pub(super) fn mistake(problem: &Problem) -> Mistake {
    let spot = Spot {
        include: problem.include.clone(),
        line: problem.line,
    };
    Mistake {
        message: problem.to_string(),
        at: Some((spot, problem.column)),
    }
}
