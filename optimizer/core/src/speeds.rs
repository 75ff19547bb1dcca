//! The value of `spotwright.io/speed`, and how it changes a benchmark's scores.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::{Error, Market, Score, Scores};

/// A ratio outside this range is a slip of the pen.
const PLAUSIBLE: std::ops::RangeInclusive<f64> = 0.01..=100.0;
/// The weight of the belief that the benchmark holds: that of two measured families whose scores are 10% apart.
const PRIOR: f64 = 0.005;
/// How many times the benchmark's speed-ups those of unmeasured families can be taken to be.
const STEEPEST: f64 = 2.0;

/// One workload's measured speeds per vCPU on two or more instance families, parsed from text such as `m6i=1,c7a=1.4`.
///
/// Only their ratios count.
#[derive(Debug, Clone, PartialEq)]
pub struct Speeds(BTreeMap<String, f64>);

/// [`Speeds`] on the scale of one benchmark.
///
/// A line is fitted through the logarithms of the measured speeds and of their families' scores. It keeps the
/// reference's score, and gives each family that was not measured its own. So where half of the benchmark's speed-up
/// proved real, a plan does not flee to an unmeasured family that still promises all of it.
#[derive(Debug, Clone)]
pub struct SpeedScale<'a> {
    speeds: &'a Speeds,
    reference: f64,
    slope: f64,
    /// The measured speed that the line gives the reference.
    unit: f64,
}

impl Speeds {
    /// The families, in order of name.
    pub fn families(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Against the `benchmark` whose reference scores `reference`. `None` unless it scores two of the families.
    pub fn on(
        &self,
        market: &Market,
        reference: f64,
        benchmark: impl Fn(&Scores) -> Option<Score>,
    ) -> Option<SpeedScale<'_>> {
        let point = |(family, speed): (&String, &f64)| {
            Some(((market.family_score(family, &benchmark)? / reference).ln(), speed.ln()))
        };
        let points: Vec<_> = self.0.iter().filter_map(point).collect();
        let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
            points.iter().map(|&(x, y)| term(x, y)).sum()
        };
        let count = Some(points.len() as f64).filter(|count| *count >= 2.0)?;
        let (mean_x, mean_y) = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
        let covariance = sum(&|x, y| (x - mean_x) * (y - mean_y));
        let variance = sum(&|x, _| (x - mean_x).powi(2));
        let slope = ((covariance + PRIOR) / (variance + PRIOR)).clamp(0.0, STEEPEST);
        Some(SpeedScale { speeds: self, reference, slope, unit: (mean_y - slope * mean_x).exp() })
    }
}

impl SpeedScale<'_> {
    /// What takes the place of the `benchmark` score of a type of this family.
    pub fn score(&self, family: &str, benchmark: Score) -> Score {
        match self.speeds.0.get(&family.to_ascii_lowercase()) {
            Some(speed) => Score::measured(self.reference * speed / self.unit),
            None => {
                let ratio = benchmark.value / self.reference;
                benchmark.with_value(self.reference * ratio.powf(self.slope))
            }
        }
    }
}

impl FromStr for Speeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |problem: String| {
            Error::invalid("speed", format!("{problem}; write ratios such as \"m6i=1,c7a=1.4\""))
        };
        let mut speeds = BTreeMap::new();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (name, number) = part.split_once('=').unwrap_or((part, ""));
            let (family, number) = (name.trim().to_ascii_lowercase(), number.trim());
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            if !family.starts_with(|c: char| c.is_ascii_alphabetic())
                || !family.chars().all(allowed)
            {
                return Err(refuse(format!("{family:?} is not an instance family")));
            }
            let speed = number.parse().ok().filter(|speed| PLAUSIBLE.contains(speed));
            let speed = speed.ok_or_else(|| {
                refuse(format!("{number:?} is not a speed from 0.01 to 100 for {family}"))
            })?;
            if speeds.insert(family.clone(), speed).is_some() {
                return Err(refuse(format!("{family} is named twice")));
            }
        }
        if speeds.len() < 2 {
            return Err(refuse("a ratio takes two families".into()));
        }
        Ok(Self(speeds))
    }
}

impl fmt::Display for Speeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|(family, speed)| format!("{family}={speed}"));
        f.write_str(&parts.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InstanceType;

    const BENCHMARK: [(&str, f64); 4] =
        [("m5", 80.0), ("m6i", 100.0), ("c7a", 160.0), ("m7a", 160.0)];

    /// The score of each family, to the nearest whole.
    fn scores(annotation: &str) -> Option<[f64; 4]> {
        let sold = |(family, score): (&str, f64)| InstanceType {
            family: family.into(),
            scores: Scores { cpu: Some(Score::measured(score)), ..Scores::default() },
            ..InstanceType::default()
        };
        let market = Market { instance_types: BENCHMARK.map(sold).into(), ..Market::default() };
        let speeds: Speeds = annotation.parse().unwrap();
        let scale = speeds.on(&market, 100.0, |scores| scores.cpu)?;
        Some(BENCHMARK.map(|(family, own)| scale.score(family, Score::measured(own)).value.round()))
    }

    #[test]
    fn speeds_that_agree_with_the_benchmark_change_nothing_in_any_unit() {
        for agreeing in ["m6i=1,c7a=1.6", " C7A = 8, m5=4, ", "c7a=1,m7a=1,z9=50"] {
            assert_eq!(scores(agreeing), Some([80.0, 100.0, 160.0, 160.0]), "{agreeing}");
        }
    }

    #[test]
    fn unmeasured_families_gain_as_much_of_their_speed_up_as_the_measured_did() {
        assert_eq!(scores("m6i=1,c7a=1.25"), Some([89.0, 101.0, 126.0, 126.0]));
        // The slower of two is not taken to mean that slow scores are good.
        assert_eq!(scores("m6i=1,c7a=0.81"), Some([100.0, 111.0, 90.0, 100.0]));
        assert_eq!(scores("m6i=1,z9=2"), None);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, named) in [
            ("c7a=1.4", "two families"),
            ("m6i=1,c7a.large=1.4", "\"c7a.large\" is not an instance family"),
            ("m6i=1,c7a=1,4", "\"4\" is not an instance family"),
            ("m6i=1,c7a", "for c7a"),
            ("m6i=0,c7a=1", "for m6i"),
            ("m6i=NaN,c7a=1", "for m6i"),
            ("m6i=1,M6i=2", "named twice"),
        ] {
            let error = text.parse::<Speeds>().unwrap_err().to_string();
            assert!(error.contains(named), "{text}: {error}");
        }
    }
}
