//! `portcullis-prove` reads one request from stdin and writes one report to stdout. It is a program
//! of its own so that the process that enforces never links Z3.

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let result = if std::env::args_os().len() > 1 || io::stdin().is_terminal() {
        Err("this program is run by `portcullis prove`, `diff` and `policy lint`".into())
    } else {
        run()
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "{error}");
    ExitCode::from(2)
}

#[cfg(z3)]
fn run() -> Result<(), Box<dyn Error>> {
    let request = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let report = portcullis_prover::answer(&request)?;
    Ok(io::stdout().write_all(&serde_json::to_vec(&report)?)?)
}

#[cfg(not(z3))]
fn run() -> Result<(), Box<dyn Error>> {
    Err(portcullis_judge::proof::HOW_TO_GET_THE_PROVER.into())
}
