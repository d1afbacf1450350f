//! Revealing some of a call's values, and no others.

use portcullis_gate_core::{Digest, json};
use portcullis_receipt::{Opening, Reveal};
use serde_json::{Value, json};

fn opening<'a>(arguments: &'a Value, facts: &'a Value) -> Opening<'a> {
    Opening {
        salt: [3; 32],
        arguments,
        facts,
    }
}

fn only(name: &str) -> Reveal {
    Reveal::Arguments([name.to_owned()].into())
}

#[test]
fn one_argument_is_revealed_and_the_rest_cannot_be_guessed() {
    let arguments = json!({"amount": 5, "urgent": true});
    let facts = json!({"total": 12});
    let opening = opening(&arguments, &facts);
    let disclosure = opening.disclose(&only("amount"));
    let disclosed = disclosure.open(opening.commitment()).unwrap();
    assert_eq!(disclosed.arguments, json!({"amount": 5}));
    assert_eq!((disclosed.facts, disclosed.hidden), (None, 2));

    let text = serde_json::to_string(&disclosure).unwrap();
    let secret_salt = opening.disclose(&only("urgent")).shown[0].salt;
    for hidden in [
        "urgent",
        "total",
        &secret_salt.to_string(),
        &"03".repeat(32),
    ] {
        assert!(!text.contains(hidden), "{hidden} is in {text}");
    }
    // The right guess is confirmed by its own salt, and by nothing that was disclosed.
    let confirms = |salt: Digest| {
        let guess = Digest::of_parts(&[&salt.0, b"argument:urgent", b"true"]);
        disclosure.hidden.contains(&guess)
    };
    assert!(confirms(secret_salt));
    assert!(!confirms(disclosure.shown[0].salt));
}

#[test]
fn any_arguments_come_back_exactly() {
    let facts = json!({"paths": []});
    let mut commitments = Vec::new();
    for text in [
        "{}",
        "null",
        "[1,2]",
        r#""text""#,
        r#"{"facts":1,"arguments":2,"":3,"😀":4}"#,
        r#"{"amount":0.10000000000000000000000001}"#,
        r#"{"a":{"$serde_json::private::Number":"1"}}"#,
    ] {
        let arguments = json::parse(text.as_bytes()).unwrap();
        let opening = opening(&arguments, &facts);
        let disclosure = opening.disclose(&Reveal::Everything);
        let disclosed = disclosure.open(opening.commitment()).unwrap();
        assert_eq!(disclosed.arguments, arguments);
        assert_eq!(
            (disclosed.facts.as_ref(), disclosed.hidden),
            (Some(&facts), 0)
        );
        assert!(!commitments.contains(&opening.commitment()));
        commitments.push(opening.commitment());
    }
}

#[test]
fn a_changed_renamed_or_dropped_part_does_not_open() {
    let (arguments, facts) = (json!({"amount": 5, "fee": 1}), json!({}));
    let opening = opening(&arguments, &facts);
    let honest = opening.disclose(&only("amount"));
    let mut forgeries = [(); 4].map(|()| honest.clone());
    forgeries[0].shown[0].json = "6".into();
    forgeries[1].shown[0].label = "argument:fee".into();
    forgeries[2].hidden.clear();
    forgeries[3].shown.clear();
    for forgery in forgeries {
        assert_eq!(forgery.open(opening.commitment()), None);
    }
}
