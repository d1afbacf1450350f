//! The key files of a home. They are made once, and never replaced silently.

use std::fs;
use std::path::{Path, PathBuf};

use portcullis_gate_core::Digest;
use portcullis_gate_core::hold::Operator;
use portcullis_gate_core::signing::{PublicKey, SecretKey};
use portcullis_receipt::{LogKey, LogKeys};
use serde::{Deserialize, Serialize};

use super::Home;
use super::files::write_new;
use crate::error::{GateError, Result};

const FORMAT_VERSION: u32 = 1;

/// The next key of the log, and its present one.
pub(crate) const LOG_KEY_FILES: [&str; 2] = ["log-next.key", "log.key"];

/// The operator that a new home starts with.
pub(crate) const FIRST_OPERATOR: &str = "operator";

/// The public half makes damage to the seed show.
#[derive(Deserialize, Serialize)]
struct KeyFile {
    version: u32,
    seed: Digest,
    public: PublicKey,
}

pub(crate) fn random() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_key(path: &Path) -> Result<SecretKey> {
    let text = fs::read(path).map_err(GateError::file(path))?;
    let file = serde_json::from_slice::<KeyFile>(&text)
        .ok()
        .filter(|file| file.version == FORMAT_VERSION);
    file.and_then(|file| {
        Some(SecretKey::from_seed(&file.seed.0)).filter(|key| key.public() == file.public)
    })
    .ok_or_else(|| GateError::BadKey(path.into()))
}

/// Makes a key that is on disk whole, for its owner only, or not at all. It replaces no file.
pub(crate) fn create_key(path: &Path) -> Result<SecretKey> {
    let key = SecretKey::from_seed(&random()?);
    let file = KeyFile {
        version: FORMAT_VERSION,
        seed: Digest(*key.seed()),
        public: key.public(),
    };
    let text = serde_json::to_string(&file).map_err(|_| GateError::BadKey(path.into()))?;
    write_new(path, format!("{text}\n").as_bytes())?;
    Ok(key)
}

impl Home {
    /// The key with which this home mints capabilities. Its gates accept it as an issuer.
    pub fn issuer_key(&self) -> Result<SecretKey> {
        read_key(&self.key_path("issuer"))
    }

    /// The key with which this home signs proofs. Its gates accept it as a prover.
    pub fn prover_key(&self) -> Result<SecretKey> {
        read_key(&self.key_path("prover"))
    }

    /// The operators whose keys are in this home, by name.
    pub fn operators(&self) -> Result<Vec<Operator>> {
        let folder = self.keys_path().join("operators");
        let mut operators = Vec::new();
        for entry in folder.read_dir().map_err(GateError::file(&folder))? {
            let path = entry.map_err(GateError::file(&folder))?.path();
            if let Some(name) = path
                .file_name()
                .and_then(|name| name.to_str()?.strip_suffix(".key"))
            {
                operators.push(Operator {
                    name: name.into(),
                    key: read_key(&path)?.public(),
                });
            }
        }
        operators.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(operators)
    }

    /// Keys the digests of argument values that outlive those values, so that they cannot be guessed.
    pub(crate) fn digest_secret(&self) -> Result<[u8; 32]> {
        Ok(*read_key(&self.key_path("digest"))?.seed())
    }

    pub(crate) fn operator_key_path(&self, name: &str) -> PathBuf {
        self.key_path(&format!("operators/{name}"))
    }

    fn key_path(&self, name: &str) -> PathBuf {
        self.keys_path().join(format!("{name}.key"))
    }

    pub(crate) fn has_log_key(&self) -> bool {
        self.log_key_paths().iter().any(|path| path.exists())
    }

    fn log_key_paths(&self) -> [PathBuf; 2] {
        LOG_KEY_FILES.map(|file| self.keys_path().join(file))
    }

    /// Makes the keys of a home whose log is empty. The caller holds the store's write lock.
    pub(crate) fn create_keys(&self) -> Result<LogKeys> {
        let [_, current] = self.log_key_paths();
        if current.exists() || self.log()? != 0 {
            return Err(GateError::LostLog(self.path().into()));
        }
        let others = ["digest", "issuer", "prover"].map(|name| self.key_path(name));
        for path in others
            .iter()
            .chain([&self.operator_key_path(FIRST_OPERATOR)])
            .filter(|path| !path.exists())
        {
            create_key(path)?;
        }
        self.stage_log_keys()
    }

    /// Writes the log's next key beside the current one. Whether a crash comes before or after the
    /// receipt that brings it in is committed, the key that the log needs is on disk.
    pub(crate) fn stage_log_keys(&self) -> Result<LogKeys> {
        let [staged, _] = self.log_key_paths();
        if staged.exists() {
            fs::remove_file(&staged).map_err(GateError::file(&staged))?;
        }
        Ok(LogKeys::from_seed(create_key(&staged)?.seed()))
    }

    /// The private half of the log's committed key. The caller holds the store's write lock.
    pub(crate) fn log_keys(&self, public: &LogKey) -> Result<LogKeys> {
        let [staged, current] = self.log_key_paths();
        let read = |path: &Path| {
            let keys = LogKeys::from_seed(read_key(path)?.seed());
            if keys.public_for(&public.origin) == *public {
                Ok(keys)
            } else {
                Err(GateError::BadKey(path.into()))
            }
        };
        match read(&staged) {
            Ok(keys) => fs::rename(&staged, &current)
                .map(|()| keys)
                .map_err(GateError::file(&staged)),
            Err(_) => read(&current),
        }
    }
}
