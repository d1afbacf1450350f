//! A gate in this process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use portcullis_gate::{
    Decision, Definition, Gate, GateOptions, Home, PolicyFile, Presented, Proposal, Speaker,
};
use portcullis_gate_core::Call;
use portcullis_schema::Catalogue;
use pyo3::prelude::*;

use crate::answer::Answer;
use crate::{Proposed, invalid};

/// A gate with its policy and home.
#[pyclass(frozen, weakref, module = "portcullis._native")]
pub struct Local {
    gate: Arc<Gate>,
    agent: String,
    catalogue: Option<Catalogue>,
}

#[pymethods]
impl Local {
    #[new]
    fn new(
        py: Python<'_>,
        policy: PathBuf,
        home: Option<PathBuf>,
        agent: Option<String>,
        project: Option<PathBuf>,
        capability: Option<PathBuf>,
        tools: Option<PathBuf>,
    ) -> PyResult<Self> {
        py.detach(|| {
            let catalogue = tools.as_deref().map(catalogue).transpose()?;
            let home = home.map_or_else(Home::from_environment, Home::at);
            let options = GateOptions {
                project,
                capability: capability.as_deref().map(Presented::from_file),
                ..GateOptions::new("python")
            };
            let gate = home.and_then(|home| Gate::open(home, PolicyFile::open(policy), options));
            Ok(Self {
                gate: Arc::new(gate.map_err(invalid)?),
                agent: agent.unwrap_or_else(|| Call::LOCAL_AGENT.into()),
                catalogue,
            })
        })
    }

    fn decide(&self, py: Python<'_>, proposed: Proposed) -> Answer {
        py.detach(|| {
            let (mut call, flaw) = proposed.read();
            call.agent.clone_from(&self.agent);
            let decision = match flaw {
                Some(flaw) => Decision::Deny(self.gate.refuse(call, &flaw)),
                None => self.gate.decide(Proposal {
                    definition: Definition::of(&call, self.catalogue.as_ref()),
                    ..Proposal::new(call)
                }),
            };
            Answer::local(Arc::clone(&self.gate), decision)
        })
    }

    fn note_prompt(&self, py: Python<'_>, text: &str, session: Option<&str>) -> PyResult<()> {
        let speaker = Speaker {
            agent: &self.agent,
            session,
            capability: None,
        };
        py.detach(|| self.gate.note_prompt(speaker, text))
            .map_err(invalid)
    }

    /// Returns once every outcome is on disk.
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.gate.flush()).map_err(invalid)
    }
}

fn catalogue(path: &Path) -> PyResult<Catalogue> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
    text.and_then(|text| Catalogue::parse(&text).map_err(|error| error.to_string()))
        .map_err(|cause| invalid(format!("{}: {cause}", path.display())))
}
