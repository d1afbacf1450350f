//! A repository whose `topic` branch is one commit ahead of `main`, and a home for the gate.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use portcullis_gate::{Desk, Home};
use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::PublicKey;
use portcullis_merge::{Choices, Report, Repository, Request, replay, review};
use portcullis_receipt::merge::ReviewStatus;
use tempfile::TempDir;

pub const APPROVE: &str = r#"{"verdict":"approve","findings":[]}"#;

pub const HOLD_SECRETS: &str = r#"version = 1
[[rule]]
id = "clean"
effect = "allow"
method = "merge"
[[rule]]
id = "secrets"
effect = "hold"
method = "merge"
args.paths = { some = { glob = ["./secrets/**"] } }
"#;

pub struct Project {
    pub home: Home,
    pub folder: PathBuf,
    pub outside: PathBuf,
    _root: TempDir,
}

impl Project {
    pub fn new() -> Self {
        Self::with_base(|_| {})
    }

    /// `prepare` adds files to the base.
    pub fn with_base(prepare: impl FnOnce(&Self)) -> Self {
        let root = TempDir::new().unwrap();
        let outside = root.path().canonicalize().unwrap();
        let project = Self {
            home: Home::at(outside.join("home")).unwrap(),
            folder: outside.join("work"),
            outside,
            _root: root,
        };
        project.write("app.py", "a = 1\nb = 2\n");
        project.git("init -q -b main");
        prepare(&project);
        project.commit();
        project.git("switch -q -c topic");
        project.change("app.py", "a = 1\nb = 3\n");
        project
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.folder.join(path)).unwrap();
    }

    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m work");
    }

    pub fn change(&self, path: &str, content: impl AsRef<[u8]>) {
        self.write(path, content);
        self.commit();
    }

    pub fn git(&self, arguments: &str) -> String {
        let output = Command::new("git")
            .args([
                "-c",
                "user.name=agent",
                "-c",
                "user.email=agent@example.com",
            ])
            .args(arguments.split(' '))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub fn file_outside(&self, name: &str, content: &str) -> Option<PathBuf> {
        fs::write(self.outside.join(name), content).unwrap();
        Some(self.outside.join(name))
    }

    pub fn repository(&self) -> Repository {
        Repository::at(&self.folder)
    }

    pub fn key(&self) -> PublicKey {
        let desk = Desk::open(self.home.clone()).unwrap();
        desk.store().log_keys(0).unwrap()[0].1.receipt
    }

    pub fn receipt_line(&self, id: Digest) -> String {
        let desk = Desk::open(self.home.clone()).unwrap();
        let seq = desk.store().find_receipt(&id.short()).unwrap().unwrap();
        String::from_utf8(desk.store().receipt(seq).unwrap().unwrap().to_line()).unwrap()
    }

    pub fn request(&self, choices: Choices) -> Request {
        Request {
            repository: self.repository(),
            base: "main".into(),
            head: "HEAD".into(),
            choices,
            agent: "local".into(),
            pull_request: None,
            bot_wait: Duration::ZERO,
            hold_wait: Duration::ZERO,
            interrupt: Default::default(),
        }
    }

    /// Reviews, and checks that the stored material gives the same result.
    pub fn submit(&self, request: &Request) -> Report {
        let report = review(&self.home, request, &mut |_| {}).unwrap();
        let replayed = replay(&self.home, Some(&report.receipt.short())).unwrap();
        assert!(replayed.reproduced, "{report:?}\n{replayed:?}");
        assert_eq!(replayed.report.findings, report.findings);
        report
    }

    pub fn review(&self, choices: Choices) -> Report {
        self.submit(&self.request(choices))
    }

    /// What a script prints when it runs as a reviewer.
    pub fn seen_by(&self, script: &str) -> String {
        let seen = self.outside.join("seen");
        let _ = fs::remove_file(&seen);
        self.review(approving_after(&format!(
            "({script}) >> {}",
            seen.display()
        )));
        String::from_utf8_lossy(&fs::read(seen).unwrap()).into_owned()
    }
}

pub fn command(words: &[&str]) -> Choices {
    Choices {
        reviewer: words.iter().map(|word| (*word).to_owned()).collect(),
        ..Choices::default()
    }
}

pub fn saying(output: &str) -> Choices {
    command(&["printf", "%s", output])
}

pub fn script(script: &str) -> Choices {
    command(&["sh", "-c", script])
}

pub fn approving_after(steps: &str) -> Choices {
    script(&format!("{steps}; echo '{APPROVE}'"))
}

#[track_caller]
pub fn expect(report: &Report, status: ReviewStatus, reason: &str) {
    assert_eq!(report.status, status, "{report:?}");
    assert!(report.reasons.join("\n").contains(reason), "{report:?}");
}

#[track_caller]
pub fn halts(report: &Report, reason: &str) {
    expect(report, ReviewStatus::Indeterminate, reason);
}

#[track_caller]
pub fn ready(report: &Report) {
    expect(report, ReviewStatus::MergeReady, "every reviewer approves");
}
