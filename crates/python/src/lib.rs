//! `portcullis._native`: a gate in this process or elsewhere, behind one interface.
//! `python/portcullis/_native.pyi` gives its types. Nothing here blocks with Python's lock held.

mod answer;
mod local;
mod remote;

use std::fmt::Display;

use portcullis_gate_core::{Call, json};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::answer::Answer;
    #[pymodule_export]
    use crate::local::Local;
    #[pymodule_export]
    use crate::remote::Remote;
}

/// A call as Python hands it over.
#[derive(FromPyObject)]
struct Proposed {
    tool: String,
    /// JSON text. It is absent if the arguments have no JSON form.
    arguments: Option<String>,
    server: Option<String>,
    session: Option<String>,
}

impl Proposed {
    /// The call, and what is wrong with its arguments if they cannot be judged.
    fn read(self) -> (Call, Option<String>) {
        let folder = std::env::current_dir().ok();
        let mut call = Call {
            server: self.server,
            session: self.session,
            cwd: folder.and_then(|folder| folder.into_os_string().into_string().ok()),
            ..Call::tool(self.tool, Default::default())
        };
        let flaw = match self.arguments.map(|text| json::parse(text.as_bytes())) {
            Some(Ok(arguments)) if arguments.is_object() => {
                call.arguments = arguments;
                None
            }
            Some(Ok(_)) => Some("the arguments are not a JSON object".into()),
            Some(Err(error)) => Some(format!("the arguments cannot be read: {error}")),
            None => Some("an argument has no JSON form".into()),
        };
        (call, flaw)
    }
}

fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}
