//! Printing and exit statuses. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use miette::{IntoDiagnostic, Report, Result};
use serde::Serialize;

/// What a command's exit status says.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Exit {
    Yes = 0,
    No = 1,
    Undetermined = 2,
}

impl From<bool> for Exit {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Output that could not be written.
#[derive(Debug, miette::Diagnostic, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct Unwritten(#[from] pub io::Error);

/// Prints a line. An agent's text must have gone through `text::printable`.
pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{text}").map_err(Unwritten)?)
}

/// Prints one JSON object on a line.
pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value).into_diagnostic()?)
}

/// Prints a line on stderr, if that can be done.
pub fn remark(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{text}");
}

/// Reports an error. A reader that has gone away, such as `head`, needs no message.
pub fn failure(report: &Report) -> Exit {
    if report
        .downcast_ref::<Unwritten>()
        .is_none_or(|Unwritten(error)| error.kind() != io::ErrorKind::BrokenPipe)
    {
        remark(format_args!("{report:?}"));
    }
    Exit::Undetermined
}
