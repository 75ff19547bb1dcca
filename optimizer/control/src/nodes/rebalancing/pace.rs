//! When to look at the cluster, and when a gain has lasted long enough to act on.
//!
//! Under a restless load nobody knows how long a gain will last. So a wave waits until the gain that was let pass
//! would have paid for it, as in the ski-rental problem.

use std::time::Duration;

use spotwright_core::cluster::StateNode;
use spotwright_core::time::{Time, since};

use super::{Look, Proposed, Purpose};

/// Between looks, however short or long `rebalancing.after` is.
const INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_mins(2));
/// Looks that find nothing take at most a fifth of the time.
const REST: u32 = 4;
/// Under a restless load, how long a breach of the safety rules has to mend itself.
const BREACH_TIME: Duration = Duration::from_mins(10);
/// A pin of a moment hides a gain from one look, so it has gone only after this long.
const LAPSE: Duration = Duration::from_mins(5);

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
    forgone: Option<Forgone>,
}

/// What has been let pass since the last wave.
#[derive(Debug, Clone, Copy)]
struct Forgone {
    dollars: f64,
    /// When the last look that found waves began, and their gain in dollars an hour.
    last: (Time, f64),
    /// Since when the cluster has broken a safety rule.
    unsafe_since: Option<Time>,
    /// For how much longer those waves have to keep paying.
    wait: Duration,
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
    pub fn end(&mut self, look: &Look, after: Duration, is_restless: bool, now: Time) -> bool {
        let waves = &look.waves;
        let has_waves = !waves.is_empty();
        // A pin that lasts seconds, as a budget's does during a drain, must not make us settle for the rest.
        let saving: f64 = waves.iter().map(|own| own.wave.predicted_saving.max(0.0)).sum();
        let is_steady = saving >= std::mem::replace(&mut self.saving, saving) / 2.0;
        let began = self.last.map_or(now, |(at, _)| at);
        self.found = has_waves.then(|| self.found.unwrap_or(began));
        self.rest_until = if has_waves { now } else { now + since(began, now) * REST };
        self.forgone = match has_waves {
            true => Some(Forgone::after(self.forgone, look, began)),
            false => self.forgone.filter(|own| since(own.last.0, began) < LAPSE),
        };
        is_steady
            && self.found.is_some_and(|first| since(first, began) >= after)
            && (!is_restless || self.time_left().is_zero())
    }

    /// A wave runs, so the next one has to pay for itself anew.
    pub fn moved(&mut self) {
        self.forgone = None;
    }

    /// Under a restless load, for how much longer the last waves that were found have to keep paying.
    pub fn time_left(&self) -> Duration {
        self.forgone.map_or(Duration::ZERO, |own| own.wait)
    }
}

impl Forgone {
    /// After a further look, which `began` then and has found waves.
    fn after(before: Option<Self>, look: &Look, began: Time) -> Self {
        let sum = |figure: fn(&Proposed) -> f64| look.waves.iter().map(figure).sum::<f64>();
        let (gain, moving_cost) = (sum(|own| own.gain).max(0.0), sum(|own| own.moving_cost));
        let dollars = before.map_or(0.0, |Self { dollars, last: (at, earlier), .. }| {
            dollars + gain.min(earlier) * since(at, began).as_secs_f64() / 3600.0
        });
        let unsafe_since =
            look.is_unsafe.then(|| before.and_then(|own| own.unsafe_since).unwrap_or(began));
        let seconds = (moving_cost - dollars).max(0.0) / gain * 3600.0;
        let waits = [
            Duration::try_from_secs_f64(seconds).ok(),
            unsafe_since.map(|at| BREACH_TIME.saturating_sub(since(at, began))),
            look.waves
                .iter()
                .any(|own| own.wave.purpose == Purpose::Risk)
                .then_some(Duration::ZERO),
        ];
        let wait = waits.into_iter().flatten().min().unwrap_or_default();
        Self { dollars, last: (began, gain), unsafe_since, wait }
    }
}
