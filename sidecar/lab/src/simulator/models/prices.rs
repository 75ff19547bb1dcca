//! Daily prices by instance type.

use std::collections::{BTreeSet, HashMap};

use chrono::NaiveDate;

/// One price a day for each type, with any days missing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prices {
    /// By [`key`], in order of day.
    series: HashMap<String, Vec<(NaiveDate, f64)>>,
    /// The days on which any type has a price.
    days: BTreeSet<NaiveDate>,
}

impl Prices {
    /// Takes each type's dollars an hour, in any order. Several on one day count as their mean.
    pub fn new(by_type: impl IntoIterator<Item = (String, Vec<(NaiveDate, f64)>)>) -> Self {
        let mut prices = Self::default();
        for (name, points) in by_type {
            prices.series.entry(key(&name)).or_default().extend(points);
        }
        for points in prices.series.values_mut() {
            points.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let days = points.chunk_by(|a, b| a.0 == b.0);
            *points = days.filter_map(|day| Some((day.first()?.0, mean(day)))).collect();
            prices.days.extend(points.iter().map(|(day, _)| *day));
        }
        prices
    }

    /// The first and the last day with a price.
    pub fn span(&self) -> Option<(NaiveDate, NaiveDate)> {
        self.days.first().copied().zip(self.days.last().copied())
    }

    pub fn has(&self, instance_type: &str) -> bool {
        self.series.contains_key(&key(instance_type))
    }

    /// The number of types.
    pub fn types(&self) -> usize {
        self.series.len()
    }

    /// What was known when `day` began. Strategies see prices only through this.
    pub fn before(&self, day: NaiveDate) -> Past<'_> {
        Past { prices: self, newest: self.days.range(..day).next_back().copied() }
    }

    /// What a node paid on `day`: that day's price, or else the last before it.
    pub fn paid(&self, instance_type: &str, day: NaiveDate) -> Option<f64> {
        self.through(instance_type, day).last().map(|(_, price)| *price)
    }

    fn through(&self, instance_type: &str, day: NaiveDate) -> &[(NaiveDate, f64)] {
        let points = self.series.get(&key(instance_type)).map_or(&[][..], Vec::as_slice);
        points.get(..points.partition_point(|(at, _)| *at <= day)).unwrap_or_default()
    }
}

/// The prices up to some day.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    prices: &'a Prices,
    newest: Option<NaiveDate>,
}

impl Past<'_> {
    /// The type's last price, however old.
    pub fn last(&self, instance_type: &str) -> Option<f64> {
        self.prices.paid(instance_type, self.newest?)
    }

    /// Its last price, if that is among the newest `days`.
    pub fn last_within(&self, instance_type: &str, days: i64) -> Option<f64> {
        self.recent(instance_type, days).last().map(|(_, price)| *price)
    }

    /// Its mean over the newest `days`.
    pub fn mean_within(&self, instance_type: &str, days: i64) -> Option<f64> {
        Some(self.recent(instance_type, days)).filter(|points| !points.is_empty()).map(mean)
    }

    fn recent(&self, instance_type: &str, days: i64) -> &[(NaiveDate, f64)] {
        let Some(newest) = self.newest else { return &[] };
        let points = self.prices.through(instance_type, newest);
        let old = points.partition_point(|(at, _)| (newest - *at).num_days() >= days);
        points.get(old..).unwrap_or_default()
    }
}

fn mean(points: &[(NaiveDate, f64)]) -> f64 {
    points.iter().map(|(_, price)| price).sum::<f64>() / points.len() as f64
}

/// Azure's price lists leave out the `Standard_` of its sizes.
fn key(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    name.strip_prefix("standard_").map(Into::into).unwrap_or(name)
}
