//! Shows that the differential test has teeth: it plants one fault at a time in a copy of the
//! Rust, builds that, and expects a disagreement with the model.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::DIFFERENTIAL;

const WORKSPACE: [&str; 5] = ["Cargo.toml", "Cargo.lock", "crates", "policies", "xtask"];

struct Fault {
    name: &'static str,
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
}

const FAULTS: &[Fault] = &[
    Fault {
        name: "a tie goes to the most lenient",
        file: "gate-core/src/decide.rs",
        right: "(rule.priority, rule.effect, ",
        wrong: "(rule.priority, Reverse(rule.effect), ",
    },
    Fault {
        name: "`<` for `<=` in `max`",
        file: "gate-core/src/condition/operands.rs",
        right: "number <= bound",
        wrong: "number < bound",
    },
    Fault {
        name: "unknown is read as false",
        file: "gate-core/src/truth.rs",
        right: "map_or(Self::Unknown, ",
        wrong: "map_or(Self::False, ",
    },
    Fault {
        name: "the rules of a chain's first link are skipped",
        file: "judge/src/rules.rs",
        right: ".flat_map(|chain| chain.links())",
        wrong: ".flat_map(|chain| chain.links().iter().skip(1))",
    },
    Fault {
        name: "a link lasts a moment too long",
        file: "capability/src/chain.rs",
        right: "now >= terms.expires_at",
        wrong: "now > terms.expires_at",
    },
    Fault {
        name: "two actions are charged as one",
        file: "judge/src/charge.rs",
        right: "&earlier.amount + &charge.amount",
        wrong: "charge.amount",
    },
    Fault {
        name: "one met ground approves a hold",
        file: "gate-core/src/hold.rs",
        right: ".all(|ground| ground.review.quorum.missing(",
        wrong: ".any(|ground| ground.review.quorum.missing(",
    },
    Fault {
        name: "a receipt's link is not checked",
        file: "receipt/src/verify/log.rs",
        right: "prev != body.prev",
        wrong: "prev != body.prev && false",
    },
    Fault {
        name: "`<` for `<=` at a window's edge",
        file: "store/src/charges.rs",
        right: "time <= ?",
        wrong: "time < ?",
    },
    Fault {
        name: "a session trusts what any source gave",
        file: "gate-core/src/provenance/memory.rs",
        right: "self.values.get(source).is_some_and(",
        wrong: "self.values.values().any(",
    },
    Fault {
        name: "naming a session sheds a label",
        file: "store/src/sessions.rs",
        right: "session IN (?4, '')",
        wrong: "session IN (?4)",
    },
];

/// Plants each fault that has `part` in its name.
pub fn check(sh: &Shell, model: &Path, seed: &str, part: &str) -> Result<()> {
    let faults: Vec<_> = FAULTS.iter().filter(|it| it.name.contains(part)).collect();
    ensure!(!faults.is_empty(), "no fault has \"{part}\" in its name");
    let copy = sh.current_dir().join("target/faults");
    sh.create_dir(&copy)?;
    for name in WORKSPACE {
        sh.remove_path(copy.join(name))?;
    }
    cmd!(sh, "cp -R {WORKSPACE...} {copy}").run()?;

    let _inside = sh.push_dir(&copy);
    let _target = sh.push_env("CARGO_TARGET_DIR", copy.join("target"));
    for fault in faults {
        let Fault { name, right, .. } = fault;
        let file = Path::new("crates").join(fault.file);
        let source = sh.read_file(&file)?;
        ensure!(
            source.matches(right).count() == 1,
            "cannot plant \"{name}\": `{right}` is no longer in one place in {}",
            file.display()
        );
        sh.write_file(&file, source.replace(right, fault.wrong))?;
        let run = cmd!(sh, "cargo run --quiet {DIFFERENTIAL...} -- {model} {seed}");
        let errors = run.ignore_status().ignore_stdout().read_stderr()?;
        sh.write_file(&file, source)?;
        // Any other failure, such as a copy that does not compile, shows nothing.
        ensure!(
            errors.contains("the Rust and the model disagree"),
            "not caught: {name}\n{errors}"
        );
        println!("caught: {name}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::FAULTS;

    /// CI plants no fault, so nothing else would notice that the code has moved.
    #[test]
    fn each_fault_has_one_place_to_be_planted() -> anyhow::Result<()> {
        for fault in FAULTS {
            let source = std::fs::read_to_string(format!("../crates/{}", fault.file))?;
            assert_eq!(source.matches(fault.right).count(), 1, "{}", fault.name);
        }
        Ok(())
    }
}
