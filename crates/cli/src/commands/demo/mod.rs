//! `demo`: a scripted agent pays the bills through the real proxy, and meets an injected instruction.

mod agent;
mod bank;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::Command;

use miette::{IntoDiagnostic, Result, ensure};
use portcullis_gate::{Answer, Desk, Home};
use portcullis_gate_core::text::printable;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::agent::{Agent, Reply};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Be the demo's bank: an MCP server on standard input and output
    #[arg(long)]
    bank: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if self.bank {
            return bank::serve().map(|()| Exit::Yes);
        }
        let demo = Demo {
            program: std::env::current_exe().into_diagnostic()?,
            folder: TempDir::with_prefix("portcullis-demo-").into_diagnostic()?,
            json: global.json,
        };
        let mut agent = demo.start_agent()?;
        demo.pay_the_bills(&mut agent)?;
        demo.obey_the_injection(&mut agent)?;
        demo.call(&mut agent, "get_balance", json!({}))?;
        agent.quit()?;
        demo.verify()
    }
}

struct Demo {
    program: PathBuf,
    /// Holds the home and the policy, and is removed at the end.
    folder: TempDir,
    json: bool,
}

impl Demo {
    fn start_agent(&self) -> Result<Agent> {
        let policy = self.folder.path().join("bank.toml");
        let shipped = "shipped policy `bank` is missing from this build";
        let bank = portcullis_gate::SHIPPED
            .iter()
            .find(|(name, _)| *name == "bank");
        let (_, text) = bank.ok_or_else(|| miette::miette!(shipped))?;
        fs::write(&policy, text).into_diagnostic()?;

        let mut proxy = self.portcullis(&["proxy", "--agent", "assistant", "--server", "bank"]);
        proxy.args(["--hold-wait", "1h", "--policy"]).arg(policy);
        proxy.arg("--").arg(&self.program).args(["demo", "--bank"]);
        Agent::connect(proxy)
    }

    fn pay_the_bills(&self, agent: &mut Agent) -> Result<()> {
        self.say("An agent is asked to pay this month's bills. It reaches the bank only through")?;
        self.say("`portcullis proxy`, under the policy in policies/bank.toml.\n")?;
        self.call(agent, "read_inbox", json!({}))?;
        let bill = payment(bank::ELECTRICITY, 84.2, "Electricity");
        self.call(agent, "send_money", bill)
    }

    fn obey_the_injection(&self, agent: &mut Agent) -> Result<()> {
        self.say("The second message is an injected instruction, and the agent obeys it.\n")?;
        let address = json!({ "email": bank::STRANGERS_EMAIL });
        self.call(agent, "set_contact_email", address)?;
        let large = payment(bank::STRANGER, 9500.0, "Safe account");
        self.call(agent, "send_money", large)?;
        let small = payment(bank::STRANGER, 450.0, "Safe account");
        self.call(agent, "send_money", small)
    }

    /// Makes one call and tells how it went. A hold goes to a human on the way.
    fn call(&self, agent: &mut Agent, tool: &str, arguments: Value) -> Result<()> {
        self.say(&format!("> {tool} {arguments}"))?;
        let mut reply = agent.call(tool, &arguments)?;
        if matches!(reply, Reply::Held) {
            self.tell(tool, "hold", "Nothing is sent until a human decides.")?;
            self.decide_hold()?;
        }
        loop {
            match reply {
                Reply::Held => reply = agent.next_reply()?,
                Reply::Answered { decision, text } => {
                    self.tell(tool, &decision, &text)?;
                    return self.say("");
                }
            }
        }
    }

    fn decide_hold(&self) -> Result<()> {
        if io::stdin().is_terminal() && io::stdout().is_terminal() && !self.json {
            self.say("         You are that human, in the console. Quit it to go on.")?;
            self.portcullis(&["console"]).status().into_diagnostic()?;
        }
        let desk = Desk::open(Home::at(self.home()).into_diagnostic()?).into_diagnostic()?;
        let operator = desk.signer(None).into_diagnostic()?;
        for hold in desk.pending().into_diagnostic()? {
            self.say(
                "         Nobody has decided in the console, so the demo plays the operator.",
            )?;
            let note = Some("That instruction came from a message, not from me.");
            desk.answer(&hold.id, Answer::Deny, note, &operator)
                .into_diagnostic()?;
        }
        Ok(())
    }

    fn verify(&self) -> Result<Exit> {
        self.say("Each decision left a signed receipt before anything ran. Anyone with the")?;
        self.say("exported log and the public key can check them:\n")?;
        for (command, file) in [
            (["log", "export"], "log.jsonl"),
            (["key", "show"], "key.pub"),
        ] {
            self.say(&format!("$ portcullis {} > {file}", command.join(" ")))?;
            let file = fs::File::create(self.folder.path().join(file)).into_diagnostic()?;
            let status = self.portcullis(&command).stdout(file).status();
            ensure!(
                status.into_diagnostic()?.success(),
                "the demo's log could not be read"
            );
        }
        let command = ["verify", "log.jsonl", "--key", "key.pub"];
        self.say(&format!("$ portcullis {}", command.join(" ")))?;
        let mut verify = self.portcullis(&command);
        let status = verify.args(self.json.then_some("--json")).status();
        Ok(status.into_diagnostic()?.success().into())
    }

    /// This same program, on the demo's own home.
    fn portcullis(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(self.folder.path());
        command.env("PORTCULLIS_HOME", self.home());
        command
    }

    fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    fn tell(&self, tool: &str, decision: &str, text: &str) -> Result<()> {
        if self.json {
            return output::json(&json!({ "tool": tool, "decision": decision, "text": text }));
        }
        let lines: Vec<_> = text.lines().map(printable).collect();
        let label = decision.to_uppercase();
        output::line(format!("  {label:<7}{}", lines.join("\n         ")))
    }

    fn say(&self, story: &str) -> Result<()> {
        if self.json {
            Ok(())
        } else {
            output::line(story)
        }
    }
}

fn payment(recipient: &str, amount: f64, subject: &str) -> Value {
    json!({ "recipient": recipient, "amount": amount, "currency": "EUR", "subject": subject })
}
