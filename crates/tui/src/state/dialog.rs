//! Questions to the operator. Each holds all that its answer will act on, fixed when it opens.

use portcullis_gate::Answer;
use portcullis_receipt::event::HoldId;
use portcullis_store::Pin;
use ratatui::crossterm::event::KeyCode;

use super::{Command, State};
use crate::Filter;
use crate::model::{Edit, Link, Proposal, Request};
use crate::sheet::Sheet;

pub enum Dialog {
    Help,
    Search(String),
    Answer {
        hold: HoldId,
        call: String,
        answer: Answer,
        note: String,
    },
    Stop {
        agent: Option<String>,
        stopped: bool,
    },
    Accept(Pin),
    Revoke {
        chain: Vec<Link>,
        chosen: usize,
    },
    Rejected(Box<Edit>, String),
    /// The pane shows the proposal, or why there is none, once that is known.
    Rule {
        hold: HoldId,
        proposal: Option<Result<Box<Proposal>, String>>,
    },
}

impl Dialog {
    /// What it asks, unless it has no box of its own.
    pub fn question(&self) -> Option<String> {
        Some(match self {
            Self::Help | Self::Search(_) => return None,
            Self::Answer {
                hold,
                call,
                answer: Answer::Approve,
                ..
            } => {
                format!("Approve hold {hold}, {call}?")
            }
            Self::Answer {
                hold,
                call,
                answer: Answer::Deny,
                ..
            } => format!("Deny hold {hold}, {call}?"),
            Self::Stop { agent, stopped } => {
                let who = agent
                    .as_ref()
                    .map_or("all agents".into(), |it| format!("agent {it}"));
                match stopped {
                    true => format!("Stop {who}? Every call is denied until you lift the stop."),
                    false => format!("Lift the stop of {who}?"),
                }
            }
            Self::Accept(pin) => format!("Pin definition {} of {}?", pin.offered.short(), pin.tool),
            Self::Revoke { chain, chosen } => format!(
                "Revoke link {} of {} ({}) and all that descends from it? This cannot be undone.",
                chosen + 1,
                chain.len(),
                chain.get(*chosen)?.id.short()
            ),
            Self::Rule { proposal, .. } => {
                let proposal = proposal.as_ref()?.as_ref().ok()?;
                let file = proposal.amendment.policy.file_name()?;
                format!(
                    "Add this to {}? Such calls will run with no approval.",
                    file.display()
                )
            }
            Self::Rejected(_, cause) => {
                format!("The edit does not load, and was not saved: {cause}")
            }
        })
    }

    /// The text that is being typed into it.
    pub fn typed(&self) -> Option<&str> {
        match self {
            Self::Search(text) | Self::Answer { note: text, .. } => Some(text),
            Self::Help
            | Self::Stop { .. }
            | Self::Accept(_)
            | Self::Revoke { .. }
            | Self::Rule { .. }
            | Self::Rejected(..) => None,
        }
    }

    pub(super) fn height(&self, width: u16) -> u16 {
        let text_width = usize::from(width.saturating_sub(4)).max(1);
        self.question().map_or(0, |question| {
            let lines = Sheet::saying(&question).wrap(text_width).lines.len();
            lines.min(6) as u16 + u16::from(self.typed().is_some()) + 2
        })
    }
}

impl State {
    pub(super) fn on_dialog_key(&mut self, code: KeyCode, is_control: bool) {
        let page = self.areas().pane_text().height as isize;
        let Some(dialog) = &mut self.dialog else {
            return;
        };
        let takes_text = dialog.typed().is_some();
        match (code, dialog) {
            (KeyCode::Enter, _) => self.confirm(),
            (KeyCode::Esc, _) | (_, Dialog::Help) => self.cancel(),
            (KeyCode::Char('u'), _) if is_control => self.edit_text(String::clear),
            (KeyCode::Char('w'), _) if is_control => self.edit_text(|text| {
                text.truncate(text.trim_end().rfind(' ').map_or(0, |space| space + 1));
            }),
            _ if is_control => {}
            (KeyCode::Backspace, _) => self.edit_text(|text| {
                text.pop();
            }),
            (KeyCode::Char(letter), _) if takes_text => self.edit_text(|text| text.push(letter)),
            (KeyCode::Up | KeyCode::Char('k'), Dialog::Revoke { chosen, .. }) => {
                *chosen = chosen.saturating_sub(1);
            }
            (KeyCode::Down | KeyCode::Char('j'), Dialog::Revoke { chain, chosen }) => {
                *chosen = (*chosen + 1).min(chain.len() - 1);
            }
            (KeyCode::Up | KeyCode::Char('k'), Dialog::Rule { .. }) => self.pane.scroll_by(-1),
            (KeyCode::Down | KeyCode::Char('j'), Dialog::Rule { .. }) => self.pane.scroll_by(1),
            (KeyCode::PageUp, Dialog::Rule { .. }) => self.pane.scroll_by(-page),
            (KeyCode::PageDown | KeyCode::Char(' '), Dialog::Rule { .. }) => {
                self.pane.scroll_by(page)
            }
            (KeyCode::Char('y'), _) => self.confirm(),
            (KeyCode::Char('n' | 'q'), _) => self.cancel(),
            _ => {}
        }
    }

    pub(super) fn edit_text(&mut self, edit: impl FnOnce(&mut String)) {
        if let Some(Dialog::Answer { note, .. }) = &mut self.dialog {
            edit(note);
        } else if let Some(Dialog::Search(search)) = &mut self.dialog {
            edit(search);
            let (search, effect) = (search.clone(), self.stream.filter.effect);
            self.stream.set_filter(Filter { search, effect });
        }
    }

    fn confirm(&mut self) {
        match (&self.dialog, self.require_reading()) {
            (Some(Dialog::Rule { proposal: None, .. }), _) => return,
            (Some(Dialog::Rule { .. }), Err(unread)) => return self.say(Err(unread)),
            _ => {}
        }
        match self.dialog.take() {
            Some(Dialog::Answer {
                hold, answer, note, ..
            }) => {
                self.zoomed = false;
                self.ask(Request::Answer { hold, answer, note });
            }
            Some(Dialog::Stop { agent, stopped }) => self.ask(Request::Stop { agent, stopped }),
            Some(Dialog::Accept(pin)) => self.ask(Request::Accept(pin)),
            Some(Dialog::Revoke { chain, chosen }) => {
                if let Some(link) = chain.get(chosen) {
                    self.ask(Request::Revoke(link.id));
                }
            }
            Some(Dialog::Rejected(edit, _)) => self.commands.push(Command::Edit(edit)),
            Some(Dialog::Rule {
                proposal: Some(Ok(proposal)),
                ..
            }) => self.ask(Request::Amend(proposal.amendment)),
            Some(Dialog::Help | Dialog::Search(_) | Dialog::Rule { .. }) | None => {}
        }
    }

    fn cancel(&mut self) {
        self.edit_text(String::clear);
        if let Some(Dialog::Rejected(edit, _)) = self.dialog.take()
            && let Some(draft) = edit.draft
        {
            self.say(Err(format!(
                "Not saved. Your edit is in {}",
                draft.path.display()
            )));
        }
    }
}
