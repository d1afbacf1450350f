//! Checkpoints, in the C2SP `signed-note` and `tlog-checkpoint` formats.

use base64::prelude::{BASE64_STANDARD, Engine};
use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::{Domain, Signature};

use crate::{Frontier, LogKey, LogKeys};

/// Witnesses add their signatures to a note; this many are read.
const MAX_SIGNATURES: usize = 100;

/// A log's statement of its size and root at one moment.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Checkpoint {
    /// The log's name.
    pub origin: String,
    /// How many receipts it covers.
    pub size: u64,
    /// The root of their tree.
    pub root: Digest,
}

/// Why a note was refused.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum NoteError {
    /// It is not a checkpoint.
    #[error("it is not a checkpoint (origin, size, root, a blank line and signatures)")]
    Malformed,
    /// It names another log.
    #[error("it is a checkpoint of another log")]
    OtherLog,
    /// It has no good signature by the key.
    #[error("it is not signed by the log's key")]
    Unsigned,
}

impl Checkpoint {
    /// The signed note for this tree.
    pub fn sign(origin: &str, tree: &Frontier, keys: &LogKeys) -> String {
        let root = BASE64_STANDARD.encode(tree.root().0);
        let text = format!("{origin}\n{}\n{root}\n", tree.size());
        let signature = keys.note.sign(Domain::Note, text.as_bytes());
        let key_id = keys.public_for(origin).note_key_id();
        let signed = BASE64_STANDARD.encode([&key_id[..], &signature.0].concat());
        format!("{text}\n— {origin} {signed}\n")
    }

    /// What a note says, if `key` signed it. Signatures by other keys are ignored.
    pub fn open(note: &str, key: &LogKey) -> Result<Self, NoteError> {
        let checkpoint = Self::unverified(note)?;
        if checkpoint.origin != key.origin {
            return Err(NoteError::OtherLog);
        }
        let (text, lines) = split(note).ok_or(NoteError::Malformed)?;
        let mut signed = false;
        for line in lines.split_terminator('\n') {
            let (name, bytes) = signature_line(line).ok_or(NoteError::Malformed)?;
            let ours = bytes.strip_prefix(&key.note_key_id());
            let Some(signature) = ours.filter(|_| name == key.origin) else {
                continue;
            };
            let signature = Signature(signature.try_into().map_err(|_| NoteError::Unsigned)?);
            if !key.note.verifies(Domain::Note, text.as_bytes(), &signature) {
                return Err(NoteError::Unsigned);
            }
            signed = true;
        }
        signed.then_some(checkpoint).ok_or(NoteError::Unsigned)
    }

    /// What a note claims, whoever wrote it.
    pub fn unverified(note: &str) -> Result<Self, NoteError> {
        split(note)
            .and_then(|(text, _)| Self::from_text(text))
            .ok_or(NoteError::Malformed)
    }

    /// Whether it describes this tree.
    pub fn describes(&self, tree: &Frontier) -> bool {
        self.size == tree.size() && self.root == tree.root() && tree.is_well_formed()
    }

    fn from_text(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let (origin, digits, root) = (lines.next()?, lines.next()?, lines.next()?);
        let size: u64 = digits.parse().ok()?;
        let root = BASE64_STANDARD.decode(root).ok()?.try_into().ok()?;
        (size.to_string() == digits).then(|| Self {
            origin: origin.into(),
            size,
            root: Digest(root),
        })
    }
}

/// A note's signed text, and its signature lines.
fn split(note: &str) -> Option<(&str, &str)> {
    let (text, rest) = note.split_at_checked(note.rfind("\n\n")? + 1)?;
    let signatures = rest.strip_prefix('\n')?;
    let well_formed = signatures.ends_with('\n')
        && signatures.lines().count() <= MAX_SIGNATURES
        && note.bytes().all(|byte| byte >= b' ' || byte == b'\n');
    well_formed.then_some((text, signatures))
}

fn signature_line(line: &str) -> Option<(&str, Vec<u8>)> {
    let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
    Some((name, BASE64_STANDARD.decode(encoded).ok()?))
}
