//! One whole policy, as it was at one moment.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread::sleep;

use portcullis_actions::Recorder;
use portcullis_capability::{Chain, Refusal};
use portcullis_gate_core::paths::Folders;
use portcullis_gate_core::provenance::Source;
use portcullis_gate_core::{Call, Digest, Effect, LoadError, Memory, Millis, PathFacts, Policy};
use portcullis_judge::proof::{FILE_SUFFIX, Proof, ProofError};
use portcullis_judge::{Assessment, Brief, Definition, Facts, Guarded, Verdict};
use portcullis_receipt::event::PolicyLoad;

use super::sources::{SETTLE, SHIPPED_PREFIX, Sources, shipped};
use crate::DEFAULT_RETENTION;
use crate::disk::Disk;
use crate::links::DiskLinks;
use crate::site::{Site, spellings};

/// How often a file that keeps changing is read before calls are denied.
const MAX_READS: usize = 6;

/// Why there is no policy.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PolicyError {
    /// Its file could not be read.
    #[error("cannot be read: {0}")]
    Unreadable(String),
    /// Its text is not a policy.
    #[error(transparent)]
    Invalid(LoadError),
}

/// A policy, or the reason that there is none. Each decision uses one snapshot throughout.
#[derive(Debug)]
pub struct Snapshot {
    /// The policy's path or name.
    pub name: String,
    /// The policy.
    pub policy: Result<Policy, PolicyError>,
    /// What the receipt of this load says.
    pub load: PolicyLoad,
    folder: Option<String>,
    sources: Sources,
    pub(super) settings: Vec<String>,
    stored_proof: Option<String>,
    proof: OnceLock<Result<Proof, ProofError>>,
}

impl Snapshot {
    pub(super) fn read(path: &Path) -> Self {
        let name = path.to_string_lossy();
        if name.starts_with(SHIPPED_PREFIX) {
            let policy = shipped(&name)
                .map_err(PolicyError::Unreadable)
                .and_then(|text| load(&text, &mut shipped));
            return Self::new(&name, None, policy, Sources::default());
        }
        let mut reads_left = MAX_READS;
        loop {
            let mut sources = Sources::default();
            let text = sources
                .read(path)
                .map_err(|error| PolicyError::Unreadable(error.to_string()));
            let mut policy = text.and_then(|text| load_beside(path, &text, &mut sources));
            let needs_proof = policy.as_ref().is_ok_and(|policy| policy.require.proof);
            let proof_path = needs_proof.then(|| format!("{name}{FILE_SUFFIX}"));
            let stored_proof = proof_path.and_then(|path| sources.read(path.as_ref()).ok());
            sleep(sources.unsettled_for());
            if sources.have_changed() {
                reads_left -= 1;
                if reads_left > 0 {
                    continue;
                }
                policy = Err(PolicyError::Unreadable("it is still being written".into()));
            }
            return Self {
                stored_proof,
                ..Self::new(&name, path.parent().and_then(Path::to_str), policy, sources)
            };
        }
    }

    pub(super) fn reread(&self) -> Self {
        // An editor that saves by moving the old file away leaves a gap that is no fault.
        if self.files().any(|path| !path.exists()) {
            sleep(SETTLE);
        }
        Self::read(self.files().next().unwrap_or(Path::new(&self.name)))
    }

    pub(super) fn of_text(name: &str, folder: Option<&str>, text: &str) -> Self {
        Self::new(name, folder, load(text, &mut shipped), Sources::default())
    }

    fn new(
        name: &str,
        folder: Option<&str>,
        policy: Result<Policy, PolicyError>,
        sources: Sources,
    ) -> Self {
        let load = PolicyLoad {
            path: name.into(),
            policy: policy.as_ref().ok().map(|policy| policy.source.digest()),
            error: policy
                .as_ref()
                .err()
                .map(|error| format!("{name}: {error}")),
        };
        let settings = sources.paths().flat_map(spellings).collect();
        Self {
            name: name.into(),
            policy,
            load,
            folder: folder.map(Into::into),
            sources,
            settings,
            stored_proof: None,
            proof: OnceLock::new(),
        }
    }

    /// Whether `text` would load as the content of the policy file at `path`.
    pub fn try_text(path: &Path, text: &str) -> Result<Policy, PolicyError> {
        load_beside(path, text, &mut Sources::default())
    }

    /// The digest that receipts cite, if the policy loaded.
    pub fn digest(&self) -> Option<Digest> {
        self.load.policy
    }

    /// The policy's own file, and then those that it includes and its proof.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.paths()
    }

    /// Whether a source takes values from the user's prompts.
    pub fn wants_prompts(&self) -> bool {
        self.trusted().any(Source::is_prompt)
    }

    /// Whether a source takes values from the results of some calls.
    pub fn wants_results(&self) -> bool {
        self.trusted().any(|source| !source.is_prompt())
    }

    pub(crate) fn source(&self, id: &str) -> Option<&Source> {
        self.policy.as_ref().ok()?.provenance.source(id)
    }

    fn trusted(&self) -> impl Iterator<Item = &Source> {
        self.policy.iter().flat_map(|it| &it.provenance.sources)
    }

    pub(crate) fn retention(&self) -> Millis {
        self.policy
            .as_ref()
            .ok()
            .and_then(|policy| policy.keep_values_for)
            .unwrap_or(DEFAULT_RETENTION)
    }

    pub(super) fn is_stale(&self) -> bool {
        self.sources.have_changed()
    }

    /// Where the policy's own paths start.
    pub fn folders(&self, site: &Site) -> Folders {
        Folders {
            policy: self.folder.clone(),
            project: site.project.clone(),
            home: site.user_home.clone(),
            base: None,
        }
    }

    /// The proof of the policy's claims, if it requires one.
    fn proof(&self, site: &Site) -> Option<&Result<Proof, ProofError>> {
        let policy = self.policy.as_ref().ok().filter(|it| it.require.proof)?;
        Some(self.proof.get_or_init(|| {
            let stored = self.stored_proof.as_ref().ok_or(ProofError::Missing)?;
            Proof::verify(stored.as_bytes(), policy, site.prover())
        }))
    }

    /// What exports carry of the proof, once a decision has rested on it.
    pub(crate) fn proof_document(&self) -> Option<&[u8]> {
        Some(self.proof.get()?.as_ref().ok()?.document())
    }

    /// Judges a call against the real disk, without the store. This releases nothing.
    pub fn assess(&self, call: &Call, definition: &Definition, site: &Site) -> (Assessment, Facts) {
        self.assess_under(call, definition, None, site)
    }

    /// The same, under a capability from [`Presented::chain`](crate::Presented::chain).
    pub fn assess_under(
        &self,
        call: &Call,
        definition: &Definition,
        capability: Option<&Result<Arc<Chain>, Refusal>>,
        site: &Site,
    ) -> (Assessment, Facts) {
        self.assess_remembering(call, definition, capability, site, Memory::EMPTY)
    }

    /// The same, in a session of which `memory` is remembered.
    pub fn assess_remembering(
        &self,
        call: &Call,
        definition: &Definition,
        capability: Option<&Result<Arc<Chain>, Refusal>>,
        site: &Site,
        memory: &Memory,
    ) -> (Assessment, Facts) {
        self.assess_recalling(call, definition, capability, site, |_| Ok(memory.clone()))
    }

    /// `recall` is given all that could bear on the call, and answers with what the session has,
    /// or with why that is not known. It is not called where nothing could.
    pub(crate) fn assess_recalling(
        &self,
        call: &Call,
        definition: &Definition,
        capability: Option<&Result<Arc<Chain>, Refusal>>,
        site: &Site,
        recall: impl FnOnce(Memory) -> Result<Memory, String>,
    ) -> (Assessment, Facts) {
        let mut folders = self.folders(site);
        let relative_to = self
            .policy
            .as_ref()
            .ok()
            .and_then(|policy| policy.relative_to.as_ref());
        folders.base = match &call.cwd {
            Some(cwd) => Some(cwd.clone()).filter(|cwd| cwd.starts_with('/')),
            None => relative_to.and_then(|root| root.absolute(&folders)),
        };
        let mut guarded = site.guarded.clone();
        guarded.settings.extend_from_slice(&self.settings);
        let links = DiskLinks::default();
        let disk = Recorder::new(Disk::default());
        let policy = self
            .policy
            .as_ref()
            .map_err(|_| self.load.error.as_deref().unwrap_or_default());
        let paths = PathFacts {
            links: &links,
            folders: &folders,
        };
        let proof = self.proof(site).map(|proof| {
            let proof = proof.as_ref().map_err(Clone::clone);
            let digest = proof.and_then(|proof| proof.covers(call, definition, &folders));
            digest.map_err(|error| error.to_string())
        });
        let brief = Brief {
            call,
            definition,
            policy,
            capability,
            proof: proof.as_ref(),
            paths,
            memory: Memory::EMPTY,
            surroundings: &disk,
            guarded: &guarded,
        };
        let actions = brief.actions();
        let sought = brief.sought(&actions);
        let recalled = if sought.is_empty() {
            Ok(sought)
        } else {
            recall(sought)
        };
        let memory = match recalled {
            Ok(memory) => memory,
            Err(cause) => return (Verdict::deny(cause).into(), Facts::default()),
        };
        let assessment = Brief {
            memory: &memory,
            ..brief
        }
        .assess_with(&actions);
        let facts = Facts {
            cwd: call.cwd.clone(),
            folders,
            links: links.into_recorded(),
            memory,
            proof,
            surroundings: disk.into_recorded(),
            guarded: if assessment.verdict.effect == Effect::Allow {
                Guarded::default()
            } else {
                guarded
            },
            ..Facts::default()
        };
        (assessment, facts)
    }
}

fn load_beside(path: &Path, text: &str, sources: &mut Sources) -> Result<Policy, PolicyError> {
    load(text, &mut |name| {
        if name.contains(['/', '.']) {
            sources
                .read(&path.with_file_name("").join(name))
                .map_err(|error| error.to_string())
        } else {
            shipped(name)
        }
    })
}

fn load(
    text: &str,
    include: &mut dyn FnMut(&str) -> Result<String, String>,
) -> Result<Policy, PolicyError> {
    Policy::load(text, include).map_err(PolicyError::Invalid)
}
