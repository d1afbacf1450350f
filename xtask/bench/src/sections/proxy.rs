//! The stdio proxy, against two `cat` processes that only relay the bytes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::commit::bare_commit;
use crate::Bench;
use crate::report::Bound::AtMost;
use crate::timing::{time, time_both};

const POLICY: &str = "version = 1\nrule = [{ id = 'all', effect = 'allow', tool = 'get_balance' }]";
const CALL: &str =
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_balance"}}"#;
const LARGE: usize = 64_000_000;
const MEGABYTE: f64 = 1e6;

/// Answers each call with the file `answer`, and leaves the rest to the demo's bank, which is `$0`.
const LARGE_SERVER: &str = r#"while read -r line; do case $line in
    *tools/call*) cat answer ;;
    *) echo "$line" | "$0" demo --bank ;;
esac; done"#;

pub fn run(bench: &mut Bench) -> Result<()> {
    let folder = bench.scratch()?;
    let program = bench.built.join("portcullis");
    let program = program.to_str().context("the path is not text")?;
    fs::write(folder.path().join("policy.toml"), POLICY)?;
    let start = |wrapper: &[&str], server: &[&str]| Peer::start(folder.path(), wrapper, server);
    let proxy = [
        program,
        "proxy",
        "--home",
        "home",
        "--policy",
        "policy.toml",
        "--",
    ];
    let relay = ["sh", "-c", r#"cat | "$@" | cat"#, "relay"];

    let bank = [program, "demo", "--bank"];
    let (mut gated, mut relayed) = (start(&proxy, &bank)?, start(&relay, &bank)?);
    let mut direct = start(&[], &bank)?;
    let mut commit = bare_commit(folder.path())?;
    let alone = time(200, || direct.call())?;
    let (ours, floor) = time_both(200, || gated.call(), || relayed.call().and(commit()))?;
    let (ours, floor) = (ours.saturating_sub(alone), floor.saturating_sub(alone));
    let report = &mut bench.report;
    report.time("added to a call by the proxy", ours);
    report.time("added by a byte relay and one synced commit", floor);
    report.ratio("against the relay and the commit", ours, floor, AtMost(1.5));

    thread::sleep(Duration::from_secs(2));
    let before = gated.cpu_ticks()?;
    thread::sleep(Duration::from_secs(5));
    let ticks = gated.cpu_ticks()? - before;
    report.target(
        "idle memory",
        gated.megabytes("VmRSS:")?,
        " MB",
        AtMost(15.0),
    );
    let own = gated.megabytes("RssAnon:")?;
    report.figure(
        "of which not pages of the executable",
        format_args!("{own:.2} MB"),
    );
    report.target(
        "CPU time in five idle seconds",
        ticks,
        " ticks",
        AtMost(0.0),
    );

    let line = "    let answer = \"a line of a source file, with some quotes\";\n";
    let text = line.repeat(LARGE / json!(line).to_string().len());
    let result = json!({ "content": [{ "type": "text", "text": text }] });
    let answer = format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":1}}\n");
    fs::write(folder.path().join("answer"), &answer)?;
    let server = ["sh", "-c", LARGE_SERVER, program];
    let (mut gated, mut relayed) = (start(&proxy, &server)?, start(&relay, &server)?);
    let (ours, floor) = time_both(1, || gated.call(), || relayed.call())?;
    ensure!(gated.answer == answer.as_bytes(), "the result was changed");
    report.time("a 64 MB result through the proxy", ours);
    report.time("the same through a byte relay", floor);
    report.ratio("against the relay", ours, floor, AtMost(1.5));
    let peak = gated.megabytes("VmHWM:")? * MEGABYTE / answer.len() as f64;
    report.target(
        "peak memory, against the result's size",
        peak,
        "×",
        AtMost(2.0),
    );
    Ok(())
}

/// The client's end of a server, however that is wrapped.
struct Peer {
    process: Child,
    requests: Option<ChildStdin>,
    answers: BufReader<ChildStdout>,
    answer: Vec<u8>,
}

impl Peer {
    fn start(folder: &Path, wrapper: &[&str], server: &[&str]) -> Result<Self> {
        let mut words = wrapper.iter().chain(server);
        let mut process = Command::new(words.next().context("no command")?)
            .args(words)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let stdout = process.stdout.take().context("no output")?;
        Ok(Self {
            requests: process.stdin.take(),
            answers: BufReader::with_capacity(1 << 16, stdout),
            answer: Vec::new(),
            process,
        })
    }

    fn call(&mut self) -> Result<()> {
        let requests = self.requests.as_mut().context("no input")?;
        requests.write_all(format!("{CALL}\n").as_bytes())?;
        self.answer.clear();
        self.answers.read_until(b'\n', &mut self.answer)?;
        let ran = self.answer.len() > LARGE / 2 || str::from_utf8(&self.answer)?.contains("EUR");
        ensure!(ran, "the call did not run");
        Ok(())
    }

    fn megabytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let mut words = status.split_whitespace().skip_while(|word| *word != field);
        let kibibytes: f64 = words.nth(1).context("no such field")?.parse()?;
        Ok(kibibytes * 1024.0 / MEGABYTE)
    }

    fn cpu_ticks(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let user_and_system = stat.split(' ').skip(13).take(2);
        user_and_system.map(|ticks| Ok(ticks.parse::<f64>()?)).sum()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.process.wait();
    }
}
