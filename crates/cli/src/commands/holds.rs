//! `holds`.

use jiff::tz::TimeZone;
use miette::{Report, Result, bail};
use portcullis_gate::{Answer, Desk, GateError};
use portcullis_gate_core::Millis;
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::text::{clip, printable};
use portcullis_remote::RemoteError;
use portcullis_remote::operators::Answered;
use portcullis_store::HoldRecord;
use portcullis_tui::model::{Card, Judged, Listed};
use portcullis_tui::source::Remote;
use portcullis_tui::{sheet, source, words};
use serde_json::{Value, json};

use super::remote::{self, RemoteArgs, local_only};
use crate::options::{Global, SignerArgs};
use crate::output::{self, Exit};

/// How much of a call's arguments a list shows, in bytes.
const GLIMPSE: usize = 80;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the holds that wait for an answer, oldest first
    List {
        /// List the latest 200 holds, whatever their state
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Show a whole held call, why it is held, and what its agent did just before
    Show {
        /// The hold [default: every pending one]
        id: Option<String>,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Let a held call run once
    Approve(Answering),
    /// Refuse a held call
    Deny(Answering),
}

#[derive(clap::Args)]
#[command(group(local_only(["operator", "key"])))]
pub struct Answering {
    /// The hold. It must be named, since another may have taken its place in the queue
    id: String,
    /// A note for the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    signer: SignerArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

/// The gate whose holds are meant.
enum Queue {
    Home(Box<Desk>),
    Remote(Remote),
}

/// Why a gate did not do as it was asked.
enum Failure {
    Home(GateError),
    Remote(RemoteError),
    Other(Report),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let open = |remote: &RemoteArgs| -> Result<Queue> {
            Ok(match remote.client()? {
                Some(client) => Queue::Remote(Remote(client)),
                None => Queue::Home(global.desk()?.into()),
            })
        };
        let done = match self {
            Self::List { all, remote } => open(&remote)?.list(all, global),
            Self::Show { id, remote } => open(&remote)?.show(id, global),
            Self::Approve(it) => open(&it.remote)?.answer(it, Answer::Approve, global),
            Self::Deny(it) => open(&it.remote)?.answer(it, Answer::Deny, global),
        };
        match done {
            Ok(()) => Ok(Exit::Yes),
            Err(Failure::Home(error)) => refusal(error),
            Err(Failure::Remote(error)) => remote::refusal(error),
            Err(Failure::Other(report)) => Err(report),
        }
    }
}

impl Queue {
    fn list(&self, all: bool, global: &Global) -> Result<(), Failure> {
        let holds = self.holds(all)?;
        if holds.is_empty() && !global.json {
            output::line("No call is waiting.")?;
        }
        for Listed { record, call, now } in holds {
            if global.json {
                output::json(&object(&record, record.hold.state_at(now), call))?;
            } else {
                output::line(printable(&line(&record, call, now)))?;
            }
        }
        Ok(())
    }

    fn show(&self, id: Option<String>, global: &Global) -> Result<(), Failure> {
        let ids: Vec<_> = match id {
            Some(id) => vec![id],
            None => self
                .holds(false)?
                .into_iter()
                .map(|it| it.record.id)
                .collect(),
        };
        if ids.is_empty() && !global.json {
            output::line("No call is waiting.")?;
        }
        for id in ids {
            let card = self.card(&id)?;
            if global.json {
                output::json(&object(&card.record, card.state, card.call))?;
            } else {
                let text = sheet::card(&card, &TimeZone::system()).for_stdout();
                output::line(format_args!(
                    "Hold {}\n{text}\n",
                    printable(&card.record.id)
                ))?;
            }
        }
        Ok(())
    }

    fn answer(&self, answering: Answering, answer: Answer, global: &Global) -> Result<(), Failure> {
        let Answering {
            id, note, signer, ..
        } = answering;
        let Answered { id, state } = match self {
            Self::Home(desk) => {
                let record = desk.answer(&id, answer, note.as_deref(), &signer.signer(desk)?);
                let HoldRecord { id, hold, .. } = record.map_err(Failure::Home)?;
                Answered {
                    id,
                    state: hold.state,
                }
            }
            Self::Remote(Remote(client)) => client
                .answer(&id, answer == Answer::Approve, note)
                .map_err(Failure::Remote)?,
        };
        if global.json {
            return self.show(Some(id), global);
        }
        Ok(output::line(printable(&source::answered(
            &id, answer, state,
        )))?)
    }

    fn holds(&self, all: bool) -> Result<Vec<Listed>, Failure> {
        match self {
            Self::Home(desk) => source::listed(desk, all).map_err(Failure::Home),
            Self::Remote(remote) => remote.holds(all).map_err(Failure::Remote),
        }
    }

    fn card(&self, id: &str) -> Result<Card, Failure> {
        match self {
            Self::Home(desk) => source::card(desk, id).map_err(Failure::Home),
            Self::Remote(remote) => remote.card(id).map_err(Failure::Remote),
        }
    }
}

impl From<Report> for Failure {
    fn from(report: Report) -> Self {
        Self::Other(report)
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
    bail!("{}", printable(&message));
}

fn line(HoldRecord { id, hold, .. }: &HoldRecord, call: Judged, now: Millis) -> String {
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
    format!(
        "{id}  {:8}  {standing:22}  {}  {} {}",
        hold.risk().name(),
        call.decision.agent,
        call.decision.tool.unwrap_or(call.decision.method),
        clip(&arguments, GLIMPSE)
    )
}

/// A hold as `--json` and the HTTP API give it.
pub fn object(record: &HoldRecord, state: HoldState, call: Judged) -> Value {
    let hold = &record.hold;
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
        "state": state,
        "risk": hold.risk(),
        "expires_at": hold.expires_at,
        "agent": decision.agent,
        "server": decision.server,
        "session": decision.session,
        "method": decision.method,
        "tool": decision.tool,
        "cwd": call.cwd,
        "redirects": call.redirects,
    "labels": call.labels,
    "origins": call.origins,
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
    object
}
