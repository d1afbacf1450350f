//! A temporary folder with its own user home, gate home and project.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    root: TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Its store is of the kind that this run is against.
    pub fn new() -> Self {
        let sandbox = Self::without_home();
        test_store::prepare(&sandbox.home()).unwrap();
        sandbox
    }

    /// It has no home yet, so its store will be a SQLite file.
    pub fn without_home() -> Self {
        let sandbox = Self {
            root: tempfile::tempdir().unwrap(),
        };
        for folder in ["../user", "."] {
            fs::create_dir_all(sandbox.path(folder)).unwrap();
        }
        sandbox
    }

    /// A path from the project folder, in which commands run.
    pub fn path(&self, relative: &str) -> PathBuf {
        let path = self
            .root
            .path()
            .canonicalize()
            .unwrap()
            .join("project")
            .join(relative);
        portcullis_gate_core::paths::normalize(path.to_str().unwrap()).into()
    }

    pub fn home(&self) -> PathBuf {
        self.path("../gate-home")
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// `portcullis` with these arguments, and none of the real environment but the PATH.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_portcullis"));
        command.args(args).current_dir(self.path(".")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.path("../user"))
            .env("PORTCULLIS_HOME", self.home());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Asserts that the command succeeded.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
