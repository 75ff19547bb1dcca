//! Online forecasts of one series, such as a request rate, with no pre-training.
//!
//! A [`Forecaster`] takes one value per step. Its state has a fixed size, and every figure that it
//! returns is finite and at least 0, whatever it was fed.

mod autoregression;
mod blend;
mod history;
mod season;
mod spread;

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use self::autoregression::Autoregression;
use self::blend::Blend;
use self::history::History;
use self::season::Seasons;
use self::spread::Spread;

/// Larger values count as this, so that sums of squares stay finite.
pub const MAX_VALUE: f64 = 1e15;
/// The most steps ahead: a day of minutes.
pub const MAX_HORIZON: usize = 1440;
/// What is this many times the usual may be a fault, and teaches no more than that.
const SPIKE: f64 = 10.0;

/// How to forecast, and how to scale on the forecast.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// LARE-HPA as published.
    Lare,
    #[default]
    Spotwright,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lare => "lare",
            Self::Spotwright => "spotwright",
        }
    }
}

/// The likeliest value, and an interval meant to hold nine values in ten.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Forecast {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forecaster {
    history: History,
    model: Model,
    horizons: Vec<Horizon>,
}

/// What all horizons share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Model {
    Lare(Box<Autoregression>),
    Spotwright(Seasons),
}

/// What is learned for one number of steps ahead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Horizon {
    steps: usize,
    spread: Spread,
    blend: Option<Blend>,
}

impl Forecaster {
    /// For values `step` apart, forecast each of `horizons` steps ahead.
    pub fn new(method: Method, step: Duration, horizons: &[usize]) -> Self {
        let model = match method {
            Method::Lare => Model::Lare(Box::new(Autoregression::new())),
            Method::Spotwright => Model::Spotwright(Seasons::new()),
        };
        let mut forecaster = Self { history: History::new(step), model, horizons: Vec::new() };
        forecaster.set_horizons(horizons);
        forecaster
    }

    /// Learns the value at `time`. Returns false, and learns nothing, for a value that is negative
    /// or not finite, or that comes within half a step of the last.
    pub fn observe(&mut self, time: DateTime<Utc>, value: f64) -> bool {
        let furthest = self.horizons.iter().map(|horizon| horizon.steps).max().unwrap_or(1);
        let keep = blend::MEMORY + furthest;
        if !(value.is_finite() && value >= 0.0 && self.history.push(time, bounded(value), keep)) {
            return false;
        }
        if self.method() == Method::Spotwright {
            self.history.level_spike();
        }
        let actual = self.history.value(0);
        for horizon in &mut self.horizons {
            let steps = horizon.steps;
            // Values that only fill a gap would teach that nothing ever changes.
            if !self.history.is_measured(steps) {
                continue;
            }
            let error = actual - horizon.predict(&self.model, &self.history, steps);
            if self.history.is_held(steps) {
                horizon.spread.calm();
            } else {
                horizon.spread.learn(error, self.history.value(steps));
            }
            if let (Model::Spotwright(seasons), Some(blend)) = (&self.model, &mut horizon.blend) {
                let signals = blend::signals(&self.history, seasons, steps, steps);
                let change = actual - self.history.value(steps);
                blend.learn(&signals, change, error, horizon.spread.typical());
            }
        }
        match &mut self.model {
            Model::Lare(autoregression) => autoregression.learn(&self.history),
            Model::Spotwright(seasons) => seasons.learn(&self.history),
        }
        true
    }

    /// The value `steps` after the last one. `None` before any value, and for a horizon that this
    /// forecaster was not given.
    pub fn forecast(&self, steps: usize) -> Option<Forecast> {
        let horizon = self.horizons.iter().find(|horizon| horizon.steps == steps)?;
        (!self.history.is_empty())
            .then(|| horizon.spread.around(horizon.predict(&self.model, &self.history, 0)))
    }

    /// Keeps what was learned for horizons that stay.
    pub(crate) fn set_horizons(&mut self, wanted: &[usize]) {
        self.horizons.retain(|horizon| wanted.contains(&horizon.steps));
        for &steps in wanted.iter().filter(|steps| (1..=MAX_HORIZON).contains(steps)) {
            if self.horizons.iter().all(|horizon| horizon.steps != steps) {
                let blend = (self.method() == Method::Spotwright).then(Blend::new);
                self.horizons.push(Horizon { steps, spread: Spread::new(), blend });
            }
        }
    }

    /// Whether the last value came one step after the one before.
    pub(crate) fn follows_on(&self) -> bool {
        self.history.is_measured(1)
    }

    pub(crate) fn value_before_last(&self) -> f64 {
        self.history.value(1)
    }

    pub(crate) fn is_for(&self, method: Method, step: Duration) -> bool {
        self.method() == method && self.history.has_step(step)
    }

    /// Whether a stored forecaster has the shape that this code gives one.
    pub(crate) fn is_sound(&self) -> bool {
        let model = match &self.model {
            Model::Lare(autoregression) => autoregression.is_sound(),
            Model::Spotwright(seasons) => seasons.is_sound(),
        };
        let horizon = |horizon: &Horizon| {
            (1..=MAX_HORIZON).contains(&horizon.steps)
                && horizon.spread.is_sound()
                && horizon.blend.as_ref().map_or(self.method() == Method::Lare, Blend::is_sound)
        };
        model && self.history.is_sound() && self.horizons.iter().all(horizon)
    }

    fn method(&self) -> Method {
        match self.model {
            Model::Lare(_) => Method::Lare,
            Model::Spotwright(_) => Method::Spotwright,
        }
    }
}

impl Horizon {
    /// The forecast from the values up to `ago` steps before the last.
    fn predict(&self, model: &Model, history: &History, ago: usize) -> f64 {
        bounded(match (model, &self.blend) {
            (Model::Lare(autoregression), _) => autoregression.predict(history, ago, self.steps),
            (Model::Spotwright(seasons), Some(blend)) => {
                history.value(ago)
                    + blend.change(&blend::signals(history, seasons, ago, self.steps))
            }
            (Model::Spotwright(_), None) => history.value(ago),
        })
    }
}

/// `value` within 0 and [`MAX_VALUE`]. NaN becomes 0.
pub(crate) fn bounded(value: f64) -> f64 {
    if value > 0.0 { value.min(MAX_VALUE) } else { 0.0 }
}

/// Moves a running mean by `share` of its distance to `value`. Means are `f32`, to halve the stored state.
fn approach(mean: &mut f32, value: f64, share: f64) {
    *mean = (f64::from(*mean) + share * (value - f64::from(*mean))) as f32;
}

fn median<const N: usize>(mut values: [f64; N]) -> f64 {
    *values.select_nth_unstable_by(N / 2, f64::total_cmp).1
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
