//! A request in front of several servers: it goes to the one that it names, or to all.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use portcullis_gate_core::TOOLS_CALL;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::conversation::{Conversation, Errand, Lane};
use super::directory::{Offer, SEPARATOR, Shelf, only};
use super::intake::{Incoming, Kind};
use super::merge;
use super::streams::Stream;
use super::switchboard::restore_answer;
use crate::message::pages::{self, PATIENCE, Pager};
use crate::message::reply::{self, INTERNAL_ERROR, METHOD_NOT_FOUND};
use crate::message::{Id, Problem, Request, edit, methods};
use crate::sync::lock;

const UNKNOWN_NAME: Problem =
    Problem::Params("no one server offers that name; use a name from the listing");
const UNKNOWN_URI: Problem = Problem::Params("no one server lists that URI, or a template for it");

/// One request of the client's, while it is being routed.
struct Routing<'a> {
    conversation: &'a Conversation,
    stream: &'a Arc<Stream>,
    id: &'a Id,
    json: &'a str,
}

/// A server's answer that is a result, or one that is an error.
type Outcome<T> = Result<T, String>;

impl Conversation {
    pub(super) async fn route(self: Arc<Self>, stream: Arc<Stream>, request: Incoming) {
        let Kind::Request(id, method) = &request.kind else {
            return;
        };
        let routing = Routing {
            conversation: &self,
            stream: &stream,
            id,
            json: &request.json,
        };
        let answer = match routing.run(method).await {
            Ok(Step::Answer(answer)) => answer,
            Ok(Step::Forward(lane, json)) => {
                let errand = Errand {
                    json,
                    mirrored: Some(request.mirrored),
                    collector: None,
                };
                return self.send(lane, &stream, errand);
            }
            Err(problem) => block_in_place(|| self.refuse(&request.json, problem)),
        };
        let error_code = code_of(&answer);
        stream.answer(restore_answer(answer, &stream, id), error_code);
        block_in_place(|| self.abandon(&stream));
    }
}

enum Step<'a> {
    Answer(String),
    Forward(&'a Lane, String),
}

impl<'a> Routing<'a> {
    async fn run(&self, method: &str) -> Result<Step<'a>, Problem> {
        // What is read or rewritten below must have only one reading.
        Request::parse(method, self.json.as_bytes())?;
        if let Some(shelf) = Shelf::listed_by(method) {
            if edit::text(self.json, &["params", "cursor"]).is_some() {
                return Err(Problem::Params(
                    "this listing has one page, and takes no cursor",
                ));
            }
            let listed = self.list(shelf).await;
            let page =
                |items: Vec<_>| merge::listing(self.id, shelf, &items, self.conversation.is_modern);
            return Ok(Step::Answer(listed.map_or_else(|error| error, page)));
        }
        let text = |path: &[&str]| edit::text(self.json, path);
        match method {
            TOOLS_CALL => self.by_name(Shelf::TOOLS, &["params", "name"]).await,
            "prompts/get" => self.by_name(Shelf::PROMPTS, &["params", "name"]).await,
            "completion/complete" => match text(&["params", "ref", "uri"]) {
                Some(uri) => self.by_uri(Shelf::RESOURCES, &uri).await,
                None => {
                    self.by_name(Shelf::PROMPTS, &["params", "ref", "name"])
                        .await
                }
            },
            methods::INITIALIZE | methods::DISCOVER => Ok(Step::Answer(self.greet(method).await)),
            methods::LISTEN => Ok(Step::Answer(self.subscribe().await)),
            "ping" | "logging/setLevel" => {
                let outcomes = self.each(|lane| self.ask(lane, self.json.into())).await;
                let first = keep_results(outcomes).map(|mut results| results.swap_remove(0).1);
                Ok(Step::Answer(first.unwrap_or_else(|error| error)))
            }
            _ if method.starts_with("tasks/") => {
                let task = text(&["params", "taskId"]).unwrap_or_default();
                let lanes = self.conversation.working_lanes();
                let lane = only(lanes.filter(|lane| lane.session.started_task(&task)));
                Ok(Step::Forward(
                    lane.ok_or(Problem::UNKNOWN_TASK)?,
                    self.json.into(),
                ))
            }
            _ => {
                let shelf = if method.starts_with("skills/") {
                    Shelf::SKILLS
                } else {
                    Shelf::RESOURCES
                };
                self.by_uri(shelf, &text(&["params", "uri"]).ok_or(UNKNOWN_URI)?)
                    .await
            }
        }
    }

    async fn by_name(&self, shelf: Shelf, path: &[&str]) -> Result<Step<'a>, Problem> {
        let name = edit::text(self.json, path).ok_or(UNKNOWN_NAME)?;
        let look_up = || lock(&self.conversation.directory).named(shelf, &name);
        if look_up().is_none() {
            drop(self.list(shelf).await);
        }
        // What the policy hides is in no listing. Its server's session says why it is denied.
        let by_prefix = || {
            only(self.conversation.lanes.iter().filter_map(|lane| {
                let own = name.strip_prefix(&lane.server)?.strip_prefix(SEPARATOR)?;
                Some((lane.number, own.to_owned()))
            }))
        };
        let listed = look_up().map(|offer| (offer.lane, offer.name));
        let (lane, own) = listed.or_else(by_prefix).ok_or(UNKNOWN_NAME)?;
        let json = edit::set(self.json, path, &Value::from(own).to_string());
        let step = self.conversation.lanes.get(lane).zip(json);
        step.map(|(lane, json)| Step::Forward(lane, json))
            .ok_or(UNKNOWN_NAME)
    }

    async fn by_uri(&self, shelf: Shelf, uri: &str) -> Result<Step<'a>, Problem> {
        let directory = &self.conversation.directory;
        let serving = || lock(directory).serving(uri);
        // A template must not take a URI from a server whose list has not been read.
        let is_stocked = lock(directory).is_stocked(shelf);
        if !is_stocked || serving().is_empty() {
            drop(tokio::join!(self.list(shelf), self.list(Shelf::TEMPLATES)));
        }
        let lane = only(serving()).and_then(|lane| self.conversation.lanes.get(lane));
        Ok(Step::Forward(lane.ok_or(UNKNOWN_URI)?, self.json.into()))
    }

    async fn greet(&self, method: &str) -> String {
        let outcomes = self.each(|lane| self.ask(lane, self.json.into())).await;
        for (lane, outcome) in &outcomes {
            let Err(error) = outcome else { continue };
            if method == methods::INITIALIZE {
                lane.is_left_out.store(true, Ordering::SeqCst);
            } else if code_of(error) != Some(INTERNAL_ERROR) {
                // One server is a legacy one, so the client must be.
                return error.clone();
            }
        }
        match keep_results(outcomes) {
            Ok(results) => merge::greeting(self.id, method, &results),
            Err(error) => error,
        }
    }

    /// A subscription lasts until every server has ended it.
    async fn subscribe(&self) -> String {
        let lanes = self.conversation.working_lanes();
        let answers = join_all(lanes.map(|lane| self.send(lane, self.json.into()))).await;
        let answer = answers.into_iter().flatten().next();
        answer.unwrap_or_else(|| reply::result(self.id, &json!({ "resultType": "complete" })))
    }

    /// Every server's items, under the names that the client is to use.
    async fn list(&self, shelf: Shelf) -> Outcome<Vec<String>> {
        let (mut offers, mut items) = (Vec::new(), Vec::new());
        for (lane, listed) in keep_results(self.each(|lane| self.pages(lane, shelf)).await)? {
            for item in listed {
                // A server that callers share may list everyone's tasks.
                let is_own =
                    |name: &String| shelf != Shelf::TASKS || lane.session.started_task(name);
                if let Some(name) = edit::text(&item, &[shelf.key]).filter(is_own) {
                    offers.push(Offer {
                        lane: lane.number,
                        server: lane.server.clone(),
                        name,
                    });
                    items.push(item);
                }
            }
        }
        let (names, collisions) = lock(&self.conversation.directory).stock(shelf, &offers);
        collisions
            .iter()
            .for_each(|text| self.conversation.warn(text));
        let rename = |(item, name): (&String, String)| {
            edit::set(item, &[shelf.key], &Value::from(name).to_string())
        };
        Ok(items.iter().zip(names).filter_map(rename).collect())
    }

    async fn pages(&self, lane: &Lane, shelf: Shelf) -> Outcome<Vec<String>> {
        let meta = edit::value(self.json, &["params", "_meta"]);
        let (mut items, mut pager, mut cursor) = (Vec::new(), Pager::default(), None);
        let endless = |_| reply::failure(self.id, "The server's list has pages without end.");
        loop {
            let request =
                reply::request(self.id, shelf.method, &pages::params(meta.as_ref(), cursor));
            let page = self.ask(lane, request).await?;
            let listed = edit::items(&page, &["result", shelf.member]).unwrap_or_default();
            items.extend(listed.into_iter().map(str::to_owned));
            cursor = pager.turn(&page).map_err(endless)?;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    /// Does `work` for all the servers at once. A silent one fails alone.
    async fn each<T, F: Future<Output = Outcome<T>>>(
        &self,
        work: impl Fn(&'a Lane) -> F,
    ) -> Vec<(&'a Lane, Outcome<T>)> {
        let started: Vec<_> = self
            .conversation
            .working_lanes()
            .map(|lane| (lane, work(lane)))
            .collect();
        let silent = |_| {
            Err(reply::failure(
                self.id,
                "The server did not answer in time.",
            ))
        };
        let mut outcomes = Vec::new();
        for (lane, work) in started {
            outcomes
                .push(async move { (lane, timeout(PATIENCE, work).await.unwrap_or_else(silent)) });
        }
        join_all(outcomes).await
    }

    async fn ask(&self, lane: &Lane, json: String) -> Outcome<String> {
        let cancelled = |_| reply::failure(self.id, "The request was cancelled.");
        let answer = self.send(lane, json).await.map_err(cancelled)?;
        match pages::error_of(&answer) {
            Some(_) => Err(answer),
            None => Ok(answer),
        }
    }

    fn send(&self, lane: &Lane, json: String) -> oneshot::Receiver<String> {
        let (collector, answer) = oneshot::channel();
        let errand = Errand {
            json,
            mirrored: None,
            collector: Some(collector),
        };
        self.conversation.send(lane, self.stream, errand);
        answer
    }
}

/// The results, of which there is at least one, else the first error. Failures are reported.
fn keep_results<T>(outcomes: Vec<(&Lane, Outcome<T>)>) -> Outcome<Vec<(&Lane, T)>> {
    let (mut results, mut first_error) = (Vec::new(), None);
    for (lane, outcome) in outcomes {
        match outcome {
            Ok(result) => results.push((lane, result)),
            Err(error) => {
                if let Some(code) = code_of(&error).filter(|code| *code != METHOD_NOT_FOUND) {
                    lane.session
                        .remark(&format!("left out of an answer, after error {code}"));
                }
                first_error.get_or_insert(error);
            }
        }
    }
    if results.is_empty() {
        let none = || reply::failure(&Id::from(0), "No server took part in this session.");
        return Err(first_error.unwrap_or_else(none));
    }
    Ok(results)
}

fn code_of(answer: &str) -> Option<i64> {
    pages::error_of(answer)?.get("code")?.as_i64()
}
