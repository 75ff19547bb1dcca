//! What predicted failures say about the pools that pods run in.
//!
//! A workload that crashes everywhere says nothing about a pool, so each pod is compared with its
//! own workload's pods in other pools:
//!
//! ```text
//! excess = Σ (risk − mean risk elsewhere) / (pods compared + PRIOR)
//! advice = 1 − (1 − monthly risk) × (1 − excess)
//! ```
//!
//! The excess is not compounded from the model's horizon to a month, so the advice errs low.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use crate::mean::Mean;

/// Pods with no excess that every pool starts with, so that one sick pod does not condemn it.
const PRIOR: f64 = 5.0;
/// Advice outlasts the pods that led to it, or an emptied pool would be bought again at once.
const HALF_LIFE_SECONDS: f64 = 2.0 * 3600.0;
/// Advice is given in whole points, so that the market is not remade for noise.
const POINTS: f64 = 100.0;

pub struct PlacedRisk<'a, Pool> {
    pub pool: &'a Pool,
    pub monthly_risk: f64,
    pub workload: &'a str,
    pub risk: f64,
}

#[derive(Debug)]
pub struct PoolAdvice<Pool> {
    /// Each pool's monthly risk and excess.
    pools: BTreeMap<Pool, (f64, f64)>,
    at: DateTime<Utc>,
}

impl<Pool> Default for PoolAdvice<Pool> {
    fn default() -> Self {
        Self { pools: BTreeMap::new(), at: DateTime::UNIX_EPOCH }
    }
}

impl<Pool: Ord + Clone> PoolAdvice<Pool> {
    /// The monthly risk of each pool that does worse than the others.
    pub fn update(&mut self, pods: &[PlacedRisk<Pool>], now: DateTime<Utc>) -> BTreeMap<Pool, f64> {
        let elapsed = (now - std::mem::replace(&mut self.at, now)).as_seconds_f64().max(0.0);
        for (_, excess) in self.pools.values_mut() {
            *excess *= (-elapsed / HALF_LIFE_SECONDS).exp2();
        }
        let mut totals = BTreeMap::<_, Mean>::new();
        for pod in pods {
            totals.entry((pod.workload, None)).or_default().add(pod.risk);
            totals.entry((pod.workload, Some(pod.pool))).or_default().add(pod.risk);
        }
        let mut compared = BTreeMap::<_, (f64, Mean)>::new();
        for pod in pods {
            let (all, here) =
                (totals[&(pod.workload, None)], totals[&(pod.workload, Some(pod.pool))]);
            if all.weight > here.weight {
                let elsewhere = (all.sum - here.sum) / (all.weight - here.weight);
                let pool = compared.entry(pod.pool).or_insert((pod.monthly_risk, Mean::default()));
                pool.1.add(pod.risk - elsewhere);
            }
        }
        for (pool, (monthly_risk, total)) in compared {
            let known = self.pools.entry(pool.clone()).or_default();
            *known = (monthly_risk, known.1.max(total.sum / (total.weight + PRIOR)));
        }
        self.pools.retain(|_, (_, excess)| *excess * POINTS >= 1.0);
        let advice = |(monthly, excess): (f64, f64)| 1.0 - (1.0 - monthly) * (1.0 - excess);
        let pools = self.pools.iter();
        pools
            .map(|(pool, known)| (pool.clone(), (advice(*known) * POINTS).round() / POINTS))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn pods(groups: &[(&'static char, &'static str, f64)]) -> Vec<PlacedRisk<'static, char>> {
        let pod = |&(pool, workload, risk)| PlacedRisk { pool, monthly_risk: 0.2, workload, risk };
        (0..5).flat_map(|_| groups.iter().map(pod)).collect()
    }

    #[test]
    fn blames_a_pool_only_for_what_the_same_workload_does_not_suffer_elsewhere() {
        let now = DateTime::UNIX_EPOCH;
        let sick = pods(&[(&'a', "web", 0.9), (&'b', "web", 0.9), (&'c', "alone", 1.0)]);
        assert!(PoolAdvice::default().update(&sick, now).is_empty());
        let uneven = pods(&[(&'a', "web", 0.9), (&'b', "web", 0.1)]);
        assert_eq!(PoolAdvice::default().update(&uneven, now), [('a', 0.52)].into());
    }

    #[test]
    fn advice_fades_after_the_pods_have_left() {
        let (mut advice, start) = (PoolAdvice::default(), DateTime::UNIX_EPOCH);
        advice.update(&pods(&[(&'a', "web", 0.9), (&'b', "web", 0.1)]), start);
        assert_eq!(advice.update(&[], start + TimeDelta::hours(2)), [('a', 0.36)].into());
        assert!(advice.update(&[], start + TimeDelta::hours(12)).is_empty());
    }
}
