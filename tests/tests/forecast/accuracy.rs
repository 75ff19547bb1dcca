//! The forecasts against references that are computed here, apart from the product.

use std::path::Path;

use spotwright_tests::{Json, fixture, shared_data};

use crate::traces::{NASA, TWITTER, WORLD_CUP, json, trace, values};

/// The first hour is skipped.
const FIRST: usize = 60;

/// `made[i]` was made after seeing `series[i]`.
fn error(series: &[f64], made: &[f64], horizon: usize) -> f64 {
    let errors = (FIRST..series.len()).map(|at| (series[at] - made[at - horizon]).abs());
    errors.sum::<f64>() / (series.len() - FIRST) as f64
}

fn ewma(series: &[f64], weight: f64) -> Vec<f64> {
    let smooth = |mean: &mut f64, value: &f64| {
        *mean += weight * (value - *mean);
        Some(*mean)
    };
    series.iter().scan(series[0], smooth).collect()
}

/// AR(10) with an intercept, by recursive least squares, fitted directly for `horizon`.
fn autoregression(series: &[f64], horizon: usize) -> Vec<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let lags = |at: usize| -> [f64; 11] {
        std::array::from_fn(|lag| if lag == 10 { 1.0 } else { series[at.saturating_sub(lag)] })
    };
    let mut weights = [0.0; 11];
    let mut inverse: [[f64; 11]; 11] =
        std::array::from_fn(|row| std::array::from_fn(|column| f64::from(u8::from(row == column))));
    let learn_and_predict = |at: usize| {
        let x = lags(at.saturating_sub(horizon));
        let gain = inverse.map(|row| dot(&row, &x));
        let (divisor, error) = (1.0 + dot(&gain, &x), series[at] - dot(&weights, &x));
        for ((weight, row), own) in weights.iter_mut().zip(&mut inverse).zip(gain) {
            *weight += own * error / divisor;
            row.iter_mut().zip(gain).for_each(|(cell, other)| *cell -= own * other / divisor);
        }
        dot(&weights, &lags(at)).max(0.0)
    };
    (0..series.len()).map(learn_and_predict).collect()
}

/// The default method's error, after checking that it beats every reference and `lare`.
fn error_of_the_best(path: &Path, horizon: usize) -> f64 {
    let series = values(path);
    let reply = json(&format!("forecast --horizon {horizon}"), path);
    let forecasts = reply["forecasts"].items();
    assert_eq!(forecasts.len(), series.len());
    let own =
        error(&series, &forecasts[horizon..].iter().map(Json::number).collect::<Vec<_>>(), horizon);
    assert!((own / reply["meanAbsoluteError"].number() - 1.0).abs() < 1e-4);
    assert!(own < reply["errors"][1]["meanAbsoluteError"].number());
    for (name, made) in [
        ("last value", series.clone()),
        ("EWMA 0.3", ewma(&series, 0.3)),
        ("EWMA 0.5", ewma(&series, 0.5)),
        ("AR(10)", autoregression(&series, horizon)),
    ] {
        let reference = error(&series, &made, horizon);
        println!("{} at {horizon}: {own:.2}, {name} {reference:.2}", path.display());
        assert!(own < reference);
    }
    assert!((0.87..0.93).contains(&reply["intervalCoverage"].number()));
    own
}

#[test]
fn on_nasa_it_beats_the_published_reference_and_the_other_methods() {
    assert!(error_of_the_best(&fixture(NASA), 1) <= 11.38);
    error_of_the_best(&fixture(NASA), 5);
}

#[test]
#[ignore = "needs ../shared/data"]
fn on_world_cup_and_twitter_it_does_so_too() {
    for (name, published) in [(WORLD_CUP, 544.0), (TWITTER, f64::MAX)] {
        assert!(error_of_the_best(&shared_data(name), 1) <= published);
        error_of_the_best(&shared_data(name), 5);
    }
}

#[test]
fn it_also_wins_on_a_trace_reversed_and_rescaled() {
    let path = fixture(NASA);
    let changed = trace(60, values(&path).into_iter().rev().take(15_000).map(|value| value * 0.37));
    error_of_the_best(changed.path(), 1);
}

#[test]
fn a_forecast_depends_on_no_row_within_its_horizon() {
    let series =
        |tail: f64| (0..200).map(move |at| if at < 150 { f64::from(at * 37 % 50) } else { tail });
    for method in ["spotwright", "lare"] {
        let words = format!("forecast --horizon 5 --method {method}");
        let [a, b] = [0.0, 900.0].map(|tail| json(&words, trace(60, series(tail)).path()));
        let [a, b] = [&a, &b].map(|reply| reply["forecasts"].items());
        assert!(a[4].is_null() && a[5].is_number());
        assert_eq!(a[..155], b[..155]);
        assert_ne!(a[155], b[155]);
    }
}
