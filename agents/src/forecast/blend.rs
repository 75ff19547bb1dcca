//! The default forecaster: a weighted sum of simple forecasts, fitted for one horizon.
//!
//! Each signal is one simple guess at the change from the last value: back to a recent mean, or along
//! the hourly or daily pattern. The weights w solve (Σ c x xᵀ + ridge) w = Σ c x y over the signals x
//! and changes y seen so far, older ones fading. An example's weight c falls with its error, which
//! makes the fit one of least absolute error, and with the size of its signals, so that no single
//! outlier can take it over.

use std::array;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::season::Seasons;
use super::{approach, dot};

/// The means cover the values from one of these ages to the next.
const AGES: [usize; 7] = [1, 2, 3, 6, 12, 24, MEMORY];
/// How many values the signals read.
pub(super) const MEMORY: usize = 48;
const MEANS: usize = AGES.len() - 1;
const SIGNALS: usize = MEANS + super::season::SIGNALS;
/// The sums are symmetric, so only the lower triangle is kept.
const TRIANGLE: usize = SIGNALS * (SIGNALS + 1) / 2;

/// An example's weight falls to 1/e in this many steps.
const FADE_STEPS: f64 = 2000.0;
/// Pulls towards the last value as hard as this many examples would.
const RIDGE: f64 = 5.0;
/// Errors below this share of the typical one count by their square.
const SMALL_ERROR: f64 = 0.5;
/// Signals beyond this many typical errors gain no more say.
const LARGE_SIGNAL: f64 = 4.0;

type Signals = [f64; SIGNALS];

/// The signals for `steps` ahead, from the values up to `ago` steps before the last.
pub(super) fn signals(history: &History, seasons: &Seasons, ago: usize, steps: usize) -> Signals {
    let last = history.value(ago);
    let means = AGES.array_windows().map(|[from, to]| history.mean(ago + from..ago + to) - last);
    let mut all = means.chain(seasons.signals(history, ago, steps));
    array::from_fn(|_| all.next().unwrap_or_default())
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Blend {
    /// The fading mean of c x xᵀ, row by row.
    squares: Vec<f32>,
    /// The fading mean of c x y.
    products: [f32; SIGNALS],
    weights: [f32; SIGNALS],
}

impl Blend {
    pub fn new() -> Self {
        Self { squares: vec![0.0; TRIANGLE], products: [0.0; SIGNALS], weights: [0.0; SIGNALS] }
    }

    pub fn change(&self, signals: &Signals) -> f64 {
        dot(&self.weights.map(f64::from), signals)
    }

    /// Learns that `signals` were followed by `change`, which the forecast missed by `error`.
    pub fn learn(&mut self, signals: &Signals, change: f64, error: f64, typical_error: f64) {
        let size = (dot(signals, signals) / SIGNALS as f64).sqrt();
        let scale = typical_error.max(size / LARGE_SIGNAL);
        let weight = 1.0 / (scale * error.abs().max(SMALL_ERROR * scale));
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
        let mut figures = self.squares.iter().chain(&self.products).chain(&self.weights);
        self.squares.len() == TRIANGLE && figures.all(|figure| figure.is_finite())
    }
}
