//! The result of `forecast`.

use chrono::{DateTime, Utc};
use serde::Serialize;
use spotwright_cli::report::document::{Document, TableOf};
use spotwright_control::forecast::{Forecast, Method};
use spotwright_files::dates::rfc3339;
use spotwright_server::query::figures::{against, percent, quantity, trimmed};

use super::trace_span::TraceSpan;
use crate::backtest::{Backtest, MeanError};
use crate::trace::LoadedTrace;

/// The table ends with this many rows of the trace.
const LAST_ROWS: usize = 8;

/// The lists have one entry for each row. Forecasts are `f32`, which is all the precision they have.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ForecastReport {
    method: Method,
    horizon: usize,
    trace: TraceSpan,
    scored_rows: usize,
    mean_absolute_error: Option<f64>,
    interval_coverage: Option<f64>,
    errors: Vec<MeanError>,
    next: Option<Next>,
    warnings: Vec<String>,
    timestamps: Vec<DateTime<Utc>>,
    actuals: Vec<Option<f64>>,
    forecasts: Vec<Option<f32>>,
    lows: Vec<Option<f32>>,
    highs: Vec<Option<f32>>,
}

/// The forecast beyond the trace's end.
#[derive(Serialize)]
struct Next {
    timestamp: DateTime<Utc>,
    forecast: f32,
    low: f32,
    high: f32,
}

impl ForecastReport {
    pub fn new(loaded: LoadedTrace, backtest: Backtest, method: Method, horizon: usize) -> Self {
        let LoadedTrace { trace, rows, warnings } = loaded;
        let list = |part: fn(Forecast) -> f64| {
            let forecasts =
                rows.iter().map(|step| backtest.forecasts.get(*step).copied().flatten());
            forecasts.map(|forecast| Some(part(forecast?) as f32)).collect()
        };
        let own = backtest.errors.iter().find(|error| error.name == method.name());
        Self {
            method,
            horizon,
            trace: TraceSpan::of(&trace),
            scored_rows: backtest.scored,
            mean_absolute_error: own.map(|error| error.mean_absolute_error),
            interval_coverage: backtest.coverage,
            next: backtest.next.map(|Forecast { value, low, high }| Next {
                timestamp: trace.time(trace.values.len() + horizon - 1),
                forecast: value as f32,
                low: low as f32,
                high: high as f32,
            }),
            warnings,
            timestamps: rows.iter().map(|step| trace.time(*step)).collect(),
            actuals: rows.iter().map(|step| trace.values.get(*step).copied().flatten()).collect(),
            forecasts: list(|forecast| forecast.value),
            lows: list(|forecast| forecast.low),
            highs: list(|forecast| forecast.high),
            errors: backtest.errors,
        }
    }

    pub fn document(&self) -> Document {
        let mut document = Document::default();
        let ahead = quantity(self.horizon as u64, "step");
        document.title(format!("Forecasts {ahead} ahead, for {}", self.trace));
        if let Some((own, coverage)) = self.mean_absolute_error.zip(self.interval_coverage) {
            document.heading(format!("Errors over {}", quantity(self.scored_rows as u64, "row")));
            TableOf::all(&self.errors)
                .text("Method", |error| error.name.into())
                .number("Mean absolute error", |error| figure(error.mean_absolute_error))
                .number("Change", |error| against(error.mean_absolute_error, own))
                .add_to(&mut document);
            let held = format!("held {} of the values, and aims at 90%", percent(coverage));
            document.facts([("The interval", held)]);
        }

        let first = self.timestamps.len().saturating_sub(LAST_ROWS);
        let past = self.timestamps.iter().zip(&self.actuals).enumerate().skip(first);
        let past = past.map(|(row, (time, actual))| {
            let lists = [&self.forecasts, &self.lows, &self.highs];
            (*time, *actual, lists.map(|list| list.get(row).copied().flatten()))
        });
        let next = self.next.iter();
        let next =
            next.map(|next| (next.timestamp, None, [next.forecast, next.low, next.high].map(Some)));
        let rows: Vec<_> = past.chain(next).collect();
        let cell = |value: Option<f32>| value.map(|value| figure(value.into())).unwrap_or_default();
        document
            .heading(format!("The last forecasts of {}; -o json lists all", self.method.name()));
        TableOf::all(&rows)
            .text("Time", |(time, ..)| rfc3339(*time))
            .number("Actual", |(_, actual, _)| actual.map(figure).unwrap_or_default())
            .number("Forecast", |(.., [value, _, _])| cell(*value))
            .number("Low", |(.., [_, low, _])| cell(*low))
            .number("High", |(.., [_, _, high])| cell(*high))
            .add_to(&mut document);
        document
    }
}

/// About four digits.
pub(super) fn figure(value: f64) -> String {
    trimmed(value, (3.0 - value.log10().floor()).clamp(0.0, 9.0) as usize)
}
