//! Splits a stream into messages, one a line, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use crate::message::Salvage;

const READ_SIZE: usize = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// One line of the stream.
pub enum Line<'a> {
    /// Its bytes, without the space around them.
    Whole(&'a [u8]),
    /// It was over the limit, and has been skipped.
    TooLong(Salvage),
}

/// Hands each line that is not blank to `handle`, until the stream ends.
pub fn for_each(source: impl Read, limit: usize, mut handle: impl FnMut(Line)) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(READ_SIZE, source);
    let mut buffer = Vec::new();
    while read_piece(&mut reader, limit.saturating_add(1), &mut buffer)? {
        if buffer.len() > limit && !buffer.ends_with(b"\n") {
            let mut salvage = Salvage::of(&buffer);
            while !buffer.ends_with(b"\n") && read_piece(&mut reader, READ_SIZE, &mut buffer)? {
                salvage.feed(&buffer);
            }
            handle(Line::TooLong(salvage));
        } else {
            let line = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer);
            if !line.trim_ascii().is_empty() {
                handle(Line::Whole(line.trim_ascii()));
            }
        }
    }
    Ok(())
}

/// Reads to the end of the line, or `most` bytes. False at the end of the stream.
fn read_piece(reader: &mut impl BufRead, most: usize, buffer: &mut Vec<u8>) -> io::Result<bool> {
    buffer.clear();
    // One large message must not make the process large for good.
    buffer.shrink_to(READ_SIZE);
    Ok(reader.take(most as u64).read_until(b'\n', buffer)? > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(stream: &str, limit: usize) -> Vec<String> {
        let mut seen = Vec::new();
        for_each(stream.as_bytes(), limit, |line| {
            seen.push(match line {
                Line::Whole(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                Line::TooLong(salvage) => format!("long {}", serde_json::json!(salvage.id)),
            });
        })
        .unwrap();
        seen
    }

    #[test]
    fn ignores_a_byte_order_mark_blank_lines_and_line_endings() {
        assert_eq!(lines("\u{feff}{}\r\n\r\n \n[]", 100), ["{}", "[]"]);
    }

    #[test]
    fn skips_exactly_the_line_that_is_over_the_limit() {
        let stream = "{\"id\":1}\n{\"id\":12}\n{\"a\":[],\"id\":3}\n{}\n";
        assert_eq!(lines(stream, 8), ["{\"id\":1}", "long 12", "long 3", "{}"]);
    }
}
