//! Logs that are correctly signed by a gate that misbehaved.

mod fleet;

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

#[test]
fn a_call_with_all_its_approvals_passes() {
    let (mut log, hold) = held(any(2));
    log.hold(60, any(1));
    log.answer(hold, "treasury", true);
    log.answer(hold, "security", true);
    log.release(hold, 50);
    log.finish(5, Status::Ok);
    let report = log.audit().unwrap();
    assert_eq!((report.allowed, report.held, report.approved), (1, 2, 1));
}

#[test]
fn a_release_short_of_its_quorum_fails() {
    let (mut log, hold) = held(any(2));
    log.answer(hold, "treasury", true);
    log.release(hold, 50);
    assert!(matches!(
        log.finding(),
        Finding::Unapproved(_, HoldError::WrongState(HoldState::Pending))
    ));
}

#[test]
fn a_release_after_a_denial_a_cancellation_or_an_expiry_fails() {
    let (mut denied, hold) = held(any(1));
    denied.answer(hold, "treasury", false);
    let (mut cancelled, _) = held(any(1));
    cancelled.append(Event::Cancellation { hold: hold.short() });
    let (mut expired, _) = approved();
    expired.now += APPROVAL_LIFETIME;
    for mut log in [denied, cancelled, expired] {
        log.release(hold, 50);
        assert!(matches!(log.finding(), Finding::Unapproved(..)));
    }
}

#[test]
fn an_approval_covers_one_call_once() {
    let (mut log, hold) = approved();
    log.release(hold, 51);
    assert!(matches!(log.finding(), Finding::OtherCall(_)));

    let (mut log, hold) = approved();
    log.release(hold, 50);
    log.release(hold, 50);
    assert!(matches!(log.finding(), Finding::NoSuchHold(_)));
}

#[test]
fn an_answer_that_must_not_count_fails() {
    let refusal = |log: &Log| match log.finding() {
        Finding::IllegalStep(_, refusal) => refusal,
        other => panic!("{other}"),
    };
    let (mut log, hold) = held(any(2));
    log.answer(hold, "treasury", true);
    log.answer(hold, "treasury", true);
    assert_eq!(refusal(&log), HoldError::AlreadyApproved);

    let (mut log, hold) = held(any(1));
    log.answer(hold, Call::LOCAL_AGENT, true);
    assert_eq!(refusal(&log), HoldError::OwnRequest);

    let treasury = Operator {
        name: "treasury".into(),
        key: key_of("treasury").public(),
    };
    let (mut log, hold) = held(Quorum {
        approvers: vec![treasury],
        required: 1,
    });
    log.answer(hold, "security", true);
    assert_eq!(refusal(&log), HoldError::NotAnApprover);

    let (mut log, hold) = held(any(1));
    log.now = EXPIRY;
    log.answer(hold, "treasury", true);
    assert_eq!(refusal(&log), HoldError::WrongState(HoldState::Expired));
}

#[test]
fn the_gate_cannot_turn_or_move_an_operators_answer() {
    let (mut log, hold) = held(any(1));
    let denial = Approval::sign(hold, false, log.now, "treasury", &key_of("treasury"));
    log.append(Event::Approval(Approval {
        approved: true,
        ..denial
    }));
    assert!(matches!(log.finding(), Finding::ForgedAnswer(_)));

    let (mut log, mut look_alike) = held(any(1));
    look_alike.0[31] ^= 1;
    log.answer(look_alike, "treasury", true);
    assert!(matches!(log.finding(), Finding::ForgedAnswer(_)));
}

#[test]
fn only_a_released_call_has_an_outcome_or_a_later_round() {
    let (mut log, _) = approved();
    log.finish(1, Status::Ok);
    assert!(matches!(log.finding(), Finding::NeverReleased(1)));

    let (mut log, _) = approved();
    log.pay(5, |decision| decision.continues = Some(1));
    assert!(matches!(log.finding(), Finding::NeverReleased(1)));

    let mut log = Log::new();
    log.pay(50, |decision| decision.decision = Effect::Allow);
    assert!(matches!(log.finding(), Finding::Inconsistent));
}

#[test]
fn a_delegated_hold_is_no_approval_and_cannot_replace_a_quorum() {
    let delegated = |required| {
        let mut log = Log::new();
        log.pay(50, |decision| {
            terms(decision).grounds[0].review.quorum = any(required);
            decision.hold = Some(HoldStep::Delegated(terms(decision).clone()));
        });
        log
    };
    let mut log = delegated(1);
    log.finish(1, Status::Ok);
    let report = log.audit().unwrap();
    assert_eq!((report.delegated, report.approved), (1, 0));
    assert!(matches!(
        delegated(2).finding(),
        Finding::IllegalStep(_, HoldError::NotDelegable)
    ));
}

#[test]
fn a_clock_that_steps_back_fails() {
    let mut log = Log::new();
    log.now -= 1;
    log.pay(5, |_| {});
    assert!(matches!(log.finding(), Finding::Backdated));
}

#[test]
fn a_cited_document_must_be_there_and_be_what_is_cited() {
    let mut log = Log::new();
    log.pay(5, |decision| decision.schema = decision.policy);
    assert!(matches!(
        log.finding(),
        Finding::MissingDocument(DocumentKind::Schema, _)
    ));

    log.documents[0].text = log.documents[0].text.replace("max = 10", "max = 99");
    assert!(matches!(
        log.audit().unwrap_err().cause,
        Finding::WrongDocument(DocumentKind::Policy, _)
    ));
}

#[test]
fn an_altered_receipt_is_reported_as_that_and_not_by_its_effects() {
    let mut log = Log::new();
    log.pay(5, |_| {});
    let export = String::from_utf8(log.export())
        .unwrap()
        .replace(r#""decision":"allow""#, r#""decision":"hold""#);
    let failure = audit(export.as_bytes(), &log.keys.public(), Checks::default()).unwrap_err();
    assert!(
        matches!(failure.cause, Finding::Export(Fault::BadSignature)),
        "{failure}"
    );
}

#[test]
fn honest_decisions_are_confirmed() {
    for amount in [5, 50] {
        let mut log = Log::new();
        log.pay(amount, |_| {});
        assert_eq!(log.replayed(amount), Some(Replay::Confirmed));
    }
    let (mut log, hold) = approved();
    log.release(hold, 50);
    assert_eq!(log.replayed(50), Some(Replay::Confirmed));

    log.finish(3, Status::InputRequired);
    log.pay(50, |round| {
        (round.decision, round.hold, round.continues) = (Effect::Allow, None, Some(3))
    });
    assert_eq!(log.replayed(50), Some(Replay::Confirmed));
}

#[test]
fn a_decision_that_does_not_follow_is_contradicted() {
    let lies: [fn(&mut Decision); 5] = [
        |lie| (lie.decision, lie.hold) = (Effect::Allow, None),
        |lie| (lie.decision, lie.hold, lie.continues) = (Effect::Allow, None, Some(1)),
        |lie| (lie.decision, lie.hold) = (Effect::Deny, None),
        |lie| lie.rule = Some("small".into()),
        |lie| terms(lie).grounds[0].review.quorum.required = 0,
    ];
    for lie in lies {
        let mut log = Log::new();
        log.pay(5, |_| {});
        log.pay(50, lie);
        log.disclosed = Some(50);
        assert!(matches!(log.finding(), Finding::Contradicted(_)));
    }
}

#[test]
fn a_denial_by_the_gate_itself_is_not_called_confirmed() {
    let mut log = Log::new();
    log.pay(5, |refusal| {
        (refusal.decision, refusal.rule) = (Effect::Deny, None)
    });
    assert_eq!(log.replayed(5), Some(Replay::DeniedOutsidePolicy));
}

#[test]
fn other_values_than_those_judged_cannot_be_disclosed() {
    let mut log = Log::new();
    log.pay(50, |_| {});
    log.disclosed = Some(5);
    assert!(matches!(
        log.finding(),
        Finding::Export(Fault::BadDisclosure)
    ));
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

#[test]
fn a_call_under_an_expired_or_revoked_link_must_be_denied() {
    let endings: [fn(&mut Log, &Chain); 2] = [
        |log, _| log.now = EXPIRY,
        |log, chain| _ = log.append(Event::Revocation { link: chain.root() }),
    ];
    for (end, refusal) in endings
        .into_iter()
        .zip([Refusal::Expired(2), Refusal::Revoked(1)])
    {
        let (mut log, chain) = with_capability();
        log.pay(5, |call| call.chain = ids(&chain));
        end(&mut log, &chain);
        log.pay(5, |call| {
            (call.chain, call.decision) = (ids(&chain), Effect::Deny)
        });
        log.audit().unwrap();
        log.pay(5, |call| call.chain = ids(&chain));
        assert!(matches!(log.finding(), Finding::Capability(found) if found == refusal));
    }
}

#[test]
fn a_decision_must_name_its_capabilitys_agent_and_every_link() {
    let (mut log, chain) = with_capability();
    log.pay(5, |call| call.chain = vec![chain.id()]);
    assert!(matches!(log.finding(), Finding::OtherChain));

    let (mut log, chain) = with_capability();
    log.pay(5, |call| {
        (call.chain, call.agent) = (ids(&chain), "other".into())
    });
    assert!(matches!(log.finding(), Finding::OtherChain));
}

#[test]
fn a_link_that_its_parents_holder_did_not_sign_fails() {
    let (mut log, chain) = with_capability();
    let (parent, _) = chain.token().as_str().rsplit_once('.').unwrap();
    let terms = &chain.links()[1].terms;
    let forged = Token::extend(
        Some(&Token::parse(parent).unwrap()),
        &key_of("child"),
        terms,
        POLICY,
    )
    .unwrap();
    log.documents[1].text = forged.as_str().into();
    assert!(matches!(
        log.audit().unwrap_err().cause,
        Finding::Capability(Refusal::BadSignature(2))
    ));
}

#[test]
fn a_disclosed_call_must_have_the_labels_and_sources_that_its_receipt_names() {
    let lies: [fn(&mut Recalled) -> &mut Vec<String>; 3] =
        [|it| &mut it.labels, |it| &mut it.sources, |it| &mut it.adds];
    for names in lies {
        let mut log = Log::new();
        log.pay(5, |call| {
            names(call.memory.get_or_insert_default()).push("private".into())
        });
        log.disclosed = Some(5);
        assert!(matches!(log.finding(), Finding::OtherMemory));
    }
}
