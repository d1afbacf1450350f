//! Figures and targets, printed as they are measured.

use std::fmt::Display;
use std::process::ExitCode;
use std::time::Duration;

/// What a figure must be.
#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Report {
    missed: Vec<String>,
}

impl Report {
    pub fn figure(&self, what: &str, value: impl Display) {
        println!("  {what:<66} {value}");
    }

    pub fn time(&self, what: &str, time: Duration) {
        self.figure(what, format_args!("{time:.2?}"));
    }

    /// How many pieces of work that take `each` fit in a second.
    pub fn rate(&self, what: &str, each: Duration) {
        self.figure(what, format_args!("{:.0}", each.as_secs_f64().recip()));
    }

    pub fn target(&mut self, what: &str, value: f64, unit: &str, bound: Bound) {
        let (met, wanted) = match bound {
            Bound::AtLeast(least) => (value >= least, format!("at least {least}{unit}")),
            Bound::AtMost(most) => (value <= most, format!("at most {most}{unit}")),
        };
        let verdict = if met { "met" } else { "MISSED" };
        self.figure(what, format_args!("{value:.2}{unit}  {verdict}: {wanted}"));
        self.missed.extend((!met).then(|| what.into()));
    }

    /// A target on how many times longer `time` is than `base`.
    pub fn ratio(&mut self, what: &str, time: Duration, base: Duration, bound: Bound) {
        self.target(what, time.div_duration_f64(base), "×", bound);
    }

    pub fn failure(&mut self, section: &str, error: &anyhow::Error) {
        println!("  FAILED: {error:#}");
        self.missed.push(format!("{section} could not be measured"));
    }

    pub fn finish(self) -> ExitCode {
        if self.missed.is_empty() {
            println!("\nEvery target is met.");
            return ExitCode::SUCCESS;
        }
        println!("\nMissed:\n  {}", self.missed.join("\n  "));
        ExitCode::FAILURE
    }
}
