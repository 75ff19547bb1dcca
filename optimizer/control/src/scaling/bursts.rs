//! Bursts that come back at the same minute of the hour, as scheduled jobs cause.
//!
//! One that comes in only some hours barely moves the likeliest forecast, and is still worth being ready for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::forecast::{Forecast, bounded};

/// A burst lies this many times as far above the forecast as the interval's upper end does.
const SURPRISE: f64 = 2.0;
/// And at least this share above the forecast.
const LEAST_RISE: f64 = 0.2;
/// A burst's weight falls to 1/e in this many hours.
const FADE_HOURS: f64 = 24.0;
/// It takes three bursts in about a day to reach this chance. Fewer can be coincidence.
const LEAST_CHANCE: f64 = 0.1;
/// One burst is forgotten in two days.
const FORGOTTEN: f64 = 0.005;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Burst {
    pub chance: f64,
    /// Above the forecast.
    pub rise: f64,
}

/// By minute of the hour: the share of hours that had a burst, and its mean rise.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bursts(BTreeMap<u8, (f32, f32)>);

impl Bursts {
    /// `time` and `interval` are seconds, and `expected` is what was forecast for `rate`.
    pub fn learn(&mut self, time: f64, interval: f64, rate: f64, expected: Forecast) {
        let minute = minute(time);
        let (chance, mean_rise) = self.0.remove(&minute).unwrap_or_default();
        let (mut chance, mut mean_rise) = (f64::from(chance), f64::from(mean_rise));
        chance *= 1.0 - (interval / 60.0).min(1.0) / FADE_HOURS;
        let rise = rate - expected.value;
        if rise > (SURPRISE * (expected.high - expected.value)).max(LEAST_RISE * expected.value) {
            chance = (chance + 1.0 / FADE_HOURS).clamp(1.0 / FADE_HOURS, 1.0);
            mean_rise += (rise - mean_rise) / (FADE_HOURS * chance);
        }
        if chance > FORGOTTEN {
            self.0.insert(minute, (chance.min(1.0) as f32, bounded(mean_rise) as f32));
        }
    }

    /// The worst burst that is due in the `steps` intervals after `time`.
    pub fn within(&self, time: f64, interval: f64, steps: usize) -> Option<Burst> {
        (1..=steps)
            .filter_map(|step| self.0.get(&minute(time + interval * step as f64)))
            .map(|(chance, rise)| Burst { chance: (*chance).into(), rise: bounded((*rise).into()) })
            .filter(|burst| (LEAST_CHANCE..=1.0).contains(&burst.chance))
            .max_by(|a, b| (a.chance * a.rise).total_cmp(&(b.chance * b.rise)))
    }
}

fn minute(seconds: f64) -> u8 {
    (seconds.rem_euclid(3600.0) / 60.0) as u8
}
