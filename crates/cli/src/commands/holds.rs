//! `holds`.

use jiff::tz::TimeZone;
use miette::{IntoDiagnostic, Result, bail};
use portcullis_gate::{Answer, Desk, GateError};
use portcullis_gate_core::text::{clip, printable};
use portcullis_store::HoldRecord;
use portcullis_tui::{sheet, source, words};
use serde_json::{Value, json};

use crate::options::{Global, SignerArgs};
use crate::output::{self, Exit};

/// How many ended holds `--all` goes back.
const RECENT: usize = 200;
/// How much of a call's arguments a list shows, in bytes.
const GLIMPSE: usize = 80;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the holds that wait for an answer, oldest first
    List {
        /// List the latest 200 holds, whatever their state
        #[arg(long)]
        all: bool,
    },
    /// Show a whole held call, why it is held, and what its agent did just before
    Show {
        /// The hold [default: every pending one]
        id: Option<String>,
    },
    /// Let a held call run once
    Approve(Answering),
    /// Refuse a held call
    Deny(Answering),
}

#[derive(clap::Args)]
pub struct Answering {
    /// The hold. It must be named, since another may have taken its place in the queue
    id: String,
    /// A note for the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    signer: SignerArgs,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        match self {
            Self::List { all } => list(&desk, all, global),
            Self::Show { id: Some(id) } => match desk.hold(&id) {
                Ok(record) => show(&desk, &[record], global),
                Err(error) => refusal(error),
            },
            Self::Show { id: None } => show(&desk, &desk.pending().into_diagnostic()?, global),
            Self::Approve(answering) => answering.run(&desk, Answer::Approve, global),
            Self::Deny(answering) => answering.run(&desk, Answer::Deny, global),
        }
    }
}

impl Answering {
    fn run(self, desk: &Desk, answer: Answer, global: &Global) -> Result<Exit> {
        let signer = self.signer.signer(desk)?;
        let record = match desk.answer(&self.id, answer, self.note.as_deref(), &signer) {
            Ok(record) => record,
            Err(error) => return refusal(error),
        };
        if global.json {
            output::json(&object(desk, &record)?)?;
        } else {
            output::line(source::answered(&record.id, answer, record.hold.state))?;
        }
        Ok(Exit::Yes)
    }
}

/// A request that the gate understood and turned down is a "no". Any other error leaves it open.
pub fn refusal(error: GateError) -> Result<Exit> {
    let message = error.to_string();
    if matches!(
        error,
        GateError::Hold(_) | GateError::NoSuchHold(_) | GateError::Invalid(_)
    ) {
        output::remark(format_args!("Nothing was done: {}.", printable(&message)));
        return Ok(Exit::No);
    }
    bail!("{}", printable(&message))
}

fn list(desk: &Desk, all: bool, global: &Global) -> Result<Exit> {
    let mut records = match all {
        true => desk.store().recent_holds(RECENT).into_diagnostic()?,
        false => desk.pending().into_diagnostic()?,
    };
    records.sort_by_key(|record| record.seq);
    if records.is_empty() && !global.json {
        output::line("No call is waiting.")?;
    }
    let now = desk.now().into_diagnostic()?;
    for record in &records {
        if global.json {
            output::json(&object(desk, record)?)?;
            continue;
        }
        let (hold, call) = (
            &record.hold,
            source::held_call(desk, record).into_diagnostic()?,
        );
        let standing = match hold.state_at(now) {
            state if state.is_open() => format!(
                "{}, {} left",
                state.name(),
                words::span(hold.expires_at - now)
            ),
            state => state.name().into(),
        };
        let arguments = call
            .arguments
            .map_or_else(|cause| format!("({cause})"), |it| it.to_string());
        let line = format!(
            "{}  {:8}  {standing:22}  {}  {} {}",
            record.id,
            hold.risk().name(),
            call.decision.agent,
            call.decision.tool.unwrap_or(call.decision.method),
            clip(&arguments, GLIMPSE)
        );
        output::line(printable(&line))?;
    }
    Ok(Exit::Yes)
}

fn show(desk: &Desk, records: &[HoldRecord], global: &Global) -> Result<Exit> {
    if records.is_empty() && !global.json {
        output::line("No call is waiting.")?;
    }
    for record in records {
        if global.json {
            output::json(&object(desk, record)?)?;
        } else {
            let card = source::card(desk, &record.id).into_diagnostic()?;
            let text = sheet::card(&card, &TimeZone::system()).for_stdout();
            output::line(format_args!("Hold {}\n{text}\n", record.id))?;
        }
    }
    Ok(Exit::Yes)
}

fn object(desk: &Desk, record: &HoldRecord) -> Result<Value> {
    let (hold, call) = (
        &record.hold,
        source::held_call(desk, record).into_diagnostic()?,
    );
    let grounds = hold.grounds.iter().map(|ground| {
        let quorum = &ground.review.quorum;
        json!({
            "kind": ground.kind,
            "id": ground.id,
            "link": ground.link,
            "reason": ground.reason,
            "risk": ground.review.risk,
            "approvers": quorum.approvers.iter().map(|it| &it.name).collect::<Vec<_>>(),
            "required": quorum.required,
            "missing": quorum.missing(&hold.approved_by),
        })
    });
    let answers = record.answers.iter().map(|answer| {
        json!({ "operator": answer.operator.name, "approved": answer.approved, "at": answer.at })
    });
    let decision = call.decision;
    let mut object = json!({
        "id": record.id,
        "state": hold.state_at(desk.now().into_diagnostic()?),
        "risk": hold.risk(),
        "expires_at": hold.expires_at,
        "agent": decision.agent,
        "server": decision.server,
        "session": decision.session,
        "method": decision.method,
        "tool": decision.tool,
        "cwd": call.cwd,
        "redirects": call.redirects,
        "chain": decision.chain,
        "rule": decision.rule,
        "reason": decision.reason,
        "grounds": grounds.collect::<Vec<_>>(),
        "answers": answers.collect::<Vec<_>>(),
        "notes": record.notes,
        "receipt": record.receipt,
    });
    // Moved in as they are: `json!` would write the arguments out and read them again.
    if let Some(members) = object.as_object_mut() {
        members.insert("arguments".into(), call.arguments.unwrap_or_default());
    }
    Ok(object)
}
