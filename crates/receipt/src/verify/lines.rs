//! The lines of an export, as a file may have been saved. While one block of them is checked, a
//! second thread hashes the receipts of the next few.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{mem, thread, vec};

use portcullis_gate_core::Digest;

use super::Fault;
use crate::export::MAX_LINE;
use crate::receipt::{LINE_START, leaf, unframe};
use crate::{BYTE_ORDER_MARK, BadBody, Body};

/// A block is this many bytes, and the rest of the line in which they end.
const BLOCK: u64 = 128 << 10;
/// How many bytes are read ahead, so that neither thread waits when the other is delayed.
const AHEAD: usize = 2 << 20;
const LONGEST: usize = MAX_LINE + "\r\n".len();

#[derive(Debug)]
pub struct Lines<R> {
    /// Absent once it has ended.
    input: Option<R>,
    unscanned: Sender<Vec<u8>>,
    scanned: Receiver<Block>,
    /// The bytes that have been sent for scanning, and not yet taken back.
    ahead: usize,
    block: Block,
    line: Line,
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
}

#[derive(Debug, Default)]
struct Line {
    number: u64,
    span: Range<usize>,
    /// For a receipt: its hashes, and the length of its body.
    receipt: Option<(Hashes, usize)>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> io::Result<Self> {
        let ((unscanned, to_scan), (done, scanned)) = (channel(), channel());
        thread::Builder::new().spawn(move || {
            let mut number = 0;
            to_scan
                .iter()
                .try_for_each(|bytes| done.send(Block::scan(bytes, &mut number)))
        })?;
        Ok(Self {
            input: Some(input),
            unscanned,
            scanned,
            ahead: 0,
            block: Block::default(),
            line: Line::default(),
        })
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
            self.read_ahead()?;
            if self.ahead == 0 {
                return Ok(false);
            }
            self.block = self.scanned.recv().map_err(io::Error::other)?;
            self.ahead -= self.block.bytes.len();
        }
    }

    /// The number of the current line, from 1.
    pub fn number(&self) -> u64 {
        self.line.number
    }

    pub fn current(&self) -> &[u8] {
        text(&self.block.bytes, self.line.span.clone())
    }

    /// The receipt on the current line, if that has a receipt's frame.
    pub fn take_receipt(&mut self) -> Option<(Hashes, Result<Body, BadBody>)> {
        let (hashes, length) = self.line.receipt.take()?;
        let body = Body::parse(self.current().get(LINE_START.len()..)?.get(..length)?);
        Some((hashes, body))
    }

    /// Whether the file ended in the middle of the current line.
    pub fn is_unfinished(&self) -> bool {
        self.line.span.end == self.block.bytes.len()
    }

    fn read_ahead(&mut self) -> io::Result<()> {
        while self.ahead < AHEAD
            && let Some(input) = &mut self.input
        {
            let mut bytes = mem::take(&mut self.block.bytes);
            bytes.clear();
            // The room that one long line took must not stay in circulation.
            bytes.shrink_to(4 * BLOCK as usize);
            input.by_ref().take(BLOCK).read_to_end(&mut bytes)?;
            input
                .by_ref()
                .take(LONGEST as u64 + 1)
                .read_until(b'\n', &mut bytes)?;
            if !bytes.ends_with(b"\n") {
                self.input = None;
            }
            self.ahead += bytes.len();
            self.unscanned.send(bytes).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

impl Block {
    /// `number` is that of the last line scanned.
    fn scan(bytes: Vec<u8>, number: &mut u64) -> Self {
        let has_mark = *number == 0 && bytes.starts_with(BYTE_ORDER_MARK.as_bytes());
        let mut start = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
        let mut lines = Vec::new();
        let unfinished = (!bytes.ends_with(b"\n")).then_some(bytes.len());
        for end in memchr::memchr_iter(b'\n', &bytes).chain(unfinished) {
            *number += 1;
            let line = text(&bytes, start..end);
            // An overlong line is kept even if blank, since reading stops there.
            if !line.is_empty() || end - start > LONGEST {
                let receipt = unframe(line).map(|(body, signature)| {
                    let id = Digest::of(body);

                    (
                        Hashes {
                            id,
                            leaf: leaf(&id, &signature),
                        },
                        body.len(),
                    )
                });
                lines.push(Line {
                    number: *number,
                    span: start..end,
                    receipt,
                });
            }
            start = end + 1;
        }
        Self {
            bytes,
            lines: lines.into_iter(),
        }
    }
}

fn text(block: &[u8], span: Range<usize>) -> &[u8] {
    block.get(span).unwrap_or_default().trim_ascii()
}
