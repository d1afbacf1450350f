//! A limit's totals as gauges.

use std::time::Duration;

use portcullis_gate_core::Decimal;
use ratatui::style::Style;

use super::Sheet;
use crate::model::Meter;
use crate::theme::{self, BAD, FAINT, GOOD, PLAIN, STRONG, WARY};

const BAR_WIDTH: usize = 20;

/// A limit, with a gauge for each of its totals.
pub fn meter(meter: &Meter) -> Sheet {
    let mut sheet = Sheet::default();
    let counted = match &meter.sum {
        Some(argument) => format!("in `{argument}`"),
        None => "calls".into(),
    };
    let terms = format!(
        ": at most {} {counted} per {}, then ",
        meter.max,
        window(meter)
    );
    let over = (meter.over.name(), theme::effect(Some(meter.over)));
    sheet.field(
        "limit",
        [(meter.id.as_str(), STRONG), (&terms, PLAIN), over],
    );
    sheet.plain_field("policy", &meter.policy);
    if meter.gauges.is_empty() {
        sheet.field("used", [("nothing in this window", FAINT)]);
    }
    for (index, gauge) in meter.gauges.iter().enumerate() {
        let (bar, style) = bar(&gauge.used, &meter.max);
        let part = gauge
            .part
            .iter()
            .map(|it| it.as_deref().unwrap_or("(no longer kept)"));
        sheet.field(
            if index == 0 { "used" } else { "" },
            [
                (bar.as_str(), style),
                (&format!(" {} of {}  ", gauge.used, meter.max), PLAIN),
                (&part.collect::<Vec<_>>().join(", "), STRONG),
            ],
        );
    }
    sheet
}

pub(crate) fn window(meter: &Meter) -> String {
    humantime::format_duration(Duration::from_millis(meter.per.unsigned_abs())).to_string()
}

/// A gauge and its percentage. It is full only when the limit is reached.
pub(crate) fn bar(used: &Decimal, max: &Decimal) -> (String, Style) {
    let roughly = |number: &Decimal| number.to_string().parse::<f64>().unwrap_or_default();
    let share = match used < max {
        true => (roughly(used) / roughly(max)).min(0.99),
        false => (roughly(used) / roughly(max)).clamp(1.0, 9.99).max(1.0),
    };
    let filled = ((share * BAR_WIDTH as f64) as usize).min(BAR_WIDTH);
    let style = match share {
        1.0.. => BAD,
        0.8.. => WARY,
        _ => GOOD,
    };
    let (full, empty) = ("█".repeat(filled), "░".repeat(BAR_WIDTH - filled));
    (format!("{full}{empty} {:3.0}%", share * 100.0), style)
}
