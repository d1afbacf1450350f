//! Running an installed hook's own shell line, sound and then broken, against a home that is thrown away.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::json;

use super::State;
use crate::Host;
use crate::error::{Result, SetupError};
use crate::hook::BLOCK;
use crate::settings::hooks::Installed;
use crate::settings::quote;

const TOOL: &str = "portcullis_trial";
const CUT_OFF: &str = r#"{"tool_name":"#;

pub(super) fn run(host: Host, hook: &Installed) -> Result<Vec<(State, String)>> {
    let temporary = std::env::temp_dir();
    let folder = tempfile::tempdir().map_err(SetupError::file(&temporary))?;
    let bench = Bench {
        hook,
        folder: folder.path(),
    };
    bench.run(host).map_err(SetupError::file(&temporary))
}

struct Bench<'a> {
    hook: &'a Installed,
    folder: &'a Path,
}

impl Bench<'_> {
    fn run(&self, host: Host) -> io::Result<Vec<(State, String)>> {
        let mend = format!("Run `portcullis install {host}`");
        let call = |arguments| json!({ "tool_name": TOOL, "tool_input": arguments }).to_string();
        let (program, policy) = (
            self.hook.invocation.program(),
            self.hook.invocation.flag("--policy"),
        );

        let intrusion = call(json!({ "path": self.folder.join("home/keys/log.key") }));
        let answered = self.attempt(None, &intrusion)?;
        if !blocks(host, &answered)
            || !String::from_utf8_lossy(&answered.stderr).contains("Portcullis denied")
        {
            let said = String::from_utf8_lossy(&answered.stderr);
            let said = said.lines().next().unwrap_or("no output");
            return Ok(vec![(
                State::Faulty,
                format!("its hook does not judge calls ({said}). {mend}"),
            )]);
        }

        let crashing = self.folder.join("crashing");
        fs::write(&crashing, "#!/bin/sh\nkill -KILL $$\n")?;
        fs::set_permissions(&crashing, fs::Permissions::from_mode(0o700))?;
        let (missing, harmless) = (self.folder.join("missing"), call(json!({})));
        let mut trials = vec![
            ("its input is cut off", self.attempt(None, CUT_OFF)?),
            (
                "its executable is missing",
                self.attempt(Some((program, &missing)), &harmless)?,
            ),
            (
                "it is killed",
                self.attempt(Some((program, &crashing)), &harmless)?,
            ),
        ];
        if let Some(policy) = policy {
            trials.push((
                "its policy is missing",
                self.attempt(Some((policy, &missing)), &harmless)?,
            ));
        }
        let mut found = vec![(
            State::Sound,
            "tried: the hook denies a call that names the gate's keys".into(),
        )];
        found.extend(
            trials
                .into_iter()
                .map(|(when, output)| match blocks(host, &output) {
                    true => (State::Sound, format!("tried: the hook blocks when {when}")),
                    false => (
                        State::Faulty,
                        format!("tried: the hook does not block when {when}. {mend}"),
                    ),
                }),
        );
        Ok(found)
    }

    /// Runs the line, with one of its words replaced.
    fn attempt(&self, replaced: Option<(&str, &Path)>, payload: &str) -> io::Result<Output> {
        let home = self.folder.join("home");
        let real_home = self.hook.invocation.flag("--home");
        let mut line = format!(" {} ", self.hook.line);
        for (old, new) in replaced
            .into_iter()
            .chain(real_home.map(|real| (real, home.as_path())))
        {
            let new = format!(" {} ", quote(&new.to_string_lossy()));
            for spelling in [
                quote(old).into_owned(),
                old.into(),
                format!("'{old}'"),
                format!("\"{old}\""),
            ] {
                line = line.replace(&format!(" {spelling} "), &new);
            }
        }
        let input = self.folder.join("payload");
        fs::write(&input, payload)?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &line]).env("PORTCULLIS_HOME", home);
        shell.stdin(fs::File::open(input)?).output()
    }
}

/// Whether the host would take this for a block. Gemini goes by any JSON, whatever the status.
fn blocks(host: Host, output: &Output) -> bool {
    output.status.code() == Some(BLOCK.into())
        && (output.stdout.is_empty() || host == Host::Copilot)
        && !output.stderr.trim_ascii().is_empty()
}
