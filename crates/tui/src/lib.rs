//! The operator's console of the Portcullis gate.
//!
//! Only [`source`] touches the home, and only the event loop touches the terminal. Between them,
//! [`State::update`] turns an [`Input`] into [`Command`]s and [`draw`] turns a state into a screen;
//! neither does any I/O. What crosses over is the plain data of [`model`].
//!
//! The [`sheet`]s that fill the console's lower pane are also what the command line prints.

mod filter;
pub mod model;
pub mod sheet;
pub mod source;
mod state;
mod terminal;
mod theme;
mod view;
pub mod words;

use std::path::PathBuf;

pub use filter::Filter;
use portcullis_gate::{Desk, GateError, Signer};
pub use state::{Command, Input, State};
pub use view::draw;

/// What a console shows, and on whose behalf it acts.
pub struct Console {
    /// The home.
    pub desk: Desk,
    /// The key that signs the operator's answers.
    pub signer: Signer,
    /// Policies to watch, beside those that the home has seen in use.
    pub policies: Vec<PathBuf>,
    /// The `portcullis` executable, which is run in the background to check claims and reloads.
    pub prover: Option<PathBuf>,
}

/// Why the console could not run.
#[derive(Debug, thiserror::Error)]
pub enum ConsoleError {
    /// Its input or output is a file or a pipe.
    #[error(
        "the console needs a terminal; in a script, use `portcullis holds` and `portcullis log`"
    )]
    NoTerminal,
    /// The terminal could not be read or written.
    #[error("the terminal failed: {0}")]
    Terminal(#[from] std::io::Error),
    /// The home could not be opened.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// The remote gate could not be asked.
    #[error(transparent)]
    Remote(#[from] portcullis_remote::RemoteError),
    /// The thread that reads the home ended, so the screen would no longer be true.
    #[error("the console lost its view of the home")]
    SourceEnded,
}

impl Console {
    /// A console that answers as the home's first operator, and runs no prover.
    pub fn new(desk: Desk) -> Result<Self, GateError> {
        Ok(Self {
            signer: desk.signer(None)?,
            desk,
            policies: Vec::new(),
            prover: None,
        })
    }

    /// Takes over the terminal until the operator quits, and restores it however that ends.
    pub fn run(self) -> Result<(), ConsoleError> {
        terminal::run(self)
    }
}

impl source::Remote {
    /// Runs the console, like [`Console::run`], for the operator whose key the client has.
    pub fn run(self) -> Result<(), ConsoleError> {
        terminal::run_remote(self)
    }
}
