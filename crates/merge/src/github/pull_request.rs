//! What stands in the way of a pull request.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{GitHub, PAGE, problem};
use crate::error::{MergeError, Result};

/// Which pull request.
#[derive(Clone, Debug)]
pub struct PullRequest {
    /// `owner/name`; if absent, the one that `gh` finds.
    pub repository: Option<String>,
    /// Its number.
    pub number: u32,
}

/// An unresolved review thread. Its texts are a stranger's, and are not escaped.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Thread {
    /// What to name when replying or resolving.
    pub id: String,
    /// The file.
    pub file: String,
    /// The line, unless the thread is outdated or about the whole file.
    pub line: Option<u64>,
    /// Who opened it.
    pub author: String,
    /// Its first comment.
    pub body: String,
}

/// A pull request at one moment.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Snapshot {
    pub repository: String,
    pub number: u32,
    pub unresolved: Vec<Thread>,
    /// Who has asked for changes and not approved since.
    pub changes_requested_by: BTreeSet<String>,
    /// The awaited bots that have not spoken about the head.
    pub silent_bots: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    head_ref_oid: String,
    state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    path: String,
    line: Option<u64>,
    comments: Comments,
}

#[derive(Deserialize)]
struct Comments {
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    author: Option<Actor>,
    body: String,
}

#[derive(Deserialize)]
struct Review {
    author: Option<Actor>,
    state: ReviewState,
    commit: Option<Commit>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum ReviewState {
    Pending,
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
}

#[derive(Deserialize)]
struct Actor {
    login: String,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

/// GitHub's name for any deleted account.
const GHOST: &str = "ghost";

impl GitHub<'_> {
    /// The pull request's unresolved threads, outdated ones included.
    pub fn unresolved_threads(&self, pull_request: &PullRequest) -> Result<Vec<Thread>> {
        self.threads(&self.locate(pull_request)?.1)
    }

    pub(crate) fn snapshot(
        &self,
        pull_request: &PullRequest,
        head: &str,
        bots: &[String],
    ) -> Result<Snapshot> {
        let (repository, at) = self.locate(pull_request)?;
        let fields = "author { login } state commit { oid }";
        let reviews: Vec<Review> = self.list(&at, "reviews", fields)?;
        let comments: Vec<Comment> = match bots {
            [] => Vec::new(),
            _ => self.list(&at, "comments", "author { login } body")?,
        };
        // Read after the reviews, so that a bot counted as done has its threads counted too.
        let unresolved = self.threads(&at)?;
        let query = pull_request_query("", "headRefOid state");
        let summary: Summary = self.query(&query, &at, "/repository/pullRequest")?;
        if summary.head_ref_oid != head {
            return Err(problem("the pull request's head is another commit"));
        }
        if summary.state != "OPEN" {
            return Err(problem("the pull request is not open"));
        }
        let silent = |bot: &&String| !has_spoken(bot, head, &reviews, &comments);
        Ok(Snapshot {
            repository,
            number: pull_request.number,
            unresolved,
            changes_requested_by: objectors(&reviews),
            silent_bots: bots.iter().filter(silent).cloned().collect(),
        })
    }

    fn threads(&self, at: &Value) -> Result<Vec<Thread>> {
        let fields =
            "id isResolved path line comments(first: 1) { nodes { author { login } body } }";
        let nodes: Vec<ThreadNode> = self.list(at, "reviewThreads", fields)?;
        let open = nodes.into_iter().filter(|node| !node.is_resolved);
        let threads = open.map(|node| {
            let first = node.comments.nodes.into_iter().next();
            let (author, body) = first.map(|first| (first.author, first.body)).unzip();
            Thread {
                id: node.id,
                file: node.path,
                line: node.line,
                author: login(author.flatten().as_ref()).into(),
                body: body.unwrap_or_default(),
            }
        });
        Ok(threads.collect())
    }

    /// One connection to a query, so that each is paged by its own cursor.
    fn list<T: DeserializeOwned>(&self, at: &Value, name: &str, fields: &str) -> Result<Vec<T>> {
        let list = format!("{name}(first: 100, after: $after) {{ {PAGE} nodes {{ {fields} }} }}");
        let query = pull_request_query(", $after: String", &list);
        self.all(&query, at, &format!("/repository/pullRequest/{name}"))
    }

    /// The repository's full name, and the variables that select the pull request.
    fn locate(&self, pull_request: &PullRequest) -> Result<(String, Value)> {
        let full_name = match &pull_request.repository {
            Some(name) => name.clone(),
            None => {
                let found = self.gh(&["repo", "view", "--json", "nameWithOwner"], b"")?;
                let name = found.get("nameWithOwner").and_then(Value::as_str);
                name.unwrap_or_default().into()
            }
        };
        let (owner, name) = full_name.split_once('/').ok_or_else(|| {
            MergeError::Configuration("name the GitHub repository as `--repo OWNER/NAME`".into())
        })?;
        let at = json!({"owner": owner, "name": name, "number": pull_request.number});
        Ok((full_name, at))
    }
}

fn pull_request_query(more_variables: &str, fields: &str) -> String {
    format!(
        "query($owner: String!, $name: String!, $number: Int!{more_variables}) {{ \
         repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
    )
}

/// Reviews come oldest first. A later comment does not withdraw a request for changes.
fn objectors(reviews: &[Review]) -> BTreeSet<String> {
    let mut objectors = BTreeSet::new();
    for review in reviews {
        match (review.state, &review.author) {
            (ReviewState::ChangesRequested, author) => {
                objectors.insert(login(author.as_ref()).to_owned());
            }
            (ReviewState::Approved | ReviewState::Dismissed, Some(author)) => {
                objectors.remove(&author.login);
            }
            (ReviewState::Approved | ReviewState::Dismissed, None)
            | (ReviewState::Pending | ReviewState::Commented, _) => {}
        }
    }
    objectors
}

/// Whether the bot has reviewed this commit, or left a comment that names it.
fn has_spoken(bot: &str, head: &str, reviews: &[Review], comments: &[Comment]) -> bool {
    // GraphQL gives an app's login without the suffix that the web pages show.
    let bot = bot.trim_end_matches("[bot]");
    let is_bot = |author: &Option<Actor>| login(author.as_ref()).eq_ignore_ascii_case(bot);
    let short = head.get(..7).unwrap_or(head);
    let reviewed = reviews.iter().any(|review| {
        is_bot(&review.author)
            && review.state != ReviewState::Pending
            && review.commit.as_ref().is_some_and(|at| at.oid == head)
    });
    let mut said = comments.iter().filter(|comment| is_bot(&comment.author));
    reviewed || said.any(|comment| comment.body.contains(short))
}

fn login(author: Option<&Actor>) -> &str {
    author.map_or(GHOST, |author| &author.login)
}
