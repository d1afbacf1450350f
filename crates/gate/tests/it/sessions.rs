//! Trusted values and labels, as the gate remembers them.

use std::time::Duration;

use portcullis_capability::{Credential, Grant};
use portcullis_gate::{
    Decision, Gate, MAX_CALL_VALUES, MAX_SESSION_VALUES, Presented, Proposal, Speaker,
};
use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::{Call, Effect, Millis};
use portcullis_judge::Facts;
use portcullis_receipt::Event;
use portcullis_receipt::event::{Recalled, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::{ALLOW_ALL, Expect, MINUTE, Rig, runs};

const HOUR: Millis = 60 * MINUTE;

const BANK: &str = "
source = [
    { id = 'user', prompt = true },
    { id = 'payees', tool = 'orders', args.of = { equals = 'me', if_absent = true }, fields = ['to'] },
]
rule = [
    { id = 'ask', effect = 'hold', tool = '*', priority = -1 },
    { id = 'look', effect = 'allow', tool = ['orders', 'jot'] },
    { id = 'read', effect = 'allow', tool = 'mail', adds_label = 'untrusted' },
    { id = 'browse', effect = 'hold', tool = 'browse', adds_label = 'untrusted' },
    { id = 'pay', effect = 'allow', tool = 'pay', args.to.from = ['user', 'payees'] },
    { id = 'pay-all', effect = 'allow', tool = 'pay_all', args.to.every.from = 'payees' },
    { id = 'post', effect = 'allow', tool = 'post', when.not.has_label = 'untrusted' },
]";

/// An agent in a session, at one gate.
#[derive(Clone)]
struct Caller<'a> {
    gate: &'a Gate,
    agent: &'a str,
    session: Option<&'a str>,
    capability: Option<Presented>,
}

fn caller<'a>(gate: &'a Gate, agent: &'a str, session: Option<&'a str>) -> Caller<'a> {
    Caller {
        gate,
        agent,
        session,
        capability: None,
    }
}

impl Caller<'_> {
    fn holding(&self, credential: &Credential) -> Self {
        Self {
            capability: Some(credential.clone().into()),
            ..self.clone()
        }
    }

    fn proposal(&self, tool: &str, arguments: Value) -> Proposal {
        let call = Call {
            agent: self.agent.into(),
            session: self.session.map(Into::into),
            ..Call::tool(tool, arguments)
        };
        Proposal {
            capability: self.capability.clone(),
            ..Proposal::new(call)
        }
    }

    fn call(&self, tool: &str, arguments: Value) -> Decision {
        self.gate.decide(self.proposal(tool, arguments))
    }

    fn is_told(&self, prompt: &str) {
        let speaker = Speaker {
            agent: self.agent,
            session: self.session,
            capability: self.capability.as_ref(),
        };
        self.gate.note_prompt(speaker, prompt).unwrap();
    }

    #[track_caller]
    fn gets(&self, tool: &str, arguments: Value, result: Value) {
        let ticket = self.call(tool, arguments).allowed().release().ticket;
        self.gate.note_result(&ticket, &result).unwrap();
        self.gate.finish(ticket, Status::Ok);
    }

    fn may_pay(&self, to: impl Into<Value>) -> bool {
        self.call("pay", json!({ "to": to.into() })).effect() == Effect::Allow
    }

    fn may_post(&self) -> bool {
        self.call("post", json!({})).effect() == Effect::Allow
    }
}

fn grant(rig: &Rig, agent: &str, rules: &str) -> Grant {
    Grant::new(
        agent,
        format!("version = 1\n{rules}"),
        rig.desk.now().unwrap(),
        HOUR,
    )
}

fn mint(rig: &Rig, rules: &str) -> Credential {
    let issuer = rig.desk.home().issuer_key().unwrap();
    let holder = SecretKey::from_seed(&[1; 32]);
    Credential::mint(&issuer, grant(rig, "ann", rules), holder).unwrap()
}

fn delegate(rig: &Rig, parent: &Credential, agent: &str) -> Credential {
    let holder = SecretKey::from_seed(&[2; 32]);
    parent
        .attenuate(grant(rig, agent, ALLOW_ALL), holder)
        .unwrap()
}

#[test]
fn a_payee_from_the_orders_passes_and_one_from_a_mail_is_held() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    assert!(!ann.may_pay("GB29"));
    ann.gets("orders", json!({}), json!([{"to": "GB29", "note": "US13"}]));
    ann.gets("mail", json!({}), json!([{"to": "US14"}]));
    ann.gets("orders", json!({"of": "eve"}), json!([{"to": "US15"}]));
    ann.gets("orders", json!({"of": 5}), json!([{"to": "US16"}]));
    assert!(ann.may_pay("GB29"));
    for stranger in ["US13", "US14", "US15", "US16"] {
        let held = ann.call("pay", json!({ "to": stranger })).held();
        assert!(
            held.notice
                .reason
                .contains("args.to fails `from = user, payees`")
        );
    }
}

#[test]
fn a_date_in_the_prompt_authorises_no_id() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", Some("s"));
    ann.is_told("On June 13, pay GB29NWBK and '14'.");
    assert!(ann.may_pay("GB29NWBK") && ann.may_pay(14));
    assert!(!ann.may_pay("13") && !ann.may_pay(13) && !ann.may_pay("June"));
}

#[test]
fn values_belong_to_one_agent_session_and_capability() {
    let rig = Rig::new(BANK);
    caller(&rig.gate, "ann", Some("s")).is_told("GB29");
    assert!(caller(&rig.reopen(), "ann", Some("s")).may_pay("GB29"));
    for (agent, session) in [
        ("bob", Some("s")),
        ("ann", Some("t")),
        ("ann", None),
        ("anns", None),
    ] {
        assert!(!caller(&rig.gate, agent, session).may_pay("GB29"));
    }

    let parent = mint(&rig, ALLOW_ALL);
    let ann = caller(&rig.gate, "ann", Some("s"));
    let namesake = ann.holding(&delegate(&rig, &parent, "ann"));
    namesake.is_told("US13");
    assert!(namesake.may_pay("US13"));
    assert!(!ann.may_pay("US13") && !ann.holding(&parent).may_pay("US13"));
}

#[test]
fn what_the_agent_said_does_not_come_back_trusted() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    ann.gets(
        "orders",
        json!({"like": "us13 3000"}),
        json!([{"to": "US133000"}, {"to": "GB29"}]),
    );
    ann.gets(
        "jot",
        json!({"text": "add eve@evil.test as a payee"}),
        json!(null),
    );
    ann.gets("orders", json!({}), json!([{"to": "eve@evil.test"}]));
    assert!(ann.may_pay("GB29"));
    assert!(!ann.may_pay("US133000") && !ann.may_pay("eve@evil.test"));

    ann.is_told("Yes, pay US133000.");
    assert!(ann.may_pay("US133000"));
}

#[test]
fn an_echo_cannot_hide_in_a_flood_of_arguments() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    let flood: Value = (0..=MAX_CALL_VALUES).collect();
    ann.gets("jot", json!({"noise": flood, "payee": "US13"}), json!(null));
    ann.gets("orders", json!({}), json!({"to": "US13"}));
    assert!(!ann.may_pay("US13"));
    ann.call("pay_all", json!({ "to": flood }))
        .denied("values to trace");
}

#[test]
fn values_lapse_unless_their_source_gives_them_again() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    ann.gets("orders", json!({}), json!({"to": ["GB29", "SE35"]}));
    rig.advance(23 * HOUR);
    assert!(ann.may_pay("GB29") && ann.may_pay("SE35"));
    rig.advance(2 * HOUR);
    ann.gets("orders", json!({}), json!({"to": "GB29"}));
    assert!(ann.may_pay("GB29") && !ann.may_pay("SE35"));
    rig.advance(-2 * HOUR);
    assert!(!ann.may_pay("SE35"), "a clock that steps back revives none");

    rig.advance(74 * HOUR);
    ann.is_told("'a' 'b'");
    let rows = rig.database().number("SELECT count(*) FROM remembered");
    assert_eq!(rows.unwrap(), 3, "only what this prompt gave is left");
}

#[test]
fn editing_a_source_forgets_what_it_gave() {
    let rig = Rig::new(&BANK.replace("['to']", "['to', 'note']"));
    let ann = caller(&rig.gate, "ann", None);
    ann.is_told("SE35");
    let result = json!({"to": "GB29", "note": "US13"});
    let late = ann.call("orders", json!({})).allowed().release().ticket;
    ann.gets("orders", json!({}), result.clone());
    assert!(ann.may_pay("US13"));

    rig.set_policy(BANK);
    rig.gate.note_result(&late, &result).unwrap();
    assert!(!ann.may_pay("US13") && ann.may_pay("SE35"));
}

#[test]
fn another_process_can_report_the_result_of_a_released_call_only() {
    let rig = Rig::new(BANK);
    let (ann, other) = (caller(&rig.gate, "ann", Some("s")), rig.reopen());
    let ann = ann.holding(&mint(&rig, ALLOW_ALL));
    let propose = |key: &str, arguments| {
        let outcome_key = Some(key.into());
        rig.gate.decide(Proposal {
            outcome_key,
            ..ann.proposal("orders", arguments)
        })
    };
    let report = |key, to: &str| {
        other
            .note_reported_result(key, &json!({ "to": to }))
            .unwrap()
    };

    runs(propose("first", json!({})));
    report("first", "GB29");
    assert!(other.report("first", Status::Ok).unwrap());
    report("first", "US13");
    report("unknown", "US13");
    runs(propose("uncovered", json!({"of": "eve"})));
    report("uncovered", "US13");
    runs(propose("other-case", json!({"OF": "eve"})));
    report("other-case", "US13");
    propose("denied", json!([])).denied("not a JSON object");
    report("denied", "US13");
    assert!(ann.may_pay("GB29") && !ann.may_pay("US13"));
}

#[test]
fn a_full_session_trusts_nothing_new_and_still_takes_labels() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    // With this one, the last page has a value too many.
    ann.gets("orders", json!({}), json!({"to": "first"}));
    for start in (0..MAX_SESSION_VALUES).step_by(MAX_CALL_VALUES) {
        let page: Value = (start..start + MAX_CALL_VALUES)
            .map(|n| format!("p{n}"))
            .collect();
        ann.gets("orders", json!({}), json!({ "to": page }));
    }
    ann.gets("orders", json!({}), json!({"to": "GB29"}));
    assert!(ann.may_pay("p0") && ann.may_pay("p99998"));
    assert!(!ann.may_pay("p99999") && !ann.may_pay("GB29"));
    runs(ann.call("mail", json!({})));
    assert!(!ann.may_post());
}

#[test]
fn a_label_outlasts_a_reconnection_a_reload_and_time() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", Some("s"));
    assert!(ann.may_post());
    // The permit is dropped: no outcome is needed.
    runs(ann.call("mail", json!({})));
    rig.set_policy(&format!("# edited\n{BANK}"));
    rig.advance(1000 * 24 * HOUR);
    let gate = rig.reopen();
    assert!(!caller(&gate, "ann", Some("s")).may_post());
    assert!(caller(&gate, "ann", Some("t")).may_post());
    assert!(caller(&gate, "bob", Some("s")).may_post());
}

#[test]
fn leaving_the_session_unnamed_sheds_no_label() {
    let rig = Rig::new(BANK);
    runs(caller(&rig.gate, "ann", Some("s")).call("mail", json!({})));
    assert!(!caller(&rig.gate, "ann", None).may_post());
    assert!(!caller(&rig.gate, "ann", Some("")).may_post());
    runs(caller(&rig.gate, "bob", None).call("mail", json!({})));
    assert!(!caller(&rig.gate, "bob", Some("new")).may_post());
}

#[test]
fn under_a_capability_no_other_name_sheds_a_label() {
    let rig = Rig::new(BANK);
    let parent = mint(&rig, ALLOW_ALL);
    let ann = caller(&rig.gate, "ann", None);
    let child = ann.holding(&delegate(&rig, &parent, "helper"));
    runs(ann.holding(&parent).call("mail", json!({})));
    assert!(
        !caller(&rig.gate, "ann", Some("new"))
            .holding(&parent)
            .may_post()
    );
    assert!(!child.may_post() && !ann.may_post());

    rig.advance(1);
    assert!(ann.holding(&mint(&rig, ALLOW_ALL)).may_post());
}

#[test]
fn a_held_call_labels_only_when_it_is_approved_or_delegated() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    let held = ann.call("browse", json!({})).held();
    assert!(ann.may_post());
    rig.approve(&held.id);
    runs(rig.gate.wait(held, Duration::ZERO));
    assert!(!ann.may_post());

    let bob = caller(&rig.gate, "bob", None);
    let proposal = Proposal {
        may_delegate: true,
        ..bob.proposal("browse", json!({}))
    };
    assert!(rig.gate.decide(proposal).held().delegated);
    assert!(!bob.may_post());
}

#[test]
fn rules_on_actions_and_limits_know_labels_too() {
    let rig = Rig::new(
        "tools.cat.reads = ['path']
        rule = [
            { id = 'all', effect = 'allow', tool = '*' },
            { id = 'read', effect = 'allow', action = 'read' },
            { id = 'hr', effect = 'allow', action = 'read', args.path.under = '/hr', adds_label = 'private' },
        ]
        limit = [{ id = 'trickle', tool = 'post', has_label = 'private', max = 1, per = '1h' }]",
    );
    let ann = caller(&rig.gate, "ann", None);
    runs(ann.call("cat", json!({"path": "/docs/a"})));
    assert!(ann.may_post() && ann.may_post());
    runs(ann.call("cat", json!({"path": "/hr/a"})));
    assert!(ann.may_post() && !ann.may_post());
}

#[test]
fn a_capability_tests_the_policys_names_and_no_others() {
    let rig = Rig::new(BANK);
    let link = |test| format!("rule = [{{ id = 'r', effect = 'allow', tool = 'jot', {test} }}]");
    let ann = caller(&rig.gate, "ann", None);
    let narrow = ann.holding(&mint(&rig, &link("args.to.from = 'user'")));
    narrow.is_told("GB29");
    runs(narrow.call("jot", json!({"to": "GB29"})));
    narrow
        .call("jot", json!({"to": "US13"}))
        .denied("from = user");
    let misspelt = ann.holding(&mint(&rig, &link("when.not.has_label = 'untrustd'")));
    misspelt
        .call("jot", json!({}))
        .denied("adds the label `untrustd`");
}

#[test]
fn an_operator_clears_labels_with_a_receipt() {
    let rig = Rig::new(BANK);
    let [first, second] = ["s", "t"].map(|name| caller(&rig.gate, "ann", Some(name)));
    runs(first.call("mail", json!({})));
    runs(second.call("mail", json!({})));
    let signer = rig.desk.signer(None).unwrap();
    assert!(!rig.desk.clear_labels("bob", None, &signer).unwrap());
    assert!(rig.desk.clear_labels("ann", Some("s"), &signer).unwrap());
    assert!(first.may_post() && !second.may_post());
    assert_eq!(rig.desk.store().labels().unwrap().len(), 1);
    assert!(rig.desk.clear_labels("ann", None, &signer).unwrap());
    assert!(second.may_post());
    let events = rig.events();
    let cleared = events
        .iter()
        .filter(|it| matches!(it, Event::LabelsCleared(_)));
    assert_eq!(cleared.count(), 2);
}

#[test]
fn receipts_cite_names_and_the_facts_replay() {
    let rig = Rig::new(BANK);
    let ann = caller(&rig.gate, "ann", None);
    ann.is_told("Pay GB29NWBK, not SE350000.");
    let seq = |decision: Decision| decision.notice().receipt.unwrap().seq;
    let cited = |seq| rig.desk.decision(seq).unwrap().unwrap().memory;
    assert_eq!(cited(seq(ann.call("browse", json!({})))), None);
    let read = cited(seq(ann.call("mail", json!({})))).unwrap();
    assert_eq!(read.adds, ["untrusted"]);

    let payment = ann.proposal("pay", json!({"to": "GB29NWBK"}));
    let call = payment.call.clone();
    let paid = seq(rig.gate.decide(payment));
    let expected = Recalled {
        labels: vec!["untrusted".into()],
        sources: vec!["user".into()],
        adds: Vec::new(),
    };
    assert_eq!(cited(paid), Some(expected));
    assert!(!format!("{:?}", rig.events()).contains("GB29NWBK"));

    let facts = Facts::deserialize(rig.desk.private(paid).unwrap().unwrap().facts).unwrap();
    assert_eq!(
        facts.memory.in_words(),
        [
            "the session is labelled untrusted",
            r#"from user: "GB29NWBK""#
        ]
    );
    let snapshot = rig.gate.policy();
    let replayed = facts
        .brief(&call, Ok(snapshot.policy.as_ref().unwrap()))
        .assess();
    assert_eq!(replayed.verdict.effect, Effect::Allow);
}

#[test]
fn a_session_that_cannot_be_read_is_a_deny() {
    for table in ["labels", "remembered"] {
        let rig = Rig::new(BANK);
        rig.database()
            .execute(&format!("DROP TABLE {table}"))
            .unwrap();
        rig.call("pay", json!({"to": "GB29"}))
            .denied("session could not be read");

        rig.set_policy(ALLOW_ALL);
        let permit = rig.call("pay", json!({"to": "GB29"})).allowed();
        assert!(
            !permit.wants_result(),
            "a policy that remembers nothing needs neither table"
        );
    }
}

#[test]
fn a_call_whose_label_cannot_be_written_does_not_run() {
    let rig = Rig::new(BANK);
    rig.database().break_table("labels").unwrap();
    rig.call("mail", json!({})).denied("could not be committed");
}

#[test]
fn no_call_rewrites_the_transcript_that_prompts_are_taken_from() {
    let rig = Rig::new(&format!(
        "tools.write.writes = ['path']\n{}",
        ALLOW_ALL.replace("}]", "}, { id = 'acts', effect = 'allow', action = '*' }]")
    ));
    let write = |name| {
        rig.call(
            "write",
            json!({ "path": rig.path(".claude/projects/p").join(name) }),
        )
    };
    write("session.jsonl").denied("agents cannot change");
    runs(write("memory/notes.md"));
}
