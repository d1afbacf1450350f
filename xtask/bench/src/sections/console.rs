//! The real console in a pseudo-terminal, on a home with a million receipts.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use portcullis_gate::{Decision, Gate, Proposal};
use portcullis_gate_core::{Call, Effect};
use pty_process::blocking::{Command, Pty};
use serde_json::json;

use super::commit::crowd_at;
use super::verify::peak_megabytes;
use crate::Bench;
use crate::payment::{self, POLICY};
use crate::report::Bound::{AtLeast, AtMost};
use crate::timing::median;

const RECEIPTS: u32 = 1_000_000;
const CALLERS: u32 = 64;
const ROUNDS: u32 = 41;
/// A little above the target, so that the rate reached is not below it.
const OFFERED_RATE: u32 = 5200;
const IDLE: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(60);
const NEEDS_LINUX: &str = "memory and processor time are read from /proc, which needs Linux";
const HOLD: &str = "[[rule]]\nid = 'ask'\neffect = 'hold'\ntool = 'ask'\n";

pub fn run(bench: &mut Bench) -> Result<()> {
    let folder = bench.scratch()?;
    let gate = payment::gate(folder.path(), &format!("{POLICY}{HOLD}"))?;
    crowd_at(&gate, CALLERS, RECEIPTS / CALLERS)?;
    let open = || Console::open(&bench.built.join("portcullis"), gate.home().path());
    let openings = (0..5).map(|_| Ok(open()?.1)).collect::<Result<_>>()?;
    let (mut console, _) = open()?;

    let shown = rounds(|round| show_decision(&gate, &mut console, round))?;
    let released = rounds(|round| approve(&gate, &mut console, round))?;
    console.press("1", "Live")?;
    let started = Instant::now();
    console.press("/absent\r", "Nothing matches")?;
    let search = started.elapsed();
    console.press("/\x15\r", "verified")?;
    let (keys, rate) = under_load(&gate, &mut console)?;
    let idle = console.idle_share()?;
    let peak = peak_megabytes(console.process.id()).context(NEEDS_LINUX)?;

    let report = &mut bench.report;
    let mut within = |what: &str, time: Duration, most| {
        report.target(what, time.as_secs_f64() * 1e3, " ms", AtMost(most));
    };
    within("opening on a million receipts", median(openings), 200.0);
    for (what, mut times) in [
        ("from a decision's start to its line on screen", shown),
        ("from the approving key to the call's release", released),
        ("from a key to its screen, under load", keys),
    ] {
        times.sort();
        let slow = times.get(times.len() * 95 / 100).copied();
        within(&format!("{what}, median"), median(times), 50.0);
        within(
            "  the same, 95th percentile",
            slow.unwrap_or_default(),
            50.0,
        );
    }
    report.target("decisions a second in that load", rate, "", AtLeast(5000.0));
    report.time("searching the million for a word that is not there", search);
    report.target("peak memory", peak, " MB", AtMost(60.0));
    report.target("share of a core while idle", idle * 100.0, "%", AtMost(1.0));
    Ok(())
}

/// The pauses differ, so that no round falls into step with a poll.
fn rounds(mut round: impl FnMut(u32) -> Result<Duration>) -> Result<Vec<Duration>> {
    let paced = |number| {
        sleep(Duration::from_millis(40 + u64::from(number)));
        round(number)
    };
    (0..ROUNDS).map(paced).collect()
}

fn show_decision(gate: &Gate, console: &mut Console, round: u32) -> Result<Duration> {
    let (tool, started) = (format!("probe-{round}."), Instant::now());
    drop(gate.decide(Proposal::new(Call::tool(&tool, json!({})))));
    console.wait_for(&tool)?;
    Ok(started.elapsed())
}

fn approve(gate: &Gate, console: &mut Console, round: u32) -> Result<Duration> {
    let call = Call::tool("ask", json!({ "round": round }));
    let Decision::Hold(held) = gate.decide(Proposal::new(call)) else {
        bail!("the call was not held");
    };
    console.press("1", "1 held call")?;
    console.press("2", &format!("Hold {} · ", held.id))?;
    console.press("a", "Approve hold")?;
    thread::scope(|scope| {
        let waiting = scope.spawn(|| (gate.wait(held, PATIENCE).effect(), Instant::now()));
        sleep(Duration::from_millis(20 + u64::from(round)));
        let started = Instant::now();
        console.press("\r", "oldest first · 0")?;
        let (effect, released) = waiting.join().ok().context("the caller panicked")?;
        ensure!(
            effect == Effect::Allow,
            "the approved call was not released"
        );
        Ok(released - started)
    })
}

/// How long keys take while the stream follows a busy gate, and how busy that gate was.
fn under_load(gate: &Gate, console: &mut Console) -> Result<(Vec<Duration>, f64)> {
    let (definition, started) = (payment::definition()?, Instant::now());
    let (is_over, tickets) = (AtomicBool::new(false), AtomicU32::new(0));
    let call = || -> Result<()> {
        while !is_over.load(Ordering::Relaxed) {
            let due =
                Duration::from_secs(1) / OFFERED_RATE * tickets.fetch_add(1, Ordering::Relaxed);
            sleep(due.saturating_sub(started.elapsed()));
            payment::pay(gate, &definition)?;
        }
        Ok(())
    };
    let keys = thread::scope(|scope| {
        let callers: Vec<_> = (0..CALLERS).map(|_| scope.spawn(call)).collect();
        let keys = rounds(|_| {
            let pressed = Instant::now();
            console.press("?", "Any key closes")?;
            let taken = pressed.elapsed();
            console.press("?", "pause/follow")?;
            Ok(taken)
        });
        is_over.store(true, Ordering::Relaxed);
        for caller in callers {
            caller.join().ok().context("a caller panicked")??;
        }
        keys
    })?;
    Ok((
        keys,
        f64::from(tickets.into_inner()) / started.elapsed().as_secs_f64(),
    ))
}

struct Console {
    process: Child,
    pty: Arc<Pty>,
    output: Receiver<Vec<u8>>,
    terminal: vt100::Parser,
}

impl Console {
    /// Also gives the time until the rows, a receipt's detail and the totals were on screen.
    fn open(program: &Path, home: &Path) -> Result<(Self, Duration)> {
        let (rows, columns) = (40, 120);
        let (pty, pts) = pty_process::blocking::open()?;
        pty.resize(pty_process::Size::new(rows, columns))?;
        let started = Instant::now();
        let process = Command::new(program)
            .args(["console", "--home"])
            .arg(home)
            .spawn(pts)?;
        let (pty, (sender, output)) = (Arc::new(pty), channel());
        let reader = Arc::clone(&pty);
        thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = (&*reader).read(&mut buffer) {
                let _ = sender.send(buffer.iter().take(length).copied().collect());
            }
        });
        let terminal = vt100::Parser::new(rows.try_into()?, columns.try_into()?, 0);
        let mut console = Self {
            process,
            pty,
            output,
            terminal,
        };
        console.wait_for("signature and link verified")?;
        console.wait_for("1,000,000 allowed")?;
        Ok((console, started.elapsed()))
    }

    fn press(&mut self, keys: &str, expected: &str) -> Result<()> {
        (&*self.pty).write_all(keys.as_bytes())?;
        self.wait_for(expected)
    }

    fn wait_for(&mut self, text: &str) -> Result<()> {
        let started = Instant::now();
        while !self.terminal.screen().contents().contains(text) {
            let next = self
                .output
                .recv_timeout(PATIENCE.saturating_sub(started.elapsed()));
            let screen = || format!("no `{text}` in:\n{}", self.terminal.screen().contents());
            let first = next.with_context(screen)?;
            for bytes in [first].into_iter().chain(self.output.try_iter()) {
                self.terminal.process(&bytes);
            }
        }
        Ok(())
    }

    fn idle_share(&self) -> Result<f64> {
        sleep(Duration::from_secs(1));
        let before = self.processor_time()?;
        sleep(IDLE);
        Ok((self.processor_time()? - before).div_duration_f64(IDLE))
    }

    fn processor_time(&self) -> Result<Duration> {
        let stat =
            fs::read_to_string(format!("/proc/{}/stat", self.process.id())).context(NEEDS_LINUX)?;
        // The 14th and 15th fields are the user and system time, in hundredths of a second.
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u64>);
        Ok(Duration::from_millis(ticks.sum::<Result<u64, _>>()? * 10))
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
