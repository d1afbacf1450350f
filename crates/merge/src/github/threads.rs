//! Replying to a thread and resolving it, on request only, and safely again after a failure.

use std::fs::File;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{GitHub, PAGE, problem};
use crate::error::{MergeError, Result};

/// What a request really did. What was done already is not repeated.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Replied {
    /// A reply was posted.
    pub replied: bool,
    /// The thread was resolved.
    pub resolved: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    body: String,
    viewer_did_author: bool,
}

const REPLY: &str = "mutation($id: ID!, $body: String!) { addPullRequestReviewThreadReply(\
    input: {pullRequestReviewThreadId: $id, body: $body}) { comment { id } } }";

const RESOLVE: &str =
    "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }";

const IS_RESOLVED: &str =
    "query($id: ID!) { node(id: $id) { ... on PullRequestReviewThread { isResolved } } }";

impl GitHub<'_> {
    /// Posts `reply` unless this account has already, then resolves the thread if asked to.
    pub fn answer(&self, thread: &str, reply: Option<&str>, resolve: bool) -> Result<Replied> {
        let _turn = self.take_turn()?;
        let id = json!({"id": thread});
        let mut done = Replied::default();
        if let Some(body) = reply
            && !self.has_replied(thread, body)?
        {
            let variables = json!({"id": thread, "body": body});
            let posted = "/addPullRequestReviewThreadReply/comment/id";
            self.query::<String>(REPLY, &variables, posted)?;
            done.replied = true;
        }
        if resolve && !self.query::<bool>(IS_RESOLVED, &id, "/node/isResolved")? {
            if !self.query::<bool>(RESOLVE, &id, "/resolveReviewThread/thread/isResolved")? {
                return Err(problem("the thread is still unresolved"));
            }
            done.resolved = true;
        }
        Ok(done)
    }

    fn has_replied(&self, thread: &str, body: &str) -> Result<bool> {
        let query = format!(
            "query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{ \
             comments(first: 100, after: $after) {{ {PAGE} nodes {{ body viewerDidAuthor }} }} }} }} }}"
        );
        let comments: Vec<Comment> = self.all(&query, &json!({"id": thread}), "/node/comments")?;
        let mut own = comments.iter().filter(|comment| comment.viewer_did_author);
        Ok(own.any(|comment| comment.body.split_whitespace().eq(body.split_whitespace())))
    }

    /// Two runs in one clone would each see no reply, and each post one.
    fn take_turn(&self) -> Result<File> {
        let path = self.repository.common_folder()?.join("portcullis-threads");
        File::create(path)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(MergeError::io("lock the repository's threads"))
    }
}
