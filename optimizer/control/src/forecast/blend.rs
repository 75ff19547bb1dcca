//! The default forecaster: a weighted sum of simple forecasts, fitted for one horizon.
//!
//! Each signal is one simple guess at the change from the last value: back to a recent mean or median,
//! or along the hourly or daily pattern. The weights w solve (Σ c x xᵀ + ridge) w = Σ c x y over the signals x
//! and changes y seen so far, older ones fading. An example's weight c falls with its error, which
//! makes the fit one of least absolute error, and with the size of its signals, so that no single
//! outlier can take it over.

use std::array;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::season::{self, Seasons};
use super::{SPIKE, approach, dot, median};

/// How many values the signals read.
pub(super) const MEMORY: usize = 48;
/// Noise is the median of this many changes between steps.
const NOISE_CHANGES: usize = 24;
/// Six means, three leaps and the patterns.
const SIGNALS: usize = 6 + 3 + season::SIGNALS;
/// The sums are symmetric, so only the lower triangle is kept.
const TRIANGLE: usize = SIGNALS * (SIGNALS + 1) / 2;

/// A distance beyond this many times the noise is a leap, and has weights of its own: noise
/// reverts at once, while a burst or a ramp goes on.
const LEAP: f64 = 3.0;
/// An example's weight falls to 1/e in this many steps.
const FADE_STEPS: f64 = 700.0;
/// The sum and the last value are compared over about this many steps.
const LEAD_STEPS: f64 = 300.0;
/// Pulls towards the last value as hard as this many examples would.
const RIDGE: f64 = 15.0;
/// Errors below this share of the typical one count by their square.
const SMALL_ERROR: f64 = 0.5;
/// Signals beyond this many errors gain no more say.
const LARGE_SIGNAL: f64 = 10.0;

type Signals = [f64; SIGNALS];

/// The signals for `steps` ahead, from the values up to `ago` steps before the last.
pub(super) fn signals(history: &History, seasons: &Seasons, ago: usize, steps: usize) -> Signals {
    let values: [f64; MEMORY] = history.latest(ago);
    let last = values[0];
    let means = [1..2, 2..3, 3..6, 6..12, 12..24, 24..MEMORY]
        .map(|ages| values[ages.clone()].iter().sum::<f64>() / ages.len() as f64 - last);
    let changes: [f64; NOISE_CHANGES] = array::from_fn(|age| (values[age] - values[age + 1]).abs());
    let noise = LEAP * median(changes);
    let leaps = [means[0], means[2], median(values) - last]
        .map(|distance| distance - distance.min(noise).max(-noise));
    let mut all = means.into_iter().chain(leaps).chain(seasons.signals(history, ago, steps));
    array::from_fn(|_| all.next().unwrap_or_default())
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Blend {
    /// The fading mean of c x xᵀ, row by row.
    squares: Vec<f32>,
    /// The fading mean of c x y.
    products: [f32; SIGNALS],
    weights: [f32; SIGNALS],
    /// How many examples `mean_error` covers.
    examples: f32,
    mean_error: f32,
    /// By how much the sum has lately missed less than the last value has.
    #[serde(default)]
    lead: f32,
}

impl Blend {
    pub fn new() -> Self {
        Self {
            squares: vec![0.0; TRIANGLE],
            products: [0.0; SIGNALS],
            weights: [0.0; SIGNALS],
            examples: 0.0,
            mean_error: 0.0,
            lead: 0.0,
        }
    }

    /// No change while the last value is the better forecast, as on a series of flat stretches and jumps.
    pub fn change(&self, signals: &Signals) -> f64 {
        if self.lead < 0.0 { 0.0 } else { self.sum(signals) }
    }

    fn sum(&self, signals: &Signals) -> f64 {
        dot(&self.weights.map(f64::from), signals)
    }

    /// Learns that `signals` were followed by `change`, which the forecast missed by `error`.
    pub fn learn(&mut self, signals: &Signals, change: f64, error: f64, typical_error: f64) {
        let gain = change.abs() - (change - self.sum(signals)).abs();
        approach(&mut self.lead, gain, 1.0 / LEAD_STEPS);
        let size = (dot(signals, signals) / SIGNALS as f64).sqrt();
        self.examples = (self.examples + 1.0).min(FADE_STEPS as f32);
        let counted = error.abs().min(SPIKE * typical_error);
        approach(&mut self.mean_error, counted, 1.0 / f64::from(self.examples));
        let scale = f64::from(self.mean_error).max(size / LARGE_SIGNAL);
        let weight =
            1.0 / (scale * error.abs().max(SMALL_ERROR * typical_error.max(size / LARGE_SIGNAL)));
        if !weight.is_finite() {
            return;
        }
        let mut squares = self.squares.iter_mut();
        for (row, (signal, product)) in signals.iter().zip(&mut self.products).enumerate() {
            approach(product, weight * signal * change, 1.0 / FADE_STEPS);
            for (other, square) in signals.iter().take(row + 1).zip(&mut squares) {
                approach(square, weight * signal * other, 1.0 / FADE_STEPS);
            }
        }
        self.weights = self.solve().map(|weight| weight as f32);
        if !self.is_sound() {
            *self = Self::new();
        }
    }

    /// By Cholesky's method: the sums are L Lᵀ, for a lower triangle L.
    fn solve(&self) -> Signals {
        let mut lower = [[0.0; SIGNALS]; SIGNALS];
        let mut squares = self.squares.iter().map(|square| f64::from(*square));
        let mut weights = self.products.map(f64::from);
        for row in 0..SIGNALS {
            for (column, square) in (0..=row).zip(&mut squares) {
                let rest = square - dot(&lower[row][..column], &lower[column][..column]);
                lower[row][column] = if column == row {
                    (rest + RIDGE / FADE_STEPS).sqrt()
                } else {
                    rest / lower[column][column]
                };
            }
            let known = dot(&lower[row][..row], &weights[..row]);
            weights[row] = (weights[row] - known) / lower[row][row];
        }
        for row in (0..SIGNALS).rev() {
            let known: f64 = (row + 1..SIGNALS).map(|at| lower[at][row] * weights[at]).sum();
            weights[row] = (weights[row] - known) / lower[row][row];
        }
        weights
    }

    pub fn is_sound(&self) -> bool {
        let mut figures = self.squares.iter().chain(&self.products).chain(&self.weights).chain([
            &self.examples,
            &self.mean_error,
            &self.lead,
        ]);
        self.squares.len() == TRIANGLE && figures.all(|figure| figure.is_finite())
    }
}
