//! The keys that change something. Each acts on what the pane shows, and asks before it does.

use portcullis_gate::Answer;
use portcullis_gate_core::hold::{GroundKind, HoldState};

use super::{Command, Dialog, State, Tab, Topic};
use crate::model::{Edit, Fate, Judged, Request, Spot, Watched};

/// The question to put, or why there is none.
type Offer = Result<Dialog, String>;

impl State {
    pub(super) fn answer(&self, answer: Answer) -> Offer {
        let card = self.shown_card().ok_or("No hold is on screen.")?;
        if card.state != HoldState::Pending || !self.is_pending(&card.record.id) {
            return Err("This hold no longer waits. j goes to the next.".into());
        }
        if answer == Answer::Approve {
            if let Err(cause) = &card.call.arguments {
                return Err(format!("Its arguments cannot be shown: {cause}."));
            }
            self.require_reading()?;
        }
        let decision = &card.call.decision;
        let name = decision.tool.as_ref().unwrap_or(&decision.method);
        Ok(Dialog::Answer {
            hold: card.record.id.clone(),
            call: format!("{name} by {}", decision.agent),
            answer,
            note: String::new(),
        })
    }

    /// The question opens at once, so that no key meant for something else can answer it.
    pub(super) fn propose(&mut self) -> Offer {
        let card = self.shown_card().ok_or("No hold is on screen.")?;
        let hold = card.record.id.clone();
        self.ask(Request::Propose(hold.clone()));
        Ok(Dialog::Rule {
            hold,
            proposal: None,
        })
    }

    pub(super) fn accept(&self) -> Offer {
        let change = self
            .selected(&self.figures.changes)
            .ok_or("No change is on screen.")?;
        self.require_reading()?;
        Ok(Dialog::Accept(change.pin.clone()))
    }

    pub(super) fn require_reading(&self) -> Result<(), String> {
        if self.pane.has_unread() {
            return Err("There is more below. Read it first: Space pages down.".into());
        }
        Ok(())
    }

    /// A hold is answered only from its card.
    pub(super) fn go_to_hold(&mut self) {
        if let Some(Fate::Held(id, _)) = self.shown_detail().and_then(|it| it.fate.clone())
            && self.is_pending(&id)
        {
            self.cursors.insert(Tab::Holds, Topic::Hold(id));
        }
        self.open_tab(Tab::Holds);
    }

    fn shown_call(&self) -> Option<&Judged> {
        match self.shown_card() {
            Some(card) => Some(&card.call),
            None => self.shown_detail()?.call.as_ref(),
        }
    }

    pub(super) fn stop_agent(&self) -> Offer {
        let call = self
            .shown_call()
            .ok_or("Select a call of the agent. S stops all agents.")?;
        Ok(Dialog::Stop {
            agent: Some(call.decision.agent.clone()),
            stopped: true,
        })
    }

    /// Offers the stop of the agent on screen if there is one, or else the widest.
    pub(super) fn lift_stop(&self) -> Offer {
        let (stops, shown) = (&self.pulse.stops, self.shown_call());
        let own = stops
            .iter()
            .find(|it| it.as_ref() == shown.map(|call| &call.decision.agent));
        Ok(Dialog::Stop {
            agent: own.or(stops.first()).ok_or("No agent is stopped.")?.clone(),
            stopped: false,
        })
    }

    pub(super) fn revoke(&self) -> Offer {
        let chain = self
            .shown_call()
            .map(|call| call.chain.clone())
            .unwrap_or_default();
        let chosen = chain
            .len()
            .checked_sub(1)
            .ok_or("No capability is behind this.")?;
        Ok(Dialog::Revoke { chain, chosen })
    }

    pub(super) fn mute(&mut self) {
        if let Some(policy) = self.selected(&self.figures.policies) {
            self.muted.insert((policy.label(), policy.source.digest()));
        }
    }

    pub(super) fn edit(&mut self) {
        let edit = self.edit_target().and_then(|(policy, spot)| {
            if let Some(gate) = policy.elsewhere.first() {
                return Err(format!("This policy is edited where gate {gate} runs."));
            }
            if !policy.is_file {
                return Err(format!("{} is not a file.", policy.name));
            }
            let top = || Spot {
                include: None,
                line: 1,
            };
            // A shipped include has no file. What overrides its rules belongs in the policy itself.
            let is_in_a_file = |spot: &Spot| {
                spot.include
                    .as_ref()
                    .is_none_or(|it| it.contains(['/', '.']))
            };
            Ok(Edit {
                policy: policy.name.clone().into(),
                source: policy.source.clone(),
                spot: spot.filter(is_in_a_file).unwrap_or_else(top),
                draft: None,
            })
        });
        if let Some(edit) = self.or_say(edit) {
            self.commands.push(Command::Edit(Box::new(edit)));
        }
    }

    /// A policy's first mistake if it has one, or else the rule that decided the call on screen.
    fn edit_target(&self) -> Result<(&Watched, Option<Spot>), String> {
        let policy = self.shown_policy()?;
        let rule = match self.shown_card() {
            Some(card) => {
                let mut grounds = card.record.hold.grounds.iter();
                let own = grounds.find(|it| it.kind == GroundKind::Rule && it.link.is_none());
                own.map(|ground| &ground.id)
            }
            None => self
                .shown_call()
                .and_then(|call| call.decision.rule.as_ref()),
        };
        let mistake = policy
            .mistakes
            .iter()
            .find_map(|it| Some(&it.at.as_ref()?.0));
        let deciding = policy.rules.iter().find(|it| Some(&it.id) == rule);
        Ok((policy, mistake.or(deciding.map(|it| &it.spot)).cloned()))
    }

    /// The gate that decided the call on screen, if that is not the console's own.
    fn shown_gate(&self) -> Option<&String> {
        let gate = match self.shown_card() {
            Some(card) => &card.gate,
            None => &self.shown_detail()?.row.gate,
        };
        let mut others = self.figures.policies.iter().flat_map(|it| &it.elsewhere);
        others.find(|other| *other == gate)
    }

    fn shown_policy(&self) -> Result<&Watched, String> {
        let cited = self.shown_call().map(|call| call.decision.policy);
        let (topic, gate) = (self.topic(), self.shown_gate());
        let is_there = |policy: &Watched| match gate {
            Some(gate) => policy.elsewhere.iter().any(|it| it == gate),
            None => policy.elsewhere.is_empty() && !policy.retired,
        };
        let mut matching = self
            .figures
            .policies
            .iter()
            .filter(|it| match (&topic, cited) {
                (Some(Topic::Policy(policy) | Topic::Limit { policy, .. }), _) => {
                    it.label() == *policy
                }
                (_, Some(Some(digest))) => it.digests.contains(&digest) && is_there(it),
                (_, Some(None)) => it.digest.is_none() && is_there(it),
                (_, None) => false,
            });
        match (matching.next(), matching.next()) {
            (Some(policy), None) => Ok(policy),
            (Some(_), Some(_)) => {
                Err("Several policies have had this text. Press 3 and choose.".into())
            }
            (None, _) => Err("No policy is behind this. Press 3 and choose one.".into()),
        }
    }
}
