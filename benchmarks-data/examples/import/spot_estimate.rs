//! The offline market's prices.
//!
//! A spot price is the list price less the family's median saving in a SpotLake sample. A family newer
//! than the sample takes the median family of its category (c, m, r, g…), or else of all. Savings are
//! then held to the middle half of the families' range: the sample is old, extremes do not last, and
//! an optimizer would seek out exactly those.

use std::collections::BTreeMap;

use serde::Deserialize;
use spotwright_benchmarks_data::tables::PriceRow;
use spotwright_benchmarks_data::{REGION, Spec};

use crate::bands::Bands;
use crate::folder::{Folder, Result};
use crate::medians::{median, medians, quantile};
use crate::specs::Catalog;

pub struct Estimate {
    pub rows: Vec<PriceRow>,
    /// The day of the list prices.
    pub listed: String,
    /// The day of the savings and bands.
    pub observed: String,
}

#[derive(Deserialize)]
struct ListPrice {
    instance_type: String,
    usd_per_hour: f64,
}

#[derive(Deserialize)]
struct Offered {
    region: String,
    zone_id: String,
    instance_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Observation {
    region: String,
    instance_type: String,
    savings: f64,
}

pub fn prices(data: &Folder, catalog: &Catalog) -> Result<Estimate> {
    let (list_file, listed) = data.newest("prices", &format!("aws_ondemand_{REGION}_"))?;
    let (sample_file, observed) = data.newest("availability", "spotlake_")?;
    let mut sample: Vec<Observation> = data.rows(&sample_file)?;
    sample.retain(|row| row.region == REGION && row.savings >= 0.0);
    let savings = medians(
        sample.iter().filter_map(|row| Some((row.instance_type.split_once('.')?.0, row.savings))),
    );
    let bands = Bands::read(data, &sample_file)?;
    let quartile = |share| {
        quantile(savings.values().copied(), share)
            .ok_or_else(|| data.at(&sample_file, format!("no rows for {REGION}")))
    };
    let (low, high) = (quartile(0.25)?, quartile(0.75)?);
    println!("Spot savings are held between {low}% and {high}%");

    let mut zones = BTreeMap::<String, Vec<String>>::new();
    for row in data.rows::<Offered>("specs/zone_offerings.csv.gz")? {
        if row.region == REGION {
            zones.entry(row.instance_type).or_default().push(row.zone_id);
        }
    }
    let rows = data.rows::<ListPrice>(&list_file)?.into_iter().filter_map(|listed| {
        let entry = catalog.get(&listed.instance_type).filter(|_| listed.usd_per_hour > 0.0)?;
        let on_spot = Some(&entry.spec).filter(|_| entry.sold_on_spot);
        let saving = on_spot.and_then(|spec| typical(&savings, spec));
        Some(PriceRow {
            zones: zones.get(&listed.instance_type)?.join(" "),
            instance_type: listed.instance_type,
            on_demand_usd: listed.usd_per_hour,
            spot_saving_percent: saving.map(|saving| saving.clamp(low, high)),
            interruption_band: on_spot.and_then(|spec| bands.of(spec)),
        })
    });
    Ok(Estimate { rows: rows.collect(), listed, observed })
}

fn typical(by_family: &BTreeMap<&str, f64>, spec: &Spec) -> Option<f64> {
    let same_category = by_family.iter().filter(|(family, _)| {
        Spec { name: (**family).into(), ..Spec::default() }.category() == spec.category()
    });
    (by_family.get(spec.family()).copied())
        .or_else(|| median(same_category.map(|(_, figure)| *figure)))
        .or_else(|| median(by_family.values().copied()))
}
