use spotwright_control::scaling::{Method, Scaler, StateError};

use crate::bad_input::assert_sane;
use crate::workload::{METHODS, Workload, noise};

/// Each was saved after 1,500 minutes of 100 requests a second, give or take 20.
const FIXTURES: [(Method, &str); 2] = [
    (Method::Spotwright, include_str!("../fixtures/scaler-state-v1.json")),
    (Method::Lare, include_str!("../fixtures/lare-state-v1.json")),
];

fn resumed(method: Method, scaler: Scaler) -> Workload {
    Workload { scaler, minutes: 1500, ..Workload::new(method, 15) }
}

#[test]
fn a_restored_scaler_decides_as_if_it_had_never_stopped() {
    for method in METHODS {
        let mut workload = Workload::new(method, 15);
        workload.run(noise(1234.5, 200.0).take(1500));
        let saved = workload.scaler.save();
        assert!(saved.len() < 8 << 10, "{} bytes", saved.len());
        let mut restored =
            Workload { scaler: Scaler::restore(&saved).unwrap(), ..workload.clone() };
        for rate in noise(500.0, 50.0).take(100) {
            assert_eq!(restored.step(rate), workload.step(rate));
        }
    }
}

#[test]
fn version_1_opens_with_what_it_had_learned() {
    for (method, fixture) in FIXTURES {
        // A new scaler would repeat the 120.
        let forecast =
            resumed(method, Scaler::restore(fixture).unwrap()).step(120.0).forecast.unwrap();
        assert!((92.0..110.0).contains(&forecast.value) && forecast.high > 112.0, "{forecast:?}");
    }
}

#[test]
fn another_method_or_interval_starts_anew() {
    let scaler = Scaler::restore(FIXTURES[0].1).unwrap();
    let mut slower = resumed(Method::Spotwright, scaler.clone());
    slower.settings.interval *= 2;
    for mut workload in [resumed(Method::Lare, scaler), slower] {
        assert_eq!(workload.step(120.0).forecast.unwrap().value, 120.0);
    }
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let restored = Scaler::restore(r#"{"version":2,"state":"unlike today's"}"#);
    assert!(matches!(restored, Err(StateError::Version(2))));
}

#[test]
fn a_corrupt_state_is_refused_or_gives_finite_decisions() {
    let figures = ["0", "-1", "255", "1e38", "-1e300", "9223372036854775807", "null", "", "1,1"];
    let mut random = fastrand::Rng::with_seed(1);
    for (method, fixture) in FIXTURES {
        assert!(Scaler::restore(&fixture[..fixture.len() / 2]).is_err());
        let is_figure = |c: char| c.is_ascii_digit() || "-.e".contains(c);
        let mut opened = 0;
        for (at, _) in fixture.match_indices([':', ',', '[']) {
            let (head, tail) = fixture.split_at(at + 1);
            // A named field has only this one place, while a list has many.
            let tries = if head.ends_with(':') { figures.len() } else { 1 };
            for figure in figures.iter().cycle().skip(random.usize(..figures.len())).take(tries) {
                let text = format!("{head}{figure}{}", tail.trim_start_matches(is_figure));
                if let Ok(scaler) = Scaler::restore(&text) {
                    opened += 1;
                    let mut workload = resumed(method, scaler);
                    [100.0, 0.0, 900.0].iter().for_each(|rate| assert_sane(&workload.step(*rate)));
                }
            }
        }
        assert!(opened > 50);
    }
}
