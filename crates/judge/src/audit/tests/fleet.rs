//! The same misbehaviour, spread over the logs of several gates.

use portcullis_receipt::event::Member;

use super::*;

impl Log {
    /// Enrols gates 1 and 2.
    fn fleet(mut self) -> Self {
        for log in [1, 2] {
            let (name, key) = (format!("gate-{log}"), keys_of(log).public());
            self.at(0).append(Event::Member(Member { log, name, key }));
            self.at(log)
                .append(Event::Key(KeyChange::first(&keys_of(log))));
        }
        self
    }

    fn at(&mut self, log: u32) -> &mut Self {
        self.at = log;
        self
    }

    /// Audits the receipts in the order in which they were made.
    fn audit_fleet(&self) -> Result<Report, Failure<Finding>> {
        let mut out = Vec::new();
        let mut writer = Writer::of_fleet(&mut out, &self.keys.public().origin).unwrap();
        for document in &self.documents {
            writer.document(document.clone()).unwrap();
        }
        for (receipt, log) in self.receipts.iter().zip(&self.logs) {
            writer.turn_to(*log);
            if writer.tree().size() == 0 {
                writer.begin_tail().unwrap();
            }
            writer.receipt(receipt).unwrap();
        }
        for log in [2, 1, 0] {
            writer.turn_to(log);
            writer.end_log().unwrap();
        }
        writer.seal(&self.keys).unwrap();
        audit(&out[..], &self.keys.public(), Checks::default())
    }

    #[track_caller]
    fn fleet_finding(&self) -> Finding {
        self.audit_fleet().unwrap_err().cause
    }
}

/// A payment of 50, held at gate 1.
fn held_in_a_fleet() -> (Log, Digest) {
    let mut log = Log::new().fleet();
    let hold = log.at(1).hold(50, any(1));
    (log, hold)
}

#[test]
fn a_hold_may_be_opened_answered_and_released_at_three_gates_whose_clocks_differ() {
    let (mut log, hold) = held_in_a_fleet();
    log.now = 4_000;
    log.at(0).answer(hold, "treasury", true);
    log.now = 1_000;
    log.at(2).release(hold, 50);
    log.at(1).finish(place::of(2, 1), Status::Ok);
    assert_eq!(log.audit_fleet().unwrap().approved, 1);

    log.at(1).release(hold, 50);
    let failure = log.audit_fleet().unwrap_err();
    assert!(matches!(failure.cause, Finding::NoSuchHold(_)), "{failure}");
    assert_eq!(failure.gate.as_deref(), Some("gate-1"));
}

#[test]
fn a_release_at_another_gate_needs_its_approval() {
    let (mut log, hold) = held_in_a_fleet();
    log.at(2).release(hold, 50);
    assert!(matches!(log.fleet_finding(), Finding::Unapproved(..)));
}

#[test]
fn an_approval_given_after_the_call_ran_does_not_count_wherever_it_is_put() {
    let mut log = Log::new().fleet();
    let hold = log
        .at(1)
        .pay(50, |call| terms(call).expires_at = Millis::MAX);
    log.now += MAX_SKEW + 1;
    log.at(0).answer(hold, "treasury", true);
    log.now -= MAX_SKEW + 1;
    log.at(2).release(hold, 50);
    assert!(matches!(log.fleet_finding(), Finding::Premature(_)));
}

#[test]
fn an_outcome_needs_a_release_in_the_log_that_it_names() {
    let (mut log, _) = held_in_a_fleet();
    log.at(2).pay(5, |_| {});
    log.at(0).finish(place::of(1, 1), Status::Ok);
    assert!(matches!(log.fleet_finding(), Finding::NeverReleased(_)));
}

#[test]
fn a_log_that_ends_beneath_a_receipt_that_another_names_is_named() {
    let mut log = Log::new().fleet();
    log.at(0).finish(place::of(2, 1), Status::Ok);
    let finding = log.fleet_finding();
    assert!(matches!(&finding, Finding::CutBeneath(gate, _) if gate.contains("gate-2")));
}

#[test]
fn a_revocation_binds_other_gates_once_their_clocks_must_have_passed_it() {
    for (delay, revocation_first) in [0, 1].into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let mut log = Log::new().fleet();
        let grant = Grant::new(Call::LOCAL_AGENT, POLICY.to_owned(), 0, 10 * MAX_SKEW);
        let credential = Credential::mint(&key_of("issuer"), grant, key_of("holder")).unwrap();
        let text = credential.token().as_str().to_owned();
        let chain = documents::verified(&text).unwrap();
        let (kind, digest) = (DocumentKind::Capability, chain.id());
        log.documents.push(Document { kind, digest, text });
        for revokes in [revocation_first, !revocation_first] {
            if revokes {
                log.now = 1_000;
                log.at(1).append(Event::Revocation { link: digest });
            } else {
                log.now = 1_000 + MAX_SKEW + delay;
                log.at(2).pay(5, |call| call.chain = ids(&chain));
            }
        }
        assert_eq!(log.audit_fleet().is_ok(), delay == 0);
    }
}
