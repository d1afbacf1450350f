//! Policy files, and the decisions of those that load.

use portcullis_gate_core::{Effect, LoadError, Policy};
use portcullis_judge::Brief;

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let policy = match Policy::parse(&text) {
        Ok(policy) => policy,
        Err(error) => return check_error(&error),
    };
    let decisions = decide_cases(&policy);
    // A tie goes to the strictest, so no priority gets past this rule.
    let closed = format!(
        "{text}\n[[rule]]\nid = 'closes-all'\neffect = 'deny'\nmethod = '*'\npriority = {}",
        i64::MAX
    );
    if let Ok(closed) = Policy::parse(&closed) {
        assert!(decide_cases(&closed).iter().all(|it| *it == Effect::Deny));
    }
    let is_plain = !text.contains(['\r', '\u{feff}']) && !text.contains("'''");
    if is_plain && !text.contains(r#"""""#) {
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let same = Policy::parse(&saved_on_windows).unwrap();
        assert_eq!(decide_cases(&same), decisions);
    }
}

fn decide_cases(policy: &Policy) -> Vec<Effect> {
    let briefs = policy.cases.iter().map(|it| Brief::new(&it.call, policy));
    briefs.map(|brief| brief.assess().verdict.effect).collect()
}

/// Each problem must be one that a terminal can show and an editor can point at.
fn check_error(error: &LoadError) {
    assert!(!error.problems.is_empty());
    for problem in &error.problems {
        assert!(!problem.to_string().contains(char::is_control));
        let at_fault = error.text_of(problem).get(problem.span.clone());
        assert!(at_fault.is_some(), "{problem:?} points outside the text");
    }
}
