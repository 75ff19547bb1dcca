//! When to look at the cluster, and when a gain has lasted long enough to act on.

use std::time::Duration;

use spotwright_core::cluster::StateNode;
use spotwright_core::time::{Time, since};

use super::Proposed;

/// Between looks, however short or long `rebalancing.after` is.
const INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_mins(2));
/// Looks that find nothing take at most a fifth of the time.
const REST: u32 = 4;

#[derive(Debug, Default)]
pub struct Pace {
    pub looks: usize,
    /// When the last look began, and how many nodes and pods it saw.
    last: Option<(Time, [usize; 2])>,
    rest_until: Time,
    /// Every look since then has found a wave.
    found: Option<Time>,
    /// Dollars an hour, by the last look's waves.
    saving: f64,
}

impl Pace {
    /// Begins a look if one is due: soon after a change or a find, and otherwise every two `after`.
    pub fn begin(&mut self, after: Duration, fleet: &[StateNode], now: Time) -> bool {
        let size = [fleet.len(), fleet.iter().map(|node| node.pods.len()).sum()];
        let is_due = now >= self.rest_until
            && self.last.is_none_or(|(at, seen)| {
                let interval = if self.found.is_some() || seen != size {
                    after / 3
                } else {
                    after.saturating_mul(2)
                };
                since(at, now) >= interval.clamp(INTERVALS.0, INTERVALS.1)
            });
        if is_due {
            (self.last, self.looks) = (Some((now, size)), self.looks.wrapping_add(1));
        }
        is_due
    }

    /// Ends the look, and says whether its waves are to begin.
    pub fn end(&mut self, waves: &[Proposed], after: Duration, now: Time) -> bool {
        let has_waves = !waves.is_empty();
        // A pin that lasts seconds, as a budget's does during a drain, must not make us settle for the rest.
        let saving: f64 = waves.iter().map(|own| own.wave.predicted_saving.max(0.0)).sum();
        let is_steady = saving >= std::mem::replace(&mut self.saving, saving) / 2.0;
        let began = self.last.map_or(now, |(at, _)| at);
        self.found = has_waves.then(|| self.found.unwrap_or(began));
        self.rest_until = if has_waves { now } else { now + since(began, now) * REST };
        is_steady && self.found.is_some_and(|first| since(first, began) >= after)
    }
}
