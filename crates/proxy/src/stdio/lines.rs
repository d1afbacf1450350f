//! Splits a stream into messages, one a line, in bounded memory.

use std::io::{self, Read, Write};
use std::mem;

use memmap2::{MmapMut, MmapOptions};

use crate::message::Salvage;

/// The room for ordinary lines.
const SMALL: usize = 64 << 10;
/// The room grows by this factor. Only the part of it that is used takes memory.
const GROWTH: usize = 4096;
#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;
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
    let mut window = Window::on(source)?;
    loop {
        let piece = window.next_piece(limit.saturating_add(1))?;
        if piece.is_empty() {
            return Ok(());
        }
        if piece.len() > limit && !piece.ends_with(b"\n") {
            let mut salvage = Salvage::of(piece);
            loop {
                let piece = window.next_piece(SMALL)?;
                salvage.feed(piece);
                if piece.is_empty() || piece.ends_with(b"\n") {
                    break;
                }
            }
            handle(Line::TooLong(salvage));
        } else {
            let line = piece.strip_prefix(BYTE_ORDER_MARK).unwrap_or(piece);
            if !line.trim_ascii().is_empty() {
                handle(Line::Whole(line.trim_ascii()));
            }
        }
    }
}

/// What has been read of a stream. A line is read straight into the place where it is handled.
struct Window<R> {
    source: R,
    room: MmapMut,
    /// The bytes between these have not been handed out yet.
    start: usize,
    end: usize,
}

impl<R: Read> Window<R> {
    fn on(source: R) -> io::Result<Self> {
        Ok(Self {
            source,
            room: room(SMALL)?,
            start: 0,
            end: 0,
        })
    }

    /// Up to the end of the line, or `most` bytes. It is empty at the end of the stream.
    fn next_piece(&mut self, most: usize) -> io::Result<&[u8]> {
        let mut searched = 0;
        let length = loop {
            let length = (self.end - self.start).min(most);
            let fresh = self.room.get(self.start + searched..self.start + length);
            if let Some(at) = memchr::memchr(b'\n', fresh.unwrap_or_default()) {
                break searched + at + 1;
            }
            searched = length;
            if length == most || !self.read_more(most)? {
                break length;
            }
        };
        let piece = self.start..self.start + length;
        self.start = piece.end;
        Ok(self.room.get(piece).unwrap_or_default())
    }

    /// False at the end of the stream.
    fn read_more(&mut self, most: usize) -> io::Result<bool> {
        let waiting = self.end - self.start;
        let size = match self.room.len() {
            // One large message must not make the process large for good.
            _ if waiting < SMALL => SMALL,
            full if waiting == full => full.saturating_mul(GROWTH).min(most),
            enough => enough,
        };
        if size != self.room.len() {
            let before = mem::replace(&mut self.room, room(size)?);
            let kept = before.get(self.start..self.end).unwrap_or_default();
            (&mut *self.room).write_all(kept)?;
        } else if self.start > 0 {
            self.room.copy_within(self.start..self.end, 0);
        }
        (self.start, self.end) = (0, waiting);
        let free = self.room.get_mut(waiting..).unwrap_or_default();
        self.end += loop {
            match self.source.read(free) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => break read?,
            }
        };
        Ok(self.end > waiting)
    }
}

fn room(size: usize) -> io::Result<MmapMut> {
    let room = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
    // Taking memory 4 KiB at a time costs more than reading a large message does.
    #[cfg(target_os = "linux")]
    if let Some(rest) = size.checked_sub(HUGE_PAGE) {
        let _ = room.advise_range(memmap2::Advice::HugePage, HUGE_PAGE, rest);
    }
    Ok(room)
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
    fn keeps_each_line_whole_while_its_room_grows_and_shrinks() {
        let lengths = [1, SMALL - 1, SMALL, 2, SMALL + 1, 40 * SMALL, 3, 3 * SMALL];
        let letters = lengths.into_iter().zip('a'..);
        let sent: Vec<_> = letters.map(|(n, it)| it.to_string().repeat(n)).collect();
        for limit in [40 * SMALL, usize::MAX] {
            assert!(lines(&sent.join("\n"), limit) == sent);
        }
        let seen = lines(&sent.join("\n"), 3 * SMALL);
        assert_eq!(seen[5], "long null");
        assert!(seen[..5] == sent[..5] && seen[6..] == sent[6..]);
    }

    #[test]
    fn skips_exactly_the_line_that_is_over_the_limit() {
        let stream = "{\"id\":1}\n{\"id\":12}\n{\"a\":[],\"id\":3}\n{}\n";
        assert_eq!(lines(stream, 8), ["{\"id\":1}", "long 12", "long 3", "{}"]);
    }
}
