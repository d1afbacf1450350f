//! Finds the gate's secrets in what a server sends back, and takes them out.

use std::borrow::Cow;
use std::cmp::Reverse;

use regex::bytes::{Regex, RegexBuilder};

const REDACTED: &[u8] = b"[redacted]";
/// A shorter text would turn up in honest results, and taking it out would spoil them.
pub const MIN_LENGTH: usize = 8;
/// Room for a few private keys.
const MAX_COMPILED: usize = 256 << 20;

/// Matches each secret, verbatim or with any of its characters escaped as JSON, once or more.
pub struct Secrets(Option<Regex>);

impl Secrets {
    /// `None` if they are too large to search for. The cause is withheld, as it could quote them.
    pub fn new(secrets: &[String]) -> Option<Self> {
        let mut texts: Vec<&str> = secrets.iter().flat_map(|it| forms(it)).collect();
        if texts.is_empty() {
            return Some(Self(None));
        }
        // One secret may start with another.
        texts.sort_by_key(|text| Reverse(text.len()));
        let patterns: Vec<String> = texts
            .iter()
            .map(|text| text.chars().map(spellings).collect())
            .collect();
        let regex = RegexBuilder::new(&patterns.join("|"))
            .size_limit(MAX_COMPILED)
            .build();
        regex.ok().map(|regex| Self(Some(regex)))
    }

    pub fn redact<'a>(&self, message: &'a [u8]) -> Cow<'a, [u8]> {
        match &self.0 {
            Some(regex) => regex.replace_all(message, REDACTED),
            None => message.into(),
        }
    }
}

/// A secret, and the parts that a server may echo alone: the token of `Bearer TOKEN`, and each
/// line of a key, since logs are read a line at a time.
fn forms(secret: &str) -> impl Iterator<Item = &str> {
    let token = secret.split_once(' ').map(|(_scheme, token)| token);
    let parts = token.into_iter().chain(secret.lines().map(str::trim));
    let parts = parts.filter(move |part| part.len() >= MIN_LENGTH && *part != secret);
    parts.chain([secret])
}

fn spellings(character: char) -> String {
    let mut units = [0; 2];
    let units = character.encode_utf16(&mut units).iter();
    let numeric: String = units
        .map(|unit| format!(r"\\+u(?i-u:{unit:04x})"))
        .collect();
    let short = match character {
        '"' => r#"\\+"|"#,
        '\\' => r"(?:\\\\)+|",
        '/' => r"\\+/|",
        '\n' => r"\\+n|",
        '\r' => r"\\+r|",
        '\t' => r"\\+t|",
        '\u{8}' => r"\\+b|",
        '\u{c}' => r"\\+f|",
        _ => "",
    };
    let verbatim = regex::escape(&character.to_string());
    format!("(?:{numeric}|{short}{verbatim})")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn redact(secret: &str, message: &str) -> String {
        let secrets = Secrets::new(&[secret.to_owned()]).unwrap();
        String::from_utf8(secrets.redact(message.as_bytes()).into_owned()).unwrap()
    }

    #[test]
    fn takes_out_a_secret_however_deeply_it_is_escaped_and_leaves_valid_json() {
        for secret in [
            "plain-token",
            "a\"b\\c/d\ne-é😀",
            "ends-with\\",
            "\"quoted-one\"",
        ] {
            let mut echo = format!("key {secret}");
            let mut expected = "key [redacted]".to_owned();
            for _ in 0..2 {
                assert_eq!(redact(secret, &echo), expected);
                echo = json!([echo + "."]).to_string();
                expected = json!([expected + "."]).to_string();
            }
            assert_eq!(redact(secret, &echo), expected);
            let last = redact(secret, &Value::from(secret).to_string());
            assert_eq!(last, r#""[redacted]""#);
        }
    }

    #[test]
    fn knows_every_escape_and_the_token_without_its_scheme() {
        let echo = r#"["\u0061b\/c\u00E9\ud83d\ude00-1", "ab/c"]"#;
        assert_eq!(
            redact("Bearer ab/cé😀-1", echo),
            r#"["[redacted]", "ab/c"]"#
        );
    }
}
