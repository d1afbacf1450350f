//! Keys and the mouse.

use portcullis_gate::Answer;
use portcullis_gate_core::Effect;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Size};

use super::{Command, Dialog, State, Tab};
use crate::Filter;

const WHEEL_LINES: isize = 3;

impl State {
    pub(super) fn on_terminal(&mut self, event: Event) {
        match event {
            Event::Key(key) if !key.is_release() => self.on_key(key),
            Event::Mouse(mouse) if self.dialog.is_none() => self.on_mouse(mouse),
            Event::Resize(width, height) => self.size = Size::new(width, height),
            // Pasted text is never taken for keys.
            Event::Paste(text) => self.edit_text(|typed| typed.push_str(&text)),
            _ => {}
        }
    }

    fn on_key(&mut self, key: KeyEvent) {
        self.message = None;
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('c') if is_control => self.commands.push(Command::Quit),
            KeyCode::Char('z') if is_control => self.commands.push(Command::Suspend),
            // With nothing on screen, nothing can be answered.
            code if self.is_too_small() && code != KeyCode::Char('q') => {}
            code if self.dialog.is_some() => self.on_dialog_key(code, is_control),
            KeyCode::Char('d' | 'f') if is_control => self.on_plain_key(KeyCode::PageDown),
            KeyCode::Char('u' | 'b') if is_control => self.on_plain_key(KeyCode::PageUp),
            _ if key
                .modifiers
                .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {}
            code => self.on_plain_key(code),
        }
    }

    fn on_plain_key(&mut self, code: KeyCode) {
        let areas = self.areas();
        // The stream is long and its pane short. In the other tabs it is the reverse.
        let pages_list = self.tab == Tab::Stream && !self.zoomed;
        let page = match pages_list {
            true => areas.list_height() as isize,
            false => areas.pane_text().height as isize,
        };
        match code {
            KeyCode::Char('q') => self.commands.push(Command::Quit),
            KeyCode::Char('?') => self.dialog = Some(Dialog::Help),
            KeyCode::Char(digit @ '1'..='7') => {
                let is_meant = |tab: &Tab| digit.to_digit(10) == Some(tab.number());
                self.open_tab(Tab::ALL.into_iter().find(is_meant).unwrap_or(self.tab));
            }
            KeyCode::Tab | KeyCode::Right | KeyCode::Char('l') => self.turn_tab(1),
            KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h') => self.turn_tab(-1),
            KeyCode::Down | KeyCode::Char('j') => self.travel(!self.zoomed, 1),
            KeyCode::Up | KeyCode::Char('k') => self.travel(!self.zoomed, -1),
            KeyCode::Char('J') => self.travel(false, 1),
            KeyCode::Char('K') => self.travel(false, -1),
            KeyCode::Char(' ' | 'p') if pages_list && self.stream.is_following() => {
                self.stream.pause()
            }
            KeyCode::Char(' ' | 'p' | 'G') | KeyCode::End if pages_list => self.stream.follow(),
            KeyCode::Home | KeyCode::Char('g') if pages_list => self.stream.go_to_start(),
            KeyCode::PageDown | KeyCode::Char(' ') => self.travel(pages_list, page),
            KeyCode::PageUp => self.travel(pages_list, -page),
            KeyCode::Home | KeyCode::Char('g') => self.travel(false, isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.travel(false, isize::MAX),
            KeyCode::Enter => self.zoom(!self.zoomed),
            KeyCode::Esc if self.zoomed => self.zoom(false),
            KeyCode::Esc if self.tab == Tab::Stream => self.stream.set_filter(Filter::default()),
            KeyCode::Char('/') => {
                self.open_tab(Tab::Stream);
                self.dialog = Some(Dialog::Search(self.stream.filter.search.clone()));
            }
            KeyCode::Char('f') if pages_list => self.cycle_effect(),
            KeyCode::Char(key) => self.on_action_key(key),
            _ => {}
        }
    }

    fn on_action_key(&mut self, key: char) {
        let dialog = match key {
            'a' if self.tab == Tab::Tools => self.accept(),
            'a' | 'd' | 'r' if self.tab != Tab::Holds => return self.go_to_hold(),
            'a' => self.answer(Answer::Approve),
            'd' => self.answer(Answer::Deny),
            'r' => self.propose(),
            's' => self.stop_agent(),
            'S' => Ok(Dialog::Stop {
                agent: None,
                stopped: true,
            }),
            'u' => self.lift_stop(),
            'x' => self.revoke(),
            'e' => return self.edit(),
            'm' => return self.mute(),
            _ => return,
        };
        self.dialog = self.or_say(dialog);
    }

    fn travel(&mut self, in_list: bool, lines: isize) {
        if in_list {
            return self.move_cursor(lines);
        }
        if self.tab == Tab::Stream {
            self.stream.pause();
        }
        self.pane.scroll_by(lines);
    }

    fn zoom(&mut self, zoomed: bool) {
        self.zoomed = zoomed && self.topic().is_some();
        if self.zoomed && self.tab == Tab::Stream {
            self.stream.pause();
        }
    }

    fn cycle_effect(&mut self) {
        let effect = match self.stream.filter.effect {
            None => Some(Effect::Deny),
            Some(Effect::Deny) => Some(Effect::Hold),
            Some(Effect::Hold) => Some(Effect::Allow),
            Some(Effect::Allow) => None,
        };
        let search = self.stream.filter.search.clone();
        self.stream.set_filter(Filter { search, effect });
    }

    fn on_mouse(&mut self, mouse: MouseEvent) {
        let (areas, position) = (self.areas(), Position::new(mouse.column, mouse.row));
        let in_list = areas.list.contains(position);
        let lines = if in_list && self.tab != Tab::Stream {
            1
        } else {
            WHEEL_LINES
        };
        match mouse.kind {
            MouseEventKind::ScrollDown => self.travel(in_list, lines),
            MouseEventKind::ScrollUp => self.travel(in_list, -lines),
            MouseEventKind::Down(MouseButton::Left) if areas.tabs.contains(position) => {
                let mut edge = 0;
                let clicked = self.tab_labels().find(|(_, label, _)| {
                    edge += label.len();
                    usize::from(position.x) < edge
                });
                if let Some((tab, ..)) = clicked {
                    self.open_tab(tab);
                }
            }
            MouseEventKind::Down(MouseButton::Left) => {
                let (top, _) = self.window(areas.list_height());
                match areas.list_line(position) {
                    Some(line) if self.tab == Tab::Stream => self.stream.select(top + line),
                    Some(line) => self.select(top + line),
                    None => {}
                }
            }
            _ => {}
        }
    }
}
