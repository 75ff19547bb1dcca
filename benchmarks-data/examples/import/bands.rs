//! The offline market's interruption bands.
//!
//! A type takes the band nearest its mean risk over all regions of a SpotLake sample, which foretells
//! later bands better than its own region does. A size that the sample lacks takes its family's mean.
//! A newer family has no band: those of its forerunners say nothing about it.

use std::collections::BTreeMap;

use serde::Deserialize;
use spotwright_benchmarks_data::Spec;
use spotwright_optimizer::Offering;

use crate::folder::{Folder, Result};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Observation {
    region: String,
    instance_type: String,
    /// From 3 (under 5% a month) down to 1 (over 20%) in halves; -1 is unknown.
    #[serde(rename = "IF")]
    interruption_free: f64,
}

/// Monthly risks in thousandths, one for each type and region, under the type's name and its family's.
pub struct Bands(BTreeMap<String, Vec<i64>>);

impl Bands {
    pub fn read(data: &Folder, sample: &str) -> Result<Self> {
        // A band is published for a region, and the sample repeats it for each zone.
        let mut published = BTreeMap::new();
        for row in data.rows::<Observation>(sample)? {
            if (1.0..=3.0).contains(&row.interruption_free) {
                let band = ((3.0 - row.interruption_free) * 2.0) as usize;
                published.insert((row.instance_type, row.region), thousandths(band));
            }
        }
        let mut risks = BTreeMap::<String, Vec<i64>>::new();
        for ((name, _), risk) in published {
            let family = name.split_once('.').map(|(family, _)| family.to_owned());
            for key in family.into_iter().chain([name]) {
                risks.entry(key).or_default().push(risk);
            }
        }
        Ok(Self(risks))
    }

    /// Between two bands, the worse.
    pub fn of(&self, spec: &Spec) -> Option<usize> {
        let risks = self.0.get(&spec.name).or_else(|| self.0.get(spec.family()))?;
        let distance =
            |band: &usize| risks.iter().map(|risk| risk - thousandths(*band)).sum::<i64>().abs();
        (0..Offering::BAND_RISK.len()).rev().min_by_key(distance)
    }
}

fn thousandths(band: usize) -> i64 {
    (Offering::BAND_RISK[band] * 1000.0).round() as i64
}
