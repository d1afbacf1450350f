use portcullis_capability::{
    Credential, Grant, GrantError, MAX_BYTES, MAX_LINKS, Refusal, Terms, Token,
};
use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::PublicKey;

use crate::{HOUR, NOW, PAY, chained, grant, key, verified};

/// What the holder of `parent`, or someone else, could append by hand.
fn appended(parent: &Credential, signer: u8, rules: &str, edit: impl FnOnce(&mut Terms)) -> String {
    let chain = parent.chain().unwrap();
    let mut terms = Terms {
        issuer: None,
        parent: Some(chain.id()),
        holder: key(99).public(),
        max_depth: None,
        audience: None,
        ..chain.links()[0].terms.clone()
    };
    edit(&mut terms);
    let token = Token::extend(Some(parent.token()), &key(signer), &terms, rules);
    token.unwrap().as_str().into()
}

#[test]
fn only_the_parents_holder_can_sign_the_next_link() {
    let parent = chained([grant(PAY), grant(PAY)]);
    assert!(verified(&appended(&parent, 2, PAY, |_| {})).is_ok());
    for signer in [0, 1, 99] {
        let forged = appended(&parent, signer, PAY, |_| {});
        assert_eq!(verified(&forged).err(), Some(Refusal::BadSignature(3)));
    }
}

#[test]
fn a_link_cannot_be_dropped_moved_or_grafted() {
    let (ours, other) = (
        chained(vec![grant(PAY); 3]),
        chained([grant("version = 1")]),
    );
    let links: Vec<_> = ours.token().as_str().split('.').collect();
    for (token, refusal) in [
        (
            [links[0], links[1], links[3]].join("."),
            Refusal::Unlinked(2),
        ),
        (
            [links[0], links[1], links[3], links[2]].join("."),
            Refusal::Unlinked(2),
        ),
        (
            [links[0], links[2], links[3]].join("."),
            Refusal::UnknownIssuer,
        ),
        (
            [other.token().as_str(), links[2]].join("."),
            Refusal::Unlinked(2),
        ),
        (
            appended(&other, 1, PAY, |it| it.issuer = Some(key(0).public())),
            Refusal::Unlinked(2),
        ),
    ] {
        assert_eq!(verified(&token).err(), Some(refusal));
    }
}

#[test]
fn any_changed_character_of_a_token_is_refused() {
    let credential = chained([grant(PAY), grant(PAY)]);
    let token = credential.token().as_str();
    for (at, character) in token.char_indices() {
        let mut changed = token.to_owned();
        changed.replace_range(at..=at, if character == 'A' { "B" } else { "A" });
        assert!(verified(&changed).is_err(), "{at}");
    }
}

#[test]
fn a_child_cannot_outlive_rename_or_redirect_its_parent() {
    let parent = chained([Grant {
        audience: Some("bank".into()),
        ..grant(PAY)
    }]);
    let child = verified(&appended(&parent, 1, PAY, |terms| {
        (terms.not_before, terms.expires_at) = (i64::MIN, i64::MAX);
        terms.agent = "payroll".into();
    }));
    let child = child.unwrap();
    assert_eq!(child.agent(), "payer");
    for (now, audience, result) in [
        (NOW + HOUR - 1, Some("bank"), Ok(())),
        (NOW + HOUR, Some("bank"), Err(Refusal::Expired(1))),
        (NOW - HOUR, Some("bank"), Err(Refusal::NotYetValid(1))),
        (NOW, Some("bank2"), Err(Refusal::WrongAudience(1))),
        (NOW, None, Err(Refusal::WrongAudience(1))),
    ] {
        assert_eq!(child.check(now, audience, |_| false), result);
    }
}

#[test]
fn each_link_is_checked_for_revocation_and_expiry() {
    let short = Grant {
        expires_at: NOW + 1,
        ..grant(PAY)
    };
    let chain = chained([grant(PAY), short, grant(PAY)]).chain().unwrap();
    for (link, number) in chain.links().iter().zip(1..) {
        assert_eq!(
            chain.check(NOW, None, |id| id == link.id),
            Err(Refusal::Revoked(number))
        );
    }
    assert_eq!(
        chain.check(NOW + 1, None, |_| false),
        Err(Refusal::Expired(2))
    );
    assert_eq!(chain.links()[2].terms.expires_at, NOW + 1);
}

#[test]
fn a_cited_schema_binds_every_descendant() {
    let (cited, other) = (Digest::of("one"), Digest::of("other"));
    let citing = |schemas| Grant {
        schemas,
        ..grant(PAY)
    };
    let chain = chained([citing(vec![cited]), citing(vec![cited, other])])
        .chain()
        .unwrap();
    assert_eq!(chain.check_schema(Some(cited)), Ok(()));
    assert_eq!(
        chain.check_schema(Some(other)),
        Err(Refusal::OtherSchema(1))
    );
    assert_eq!(chain.check_schema(None), Err(Refusal::OtherSchema(1)));
}

#[test]
fn size_depth_and_issuer_are_refused_by_name() {
    let shallow = chained([
        Grant {
            max_depth: Some(1),
            ..grant(PAY)
        },
        grant(PAY),
    ]);
    let longest = chained(vec![grant(PAY); MAX_LINKS]);
    let foreign = Credential::mint(&key(9), grant(PAY), key(1)).unwrap();
    for (token, refusal) in [
        (
            appended(&shallow, 2, PAY, |it| it.max_depth = Some(9)),
            Refusal::TooDeep(1),
        ),
        (
            format!("{}.A", longest.token().as_str()),
            Refusal::TooManyLinks,
        ),
        ("A".repeat(MAX_BYTES + 1), Refusal::Oversized),
        (foreign.token().as_str().into(), Refusal::UnknownIssuer),
    ] {
        assert_eq!(verified(&token).err(), Some(refusal));
    }
    for token in ["", "pcap1", "pcap1.", "pcap2.AAAA", "pcap1.é", "pcap1.AAAA"] {
        assert!(
            matches!(verified(token), Err(Refusal::Malformed(_))),
            "{token}"
        );
    }
}

#[test]
fn a_key_for_which_anyone_can_sign_is_refused() {
    let mut identity = [0; 32];
    identity[0] = 1;
    for weak in [identity, [0; 32]] {
        let token = appended(&chained([grant(PAY)]), 1, PAY, |it| {
            it.holder = PublicKey(weak)
        });
        assert_eq!(verified(&token).err(), Some(Refusal::WeakKey(2)));
    }
}

#[test]
fn a_link_cannot_carry_a_gates_settings_or_costly_tests() {
    let testing = |tests: &str| {
        format!("rule = [{{ id = 'a', effect = 'allow', tool = 'a', args.x = {{ {tests} }} }}]")
    };
    let parent = chained([grant(PAY)]);
    for (rules, cause) in [
        ("tools.pay.reads = ['path']".into(), "cannot have `tools`"),
        ("include = ['bank']".into(), "cannot have `include`"),
        (
            format!("issuers.me = '{}'", key(1).public()),
            "cannot have `issuers`",
        ),
        ("relative_to = '/'".into(), "cannot have `relative_to`"),
        (testing("under = ['docs']"), "relative path"),
        (testing("matches = '\\w{500}'"), "size limit"),
        (
            testing(&format!("any_of = [{}]", "{ matches = 'a' },".repeat(17))),
            "room for",
        ),
        (
            testing(&format!("glob = ['/{}', '/a']", "{a,b}".repeat(10))),
            "room for",
        ),
    ] {
        let rules = format!("version = 1\n{rules}");
        let refusal = verified(&appended(&parent, 1, &rules, |_| {})).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
        assert!(matches!(
            parent.attenuate(grant(&rules), key(2)),
            Err(GrantError::Rules(_))
        ));
    }
}

#[test]
fn minting_drops_comments_and_cases_and_keeps_each_rule_exactly() {
    let rules = r#"version = 1 # A comment
        [[rule]]
        id = "odd"
        effect = "allow"
        tool = "pay"
        args."a.b \" é" = { one_of = ["\u007f\n\\", 9007199254740993123456, 1e-30, { "" = [true] }] }
        [[test]]
        call.tool = "pay"
        expect = "deny""#;
    let written = portcullis_gate_core::Policy::parse(rules).unwrap();
    let chain = chained([grant(rules)]).chain().unwrap();
    let carried = &chain.links()[0].policy;
    assert_eq!(
        carried.rules.all()[0].fingerprint,
        written.rules.all()[0].fingerprint
    );
    assert!(carried.cases.is_empty() && !carried.source.text.contains('#'));
}

#[test]
fn a_file_counts_only_with_the_key_of_its_last_link() {
    let child = chained([grant(PAY), grant(PAY)]);
    let saved = format!("\u{feff}{}", child.to_file().replace('\n', "\r\n"));
    assert_eq!(
        Credential::parse(&saved).unwrap().token().as_str(),
        child.token().as_str()
    );
    let parent = chained([grant(PAY)]).token().clone();
    assert_eq!(
        Credential::new(parent, key(2)).err(),
        Some(Refusal::WrongHolder)
    );
}
