//! From the material to a status. This is pure, so a replay gives the same.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::error::Error;

use memchr::memmem;
use portcullis_gate_core::Effect;
use portcullis_receipt::event::Decision;
use portcullis_receipt::merge::ReviewStatus;

use crate::answer::{Answer, Finding, Verdict};
use crate::github::Snapshot;
use crate::material::{Documents, Material, Plan, Run};
use crate::process::Ending;

/// What stands against a merge, leaving the policy aside.
#[derive(Debug, Default)]
pub(crate) struct Assessment {
    objections: Vec<(ReviewStatus, String)>,
    pub findings: Vec<Finding>,
    /// The skeletons of the diff and the log, once an answer needs them.
    change: Vec<Vec<u8>>,
}

impl Assessment {
    pub fn of(material: &Material, documents: &Documents) -> Self {
        let mut assessment = Self::default();
        if let Some(halt) = &material.halt {
            assessment.object(ReviewStatus::Indeterminate, halt.clone());
        }
        if let Some(pull_request) = &material.pull_request {
            assessment.weigh_pull_request(pull_request);
        }
        if let Some(plan) = &material.plan {
            for run in &material.runs {
                if let Err(fault) = assessment.weigh_run(run, plan, material, documents) {
                    let ground = format!("{}: {fault}", run.name());
                    assessment.object(ReviewStatus::Indeterminate, ground);
                }
            }
        }
        let planned = material.plan.as_ref().map(|plan| plan.runs);
        let complete = planned == Some(material.runs.len()) && !material.runs.is_empty();
        if assessment.is_clean() && !complete {
            assessment.object(ReviewStatus::Indeterminate, "the review is incomplete");
        }
        let mut seen = HashSet::new();
        assessment.findings.retain(|it| seen.insert(it.clone()));
        assessment.findings.sort_by_key(|it| Reverse(it.severity));
        assessment
    }

    pub fn is_clean(&self) -> bool {
        self.objections.is_empty()
    }

    /// The status and its grounds, given what the gate decided of a clean review.
    pub fn conclude(&self, decision: Option<&Decision>) -> (ReviewStatus, Vec<String>) {
        if let Some(worst) = self.objections.iter().map(|(status, _)| *status).max() {
            let grounds = self.objections.iter().map(|(_, ground)| ground.clone());
            return (worst, grounds.collect());
        }
        let Some(decision) = decision else {
            let ground = "the policy was not asked".to_owned();
            return (ReviewStatus::Indeterminate, vec![ground]);
        };
        let (status, verb) = match (decision.decision, decision.policy) {
            (_, None) => (ReviewStatus::Indeterminate, "cannot judge"),
            (Effect::Allow, Some(_)) => (ReviewStatus::MergeReady, "allows"),
            (Effect::Hold, Some(_)) => (ReviewStatus::Held, "holds"),
            (Effect::Deny, Some(_)) => (ReviewStatus::FindingsRemain, "refuses"),
        };
        let rule = decision.rule.as_ref();
        let who = rule.map_or("the gate".into(), |rule| format!("rule `{rule}`"));
        let ruling = format!("{who} {verb} the merge: {}", decision.reason);
        (status, vec!["every reviewer approves".into(), ruling])
    }

    fn object(&mut self, status: ReviewStatus, ground: impl Into<String>) {
        self.objections.push((status, ground.into()));
    }

    fn weigh_pull_request(&mut self, pull_request: &Snapshot) {
        let open = pull_request.unresolved.len();
        if open > 0 {
            let ground = format!("unresolved review threads: {open}");
            self.object(ReviewStatus::ThreadsUnresolved, ground);
        }
        for login in &pull_request.changes_requested_by {
            let ground = format!("{login} has requested changes");
            self.object(ReviewStatus::ThreadsUnresolved, ground);
        }
        for bot in &pull_request.silent_bots {
            let ground = format!("{bot} has not reviewed this commit yet");
            self.object(ReviewStatus::BotsPending, ground);
        }
    }

    fn weigh_run(
        &mut self,
        run: &Run,
        plan: &Plan,
        material: &Material,
        documents: &Documents,
    ) -> Result<(), Box<dyn Error>> {
        if run.ending != Ending::Exited(0) {
            return Err(format!("it {}", run.ending).into());
        }
        let mut answer = Answer::parse(documents.get(run.output)?)?;
        if answer.token.as_ref().is_some_and(|it| *it != run.token) {
            return Err("the answer has the token of another review".into());
        }
        for (number, finding) in (1..).zip(&mut answer.findings) {
            finding.file = finding.file.as_ref().map(|file| run.path_of(file).into());
            check_location(finding, material).map_err(|why| format!("finding {number} {why}"))?;
        }
        self.findings.extend_from_slice(&answer.findings);
        match answer.verdict {
            Verdict::Approve => self.check_approval(&answer, plan, documents),
            Verdict::Fix if answer.findings.iter().all(|it| it.file.is_none()) => {
                Err("it asks for a fix, but no finding names a file".into())
            }
            Verdict::Fix => {
                let ground = format!("{}: it asks for fixes", run.name());
                self.object(ReviewStatus::FindingsRemain, ground);
                Ok(())
            }
        }
    }

    fn check_approval(
        &mut self,
        answer: &Answer,
        plan: &Plan,
        documents: &Documents,
    ) -> Result<(), Box<dyn Error>> {
        if let Some(worst) = answer.findings.iter().map(|it| it.severity).max()
            && worst >= plan.threshold
        {
            return Err(format!("it approves, yet has a {} finding", worst.name()).into());
        }
        if answer.token.is_some() {
            return Ok(());
        }
        // Without its token, an approval counts only if the change offers none to repeat.
        if self.change.is_empty() {
            let texts = [documents.get(plan.diff)?, documents.get(plan.log)?];
            self.change = texts.map(skeleton).into();
        }
        let statement = skeleton(answer.statement.as_bytes());
        let is_offered = |words| {
            self.change
                .iter()
                .any(|it| memmem::find(it, words).is_some())
        };
        if is_offered(b"verdictapprove".as_slice()) || is_offered(&statement) {
            let why = "the change itself contains an approval, and the answer lacks the `review` \
                       token that would show it to be the reviewer's own";
            return Err(why.into());
        }
        Ok(())
    }
}

fn check_location(finding: &Finding, material: &Material) -> Result<(), &'static str> {
    let Some(file) = &finding.file else {
        return Ok(());
    };
    let Some(&Some(length)) = material.lines.get(file) else {
        return Err("is in a file that does not exist");
    };
    let mut lines = finding.line.iter().chain(&finding.line_end);
    if lines.clone().is_sorted() && lines.all(|line| (1..=length.max(1)).contains(line)) {
        Ok(())
    } else {
        Err("is on a line that does not exist")
    }
}

/// Letters and digits alone, so that quoting, spacing and diff markers make no difference.
fn skeleton(text: &[u8]) -> Vec<u8> {
    let kept = text.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(u8::to_ascii_lowercase).collect()
}
