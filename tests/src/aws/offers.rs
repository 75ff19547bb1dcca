//! What the stand-in sells.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::{csv_rows, fixture, read_text};

/// A row of an offers file.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Offer {
    pub instance_type: String,
    #[serde(rename = "AZ")]
    pub zone: String,
    pub spot_price: f64,
    pub ondemand_price: f64,
    /// The most nodes that score 3.
    pub t3: u32,
    /// 3.0 is the best band, 1.0 the worst and −1 unknown.
    #[serde(rename = "IF")]
    pub interruption: f64,
}

impl Offer {
    /// The Spot Advisor's band, from 0 to 4.
    pub fn band(&self) -> Option<usize> {
        (self.interruption > 0.0).then_some(((3.0 - self.interruption) * 2.0) as usize)
    }
}

/// Offers, and the real API records that describe them.
#[derive(Debug, Clone)]
pub struct Stock {
    pub offers: Vec<Offer>,
    /// DescribeInstanceTypes records, in the shape of the AWS CLI's JSON.
    pub(super) specs: Vec<Value>,
    /// The Pricing product of m5.large, which stands for all.
    pub(super) product: String,
    /// Price changes of each pool in the last three days. All but the last are a little lower.
    pub changes: u32,
}

impl Stock {
    pub const REGION: &str = "eu-west-1";

    /// The rows of an offers file for Ireland whose types' names start with `prefix`.
    pub fn read(offers: &Path, prefix: &str) -> Self {
        let mut offers: Vec<Offer> = csv_rows(offers);
        offers.retain(|offer| offer.instance_type.starts_with(prefix));
        Self::of(offers)
    }

    pub fn of(offers: Vec<Offer>) -> Self {
        let read = |name| serde_json::from_str::<Value>(&read_text(fixture(name))).unwrap();
        let mut all = read("aws/describe-instance-types.json.gz");
        let Value::Array(mut specs) = all["InstanceTypes"].take() else { panic!("no types") };
        let names: BTreeSet<_> = offers.iter().map(|offer| offer.instance_type.as_str()).collect();
        let stand_in =
            specs.iter().find(|spec| spec["InstanceType"] == "m5.large").unwrap().clone();
        specs.retain(|spec| names.contains(spec["InstanceType"].as_str().unwrap()));
        // A few retired types are in neither the records nor the bundled tables. m5.large stands in.
        let known = |name: &str| {
            specs.iter().any(|spec| spec["InstanceType"] == name)
                || spotwright_benchmarks_data::spec(name).is_some()
        };
        let retired: Vec<_> = names.into_iter().filter(|name| !known(name)).collect();
        specs.extend(retired.into_iter().map(|name| {
            let mut spec = stand_in.clone();
            spec["InstanceType"] = name.into();
            spec
        }));
        let product = read("aws/pricing-get-products_m5.large.json").to_string();
        Self { offers, specs, product, changes: 1 }
    }

    pub fn offer(&self, instance_type: &str, zone: &str) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.instance_type == instance_type && offer.zone == zone)
    }

    /// Each zone's id and its name in this account, whose letters run opposite to the ids.
    pub fn zones(&self) -> Vec<(&str, String)> {
        let ids: BTreeSet<_> = self.offers.iter().map(|offer| offer.zone.as_str()).collect();
        let name = |(id, letter)| (id, format!("{}{letter}", Self::REGION));
        ids.into_iter().rev().zip('a'..).map(name).collect()
    }

    /// One offer of each type.
    pub(super) fn types(&self) -> Vec<&Offer> {
        let mut seen = BTreeSet::new();
        self.offers.iter().filter(|offer| seen.insert(&offer.instance_type)).collect()
    }
}
