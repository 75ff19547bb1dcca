//! How fast one workload has run on each instance family, from the CPU that its requests took.
//!
//! That CPU also changes with the load and with each release, so families are compared at the same moments where
//! they can be, and by medians.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

/// Fewer readings than these say too little: an hour's, at one every five minutes.
pub const LEAST_READINGS: usize = 12;
/// Below this many requests a second for each pod, its CPU is mostly what it uses when idle.
const LEAST_RATE: f64 = 0.2;

/// What a workload's pods on one family did around one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub pods: f64,
    pub vcpus: f64,
    /// A second.
    pub requests: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The family with the most readings, which the others are set against.
    Baseline,
    SideBySide,
    /// It has too few moments in common with the baseline.
    DifferentTimes,
    TooLittleData,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FamilySpeed {
    pub family: String,
    /// Those with enough requests.
    pub readings: usize,
    /// The median.
    pub cpu_seconds_per_request: Option<f64>,
    pub basis: Basis,
    /// Over the baseline's: the first quartile, the median and the third.
    pub speed: Option<[f64; 3]>,
}

/// `usage` is by family and moment. The baseline comes first.
pub fn compare(usage: &BTreeMap<String, BTreeMap<i64, Usage>>) -> Vec<FamilySpeed> {
    let cost = |(at, used): (&i64, &Usage)| {
        let cost = used.vcpus / used.requests;
        (used.requests >= LEAST_RATE * used.pods && cost.is_normal() && cost > 0.0)
            .then_some((*at, cost))
    };
    let costs = usage.iter().map(|(family, all)| (family, all.iter().filter_map(cost).collect()));
    let mut costs: Vec<(_, BTreeMap<_, _>)> = costs.collect();
    costs.sort_by_key(|(_, own)| std::cmp::Reverse(own.len()));
    let Some((first, baseline)) = costs.first() else { return Vec::new() };
    let median = |own: &BTreeMap<_, f64>| Some(quartiles(own.values().copied())?[1]);
    let usual = median(baseline).unwrap_or_default();
    let judge = |(family, own): &(&String, BTreeMap<i64, f64>)| {
        let paired = own.iter().filter_map(|(at, cost)| Some(baseline.get(at)? / cost));
        let (basis, speed) = if own.len() < LEAST_READINGS {
            (Basis::TooLittleData, None)
        } else if family == first {
            (Basis::Baseline, Some([1.0; 3]))
        } else if paired.clone().count() >= LEAST_READINGS {
            (Basis::SideBySide, quartiles(paired))
        } else {
            (Basis::DifferentTimes, quartiles(own.values().map(|cost| usual / cost)))
        };
        let (family, readings) = (family.to_string(), own.len());
        FamilySpeed { family, readings, cpu_seconds_per_request: median(own), basis, speed }
    };
    costs.iter().map(judge).collect()
}

fn quartiles(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let sorted = values.sorted_by(f64::total_cmp).collect_vec();
    (!sorted.is_empty()).then(|| [1, 2, 3].map(|quarter| sorted[sorted.len() * quarter / 4]))
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// From moment 50 on, a new release takes twice the CPU.
    fn ran(moments: Range<i64>, speed: f64, requests: f64) -> BTreeMap<i64, Usage> {
        let vcpus = |at| requests * if at < 50 { 0.25 } else { 0.5 } / speed;
        moments.map(|at| (at, Usage { pods: 2.0, vcpus: vcpus(at), requests })).collect()
    }

    #[test]
    fn a_release_is_not_mistaken_for_a_slow_family_and_thin_data_gives_no_ratio() {
        let usage = [
            ("m6i", ran(0..70, 1.0, 8.0)),
            ("c7a", ran(50..70, 2.0, 4.0)),
            ("m5", ran(-15..0, 0.5, 8.0)),
            ("brief", ran(0..11, 1.0, 8.0)),
            ("idle", ran(0..70, 1.0, 0.1)),
        ];
        let found = compare(&usage.into_iter().map(|(name, own)| (name.into(), own)).collect());
        let found = found.iter().map(|own| (&*own.family, own.basis, own.speed.map(|all| all[1])));
        let expected = [
            ("m6i", Basis::Baseline, Some(1.0)),
            ("c7a", Basis::SideBySide, Some(2.0)),
            ("m5", Basis::DifferentTimes, Some(0.5)),
            ("brief", Basis::TooLittleData, None),
            ("idle", Basis::TooLittleData, None),
        ];
        assert_eq!(found.collect_vec(), expected);
    }
}
