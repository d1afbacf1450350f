use portcullis_gate_core::{Call, Effect, json};
use portcullis_remote::Request;
use portcullis_remote::wire::Cause;

use super::rig::{PATIENCE, Service, bearer, pay};

#[test]
fn each_role_can_do_what_the_one_before_can_and_no_operator_proposes_calls() {
    let service = Service::start();
    let [viewer, approver, administrator] =
        ["viewer", "approver", "administrator"].map(|role| service.operator_key(role));
    let keys = [
        service.key(&["--agent", "payer"]),
        viewer,
        approver,
        administrator,
    ];
    for (line, roles) in [
        ("POST /v1/decisions", 0..=0),
        ("POST /v1/decisions/x/outcome", 0..=0),
        ("GET /v1/holds", 1..=3),
        ("GET /v1/holds/x", 1..=3),
        ("GET /metrics", 1..=3),
        ("POST /console/view", 1..=3),
        ("POST /console/attend", 2..=3),
        ("POST /v1/holds/x/approve", 2..=3),
        ("POST /v1/holds/x/deny", 2..=3),
        ("POST /v1/stops", 3..=3),
        ("POST /v1/revocations", 3..=3),
        ("POST /v1/pins", 3..=3),
    ] {
        for (role, key) in keys.iter().enumerate() {
            let (status, _) = service.http(line, &bearer(key), "");
            assert_eq!(
                status != 403,
                roles.contains(&role),
                "{line} {role}: {status}"
            );
        }
    }
}

#[test]
fn holds_are_answered_remotely_under_the_operators_own_name() {
    let service = Service::start();
    let own = service.key(&["--agent", "payer"]);
    let (viewer, approver) = (
        service.operator_key("viewer"),
        service.operator_key("approver"),
    );
    let agent = service.client(&own);
    let (first, second) = (agent.decide(pay(500)), agent.decide(pay(600)));
    let (yes, no) = (first.hold.clone().unwrap(), second.hold.clone().unwrap());

    for key in [&own, &viewer] {
        assert_eq!(
            service.remotely(key, &["holds", "approve", &yes]).code,
            Some(1)
        );
    }
    assert_eq!(
        service
            .remotely(&viewer, &["holds", "list"])
            .ok()
            .stdout
            .lines()
            .count(),
        2
    );
    service
        .remotely(&approver, &["holds", "approve", &yes])
        .ok();
    service
        .remotely(&approver, &["holds", "deny", &no, "--note", "Too much"])
        .ok();
    assert_eq!(
        service.remotely(&approver, &["holds", "approve", &no]).code,
        Some(1)
    );
    let as_another = service.remotely(&approver, &["holds", "approve", &no, "--as", "operator"]);
    assert_eq!(as_another.code, Some(2));

    assert_eq!(agent.wait(first, PATIENCE).reason, "approved by approver");
    let denied = agent.wait(second, PATIENCE);
    assert_eq!(
        (denied.cause, &denied.notes[0][..]),
        (Some(Cause::Operator), "Too much")
    );
}

#[test]
fn a_remote_operator_sees_exactly_the_call_that_was_judged() {
    let service = Service::start();
    let viewer = service.operator_key("viewer");
    let text = r#"{"a":{"$serde_json::private::Number":"1"},"b":100.000000000000000001}"#;
    let call = Call::tool("Review", json::parse(text.as_bytes()).unwrap());
    let hold = service
        .agent("payer")
        .decide(Request::of(call))
        .hold
        .unwrap();

    for args in [
        &["holds", "list", "--json"][..],
        &["holds", "show", &hold, "--json"],
    ] {
        let remote = service.remotely(&viewer, args).ok().stdout;
        assert!(remote.contains(text), "{remote}");
        assert_eq!(remote, service.sandbox.run(args).ok().stdout);
    }
    for line in ["GET /v1/holds".into(), format!("GET /v1/holds/{hold}")] {
        assert!(service.http(&line, &bearer(&viewer), "").1.contains(text));
    }
}

#[test]
fn an_administrator_stops_and_resumes_agents() {
    let service = Service::start();
    let (agent, key) = (
        service.agent("payer"),
        service.operator_key("administrator"),
    );
    service.remotely(&key, &["stop", "--agent", "payer"]).ok();
    assert_eq!(agent.decide(pay(5)).decision, Effect::Deny);
    service.remotely(&key, &["resume", "--agent", "payer"]).ok();
    assert_eq!(agent.decide(pay(5)).decision, Effect::Allow);
}
