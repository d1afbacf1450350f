//! Reads server-sent events as they arrive, in bounded memory.

use std::time::Duration;

/// Room for a field's name and the line's end, beside the largest message.
const FRAMING: usize = 16;

/// An event is over the limit, so its stream is of no more use.
#[derive(Debug, PartialEq)]
pub struct TooLong;

/// Where a stream has got to, which outlasts its connection.
#[derive(Debug, Default, PartialEq)]
pub struct Position {
    pub last_id: Option<Vec<u8>>,
    pub retry: Option<Duration>,
}

/// The state of one connection's stream.
#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    id: Option<Vec<u8>>,
    is_foreign: bool,
    after_return: bool,
}

impl Events {
    /// Gives the data of each event that `piece` completes. Events with none are skipped.
    pub fn feed(
        &mut self,
        mut piece: &[u8],
        position: &mut Position,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, TooLong> {
        let mut messages = Vec::new();
        while !piece.is_empty() {
            if std::mem::take(&mut self.after_return) {
                piece = piece.strip_prefix(b"\n").unwrap_or(piece);
            }
            let end = memchr::memchr2(b'\r', b'\n', piece).unwrap_or(piece.len());
            let (text, rest) = piece.split_at(end);
            if self.data.len() + self.line.len() + text.len() > limit.saturating_add(FRAMING) {
                return Err(TooLong);
            }
            self.line.extend(text);
            let Some((ending, rest)) = rest.split_first() else {
                break;
            };
            (self.after_return, piece) = (*ending == b'\r', rest);
            messages.extend(self.end_line(position));
        }
        Ok(messages)
    }

    fn end_line(&mut self, position: &mut Position) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            let id = self.id.take().or(position.last_id.take());
            position.last_id = id.filter(|id| !id.is_empty());
            let data = std::mem::take(&mut self.data);
            let is_foreign = std::mem::take(&mut self.is_foreign);
            return (!is_foreign && !data.trim_ascii().is_empty()).then_some(data);
        }
        let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line);
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"id" => self.id = Some(value.to_vec()),
            b"event" => self.is_foreign = !matches!(value, b"" | b"message"),
            b"retry" => {
                let millis = str::from_utf8(value).ok()?.parse().ok()?;
                position.retry = Some(Duration::from_millis(millis));
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_same_events_wherever_the_stream_is_cut() {
        let stream = b"id: 1\r\nretry: 5\r\ndata:\r\n\r\n: alive\n\nevent: ping\ndata: x\n\n\
                       id: 2\rdata: {\rdata:}\r\rid: 3\ndata: unfinished";
        for size in 1..stream.len() {
            let (mut events, mut position) = (Events::default(), Position::default());
            let feed = |piece| events.feed(piece, &mut position, 100).unwrap();
            let messages: Vec<_> = stream.chunks(size).flat_map(feed).collect();
            assert_eq!(messages, [b"{\n}\n"]);
            assert_eq!(position.last_id.as_deref(), Some(&b"2"[..]));
            assert_eq!(position.retry, Some(Duration::from_millis(5)));
        }
    }

    #[test]
    fn an_empty_id_leaves_nothing_to_resume_from() {
        let mut position = Position::default();
        let fed = Events::default().feed(b"id: 1\n\nid:\n\n", &mut position, 100);
        assert_eq!((fed, position.last_id), (Ok(Vec::new()), None));
    }

    #[test]
    fn gives_up_on_an_event_over_the_limit() {
        let fed = Events::default().feed(&b"data: 1\n".repeat(50), &mut Position::default(), 20);
        assert_eq!(fed, Err(TooLong));
    }
}
