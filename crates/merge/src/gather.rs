//! Running the reviewers and asking GitHub. Nothing is decided here.

use std::collections::BTreeSet;
use std::collections::btree_map;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use crate::answer::Answer;
use crate::change::{self, Change};
use crate::error::{MergeError, Result};
use crate::git::{Entry, Repository};
use crate::github::GitHub;
use crate::instructions;
use crate::material::{Documents, Material, Plan, Run};
use crate::process::{self, Ending};
use crate::prompt::{self, Prompt};
use crate::review::Request;
use crate::scratch::{Scratch, Source};
use crate::settings::{self, Settings};
use crate::stamp::Stamp;

/// The longest pause between two looks at a pull request that waits for a bot.
const BOT_POLL: Duration = Duration::from_secs(15);

/// Fills in the material. What it has gathered before a fault stays there for the receipt.
pub(crate) struct Gatherer<'a> {
    pub request: &'a Request,
    pub settings: &'a Settings,
    pub material: &'a mut Material,
    pub documents: &'a mut Documents,
    /// What a reviewer that gave no usable answer printed.
    pub detail: &'a mut Option<String>,
}

impl Gatherer<'_> {
    pub fn gather(&mut self, base: &str, head: &str) -> Result<Change> {
        let settings = self.settings;
        let source = Source::of(&self.request.repository, base, head)?;
        let scratch = source.scratch()?;
        let git = &scratch.git;
        let change = Change::read(git, base, head)?;
        let (threshold, max_bytes) = (settings.threshold, settings.max_prompt_bytes);
        let prompts = prompt::prompts(&change, settings.stances(), threshold, max_bytes)?;
        self.material.plan = Some(Plan {
            diff: self.documents.add(change.diff.as_str()),
            log: self.documents.add(change::log_text(&change.commits)),
            threshold,
            runs: settings.reviewers.len() * prompts.len(),
        });
        if !self.wait_for_bots(head)? {
            return Ok(change);
        }
        let extra = settings::globs(&settings.from_base)?;
        let held_back = instructions::held_back(git, &change, &settings.reviewers, &extra)?;
        for (number, command) in (1..).zip(&settings.reviewers) {
            // Some reviewers remember by folder, so each pass has its own.
            for pass in prompts.chunk_by(|one, next| one.stance == next.stance) {
                let mut checkouts = Checkouts::new(&source, head, &held_back, pass.len());
                for prompt in pass {
                    let run = self.ask(number, command, prompt, checkouts.pristine()?)?;
                    if !self.keep(run, git, &change)? {
                        return Ok(change);
                    }
                }
            }
        }
        // A review takes minutes, in which a thread may have been opened or a commit pushed.
        self.look_at_pull_request(head)?;
        Ok(change)
    }

    fn ask(
        &mut self,
        reviewer: usize,
        command: &[String],
        prompt: &Prompt,
        folder: &Path,
    ) -> Result<Run> {
        let finished = process::run(
            process::in_checkout(command, folder)?,
            prompt.text.as_bytes(),
            self.settings.timeout,
            &self.request.interrupt,
        )?;
        let said = [&finished.stdout, &finished.stderr].map(|text| process::last_lines(text));
        *self.detail = Some(said.join("\n").trim().to_owned()).filter(|said| !said.is_empty());
        Ok(Run {
            reviewer,
            stance: prompt.stance,
            part: prompt.part,
            token: prompt.token.clone(),
            folder: folder.to_string_lossy().into_owned(),
            prompt: self.documents.add(prompt.text.as_str()),
            output: self.documents.add(finished.stdout),
            ending: finished.ending,
        })
    }

    /// Keeps a run, and looks up the files that it names. False if going on would be a waste.
    fn keep(&mut self, run: Run, git: &Repository, change: &Change) -> Result<bool> {
        let answer = Answer::parse(self.documents.get(run.output)?).ok();
        let answer = answer.filter(|_| run.ending == Ending::Exited(0));
        let findings = answer.iter().flat_map(|answer| &answer.findings);
        let named = findings.filter_map(|finding| finding.file.as_deref());
        let paths: BTreeSet<String> = named.map(|file| run.path_of(file).into()).collect();
        self.material.runs.push(run);
        for path in paths {
            if let btree_map::Entry::Vacant(unknown) = self.material.lines.entry(path) {
                let length = line_count(git, change, unknown.key())?;
                unknown.insert(length);
            }
        }
        if answer.is_some() {
            *self.detail = None;
        }
        Ok(answer.is_some())
    }

    /// False if a bot is still silent when the wait is over.
    fn wait_for_bots(&mut self, head: &str) -> Result<bool> {
        let started = Instant::now();
        loop {
            self.look_at_pull_request(head)?;
            let seen = self.material.pull_request.as_ref();
            if seen.is_none_or(|seen| seen.silent_bots.is_empty()) {
                return Ok(true);
            }
            let waited = started.elapsed();
            let Some(left) = self.request.bot_wait.checked_sub(waited) else {
                return Ok(false);
            };
            let next = Instant::now() + waited.clamp(Duration::from_secs(1), BOT_POLL).min(left);
            while Instant::now() < next && !self.request.interrupt.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_millis(50));
            }
        }
    }

    pub fn look_at_pull_request(&mut self, head: &str) -> Result<()> {
        let github = GitHub {
            repository: &self.request.repository,
            interrupt: &self.request.interrupt,
        };
        match &self.request.pull_request {
            Some(which) => {
                let snapshot = github.snapshot(which, head, &self.settings.bots)?;
                self.material.pull_request = Some(snapshot);
                Ok(())
            }
            None if self.settings.needs_pull_request() => Err(MergeError::Configuration(
                "the merge settings require a pull request: name it with `--pr`".into(),
            )),
            None => Ok(()),
        }
    }
}

/// Gives each part of one pass a checkout of the head, and makes a new one only if it has to.
struct Checkouts<'a> {
    source: &'a Source,
    head: &'a str,
    held_back: &'a [Entry],
    parts: usize,
    last: Option<(Scratch, Option<Stamp>)>,
}

impl<'a> Checkouts<'a> {
    fn new(source: &'a Source, head: &'a str, held_back: &'a [Entry], parts: usize) -> Self {
        Self {
            source,
            head,
            held_back,
            parts,
            last: None,
        }
    }

    /// A checkout in which no earlier run has changed anything.
    fn pristine(&mut self) -> Result<&Path> {
        let last = self.last.take();
        let last = last.filter(|(_, stamp)| stamp.as_ref().is_some_and(Stamp::still_holds));
        let next = match last {
            Some(unchanged) => unchanged,
            None => {
                let checkout = self.source.checkout(self.head, self.held_back)?;
                let stamp = (self.parts > 1).then(|| Stamp::of(checkout.git.folder()));
                (checkout, stamp.flatten())
            }
        };
        Ok(self.last.insert(next).0.git.folder())
    }
}

/// The length of a file in the head or, if the change deletes it, in the base.
fn line_count(git: &Repository, change: &Change, path: &str) -> Result<Option<u64>> {
    let is_plain = |name| !matches!(name, "" | "." | "..");
    if path.len() > 4096 || path.contains('\0') || !path.split('/').all(is_plain) {
        return Ok(None);
    }
    let content = match git.file(&change.head, path)? {
        None => git.file(&change.base, path)?,
        found => found,
    };
    Ok(content.map(|content| content.split_inclusive(|byte| *byte == b'\n').count() as u64))
}
