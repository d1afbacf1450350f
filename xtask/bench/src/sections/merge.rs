//! A whole review by a reviewer that answers at once, beside what git alone needs for the change.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::Bench;
use crate::report::Bound::AtMost;
use crate::timing::median;

/// It leaves out the token, so the gate must also search the change for an approval to echo.
const REVIEWER: &str = r#"cat > /dev/null; echo '{"verdict": "approve", "findings": []}'"#;
const LINES_PER_FILE: usize = 200;
const ROUNDS: usize = 5;

pub fn run(bench: &mut Bench) -> Result<()> {
    let (small, _) = measure(bench, 1)?;
    let (medium, _) = measure(bench, 90)?;
    let (large, floor) = measure(bench, 900)?;
    let report = &mut bench.report;
    report.time("a review of one new file, with its receipt", small);
    report.time("of 90 files, 0.9 MB in 3 prompts", medium);
    report.time("of 900 files, 9 MB in 24 prompts", large);
    report.time("git alone: that diff, and one checkout", floor);
    let over_git = large.div_duration_f64(floor);
    report.figure(
        "the review, against git alone",
        format_args!("{over_git:.1}×"),
    );
    report.ratio("ten times the change takes", large, medium, AtMost(10.0));
    Ok(())
}

/// How long the review of so many new files takes, and git's share of that.
fn measure(bench: &Bench, files: usize) -> Result<(Duration, Duration)> {
    let scratch = bench.scratch()?;
    let sh = repository(scratch.path(), files)?;
    let gate = bench.built.join("portcullis");
    let review = time(|| {
        let review = cmd!(sh, "{gate} merge review --base HEAD~1 -- sh -c {REVIEWER}");
        let said = review.read()?;
        ensure!(said.contains("MERGE_READY"), "{said}");
        Ok(())
    })?;
    let floor = time(|| {
        let checkout = tempfile::tempdir()?;
        let prefix = checkout.path().join("");
        quietly(cmd!(sh, "git diff-tree -r -p -M HEAD~1 HEAD"))?;
        quietly(cmd!(sh, "git checkout-index --all --prefix {prefix}"))
    })?;
    Ok((review, floor))
}

/// A shell in a new repository, whose last commit adds the files.
fn repository(folder: &Path, files: usize) -> Result<Shell> {
    let sh = Shell::new()?;
    sh.set_var("HOME", folder);
    sh.set_var("PORTCULLIS_HOME", folder.join("home"));
    let identity = "[user]\nname = bench\nemail = bench@example.com\n";
    sh.write_file(folder.join(".gitconfig"), identity)?;
    sh.change_dir(sh.create_dir(folder.join("work"))?);
    quietly(cmd!(sh, "git init --quiet"))?;
    quietly(cmd!(sh, "git commit --allow-empty --message Start"))?;
    for file in 0..files {
        let line =
            |line| format!("value_{line:03} = compute({file:03}, {line:03}, scale=FACTOR) + 100\n");
        let text: String = (0..LINES_PER_FILE).map(line).collect();
        sh.write_file(format!("part_{}/file_{file}.py", file / 30), text)?;
    }
    quietly(cmd!(sh, "git add --all"))?;
    quietly(cmd!(sh, "git commit --message Add"))?;
    Ok(sh)
}

fn quietly(command: Cmd<'_>) -> Result<()> {
    Ok(command.quiet().ignore_stdout().run()?)
}

fn time(work: impl Fn() -> Result<()>) -> Result<Duration> {
    let once = |_| {
        let started = Instant::now();
        work().map(|()| started.elapsed())
    };
    Ok(median((0..ROUNDS).map(once).collect::<Result<_>>()?))
}
