//! Recorded use, on one clock.

use spotwright_control::placement::Load;

/// The use of one VM or job.
#[derive(Debug, Clone, PartialEq)]
pub struct Usage {
    /// One a step. Storage is in bytes a second; CPU and memory may be in any unit that all series share.
    pub samples: Vec<Load>,
    /// What its owner asked for, where the trace says.
    pub provisioned: Option<Load>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    pub step_minutes: usize,
    pub series: Vec<Usage>,
}

impl Trace {
    /// How long every series lasts.
    pub fn minutes(&self) -> usize {
        let steps = self.series.iter().map(|usage| usage.samples.len()).min().unwrap_or(0);
        steps * self.step_minutes
    }

    /// Each series' use in that minute. A sample holds for its whole step.
    pub fn at(&self, minute: usize) -> Vec<Load> {
        let step = minute / self.step_minutes.max(1);
        let sample = |usage: &Usage| usage.samples.get(step).copied().unwrap_or_default();
        self.series.iter().map(sample).collect()
    }
}
