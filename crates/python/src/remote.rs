//! A gate that runs elsewhere.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use portcullis_remote::wire::Prompt;
use portcullis_remote::{Client, Credentials, Request};
use pyo3::prelude::*;

use crate::answer::Answer;
use crate::{Proposed, invalid};

/// A client of `portcullis serve`.
#[pyclass(frozen, module = "portcullis._native")]
pub struct Remote {
    client: Arc<Client>,
}

#[pymethods]
impl Remote {
    #[new]
    fn new(
        url: &str,
        credentials: &str,
        authority: Option<PathBuf>,
        timeout: f64,
    ) -> PyResult<Self> {
        let timeout = Duration::try_from_secs_f64(timeout).map_err(invalid)?;
        let credentials = Credentials::parse(credentials).map_err(invalid)?;
        let client = Client::new(url, credentials, authority.as_deref()).map_err(invalid)?;
        Ok(Self {
            client: Arc::new(client.with_timeout(timeout)),
        })
    }

    fn note_prompt(&self, py: Python<'_>, text: String, session: Option<String>) -> PyResult<()> {
        py.detach(|| self.client.note_prompt(&Prompt { text, session }))
            .map_err(invalid)
    }

    fn decide(&self, py: Python<'_>, proposed: Proposed) -> PyResult<Answer> {
        py.detach(|| match proposed.read() {
            (_, Some(flaw)) => Err(invalid(flaw)),
            (call, None) => {
                let reply = self.client.decide(Request::of(call));
                Ok(Answer::remote(Arc::clone(&self.client), reply))
            }
        })
    }
}
