//! Settings files that are harmless in most projects, and hold a token or password in some.

use std::sync::LazyLock;

use portcullis_gate_core::paths::normalize;
use portcullis_gate_core::text::fold;
use regex::bytes::Regex;

use crate::path;

const NAMES: [&str; 7] = [
    ".npmrc",
    ".terraformrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    "gradle.properties",
    "pip.conf",
];
const ENDINGS: [&str; 2] = [".tfvars", ".tfvars.json"];

/// A secret's name and its value, a password in a URL, or a private key. A value that starts with
/// `$` only refers to a variable.
const CREDENTIAL: &str = r#"(?xi-u)
    (?: token | _auth | authident | passw(?:or)?d | passphrase | [_.-]pass | [_.-]pwd | secret
      | (?:access|account|api|licen[cs]e|private|secret|signing) [_.-]? key ) s?
    ["']? (?: [\ \t]* [=:] [\ \t]* ["']? | [\ \t]+ ") (?<value> \{\} | [^\s"'$,] [^\s"',}]* )
  | :// [^\s/:@]* : [^\s/@$] [^\s/@]* @
  | PRIVATE\ KEY-----
"#;

/// Whether a file of this name is worth looking into.
pub fn is_candidate(file: &str) -> bool {
    // A search asks this of every file that it would open.
    let name = match path::name(file) {
        "" | "." | ".." => fold(path::name(&normalize(file))).into_owned().into(),
        name => fold(name),
    };
    NAMES.contains(&&*name) || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a settings file has a token, password or key written in it. This is how to answer
/// [`Question::Credential`](crate::Question::Credential).
pub fn has_credential(content: &[u8]) -> bool {
    static PATTERN: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(CREDENTIAL));

    let Ok(pattern) = &*PATTERN else {
        return true;
    };
    pattern.captures_iter(content).any(|found| {
        let value = found.name("value").map(|value| value.as_bytes());
        !matches!(value, Some(b"true" | b"false" | b"null" | b"[]" | b"{}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_secret_is_found() {
        for line in [
            "//registry.example.com/:_authToken=npm_abc",
            "# _auth = dXNlcjpwdw==",
            "registry=https://user:hunter2@registry.example.com/",
            "npmAuthIdent: 'user:pw'",
            r#""//registry.example.com/:_authToken" "abc""#,
            "db_password = \"123456\"\r",
            r#"{"AWS_SECRET_KEY":"abc"}"#,
            "api_keys = {",
            "tls = <<EOT\n-----BEGIN RSA PRIVATE KEY-----",
        ] {
            assert!(has_credential(line.as_bytes()), "{line}");
        }
    }

    #[test]
    fn settings_and_references_are_not_secrets() {
        for line in [
            "//registry.example.com/:_authToken=${NPM_TOKEN}",
            "registry=https://user:${PW}@registry.example.com:8443/",
            "@scope:registry=https://registry.example.com:8443/@scope",
            "always-auth=true\nauth-type=web",
            "db_password = \"\"\nregion = \"eu-west-1\"",
            "token =\nregion = \"eu-west-1\"",
            "create_secret = false\nsecret_name = \"db\"\nkey_name = \"deploy\"",
            r#"{"password": null, "secrets": []}"#,
        ] {
            assert!(!has_credential(line.as_bytes()), "{line}");
        }
    }
}
