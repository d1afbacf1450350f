//! Writes the linker script that gathers the code which hooks and proxies run.
//!
//! The kernel maps an executable 64 KiB or more at a time, so code that is scattered costs several
//! times its size in memory and page faults. A script that is out of date only gathers less.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

const SCRIPT: &str = "crates/cli/hot-code.ld";
const HEADER: &str = "/* Written by `cargo xtask hot-code`. Do not edit. */";
const CALLGRIND: [&str; 6] = [
    "--quiet",
    "--tool=callgrind",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
];
const POLICY: &str = r#"version = 1
limit = [{ id = "daily", tool = '*', max = 100000, per = "24h" }]
rule = [
    { id = "reading", effect = "allow", tool = ["get_*", "read_*"] },
    { id = "small", effect = "allow", tool = "send_money", args.amount.max = 10 },
]"#;
/// Enough for the log's upkeep to come round.
const CALLS: u32 = 1500;

pub fn run(sh: &Shell) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let map = folder.join("map");
    let built = {
        let _map = sh.push_env("PORTCULLIS_LINK_MAP", &map);
        crate::bench::build(sh)?
    };
    let program = built.join("portcullis").canonicalize()?;
    cmd!(sh, "valgrind --version")
        .run()
        .context("this task needs valgrind")?;
    let map = sh.read_file(map)?;

    // The linker goes by a section's first match, so a proxy maps nothing that only hooks need.
    let mut script = format!("{HEADER}\nSECTIONS {{ .hot_text : {{\n");
    let mut listed = BTreeSet::new();
    for (name, work) in [("proxy", proxy as fn(&Path, &Path) -> _), ("hooks", hooks)] {
        let folder = folder.join(name);
        sh.create_dir(folder.join("project"))?;
        work(&program, &folder)?;
        let mut executed = BTreeSet::new();
        for trace in sh.read_dir(folder.join("project"))? {
            executed.extend(addresses(&sh.read_file(trace)?, &program));
        }
        script += &gather(&map, &executed, &mut listed)?;
    }
    Ok(sh.write_file(SCRIPT, script + "} } INSERT BEFORE .text;\n")?)
}

/// Starts the gate under callgrind, which leaves its trace in the project's folder.
fn traced(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new("valgrind");
    command
        .args(CALLGRIND)
        .arg(program)
        .current_dir(folder.join("project"));
    command.arg("--home").arg(folder.join("home"));
    command.env("HOME", folder.join("user"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn hooks(program: &Path, folder: &Path) -> Result<()> {
    let shell = json!({ "command": "git diff && npm test 2>&1 | head -5 > out.txt" });
    for (event, tool, input) in [
        ("PreToolUse", "Read", json!({ "file_path": "README.md" })),
        (
            "PreToolUse",
            "Write",
            json!({ "file_path": "a.txt", "content": "a" }),
        ),
        ("PreToolUse", "Bash", shell.clone()),
        ("PostToolUse", "Bash", shell),
    ] {
        let payload = json!({
            "hook_event_name": event,
            "session_id": "s",
            "cwd": folder.join("project"),
            "tool_name": tool,
            "tool_input": input,
            "tool_use_id": tool,
        });
        let mut hook = traced(program, folder)
            .args(["hook", "claude-code"])
            .spawn()?;
        writeln!(hook.stdin.take().context("no input")?, "{payload}")?;
        ensure!(hook.wait()?.success(), "the hook stopped `{tool}`");
    }
    Ok(())
}

fn proxy(program: &Path, folder: &Path) -> Result<()> {
    let policy = folder.join("policy.toml");
    std::fs::write(&policy, POLICY)?;
    let mut command = traced(program, folder);
    command.args(["proxy", "--policy"]).arg(policy);
    let mut proxy = command
        .arg("--")
        .arg(program)
        .args(["demo", "--bank"])
        .spawn()?;
    let mut requests = proxy.stdin.take().context("no input")?;
    let mut answers = BufReader::new(proxy.stdout.take().context("no output")?).lines();
    let mut ask = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        writeln!(requests, "{request}")?;
        anyhow::Ok(answers.next().context("the proxy ended")??)
    };
    ask("initialize", json!({}))?;
    ask("tools/list", json!({}))?;
    for amount in [1, 100] {
        let arguments = json!({ "recipient": "a", "amount": amount });
        ask(
            "tools/call",
            json!({ "name": "send_money", "arguments": arguments }),
        )?;
    }
    for _ in 0..CALLS {
        let answer = ask("tools/call", json!({ "name": "get_balance" }))?;
        ensure!(
            answer.contains("balance is"),
            "a call did not run: {answer}"
        );
    }
    drop(requests);
    ensure!(proxy.wait()?.success(), "the proxy failed");
    Ok(())
}

/// The addresses of the instructions of `program` that a trace has.
fn addresses(trace: &str, program: &Path) -> Vec<u64> {
    let (mut addresses, mut is_ours) = (Vec::new(), false);
    for line in trace.lines() {
        if let Some(object) = line.strip_prefix("ob=") {
            is_ours = Path::new(object) == program;
        } else if is_ours && let Some((address, _)) = line.split_once(' ') {
            addresses.extend(address.strip_prefix("0x").and_then(hex));
        }
    }
    addresses
}

/// The script's lines for the sections that ran, and are not `listed` yet.
fn gather(
    map: &str,
    executed: &BTreeSet<u64>,
    listed: &mut BTreeSet<(String, String)>,
) -> Result<String> {
    let mut hot: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (start, size, file, section) in map.lines().filter_map(input_section) {
        let has_run = executed.range(start..start + size).next().is_some();
        let (file, section) = (file_pattern(file), section_pattern(section));
        // Which of these runs depends on the processor, and valgrind imitates an old one.
        let is_wanted = has_run || file.starts_with("*libsha2-");
        if is_wanted && listed.insert((file.clone(), section.clone())) {
            hot.entry(file).or_default().insert(section);
        }
    }
    ensure!(!hot.is_empty(), "the linker's map is not in lld's form");
    let mut text = String::new();
    for (file, sections) in hot {
        writeln!(text, "{file}(\n{}\n)", Vec::from_iter(sections).join("\n"))?;
    }
    Ok(text)
}

/// One line of lld's map: `ADDRESS ADDRESS SIZE ALIGNMENT FILE:(SECTION)`.
fn input_section(line: &str) -> Option<(u64, u64, &str, &str)> {
    let mut words = line.split_whitespace();
    let (start, size) = (hex(words.next()?)?, hex(words.nth(1)?)?);
    let (file, section) = words.last()?.strip_suffix(')')?.rsplit_once(":(")?;
    // The C library's own start-up code has no section for each function, and stays where it is.
    let is_ours = file.contains(".rlib(") || file.ends_with(".rcgu.o");
    (is_ours && section.starts_with(".text")).then_some((start, size, file, section))
}

fn file_pattern(file: &str) -> String {
    let archive = file.split_once(".rlib(").map(|(path, _)| path);
    let name = archive.and_then(|path| path.rsplit('/').next()?.rsplit_once('-'));
    name.map_or("*/portcullis-*.o".into(), |(name, _)| {
        format!("*{name}-*.rlib:*")
    })
}

/// A section's name, without the hashes that differ from one build to another.
fn section_pattern(section: &str) -> String {
    let section = section.split(".llvm.").next().unwrap_or(section);
    if let Some((name, _)) = section
        .rsplit_once("17h")
        .filter(|_| section.contains("._ZN"))
    {
        return format!("{name}17h*");
    }
    // Rust mangles names in two ways, and C not at all.
    if !section.contains("._R") {
        return section.into();
    }
    let mut pieces = section.split("Cs");
    let mut pattern = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        pattern += "Cs*";
        pattern += piece.split_once('_').map_or(piece, |(_, rest)| rest);
    }
    pattern + "*"
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}
