//! Operators' keys.

use std::path::Path;

use portcullis_gate_core::hold::Operator;
use portcullis_gate_core::signing::{PublicKey, SecretKey};
use portcullis_receipt::Event;

use super::Desk;
use crate::GateError;
use crate::error::Result;
use crate::home::keyring::{FIRST_OPERATOR, create_key, read_key};

const MAX_NAME_LENGTH: usize = 200;

/// The private key with which an operator answers.
#[derive(Clone, Debug)]
pub struct Signer {
    pub(super) key: SecretKey,
}

impl Signer {
    /// The key in a file.
    pub fn from_file(path: &Path) -> Result<Self> {
        Ok(Self {
            key: read_key(path)?,
        })
    }

    /// Makes a key in a new file outside any home. It counts once a policy lists it in `[operators]`.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            key: create_key(path)?,
        })
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        self.key.public()
    }
}

impl Desk {
    /// The key of one of the home's operators; without a name, the one that the home started with.
    pub fn signer(&self, name: Option<&str>) -> Result<Signer> {
        let name = name.unwrap_or(FIRST_OPERATOR);
        let path = self
            .home()
            .operator_key_path(checked_name("an operator", name)?);
        if path.try_exists().is_ok_and(|exists| !exists) {
            let advice = if self.store.is_fleet() {
                "copy it from the gate where it was made"
            } else {
                "see `portcullis operator list`"
            };
            return Err(GateError::Invalid(format!(
                "the operator `{name}` has no key at {}; {advice}",
                path.display()
            )));
        }
        Signer::from_file(&path)
    }

    /// Makes a key in the home for a new operator.
    pub fn add_operator(&self, name: &str) -> Result<Operator> {
        let key = create_key(
            &self
                .home()
                .operator_key_path(checked_name("an operator", name)?),
        )?
        .public();
        let operator = Operator {
            name: name.into(),
            key,
        };
        let event = Event::Operator(operator.clone());
        self.committer
            .run(move |ledger| ledger.append(event, None).map(drop))?;
        Ok(operator)
    }
}

pub(super) fn checked_name<'a>(of: &str, name: &'a str) -> Result<&'a str> {
    let plain = name.len() <= MAX_NAME_LENGTH
        && name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    plain.then_some(name).ok_or(GateError::Invalid(format!(
        "{of}'s name has only letters, digits and `-_.@`, and at most {MAX_NAME_LENGTH} bytes"
    )))
}
