//! One gate of a fleet.

use jiff::tz::TimeZone;
use ratatui::style::Style;

use super::Sheet;
use crate::model::{Member, Standing};
use crate::theme::{BAD, FAINT, GOOD, PLAIN, STRONG, WARY};
use crate::words::{count, moment};

pub(crate) fn gate(gate: &Member, zone: &TimeZone) -> Sheet {
    let status = &gate.status;
    let mut sheet = Sheet::default();
    sheet.field(
        "gate",
        [
            (status.name.as_str(), STRONG),
            (&format!(", log {}", status.log), FAINT),
        ],
    );
    let meaning = match gate.standing {
        Standing::Idle => "it enforces no policy",
        Standing::Agrees => "it has the same policies as most gates",
        Standing::Differs => "its policies are not those of most gates; tab 3 has their text",
        Standing::Broken => "it denies every call under a policy that does not load",
    };
    sheet.field("state", [(meaning, standing(gate.standing).1)]);
    let last = status
        .last_seen
        .map(|time| format!(", the last at {}", moment(time, zone)));
    sheet.plain_field(
        "receipts",
        &(count(status.receipts) + &last.unwrap_or_default()),
    );
    for record in &status.policies {
        let load = &record.load;
        sheet.heading(&load.path);
        match load.policy {
            Some(digest) => sheet.plain_field("digest", &digest.to_string()),
            None => sheet.field("broken", [(load.error.as_deref().unwrap_or_default(), BAD)]),
        }
        sheet.plain_field("since", &moment(record.time, zone));
        let enforcers = status.enforcers.iter().filter(|it| it.path == load.path);
        let names: Vec<_> = enforcers.map(|it| it.name.as_str()).collect();
        sheet.field("used by", [(names.join(", ").as_str(), PLAIN)]);
    }
    sheet
}

pub(crate) fn standing(standing: Standing) -> (&'static str, Style) {
    match standing {
        Standing::Idle => ("none", FAINT),
        Standing::Agrees => ("same", GOOD),
        Standing::Differs => ("DIFFERS", WARY.bold()),
        Standing::Broken => ("BROKEN", BAD.bold()),
    }
}
