//! Times, cited documents and altered receipts.

use super::*;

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
