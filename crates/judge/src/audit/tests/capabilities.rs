//! Calls under capabilities.

use super::*;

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
