//! A forecaster over a trace, beside simple forecasts that it should beat.

use serde::Serialize;
use spotwright_control::forecast::{Forecast, Forecaster, Method};

use crate::simulator::models::Trace;

/// The first steps are left out of the errors, since every method starts from nothing: an hour of minutes.
const WARM_UP: usize = 60;

pub struct Backtest {
    /// The forecast for each step, from the steps up to `horizon` before it. `None` until there is one.
    pub forecasts: Vec<Option<Forecast>>,
    /// For `horizon` steps after the last.
    pub next: Option<Forecast>,
    /// How many steps the errors cover.
    pub scored: usize,
    /// The share of those within the forecast's interval.
    pub coverage: Option<f64>,
    /// Both methods, then the references. Empty when no step is scored.
    pub errors: Vec<MeanError>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MeanError {
    pub name: &'static str,
    pub mean_absolute_error: f64,
}

pub fn backtest(trace: &Trace, method: Method, horizon: usize) -> Backtest {
    let [spotwright, lare] =
        [Method::Spotwright, Method::Lare].map(|method| forecasts(trace, method, horizon));
    // A short trace is scored on its second half.
    let first = WARM_UP.min(trace.values.len() / 2);
    let scored: Vec<(usize, f64)> = (trace.values.iter().zip(&spotwright).enumerate().skip(first))
        .filter_map(|(at, (actual, forecast))| forecast.and(*actual).map(|actual| (at, actual)))
        .collect();
    let mean = |of: &dyn Fn(usize, f64) -> Option<f64>| {
        let sum: Option<f64> = scored.iter().map(|(at, actual)| of(*at, *actual)).sum();
        sum.filter(|_| !scored.is_empty()).map(|sum| sum / scored.len() as f64)
    };
    let values = |all: &[Option<Forecast>]| all.iter().map(|one| Some((*one)?.value)).collect();
    let candidates: [(_, Vec<Option<f64>>); 5] = [
        (Method::Spotwright.name(), values(&spotwright)),
        (Method::Lare.name(), values(&lare)),
        ("last-value", smoothed(trace, 1.0, horizon)),
        ("ewma-0.5", smoothed(trace, 0.5, horizon)),
        ("ewma-0.3", smoothed(trace, 0.3, horizon)),
    ];
    let errors = candidates.into_iter().filter_map(|(name, values)| {
        let mean_absolute_error = mean(&|at, actual| Some((values[at]? - actual).abs()))?;
        Some(MeanError { name, mean_absolute_error })
    });
    let errors = errors.collect();
    let mut forecasts = if method == Method::Lare { lare } else { spotwright };
    let coverage = mean(&|at, actual| {
        forecasts[at].map(|forecast| {
            u8::from((forecast.low as f32..=forecast.high as f32).contains(&(actual as f32))).into()
        })
    });
    let next = forecasts.last().copied().flatten();
    forecasts.truncate(trace.values.len());
    Backtest { forecasts, next, scored: scored.len(), coverage, errors }
}

fn forecasts(trace: &Trace, method: Method, horizon: usize) -> Vec<Option<Forecast>> {
    let mut forecaster = Forecaster::new(method, trace.step, &[horizon]);
    ahead(trace, horizon, |at, value| {
        forecaster.observe(trace.time(at), value);
        forecaster.forecast(horizon)
    })
}

/// An exponentially weighted moving average that gives the newest value `weight`.
fn smoothed(trace: &Trace, weight: f64, horizon: usize) -> Vec<Option<f64>> {
    let mut mean = None;
    ahead(trace, horizon, |_, value| {
        mean = Some(mean.map_or(value, |mean| weight * value + (1.0 - weight) * mean));
        mean
    })
}

/// Shows `learn` each recorded step in turn, and files its answer `horizon` steps later. In a gap
/// the last answer stands.
fn ahead<T: Copy>(
    trace: &Trace,
    horizon: usize,
    mut learn: impl FnMut(usize, f64) -> Option<T>,
) -> Vec<Option<T>> {
    let mut last = None;
    let answers = trace.values.iter().enumerate().map(|(at, value)| {
        last = value.and_then(|value| learn(at, value)).or(last);
        last
    });
    std::iter::repeat_n(None, horizon).chain(answers).collect()
}
