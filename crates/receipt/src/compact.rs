//! A quick reader for the two kinds of receipt that make up nearly all of a log, as a gate writes
//! them. It gives up at anything else, which is then read as JSON in general.

use portcullis_gate_core::{Digest, Effect};

use crate::event::{Decision, Outcome, Status};
use crate::{Body, Event, VERSION};

/// What JSON would make of this text, if it is a plain decision or an outcome.
pub fn body(text: &str) -> Option<Body> {
    // With no escape and no control character anywhere, a string is whatever lies between quotes.
    let is_special = |byte: u8| byte < b' ' || byte == b'\\';
    let has_special = || text.bytes().fold(false, |any, byte| any | is_special(byte));
    let ends_in_a_nested_object = text.ends_with("}}}}");
    if ends_in_a_nested_object || has_special() {
        return None;
    }
    let mut rest = Rest(text);
    let body = Body {
        v: VERSION,
        seq: rest.after(r#"{"v":1,"seq":"#)?.number()?,
        prev: rest.after(r#","prev":"#)?.digest()?,
        time: rest.after(r#","time":"#)?.number()?.try_into().ok()?,
        event: match rest.after(r#","event":{"decision":"#) {
            Some(rest) => Event::Decision(rest.decision()?),
            None => Event::Outcome(rest.after(r#","event":{"outcome":"#)?.outcome()?),
        },
    };
    (rest.0 == "}}}").then_some(body)
}

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn decision(&mut self) -> Option<Box<Decision>> {
        let effect = self.after(r#"{"decision":"#)?.text()?;
        let mut without_hold = [Effect::Allow, Effect::Deny].into_iter();
        Some(Box::new(Decision {
            decision: without_hold.find(|known| known.name() == effect)?,
            rule: self.optional(r#","rule":"#, Self::string)?,
            reason: self.after(r#","reason":"#)?.string()?,
            entry: self.after(r#","entry":"#)?.string()?,
            agent: self.after(r#","agent":"#)?.string()?,
            server: self.optional(r#","server":"#, Self::string)?,
            session: self.optional(r#","session":"#, Self::string)?,
            method: self.after(r#","method":"#)?.string()?,
            tool: self.optional(r#","tool":"#, Self::string)?,
            commitment: self.after(r#","commitment":"#)?.digest()?,
            policy: self.optional(r#","policy":"#, Self::digest)?,
            schema: self.optional(r#","schema":"#, Self::digest)?,
            proof: self.optional(r#","proof":"#, Self::digest)?,
            chain: self.chain()?,
            hold: None,
            continues: None,
            memory: None,
        }))
    }

    fn chain(&mut self) -> Option<Vec<Digest>> {
        if self.after(r#","chain":["#).is_none() {
            return Some(Vec::new());
        }
        let mut links = vec![self.digest()?];
        while self.after("]").is_none() {
            links.push(self.after(",")?.digest()?);
        }
        Some(links)
    }

    fn outcome(&mut self) -> Option<Outcome> {
        let of = self.after(r#"{"of":"#)?.number()?;
        let name = self.after(r#","status":"#)?.text()?;
        let mut usual = [Status::Ok, Status::Error].into_iter();
        let status = usual.find(|status| status.name() == name)?;
        Some(Outcome { of, status })
    }

    #[inline]
    fn after(&mut self, start: &str) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(start)?;
        Some(self)
    }

    /// A member that may be absent or null.
    #[inline]
    fn optional<T>(&mut self, start: &str, read: fn(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.after(start).is_none() || self.after("null").is_some() {
            return Some(None);
        }
        read(self).map(Some)
    }

    fn number(&mut self) -> Option<u64> {
        let length = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        let is_padded = length > 1 && digits.starts_with('0');
        digits.parse().ok().filter(|_| !is_padded)
    }

    fn text(&mut self) -> Option<&'a str> {
        let inside = self.after("\"")?.0;
        let (text, rest) = inside.split_at_checked(memchr::memchr(b'"', inside.as_bytes())?)?;
        self.0 = rest.get(1..)?;
        Some(text)
    }

    fn string(&mut self) -> Option<String> {
        self.text().map(Into::into)
    }

    fn digest(&mut self) -> Option<Digest> {
        self.text()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> [String; 3] {
        let hex = Digest::of("");
        let framed = |event: &str| {
            format!(r#"{{"v":1,"seq":10,"prev":"{hex}","time":1700,"event":{event}}}"#)
        };
        [
            framed(r#"{"outcome":{"of":0,"status":"ok"}}"#),
            framed(&format!(
                r#"{{"decision":{{"decision":"allow","rule":"r","reason":"é","entry":"e","agent":"a","server":"s","session":"","method":"m","tool":"t","commitment":"{hex}","policy":"{hex}","schema":"{hex}","proof":"{hex}","chain":["{hex}","{hex}"]}}}}"#
            )),
            framed(&format!(
                r#"{{"decision":{{"decision":"deny","rule":null,"reason":"r","entry":"e","agent":"a","method":"","commitment":"{hex}","policy":null,"schema":null}}}}"#
            )),
        ]
    }

    #[test]
    fn it_takes_what_a_gate_writes() {
        for text in samples() {
            let read = body(&text).unwrap();
            assert_eq!(serde_json::to_string(&read).unwrap(), text);
        }
    }

    #[test]
    fn whatever_it_takes_json_reads_alike() {
        let pieces = [
            "", "0", "9", "0x", "A", "\"", "\\", "\t", " ", "-", "+", ".", ",", "}", "null",
        ];
        for text in samples() {
            for (at, old) in text.char_indices() {
                for (piece, replaced) in pieces.iter().flat_map(|it| [(it, 0), (it, 1)]) {
                    let mut changed = text.clone();
                    changed.replace_range(at..at + replaced * old.len_utf8(), piece);
                    if let Some(read) = body(&changed) {
                        assert_eq!(serde_json::from_str(&changed).ok(), Some(read), "{changed}");
                    }
                }
            }
        }
    }
}
