//! One run of the merge gate, from two revisions to a receipt.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use portcullis_gate::{Decision, Gate, Home, Notice, Proposal};
use portcullis_gate_core::{Call, Digest};
use portcullis_receipt::Event;
use portcullis_receipt::event::{HoldId, Status};
use portcullis_receipt::merge::{Pass, Review, ReviewStatus};
use serde::Serialize;
use serde_json::json;

use crate::answer::Finding;
use crate::assess::Assessment;
use crate::change::Change;
use crate::error::{MergeError, Result};
use crate::gather::Gatherer;
use crate::git::Repository;
use crate::github::{PullRequest, Thread};
use crate::guard::filed;
use crate::ledger::{self, ROOT};
use crate::material::{Documents, Material, VERSION};
use crate::process::Interrupt;
use crate::settings::Choices;

/// Which change to review, and how.
#[derive(Clone, Debug)]
pub struct Request {
    /// Where the commits are.
    pub repository: Repository,
    /// The revision to merge into.
    pub base: String,
    /// The revision to review.
    pub head: String,
    /// The reviewers and the policy.
    pub choices: Choices,
    /// Who proposes the merge.
    pub agent: String,
    /// The pull request whose threads and reviews count too.
    pub pull_request: Option<PullRequest>,
    /// How long to wait for review bots.
    pub bot_wait: Duration,
    /// How long to wait for an operator, if the policy holds the merge.
    pub hold_wait: Duration,
    /// Ends the run early.
    pub interrupt: Interrupt,
}

/// How a review ended. Texts that came from a reviewer or from GitHub are not escaped.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Whether the head may be merged.
    pub status: ReviewStatus,
    /// Why.
    pub reasons: Vec<String>,
    /// The base commit, if it was found.
    pub base: Option<String>,
    /// The head commit, if it was found.
    pub head: Option<String>,
    /// The fix requests, worst first.
    pub findings: Vec<Finding>,
    /// The pull request's unresolved threads.
    pub threads: Vec<Thread>,
    /// The hold that waits for an operator.
    pub hold: Option<HoldId>,
    /// The last words of a program that failed, or of an operator.
    pub detail: Option<String>,
    /// The id of the run's receipt.
    pub receipt: Digest,
}

/// Reviews a change and leaves a receipt. It fails only if that receipt cannot be stored.
/// `on_hold` is told of a hold before the review starts to wait for it.
pub fn review(home: &Home, request: &Request, on_hold: &mut dyn FnMut(&str)) -> Result<Report> {
    let mut progress = Progress::default();
    progress.material.version = VERSION;
    if let Err(error) = progress.advance(home, request, on_hold) {
        progress.material.halt = Some(error.to_string());
        progress.detail = error.detail().map(str::to_owned);
    }
    let gate = match progress.gate.take() {
        Some(gate) => gate,
        None => ledger::open_for_records(home)?,
    };
    let cited = progress.notice.receipt;
    let decision = cited.map(|it| ledger::decision(home, it.seq, Some(it.id)));
    let decision = decision.transpose()?;
    let assessment = Assessment::of(&progress.material, &progress.documents);
    let (status, reasons) = assessment.conclude(decision.as_ref());
    let review = progress.account(status, &reasons);
    let receipt = gate.record(
        Event::MergeReview(Box::new(review)),
        progress.documents.pack(),
    )?;
    if let (ReviewStatus::MergeReady, Some(head)) = (status, &progress.head) {
        filed::file(&request.repository, head, &receipt)?;
    }
    Ok(Report {
        status,
        reasons,
        base: progress.base,
        head: progress.head,
        findings: assessment.findings,
        threads: progress.material.into_threads(),
        hold: progress
            .notice
            .hold
            .filter(|_| status == ReviewStatus::Held),
        detail: progress.detail,
        receipt: receipt.id(),
    })
}

/// How far a run has got.
#[derive(Default)]
struct Progress {
    base: Option<String>,
    head: Option<String>,
    reviewer: Option<Digest>,
    gate: Option<Gate>,
    material: Material,
    documents: Documents,
    /// What the gate decided, if it was asked.
    notice: Notice,
    detail: Option<String>,
}

impl Progress {
    fn advance(
        &mut self,
        home: &Home,
        request: &Request,
        on_hold: &mut dyn FnMut(&str),
    ) -> Result<()> {
        let repository = &request.repository;
        let base = self.base.insert(repository.commit(&request.base)?).clone();
        let head = self.head.insert(repository.commit(&request.head)?).clone();
        let settings = request.choices.settings(repository, &base)?;
        let reviewer = self.documents.add(settings.describe());
        self.reviewer = Some(reviewer);
        let (policy, _) = request.choices.policy(repository, &base)?;
        let gate = self.gate.insert(ledger::open(home, policy)?);
        let mut gatherer = Gatherer {
            request,
            settings: &settings,
            material: &mut self.material,
            documents: &mut self.documents,
            detail: &mut self.detail,
        };
        let change = gatherer.gather(&base, &head)?;
        filed::withdraw(repository, &head)?;
        if !Assessment::of(gatherer.material, gatherer.documents).is_clean() {
            return Ok(());
        }

        let mut decision = gate.decide(Proposal::new(call(&change, request, reviewer)));
        let mut looked = Ok(());
        if let Decision::Hold(held) = &decision
            && !request.hold_wait.is_zero()
        {
            on_hold(&held.id);
            decision = wait(gate, decision, request);
            // An operator may take hours, in which a thread may have been opened.
            looked = gatherer.look_at_pull_request(&head);
        }
        self.notice = decision.notice().clone();
        self.detail = Some(self.notice.notes.join("\n")).filter(|notes| !notes.is_empty());
        if let Decision::Allow(permit) = decision {
            gate.finish(permit.release().ticket, Status::Ok);
        }
        match self.notice.receipt {
            Some(_) => looked,
            None => Err(MergeError::Store(self.notice.reason.clone())),
        }
    }

    fn account(&mut self, status: ReviewStatus, grounds: &[String]) -> Review {
        let material = &self.material;
        let passes = material.runs.iter().map(|run| Pass {
            prompt: run.prompt,
            output: run.output,
        });
        Review {
            status,
            grounds: grounds.into(),
            base: self.base.clone(),
            head: self.head.clone(),
            reviewer: self.reviewer,
            diff: material.plan.as_ref().map(|plan| plan.diff),
            passes: passes.collect(),
            policy: self.notice.policy,
            decision: self.notice.receipt.map(|cited| cited.seq),
            material: self.documents.add(json!(material).to_string()),
        }
    }
}

/// It holds nothing that varies between two reviews of one change, so an approval covers both.
fn call(change: &Change, request: &Request, reviewer: Digest) -> Call {
    let paths: Vec<_> = change.entries.iter().map(|entry| entry.name()).collect();
    let arguments = json!({
        "base": change.base,
        "head": change.head,
        "paths": paths,
        "binary_paths": change.binary_paths,
        "commits": change.commits,
        "diff": change.diff,
        "reviewer": reviewer,
    });
    Call {
        agent: request.agent.clone(),
        cwd: Some(ROOT.into()),
        ..Call::method("merge", arguments)
    }
}

fn wait(gate: &Gate, mut decision: Decision, request: &Request) -> Decision {
    let started = Instant::now();
    while started.elapsed() < request.hold_wait && !request.interrupt.load(Ordering::Relaxed) {
        let Decision::Hold(held) = decision else {
            break;
        };
        decision = gate.wait(held, Duration::from_millis(100));
    }
    decision
}
