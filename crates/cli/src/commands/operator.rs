//! `operator`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::{Desk, GateError, Signer};
use portcullis_gate_core::hold::Operator;
use portcullis_gate_core::text::printable;

use super::holds::refusal;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key for an operator, and print its line for a policy's `[operators]`
    Add {
        /// What the operator is called
        name: String,
        /// Write the key to this new file instead of the home. It counts once a policy lists it
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// List the operators whose keys are in the home
    List,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let operators = match self {
            Self::Add {
                name,
                out: Some(path),
            } => {
                let key = Signer::create(&path).into_diagnostic()?.public();
                vec![Operator { name, key }]
            }
            Self::Add { name, out: None } => {
                let desk = global.desk()?;
                if desk.signer(Some(&name)).is_ok() {
                    return refusal(GateError::Invalid(format!("`{name}` has a key already")));
                }
                vec![add_to_home(&desk, &name)?]
            }
            Self::List => global.desk()?.home().operators().into_diagnostic()?,
        };
        for operator in &operators {
            if global.json {
                output::json(operator)?;
            } else {
                output::line(format_args!(
                    "{:?} = \"{}\"",
                    printable(&operator.name),
                    operator.key
                ))?;
            }
        }
        Ok(Exit::Yes)
    }
}

/// Makes an operator's key in the home, and says so if other gates need a copy.
pub fn add_to_home(desk: &Desk, name: &str) -> Result<Operator> {
    let operator = desk.add_operator(name).into_diagnostic()?;
    if desk.store().logs().is_ok_and(|logs| logs.len() > 1) {
        output::remark(format_args!(
            "Copy keys/operators/{name}.key from this home to every other gate's. \
             Until then, `{name}` cannot answer there, or answer the holds that they open."
        ));
    }
    Ok(operator)
}
