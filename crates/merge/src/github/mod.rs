//! A pull request's review threads and reviews, through `gh api graphql`.

mod pull_request;
mod threads;

use std::process::Command;
use std::time::Duration;

use portcullis_gate_core::json;
pub(crate) use pull_request::Snapshot;
pub use pull_request::{PullRequest, Thread};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use threads::Replied;

use crate::error::{MergeError, Result};
use crate::git::Repository;
use crate::process::{self, Ending, Interrupt};

const TIMEOUT: Duration = Duration::from_secs(60);

/// At 100 items a page.
const MAX_PAGES: usize = 100;

/// GitHub, as the `gh` on the path reaches it.
pub struct GitHub<'a> {
    /// Where `gh` runs, and so finds the repository's name.
    pub repository: &'a Repository,
    /// Ends a request early.
    pub interrupt: &'a Interrupt,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    total_count: usize,
    page_info: PageInfo,
    nodes: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

/// What every paged query selects beside its nodes.
const PAGE: &str = "totalCount pageInfo { hasNextPage endCursor }";

impl GitHub<'_> {
    /// Every node of the connection at `pointer`. The query takes its cursor as `$after`.
    fn all<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: &Value,
        pointer: &str,
    ) -> Result<Vec<T>> {
        let mut nodes = Vec::new();
        let mut variables = variables.clone();
        for _ in 0..MAX_PAGES {
            let page: Page<T> = self.query(query, &variables, pointer)?;
            nodes.extend(page.nodes);
            if !page.page_info.has_next_page {
                if nodes.len() != page.total_count {
                    return Err(problem("a list came back incomplete, or changed meanwhile"));
                }
                return Ok(nodes);
            }
            let cursor = page.page_info.end_cursor.map(Value::from);
            let cursor = cursor.filter(|cursor| variables.get("after") != Some(cursor));
            let cursor = cursor.ok_or_else(|| problem("a list does not lead to its next page"))?;
            if let Some(variables) = variables.as_object_mut() {
                variables.insert("after".into(), cursor);
            }
        }
        Err(problem("a list has over 10,000 items"))
    }

    /// The value at `pointer` in the reply's data. A reply with any error is refused whole.
    fn query<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: &Value,
        pointer: &str,
    ) -> Result<T> {
        let request = json!({"query": query, "variables": variables}).to_string();
        let reply = self.gh(&["api", "graphql", "--input", "-"], request.as_bytes())?;
        if let Some(errors) = reply.get("errors") {
            return Err(MergeError::GitHub {
                problem: "the reply has errors",
                said: errors.to_string(),
            });
        }
        let data = reply.get("data").and_then(|data| data.pointer(pointer));
        T::deserialize(data.unwrap_or(&Value::Null)).map_err(|error| MergeError::GitHub {
            problem: "the reply lacks what was asked for",
            said: error.to_string(),
        })
    }

    fn gh(&self, arguments: &[&str], input: &[u8]) -> Result<Value> {
        let mut command = Command::new("gh");
        command
            .args(arguments)
            .current_dir(self.repository.folder());
        // Either would put colour codes into the JSON.
        command.env_remove("CLICOLOR_FORCE");
        command.env_remove("GH_FORCE_TTY");
        let finished = process::run(command, input, TIMEOUT, self.interrupt)?;
        if finished.ending != Ending::Exited(0) {
            let said = process::last_lines(&finished.stderr);
            return Err(MergeError::GitHub {
                problem: "the request through `gh` failed",
                said: format!("gh {}\n{said}", finished.ending),
            });
        }
        json::parse(&finished.stdout).map_err(|_| problem("the reply is not JSON"))
    }
}

fn problem(problem: &'static str) -> MergeError {
    MergeError::GitHub {
        problem,
        said: String::new(),
    }
}
