//! The lines of an export, as a file may have been saved. While one block of them is checked, a
//! second thread hashes the receipts of the next.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::thread::{self, JoinHandle};
use std::{mem, vec};

use portcullis_gate_core::Digest;

use super::Fault;
use crate::BYTE_ORDER_MARK;
use crate::export::MAX_LINE;
use crate::receipt::{leaf, unframe};

/// A block is this many bytes, and the rest of the line in which they end.
const BLOCK: u64 = 512 << 10;
const LONGEST: usize = MAX_LINE + "\r\n".len();

#[derive(Debug)]
pub struct Lines<R> {
    input: R,
    block: Block,
    line: Line,
    ahead: Option<io::Result<JoinHandle<Block>>>,
}

/// What a receipt hashes to.
#[derive(Clone, Copy, Debug)]
pub struct Hashes {
    pub id: Digest,
    pub leaf: Digest,
}

#[derive(Debug, Default)]
struct Block {
    bytes: Vec<u8>,
    /// Those that are not blank.
    lines: vec::IntoIter<Line>,
    last_number: u64,
}

#[derive(Debug, Default)]
struct Line {
    number: u64,
    span: Range<usize>,
    hashes: Option<Hashes>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        let mut lines = Self {
            input,
            block: Block::default(),
            line: Line::default(),
            ahead: None,
        };
        lines.ahead = Some(lines.read_ahead(Vec::new()));
        lines
    }

    /// Moves to the next line that is not blank. False at the end of the file.
    pub fn advance(&mut self) -> Result<bool, Fault> {
        loop {
            if let Some(line) = self.block.lines.next() {
                self.line = line;
                return if self.line.span.len() > LONGEST {
                    Err(Fault::LineTooLong)
                } else {
                    Ok(true)
                };
            }
            let Some(ahead) = self.ahead.take() else {
                return Ok(false);
            };
            let next = ahead?
                .join()
                .map_err(|_| io::Error::other("hashing failed"))?;
            let spent = mem::replace(&mut self.block, next);
            if self.block.bytes.ends_with(b"\n") {
                self.ahead = Some(self.read_ahead(spent.bytes));
            }
        }
    }

    /// The number of the current line, from 1.
    pub fn number(&self) -> u64 {
        self.line.number
    }

    pub fn current(&self) -> &[u8] {
        self.block
            .bytes
            .get(self.line.span.clone())
            .unwrap_or_default()
            .trim_ascii()
    }

    /// Absent unless the current line is a receipt's.
    pub fn hashes(&self) -> Option<Hashes> {
        self.line.hashes
    }

    /// Whether the file ended in the middle of the current line.
    pub fn is_unfinished(&self) -> bool {
        self.line.span.end == self.block.bytes.len()
    }

    fn read_ahead(&mut self, mut bytes: Vec<u8>) -> io::Result<JoinHandle<Block>> {
        bytes.clear();
        self.input.by_ref().take(BLOCK).read_to_end(&mut bytes)?;
        self.input
            .by_ref()
            .take(LONGEST as u64 + 1)
            .read_until(b'\n', &mut bytes)?;
        let lines_before = self.block.last_number;
        if lines_before == 0 && bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        thread::Builder::new().spawn(move || Block::scan(bytes, lines_before))
    }
}

impl Block {
    fn scan(bytes: Vec<u8>, lines_before: u64) -> Self {
        let (mut lines, mut start, mut number) = (Vec::new(), 0, lines_before);
        let unfinished = (!bytes.ends_with(b"\n")).then_some(bytes.len());
        for end in memchr::memchr_iter(b'\n', &bytes).chain(unfinished) {
            number += 1;
            let text = bytes.get(start..end).unwrap_or_default();
            // An overlong line is kept even if blank, since reading stops there.
            if !text.trim_ascii().is_empty() || text.len() > LONGEST {
                let hashes = unframe(text).map(|(body, signature)| {
                    let id = Digest::of(body);
                    Hashes {
                        id,
                        leaf: leaf(&id, &signature),
                    }
                });
                lines.push(Line {
                    number,
                    span: start..end,
                    hashes,
                });
            }
            start = end + 1;
        }
        Self {
            bytes,
            lines: lines.into_iter(),
            last_number: number,
        }
    }
}
