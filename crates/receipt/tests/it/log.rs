//! A log in memory, for the other modules to export and damage.

use portcullis_gate_core::Digest;
use portcullis_receipt::export::Writer;
use portcullis_receipt::verify::{Checks, Failure, Summary, Verifier};
use portcullis_receipt::{Checkpoint, Event, Frontier, KeyChange, LogKey, LogKeys, Receipt};
use proptest::test_runner::{Config, RngSeed};

const CHECKPOINT_EVERY: u64 = 8;

#[derive(Clone)]
pub struct Log {
    pub first_key: LogKey,
    pub keys: LogKeys,
    pub receipts: Vec<Receipt>,
    /// The note that the log could have signed after each receipt.
    pub notes: Vec<String>,
    tree: Frontier,
}

impl Log {
    pub fn of(size: u64) -> Self {
        Self::seeded(1).grown_to(size, "honest")
    }

    pub fn seeded(seed: u8) -> Self {
        let keys = LogKeys::from_seed(&[seed; 32]);
        Self::starting(KeyChange::first(&keys), keys)
    }

    pub fn starting(first: KeyChange, keys: LogKeys) -> Self {
        let mut log = Self {
            first_key: first.key.clone(),
            keys,
            receipts: Vec::new(),
            notes: Vec::new(),
            tree: Frontier::default(),
        };
        log.append(Event::Key(first));
        log
    }

    pub fn grown_to(mut self, size: u64, history: &str) -> Self {
        while self.tree.size() < size {
            let link = Digest::of(format!("{history} {}", self.tree.size()));
            self.append(Event::Revocation { link });
        }
        self
    }

    pub fn head(&self) -> Digest {
        self.receipts.last().map(Receipt::id).unwrap_or_default()
    }

    pub fn key(&self) -> LogKey {
        self.keys.public_for(&self.first_key.origin)
    }

    pub fn append(&mut self, event: Event) {
        self.hand_over(event, self.keys.clone());
    }

    pub fn rotated(mut self, seed: u8) -> Self {
        let new = LogKeys::from_seed(&[seed; 32]);
        let change = KeyChange::rotation(&self.first_key.origin, &self.keys, &new, self.head());
        self.hand_over(Event::Key(change), new);
        self
    }

    pub fn hand_over(&mut self, event: Event, next: LogKeys) {
        let seq = self.tree.size();
        let receipt = Receipt::sign(seq, self.head(), 1_000, event, &self.keys.receipt);
        self.keys = next;
        self.push(receipt);
    }

    pub fn push(&mut self, receipt: Receipt) {
        self.tree.push(receipt.leaf());
        self.receipts.push(receipt);
        let note = Checkpoint::sign(&self.first_key.origin, &self.tree, &self.keys);
        self.notes.push(note);
    }

    pub fn export(&self) -> String {
        self.export_where(|_| true)
    }

    pub fn export_where(&self, wanted: impl Fn(u64) -> bool) -> String {
        let mut out = Vec::new();
        let mut writer = Writer::new(&mut out, &self.first_key.origin).unwrap();
        for ((seq, receipt), note) in (0..).zip(&self.receipts).zip(&self.notes) {
            if wanted(seq) || matches!(receipt.body().unwrap().event, Event::Key(_)) {
                writer.receipt(receipt).unwrap();
            } else {
                writer.omit(receipt);
            }
            if wanted(seq) && (seq + 1) % CHECKPOINT_EVERY == 0 {
                writer.checkpoint(note.clone()).unwrap();
            }
        }
        writer.seal(&self.keys).unwrap();
        String::from_utf8(out).unwrap()
    }

    pub fn verify(&self, export: impl AsRef<[u8]>) -> Result<Summary, Failure> {
        verify(export, &self.first_key, Checks::default())
    }
}

pub fn verify(export: impl AsRef<[u8]>, key: &LogKey, checks: Checks) -> Result<Summary, Failure> {
    Verifier::new(export.as_ref(), key, checks)?.finish()
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
