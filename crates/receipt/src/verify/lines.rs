//! The lines of an export, as a file may have been saved.

use std::io::{BufRead, Read};

use super::Fault;
use crate::BYTE_ORDER_MARK;
use crate::export::MAX_LINE;

#[derive(Debug)]
pub struct Lines<R> {
    input: R,
    buffer: Vec<u8>,
    /// The number of the last line read, from 1.
    pub number: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            number: 0,
        }
    }

    /// Moves to the next line that is not blank. False at the end of the file.
    pub fn advance(&mut self) -> Result<bool, Fault> {
        loop {
            self.buffer.clear();
            let longest = MAX_LINE + "\r\n".len();
            let mut bounded = self.input.by_ref().take(longest as u64 + 1);
            if bounded.read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if self.buffer.len() > longest {
                return Err(Fault::LineTooLong);
            }
            if self.number == 1 && self.buffer.starts_with(BYTE_ORDER_MARK.as_bytes()) {
                self.buffer.drain(..BYTE_ORDER_MARK.len());
            }
            if !self.current().is_empty() {
                return Ok(true);
            }
        }
    }

    pub fn current(&self) -> &[u8] {
        self.buffer.trim_ascii()
    }

    /// Whether the file ended in the middle of the current line.
    pub fn is_unfinished(&self) -> bool {
        !self.buffer.ends_with(b"\n")
    }
}
