//! Logs that are correctly signed by a gate that misbehaved.

mod capabilities;
mod disclosures;
mod fleet;
mod holds;
mod records;

use portcullis_capability::{Chain, Credential, Grant, Refusal, Token};
use portcullis_gate_core::hold::{
    APPROVAL_LIFETIME, HoldError, HoldState, Operator, Quorum, Requester,
};
use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::{Call, Policy};
use portcullis_receipt::event::{Approval, HoldStep, HoldTerms, Outcome, Recalled, Status};
use portcullis_receipt::export::{Document, DocumentKind, Writer};
use portcullis_receipt::verify::Fault;
use portcullis_receipt::{KeyChange, LogKeys, Opening, Receipt, Reveal};
use serde_json::{Value, json};

use super::*;
use crate::{Brief, Facts};

const POLICY: &str = r#"
    version = 1
    rule = [
        { id = "small", effect = "allow", tool = "pay", args.amount.max = 10, priority = 1 },
        { id = "large", effect = "hold", tool = "pay" },
    ]
"#;
const EXPIRY: Millis = 5_000;

struct Log {
    keys: LogKeys,
    policy: Policy,
    documents: Vec<Document>,
    receipts: Vec<Receipt>,
    /// The log of each receipt, and that of the next.
    logs: Vec<u32>,
    at: u32,
    now: Millis,
    /// The amount to disclose for the last receipt.
    disclosed: Option<u32>,
}

impl Log {
    fn new() -> Self {
        let policy = Policy::parse(POLICY).unwrap();
        let document = Document {
            kind: DocumentKind::Policy,
            digest: policy.source.digest(),
            text: serde_json::to_string(&policy.source).unwrap(),
        };
        let keys = keys_of(0);
        let first = Event::Key(KeyChange::first(&keys));
        let mut log = Self {
            keys,
            policy,
            documents: vec![document],
            receipts: Vec::new(),
            logs: Vec::new(),
            at: 0,
            now: 1_000,
            disclosed: None,
        };
        log.append(first);
        log
    }

    fn append(&mut self, event: Event) -> Digest {
        let all = self.receipts.iter().zip(&self.logs);
        let own: Vec<_> = all.filter(|(_, log)| **log == self.at).collect();
        let prev = own.last().map(|(last, _)| last.id()).unwrap_or_default();
        let receipt = Receipt::sign(
            own.len() as u64,
            prev,
            self.now,
            event,
            &keys_of(self.at).receipt,
        );
        self.logs.push(self.at);
        self.receipts.push(receipt.clone());
        receipt.id()
    }

    /// Records the honest decision on a payment, after `change` has had its way with it.
    fn pay(&mut self, amount: u32, change: impl FnOnce(&mut Decision)) -> Digest {
        let call = Call::tool("pay", json!({ "amount": amount }));
        let verdict = Brief::new(&call, &self.policy).assess().settle_afresh();
        let requester = Requester {
            agent: call.agent.clone(),
            keys: Vec::new(),
        };
        let terms = HoldTerms {
            binding: binding(amount),
            requester,
            grounds: verdict.grounds,
            expires_at: EXPIRY,
        };
        let mut decision = Decision {
            decision: verdict.effect,
            rule: verdict.rule,
            reason: verdict.reason,
            entry: "test".into(),
            agent: call.agent,
            server: None,
            session: None,
            method: call.method,
            tool: call.tool,
            commitment: with_opening(amount, |opening| opening.commitment()),
            policy: Some(self.policy.source.digest()),
            schema: None,
            proof: None,
            chain: Vec::new(),
            hold: (verdict.effect == Effect::Hold).then_some(HoldStep::Opened(terms)),
            continues: None,
            memory: None,
        };
        change(&mut decision);
        self.append(Event::Decision(Box::new(decision)))
    }

    fn hold(&mut self, amount: u32, quorum: Quorum) -> Digest {
        self.pay(amount, |decision| {
            terms(decision).grounds[0].review.quorum = quorum
        })
    }

    fn answer(&mut self, hold: Digest, name: &str, approved: bool) {
        self.append(Event::Approval(Approval::sign(
            hold,
            approved,
            self.now,
            name,
            &key_of(name),
        )));
    }

    fn release(&mut self, hold: Digest, amount: u32) {
        self.pay(amount, |decision| {
            decision.decision = Effect::Allow;
            decision.hold = Some(HoldStep::Released {
                id: hold.short(),
                binding: binding(amount),
            });
        });
    }

    fn finish(&mut self, of: u64, status: Status) {
        self.append(Event::Outcome(Outcome { of, status }));
    }

    fn export(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut writer = Writer::new(&mut out, &self.keys.public().origin).unwrap();
        self.documents
            .iter()
            .try_for_each(|document| writer.document(document.clone()))
            .unwrap();
        self.receipts
            .iter()
            .try_for_each(|receipt| writer.receipt(receipt))
            .unwrap();
        if let Some(amount) = self.disclosed {
            writer
                .disclosure(with_opening(amount, |opening| {
                    opening.disclose(&Reveal::Everything)
                }))
                .unwrap();
        }
        writer.seal(&self.keys).unwrap();
        out
    }

    fn audit(&self) -> Result<Report, Failure<Finding>> {
        audit(&self.export()[..], &self.keys.public(), Checks::default())
    }

    /// What the audit finds, which must be in the last receipt.
    #[track_caller]
    fn finding(&self) -> Finding {
        let failure = self.audit().unwrap_err();
        assert_eq!(
            failure.receipt,
            Some(self.receipts.len() as u64 - 1),
            "{failure}"
        );
        failure.cause
    }

    fn replayed(&mut self, amount: u32) -> Option<Replay> {
        self.disclosed = Some(amount);
        self.audit().unwrap().disclosed[0].replay
    }
}

fn with_opening<T>(amount: u32, use_it: impl FnOnce(Opening<'_>) -> T) -> T {
    let facts: Value = serde_json::to_value(Facts::default()).unwrap();
    use_it(Opening {
        salt: [2; 32],
        arguments: &json!({ "amount": amount }),
        facts: &facts,
    })
}

fn binding(amount: u32) -> Digest {
    Digest::of(amount.to_string())
}

fn keys_of(log: u32) -> LogKeys {
    LogKeys::from_seed(&Digest::of(log.to_string()).0)
}

fn key_of(name: &str) -> SecretKey {
    SecretKey::from_seed(&Digest::of(name).0)
}

fn terms(decision: &mut Decision) -> &mut HoldTerms {
    let Some(HoldStep::Opened(terms)) = &mut decision.hold else {
        panic!("not held")
    };
    terms
}

fn any(required: usize) -> Quorum {
    Quorum {
        approvers: Vec::new(),
        required,
    }
}

/// A log in which a payment of 50 is held by receipt 1.
fn held(quorum: Quorum) -> (Log, Digest) {
    let mut log = Log::new();
    let hold = log.hold(50, quorum);
    (log, hold)
}

fn approved() -> (Log, Digest) {
    let (mut log, hold) = held(any(1));
    log.answer(hold, "treasury", true);
    (log, hold)
}

/// A log that holds a capability of two links, the second of which ends at [`EXPIRY`].
fn with_capability() -> (Log, Chain) {
    let mut log = Log::new();
    let grant = |lifetime| Grant::new(Call::LOCAL_AGENT, POLICY.to_owned(), log.now, lifetime);
    let parent = Credential::mint(&key_of("issuer"), grant(10 * EXPIRY), key_of("parent")).unwrap();
    let child = parent
        .attenuate(grant(EXPIRY - log.now), key_of("child"))
        .unwrap();
    let chain = documents::verified(child.token().as_str()).unwrap();
    log.documents.push(Document {
        kind: DocumentKind::Capability,
        digest: chain.id(),
        text: chain.token().as_str().into(),
    });
    (log, chain)
}

fn ids(chain: &Chain) -> Vec<Digest> {
    chain.links().iter().map(|link| link.id).collect()
}
