//! Proofs as signed, content-addressed documents. Checking one needs no solver.

mod exchange;

use std::collections::BTreeMap;

pub use exchange::{
    Example, Finding, Grant, Question, Relation, Report, Request, Setting, Status, Step,
};
use portcullis_gate_core::paths::{Anchor, Folders};
use portcullis_gate_core::signing::{Domain, PublicKey, SecretKey, Signature};
use portcullis_gate_core::{Call, Condition, Digest, Policy};
use portcullis_schema::Catalogue;
use serde::{Deserialize, Serialize};

use crate::Definition;

/// The version of requests, proofs and their exports.
pub const FORMAT_VERSION: u32 = 1;

/// What is added to a policy's file name to name its proof.
pub const FILE_SUFFIX: &str = ".proof";

/// What to tell someone whose build has no solver.
pub const HOW_TO_GET_THE_PROVER: &str = "the prover needs Z3 4.13.3 or later, which this build lacks. \
    In the source folder, `cargo xtask prover` fetches it; then build again, or run \
    `cargo install --locked --path crates/prover`. docs/install.md says how without a checkout";

/// Why a proof does not count.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum ProofError {
    /// There is no file, or it cannot be read.
    #[error("there is none beside the policy")]
    Missing,
    /// It is not a proof, or is one of another version.
    #[error("the file is not a proof of format {FORMAT_VERSION}")]
    Malformed,
    /// Nobody who is trusted signed it.
    #[error("the proof is signed by a key that is not pinned")]
    UnpinnedKey,
    /// It was changed after it was signed.
    #[error("the proof's signature does not match its content")]
    BadSignature,
    /// It is about other text.
    #[error("the proof is of another policy")]
    OtherPolicy,
    /// It leaves out a claim, or the policy has none.
    #[error("the proof does not cover every claim, or there is no claim")]
    Incomplete,
    /// It is about other definitions than the tool now has.
    #[error("the proof is not about this tool as it is now defined")]
    OtherTool,
    /// It is about another agent, server or folder.
    #[error("the proof is about another {0}")]
    OtherSetting(&'static str),
    /// An export's inputs or queries are not those that were signed.
    #[error("the inputs or queries are not those that were signed")]
    OtherInputs,
}

/// What the prover showed. Its digest is the proof's address.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    version: u32,
    /// The policy's text, and so its claims.
    policy: Digest,
    /// Each tool's definition. Absent if the claims hold whatever the tools are.
    tools: Option<BTreeMap<String, Digest>>,
    /// With only those folders that the policy uses.
    setting: Setting,
    solver: String,
    /// For each claim, the queries that were unsatisfiable.
    claims: BTreeMap<String, Digest>,
}

impl Statement {
    /// What a report shows, if it proves every claim that the request asked about.
    pub fn of(request: &Request, report: &Report) -> Result<Self, ProofError> {
        let Question::Claims(source) = &request.question else {
            return Err(ProofError::Incomplete);
        };
        let policy = Policy::from_source(source).map_err(|_| ProofError::OtherPolicy)?;
        let catalogue = request.tools.as_deref().map(Catalogue::parse).transpose();
        let tools = catalogue
            .map_err(|_| ProofError::OtherTool)?
            .map(|catalogue| {
                let tools = catalogue.tools();
                tools
                    .map(|tool| (tool.name().to_owned(), tool.digest()))
                    .collect()
            });
        let proven = report
            .findings
            .iter()
            .filter(|it| it.status == Status::Proven);
        let claims = proven.filter_map(|Finding { id, .. }| {
            let queries: Vec<_> = report
                .queries
                .get(id)?
                .iter()
                .map(String::as_bytes)
                .collect();
            Some((id.clone(), Digest::of_parts(&queries)))
        });
        let statement = Self {
            version: FORMAT_VERSION,
            policy: source.digest(),
            tools,
            setting: Setting {
                folders: folders_used(&policy, &request.setting.folders),
                ..request.setting.clone()
            },
            solver: report.solver.clone(),
            claims: claims.collect(),
        };
        statement.is_about(&policy)?;
        Ok(statement)
    }

    /// The proof's address, which receipts and capabilities cite.
    pub fn digest(&self) -> Digest {
        Digest::of(self.document())
    }

    fn document(&self) -> Vec<u8> {
        // Every key is a text, so this cannot fail.
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Signs it.
    pub fn sign(self, key: &SecretKey) -> SignedProof {
        SignedProof {
            signature: key.sign(Domain::Proof, &self.digest().0),
            key: key.public(),
            statement: self,
        }
    }

    fn is_about(&self, policy: &Policy) -> Result<(), ProofError> {
        if self.policy != policy.source.digest() {
            return Err(ProofError::OtherPolicy);
        }
        let mut claims = policy.claims.iter();
        if claims.len() == 0 || !claims.all(|claim| self.claims.contains_key(&claim.id)) {
            return Err(ProofError::Incomplete);
        }
        Ok(())
    }
}

/// A proof as it is stored, not yet checked.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SignedProof {
    statement: Statement,
    key: PublicKey,
    signature: Signature,
}

impl SignedProof {
    fn signed_by(&self, pinned: impl Fn(&PublicKey) -> bool) -> Result<&Statement, ProofError> {
        let digest = self.statement.digest();
        if self.statement.version != FORMAT_VERSION {
            Err(ProofError::Malformed)
        } else if !pinned(&self.key) {
            Err(ProofError::UnpinnedKey)
        } else if !self.key.verifies(Domain::Proof, &digest.0, &self.signature) {
            Err(ProofError::BadSignature)
        } else {
            Ok(&self.statement)
        }
    }
}

/// A proof of one policy's claims, signed by a pinned key. Only [`Proof::verify`] makes one.
#[derive(Clone, Debug)]
pub struct Proof {
    statement: Statement,
    digest: Digest,
    document: Vec<u8>,
}

impl Proof {
    /// Checks a stored proof. The pinned keys are the policy's `[provers]` and the home's own.
    pub fn verify(
        stored: &[u8],
        policy: &Policy,
        home_key: Option<PublicKey>,
    ) -> Result<Self, ProofError> {
        let stored = stored.strip_prefix(b"\xef\xbb\xbf").unwrap_or(stored);
        let signed: SignedProof = serde_json::from_slice(stored).or(Err(ProofError::Malformed))?;
        let is_pinned =
            |key: &PublicKey| policy.provers.values().chain(&home_key).any(|it| it == key);
        signed.signed_by(is_pinned)?.is_about(policy)?;
        Ok(Self {
            digest: signed.statement.digest(),
            document: signed.statement.document(),
            statement: signed.statement,
        })
    }

    /// Its address.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The bytes that have that address, for a log's export.
    pub fn document(&self) -> &[u8] {
        &self.document
    }

    /// Its address, if this call is one of those that it is about.
    pub fn covers(
        &self,
        call: &Call,
        definition: &Definition,
        folders: &Folders,
    ) -> Result<Digest, ProofError> {
        let Statement { tools, setting, .. } = &self.statement;
        if let (Some(tools), Some(name)) = (tools, &call.tool) {
            let current = definition.tool().map(|tool| tool.digest());
            if current.is_none() || tools.get(name) != current.as_ref() {
                return Err(ProofError::OtherTool);
            }
        }
        let given = [
            ("agent", &setting.agent, Some(&call.agent)),
            ("server", &setting.server, call.server.as_ref()),
            (
                "policy folder",
                &setting.folders.policy,
                folders.policy.as_ref(),
            ),
            (
                "project",
                &setting.folders.project,
                folders.project.as_ref(),
            ),
            ("home folder", &setting.folders.home, folders.home.as_ref()),
        ];
        for (what, proven, actual) in given {
            if proven
                .as_deref()
                .is_some_and(|it| it != actual.map_or("", String::as_str))
            {
                return Err(ProofError::OtherSetting(what));
            }
        }
        Ok(self.digest)
    }
}

/// A proof with all that a third party needs to prove it again.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// The signed proof.
    pub proof: SignedProof,
    /// The policy, tools and setting.
    pub request: Request,
    /// The findings, and the queries behind them.
    pub report: Report,
}

impl Export {
    /// Checks that `key` signed exactly these inputs and queries, and gives the proof's address.
    /// That the claims follow from the inputs is shown by asking the request again.
    pub fn verify(&self, key: &PublicKey) -> Result<Digest, ProofError> {
        let signed = self.proof.signed_by(|signer| signer == key)?;
        if Statement::of(&self.request, &self.report).as_ref() != Ok(signed) {
            return Err(ProofError::OtherInputs);
        }
        Ok(signed.digest())
    }
}

/// The folders that the policy's path tests start from. One that is used but unknown is blank.
pub fn folders_used(policy: &Policy, folders: &Folders) -> Folders {
    let mut used = Folders::default();
    for condition in conditions(policy) {
        let Condition::Path(patterns) = condition else {
            continue;
        };
        for pattern in patterns {
            let (entry, folder) = match pattern.root.anchor {
                Anchor::Absolute => continue,
                Anchor::Policy => (&mut used.policy, &folders.policy),
                Anchor::Project => (&mut used.project, &folders.project),
                Anchor::Home => (&mut used.home, &folders.home),
            };
            *entry = Some(folder.clone().unwrap_or_default());
        }
    }
    used
}

/// Every condition of a policy's rules, limits and claims, and every part of those.
pub fn conditions(policy: &Policy) -> Vec<&Condition> {
    let mut found: Vec<_> = policy.rules.all().iter().map(|it| &it.condition).collect();
    found.extend(policy.limits.iter().map(|limit| &limit.condition));
    found.extend(policy.claims.iter().map(|claim| &claim.condition));
    let mut next = 0;
    while let Some(condition) = found.get(next).copied() {
        found.extend(condition.parts());
        next += 1;
    }
    found
}
