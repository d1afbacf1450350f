//! Showing that a regression test depends on its fix: it fails before, passes with the fix, and
//! fails again with the fix reverted.

mod outcome;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use portcullis_gate::Home;
use portcullis_gate_core::Digest;
use portcullis_receipt::Event;
use portcullis_receipt::merge::{FixProof, ProofStatus, Stage, TestRun};
use serde_json::json;

use crate::change::require_descent;
use crate::error::{MergeError, Result};
use crate::git::{Entry, Repository};
use crate::ledger;
use crate::material::{Documents, VERSION};
use crate::process::{self, Ending, Interrupt};
use crate::scratch::Source;
use crate::settings::globs;

/// The files that count as tests, unless others are named.
const TEST_FILES: [&str; 4] = [
    "**/{test,tests,spec,specs,__tests__}/**",
    "**/{fixtures,__fixtures__,testdata,snapshots,__snapshots__,golden}/**",
    "**/{test_*,conftest.py,tests.rs}",
    "**/*{_test.*,_tests.*,_spec.*,.test.*,.spec.*,.snap,.golden}",
];

/// Which fix to prove, and by which test.
#[derive(Clone, Debug)]
pub struct FixRequest {
    /// Where the commits are.
    pub repository: Repository,
    /// The revision with the fix and its test.
    pub fix: String,
    /// The revision before it; if absent, its only parent.
    pub base: Option<String>,
    /// The test's name, as its runner prints it.
    pub test: String,
    /// Globs for the files that belong to the test; if empty, the usual ones.
    pub test_files: Vec<String>,
    /// What runs the test.
    pub command: Vec<String>,
    /// How long one run may take.
    pub timeout: Duration,
    /// Ends the attempt early.
    pub interrupt: Interrupt,
}

/// How an attempt ended.
#[derive(Clone, Debug)]
pub struct FixReport {
    /// What its receipt says.
    pub proof: FixProof,
    /// That receipt's id.
    pub receipt: Digest,
    /// The last words of the program that went wrong. They are not escaped.
    pub detail: Option<String>,
}

/// Makes the three runs, stopping at the first that goes wrong, and leaves a receipt.
pub fn prove_fix(home: &Home, request: &FixRequest) -> Result<FixReport> {
    let gate = ledger::open_for_records(home)?;
    let mut attempt = Attempt {
        request,
        proof: FixProof {
            status: ProofStatus::Indeterminate,
            grounds: Vec::new(),
            base: None,
            fix: None,
            test: request.test.clone(),
            plan: None,
            runs: Vec::new(),
        },
        documents: Documents::default(),
        detail: None,
    };
    let (status, ground) = attempt.run_all().unwrap_or_else(|error| {
        attempt.detail = error.detail().map(str::to_owned);
        (ProofStatus::Indeterminate, error.to_string())
    });
    let proof = FixProof {
        status,
        grounds: vec![ground],
        ..attempt.proof
    };
    let event = Event::FixProof(Box::new(proof.clone()));
    let receipt = gate.record(event, attempt.documents.pack())?.id();
    Ok(FixReport {
        proof,
        receipt,
        detail: attempt.detail,
    })
}

struct Attempt<'a> {
    request: &'a FixRequest,
    proof: FixProof,
    documents: Documents,
    detail: Option<String>,
}

impl Attempt<'_> {
    fn run_all(&mut self) -> Result<(ProofStatus, String)> {
        let request = self.request;
        let reader = outcome::Reader::new(&request.test).ok();
        let reader = reader.filter(|_| !request.test.trim().is_empty());
        let reader = reader.ok_or_else(|| refusal("the test's name is blank or too long"))?;
        let (base, fix) = self.commits()?;
        let (new_tests, old_code) = self.divide(&base, &fix)?;
        let source = Source::of(&request.repository, &base, &fix)?;
        for (stage, commit, replaced, when) in [
            (Stage::Before, &base, &new_tests[..], "before the fix"),
            (Stage::Fixed, &fix, &[], "with the fix"),
            (Stage::Reverted, &fix, &old_code, "with the fix reverted"),
        ] {
            let checkout = source.checkout(commit, replaced)?;
            let command = process::in_checkout(&request.command, checkout.git.folder())?;
            let finished = process::run(command, b"", request.timeout, &request.interrupt)?;
            let output = [finished.stdout, finished.stderr].join(&b'\n');
            let passed = reader.passed(&output);
            let last_lines = process::last_lines(&output);
            let exit = finished.ending.exit_code();
            self.proof.runs.push(TestRun {
                stage,
                exit,
                passed,
                output: self.documents.add(output),
            });
            if let Some((status, fault)) = fault(stage == Stage::Fixed, &finished.ending, passed) {
                self.detail = Some(last_lines).filter(|lines| !lines.is_empty());
                return Ok((status, format!("{when}, {fault}")));
            }
        }
        let ground = "the test fails before the fix, passes with it and fails with it reverted";
        Ok((ProofStatus::Proven, ground.into()))
    }

    fn commits(&mut self) -> Result<(String, String)> {
        let git = &self.request.repository;
        let fix = git.commit(&self.request.fix)?;
        self.proof.fix = Some(fix.clone());
        let base = match &self.request.base {
            Some(base) => git.commit(base)?,
            None => git.line(&["rev-parse", &format!("{fix}^@")])?,
        };
        if base.lines().count() != 1 {
            return Err(refusal("the fix has no single parent: give `--base`"));
        }
        self.proof.base = Some(base.clone());
        require_descent(git, &base, &fix)?;
        Ok((base, fix))
    }

    /// The changed test files as the fix has them, and the other changed files as the base does.
    fn divide(&mut self, base: &str, fix: &str) -> Result<(Vec<Entry>, Vec<Entry>)> {
        let request = self.request;
        let test_files = match request.test_files.as_slice() {
            [] => globs(&TEST_FILES)?,
            named => globs(named)?,
        };
        let mut tests = request.repository.changes(fix, base)?;
        tests.retain(|entry| test_files.is_match(entry.name()));
        let mut code = request.repository.changes(base, fix)?;
        code.retain(|entry| !test_files.is_match(entry.name()));
        let names = |entries: &[Entry]| entries.iter().map(Entry::name).collect::<Vec<_>>();
        let plan = json!({
            "version": VERSION,
            "command": request.command,
            "test_files": names(&tests),
            "fix_files": names(&code),
        });
        self.proof.plan = Some(self.documents.add(plan.to_string()));
        if code.is_empty() {
            return Err(refusal("only test files change, so there is no fix"));
        }
        let code_paths: BTreeSet<_> = code.iter().map(Entry::path).collect();
        let test_paths: BTreeSet<_> = tests.iter().map(Entry::path).collect();
        if lies_under(&code_paths, &test_paths) || lies_under(&test_paths, &code_paths) {
            return Err(refusal(
                "one path is a file for the test and a folder for the fix, or the reverse",
            ));
        }
        Ok((tests, code))
    }
}

/// What is wrong with a run, if anything. The runner's word and its exit code must agree.
fn fault(must_pass: bool, ending: &Ending, passed: Option<bool>) -> Option<(ProofStatus, String)> {
    let fault = match (ending, passed) {
        (Ending::CouldNotStart(_), _) => {
            return Some((ProofStatus::Indeterminate, format!("the command {ending}")));
        }
        (Ending::Killed | Ending::TimedOut | Ending::TooMuchOutput, _) => {
            format!("the command {ending}")
        }
        (Ending::Exited(_), None) => "the output does not show that the test ran".into(),
        (Ending::Exited(_), Some(true)) if !must_pass => "the test passed".into(),
        (Ending::Exited(_), Some(false)) if must_pass => "the test failed".into(),
        (Ending::Exited(code), Some(_)) if (*code == 0) == must_pass => return None,
        (Ending::Exited(_), Some(true)) => format!("the test passed, but the command {ending}"),
        (Ending::Exited(_), Some(false)) => format!("the test failed, but the command {ending}"),
    };
    Some((ProofStatus::NotProven, fault))
}

fn lies_under(paths: &BTreeSet<&Path>, others: &BTreeSet<&Path>) -> bool {
    let mut folders = paths.iter().flat_map(|path| path.ancestors());
    folders.any(|folder| others.contains(folder))
}

fn refusal(why: &str) -> MergeError {
    MergeError::Configuration(why.into())
}
