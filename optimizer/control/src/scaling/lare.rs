//! LARE-HPA's CPU target, which follows volatility, and its cooldown, which follows the trend.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::cooldown::MAX_INTERVALS;

/// How many of the latest changes make up the present volatility.
const RECENT_CHANGES: usize = 10;
/// The range in the authors' code. Their paper gives 5% as the lower end.
const TARGETS: RangeInclusive<f64> = 0.5..=0.95;
const TREND_INTERVALS: usize = 60;
/// Durbin-Watson statistics that show no autocorrelation in 60 residuals, at the 5% level.
const TRUSTED: RangeInclusive<f64> = 1.616..=2.384;
/// The paper leaves the start open. This is the HPA's five minutes at the default interval.
const INITIAL_COOLDOWN: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lare {
    /// Oldest first.
    rates: Vec<f32>,
    /// The number, mean and summed squared deviation of all absolute changes, by Welford's method.
    changes: f64,
    mean_change: f64,
    deviations: f64,
    cooldown: usize,
}

impl Lare {
    pub fn new() -> Self {
        Self {
            rates: Vec::new(),
            changes: 0.0,
            mean_change: 0.0,
            deviations: 0.0,
            cooldown: INITIAL_COOLDOWN,
        }
    }

    pub fn learn(&mut self, rate: f64) {
        let rate = rate as f32;
        if let Some(last) = self.rates.last() {
            let change = f64::from((rate - last).abs());
            let surprise = change - self.mean_change;
            self.changes += 1.0;
            self.mean_change += surprise / self.changes;
            self.deviations += surprise * (change - self.mean_change);
        }
        self.rates.push(rate);
        self.rates.drain(..self.rates.len().saturating_sub(TREND_INTERVALS));
        self.cooldown = match self.trend() {
            Some(slope) if slope > 0.0 => self.cooldown() + 1,
            Some(slope) if slope < 0.0 => self.cooldown() - 1,
            _ => self.cooldown(),
        };
    }

    /// The z-score of the latest changes among all, through a falling sigmoid. `None` until they vary.
    pub fn target_cpu(&self) -> Option<f64> {
        let recent = self.rates.last_chunk::<{ RECENT_CHANGES + 1 }>()?;
        let sum: f64 = recent.array_windows().map(|[a, b]| f64::from((b - a).abs())).sum();
        let z = (sum / RECENT_CHANGES as f64 - self.mean_change)
            / (self.deviations / self.changes).sqrt();
        z.is_finite().then(|| TARGETS.start() + (TARGETS.end() - TARGETS.start()) / (1.0 + z.exp()))
    }

    /// In intervals.
    pub fn cooldown(&self) -> usize {
        self.cooldown.clamp(1, MAX_INTERVALS)
    }

    /// The slope of a line through the rates, if its residuals look independent.
    fn trend(&self) -> Option<f64> {
        let rates = self.rates.last_chunk::<TREND_INTERVALS>()?.map(f64::from);
        let mean = rates.iter().sum::<f64>() / TREND_INTERVALS as f64;
        let middle = (TREND_INTERVALS - 1) as f64 / 2.0;
        let points =
            || rates.iter().enumerate().map(|(at, rate)| (at as f64 - middle, rate - mean));
        let slope =
            points().map(|(x, y)| x * y).sum::<f64>() / points().map(|(x, _)| x * x).sum::<f64>();
        let residuals = || points().map(|(x, y)| y - slope * x);
        let steps: f64 = residuals().zip(residuals().skip(1)).map(|(a, b)| (b - a).powi(2)).sum();
        let durbin_watson = steps / residuals().map(|residual| residual.powi(2)).sum::<f64>();
        TRUSTED.contains(&durbin_watson).then_some(slope)
    }
}
