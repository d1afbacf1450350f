//! Styles that read on light and dark terminals. None sets a background, and none says with colour
//! what is not also said in words.

use portcullis_gate_core::{Effect, Risk};
use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
/// The palette's own yellow vanishes on white, and its blue on black.
pub const WARY: Style = Style::new().fg(Color::Indexed(172));
pub const ACCENT: Style = Style::new().fg(Color::Indexed(32));
pub const HEADING: Style = ACCENT.bold();

pub fn effect(effect: Option<Effect>) -> Style {
    match effect {
        Some(Effect::Allow) => GOOD,
        Some(Effect::Hold) => WARY.bold(),
        Some(Effect::Deny) => BAD.bold(),
        None => ACCENT,
    }
}

pub fn risk(risk: Risk) -> Style {
    match risk {
        Risk::Low => PLAIN,
        Risk::Medium => WARY,
        Risk::High => BAD.bold(),
        Risk::Critical => BAD.bold().reversed(),
    }
}

/// Whether the user has not asked, with `NO_COLOR`, for none.
pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
