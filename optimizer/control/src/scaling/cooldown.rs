//! The replicas that were needed lately, below which a workload is not scaled.

use serde::{Deserialize, Serialize};

/// The longest cooldown, in intervals.
pub(super) const MAX_INTERVALS: usize = 60;

/// Newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RecentNeeds(Vec<u32>);

impl RecentNeeds {
    pub fn push(&mut self, replicas: u32) {
        self.0.truncate(MAX_INTERVALS);
        self.0.insert(0, replicas);
    }

    /// Raises the newest need, for a second decision within one interval.
    pub fn raise(&mut self, replicas: u32) {
        match self.0.first_mut() {
            Some(newest) => *newest = replicas.max(*newest),
            None => self.push(replicas),
        }
    }

    /// The most needed now or in the `intervals` before.
    pub fn most(&self, intervals: usize) -> u32 {
        self.0.iter().take(intervals.saturating_add(1)).copied().max().unwrap_or_default()
    }
}
