//! What a record shows, and what it does not.

mod agents;
mod limits;
mod metrics;
#[cfg(test)]
mod tests;
mod verdict;

use serde::Serialize;

use self::agents::Goal;
pub use self::verdict::{Comparison, Spread, Verdict};
use crate::experiment::Record;
use crate::experiment::record::Kind;

/// A record with its verdicts. As JSON this is both the command's output and the saved file.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The stimulus, and whether its machines were simulated.
    pub title: String,
    /// Over all metrics.
    pub verdict: Verdict,
    /// The verdict in a sentence.
    pub summary: String,
    /// How verdicts are reached.
    pub rule: &'static str,
    /// One for each metric that the stimulus has.
    pub metrics: Vec<Comparison>,
    agents: Vec<Goal>,
    /// What the experiment does not prove.
    pub limits: Vec<String>,
    #[serde(flatten)]
    record: Record,
}

impl Report {
    /// Judges the finished runs.
    pub fn new(record: Record) -> Self {
        let setup = &record.setup;
        let metrics = verdict::compare(&record);
        let stimulus = match setup.stimulus {
            Kind::Burst => "Burst under constrained scheduling",
            Kind::Trace => "Request trace",
            Kind::Storm => "Interruption storm",
        };
        let control = if setup.control { ", as a control" } else { "" };
        let machines = if setup.simulated { "simulated" } else { "real" };
        Self {
            title: format!("{stimulus}{control}, on {machines} machines"),
            verdict: verdict::overall(&metrics),
            summary: verdict::summary(&metrics, record.finished().count()),
            rule: verdict::RULE,
            metrics,
            agents: agents::goals(&record),
            limits: limits::limits(&record),
            record,
        }
    }

    /// Each setting that differs: its name, the baseline's value and the experimental one.
    pub fn differences(&self) -> impl Iterator<Item = [&str; 3]> {
        let settings = self.record.setup.settings.iter();
        (settings.filter(|setting| setting.values.baseline != setting.values.experimental))
            .map(|s| [&*s.name, &*s.values.baseline, &*s.values.experimental])
    }
}
