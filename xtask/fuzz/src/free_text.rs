//! The links and mail addresses in free text, against a rule that admits one host.

use std::sync::LazyLock;

use portcullis_gate_core::provenance::Take;
use portcullis_gate_core::{Call, Effect, PathFacts, Policy};
use serde_json::json;
use url::Url;

const TRUSTED: &str = "good.example";

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let text = format!(
        "version = 1
        [[rule]]
        id = 'send'
        effect = 'allow'
        tool = 'send'
        args.body.every_link.host = ['{TRUSTED}']
        args.body.every_address.email_domain = ['{TRUSTED}']"
    );
    Policy::parse(&text).unwrap()
});

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for take in Take::ALL {
        take.of(&text);
    }
    if !is_allowed(&text) {
        return;
    }
    for foreign in ["evil.example/x", "eve@evil.example"] {
        let is_hidden = is_allowed(&format!("{text} {foreign}"));
        assert!(!is_hidden, "the text hid {foreign}");
    }
    // A reader may follow everything from a scheme to the next space, as a browser would.
    for word in text.split_whitespace() {
        for (start, _) in word.match_indices("https://") {
            let host = host_reached(&word[start..]);
            assert!(host.as_deref().is_none_or(|it| it == TRUSTED), "{host:?}");
        }
    }
}

fn is_allowed(body: &str) -> bool {
    let call = Call::tool("send", json!({ "body": body }));
    POLICY.decide(&call, PathFacts::NONE).effect == Effect::Allow
}

/// The link's host, if it is a name that someone could register.
fn host_reached(link: &str) -> Option<String> {
    let link = Url::parse(link).ok()?;
    let host = link.host_str()?.trim_end_matches('.');
    let is_label =
        |it: &str| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    // Punctuation joined to the last label makes it an `xn--` that is no top-level domain.
    let (_, top) = host.rsplit_once('.')?;
    (!top.starts_with("xn--") && host.split('.').all(is_label)).then(|| host.into())
}
