use std::time::Duration;

use spotwright_control::forecast::{Forecast, Forecaster, Method};

use crate::workload::{METHODS, minute, noise};

/// The forecast after each value.
fn forecasts(method: Method, steps: usize, values: &[f64]) -> Vec<Forecast> {
    let mut forecaster = Forecaster::new(method, Duration::from_secs(60), &[steps]);
    let after = |(at, value): (i64, &f64)| {
        assert!(forecaster.observe(minute(at), *value));
        forecaster.forecast(steps).unwrap()
    };
    (0..).zip(values).map(after).collect()
}

#[test]
fn a_constant_is_forecast_as_itself_at_any_size() {
    for method in METHODS {
        for level in [0.0, 1e-30, 42.0, 1e15] {
            for Forecast { value, low, high } in forecasts(method, 5, &[level; 2000]) {
                let near = |figure: f64| (figure - level).abs() <= 1e-6 * level;
                assert!([value, low, high].into_iter().all(near), "{method:?} {level}: {value}");
            }
        }
    }
}

#[test]
fn a_ramp_is_followed_without_lag() {
    let ramp: Vec<f64> = (0..600).map(|at| 100.0 + 10.0 * f64::from(at)).collect();
    for method in METHODS {
        let last = forecasts(method, 5, &ramp)[599].value;
        assert!((last - 6140.0).abs() < 5.0, "{method:?}: {last}");
    }
}

#[test]
fn the_interval_holds_nine_values_in_ten() {
    let values: Vec<f64> = noise(100.0, 30.0).take(5000).collect();
    for method in METHODS {
        let pairs = forecasts(method, 1, &values).into_iter().zip(&values[1..]);
        let held = pairs.filter(|(forecast, value)| (forecast.low..forecast.high).contains(value));
        assert!((4400..4600).contains(&held.count()), "{method:?}");
    }
}

#[test]
fn an_hourly_job_is_foreseen() {
    let job = |(at, value): (usize, f64)| value + if at % 60 / 5 == 6 { 200.0 } else { 0.0 };
    let values: Vec<f64> = noise(100.0, 5.0).enumerate().map(job).take(48 * 60 + 30).collect();
    let at_its_start = forecasts(Method::Spotwright, 1, &values).pop().unwrap().value;
    assert!((250.0..330.0).contains(&at_its_start), "{at_its_start}");
}

#[test]
fn flat_stretches_and_jumps_are_forecast_about_as_well_as_by_the_last_value() {
    let levels = noise(100.0, 90.0).zip(noise(30.0, 29.0).skip(1));
    let stretches = levels.flat_map(|(level, length)| std::iter::repeat_n(level, length as usize));
    let values: Vec<f64> = stretches.take(3000).collect();
    let made = forecasts(Method::Spotwright, 1, &values);
    let own: f64 =
        made.iter().zip(&values[1..]).map(|(made, next)| (made.value - next).abs()).sum();
    let last: f64 = values.array_windows().map(|[last, next]| (last - next).abs()).sum();
    assert!(own < 1.02 * last, "{own} {last}");
}

#[test]
fn a_source_that_is_refreshed_every_fifth_step_keeps_a_wide_interval() {
    let values: Vec<f64> = noise(100.0, 30.0).flat_map(|value| [value; 5]).take(2000).collect();
    let Forecast { low, high, .. } = forecasts(Method::Spotwright, 1, &values)[1999];
    assert!(high - low > 50.0, "{low} {high}");
}

#[test]
fn the_unit_of_the_values_does_not_matter() {
    let values: Vec<f64> = noise(100.0, 30.0).take(500).collect();
    let scaled: Vec<f64> = values.iter().map(|value| value * 1e6).collect();
    for method in METHODS {
        let [plain, scaled] = [&values, &scaled].map(|all| forecasts(method, 3, all)[499].value);
        assert!((scaled / plain / 1e6 - 1.0).abs() < 1e-3, "{method:?}");
    }
}

#[test]
fn values_that_are_no_measurement_are_not_learned() {
    let mut forecaster = Forecaster::new(Method::Spotwright, Duration::from_secs(60), &[1]);
    assert_eq!(forecaster.forecast(1), None);
    forecaster.observe(minute(0), 5.0);
    let before = forecaster.clone();
    for (at, value) in [(1, f64::NAN), (1, f64::INFINITY), (1, -1.0), (0, 6.0)] {
        assert!(!forecaster.observe(minute(at), value));
    }
    assert_eq!(forecaster, before);
}
