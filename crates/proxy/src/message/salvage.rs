//! Finds out whom to answer when a message is too long or too broken to parse.
//!
//! Nothing is decided on what this finds. It works in constant memory and reads to the end,
//! because some SDKs put the id after the payload.

use super::Id;

/// More than any id or method name needs.
const MAX_MEMBER: usize = 512;

/// What could be read of a message that is being refused.
#[derive(Debug, Default)]
pub struct Salvage {
    /// The message's id.
    pub id: Option<Id>,
    /// Whether it has a `method`.
    pub asks: bool,
    /// Whether it has a `result` or an `error`.
    pub answers: bool,
    has_id: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    key: Vec<u8>,
    member: Vec<u8>,
}

impl Salvage {
    /// Reads a whole message.
    pub fn of(message: &[u8]) -> Self {
        let mut salvage = Self::default();
        salvage.feed(message);
        salvage
    }

    /// Reads the next piece of the message.
    pub fn feed(&mut self, piece: &[u8]) {
        for &byte in piece {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                self.keep(byte);
                continue;
            }
            match (byte, self.depth) {
                (b':', 1) => self.end_key(),
                (b',', 1) => self.end_value(),
                (b'{' | b'[', _) => self.depth += 1,
                (b'}' | b']', depth) => {
                    if depth == 1 {
                        self.end_value();
                    }
                    self.depth = depth.saturating_sub(1);
                }
                _ => {
                    self.in_string = byte == b'"';
                    self.keep(byte);
                }
            }
        }
    }

    /// Whether it is a whole message that expects no answer.
    pub fn is_notification(&self) -> bool {
        self.asks && !self.has_id && self.depth == 0
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.member.len() < MAX_MEMBER {
            self.member.push(byte);
        }
    }

    fn end_key(&mut self) {
        self.key = self.member.trim_ascii().to_vec();
        self.member.clear();
        self.has_id |= self.key == br#""id""#;
        self.asks |= self.key == br#""method""#;
        self.answers |= self.key == br#""result""# || self.key == br#""error""#;
    }

    fn end_value(&mut self) {
        if self.key == br#""id""# && self.member.len() < MAX_MEMBER {
            self.id = Id::from_json(&self.member);
        }
        self.key.clear();
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_an_id_after_a_payload_that_imitates_one() {
        let message = br#"{"result":{"id":1,"text":"\\\",\"id\":2}","n":NaN}, "id" : "a,b"}"#;
        for size in 1..message.len() {
            let mut salvage = Salvage::default();
            message.chunks(size).for_each(|piece| salvage.feed(piece));
            assert_eq!(salvage.id, Some(Id::from("a,b".to_owned())));
            assert!(salvage.answers && !salvage.asks);
        }
    }

    #[test]
    fn takes_no_id_from_a_batch_or_from_digits_that_were_cut_off() {
        assert_eq!(Salvage::of(br#"[{"id":1,"method":"ping"}]"#).id, None);
        assert_eq!(Salvage::of(br#"{"method":"ping","id":12"#).id, None);
    }
}
