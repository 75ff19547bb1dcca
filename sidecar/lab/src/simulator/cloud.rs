//! What is for sale on each day, and how fast a node of each kind is.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{Days, NaiveDate};
use spotwright_control::nodes::{name_zones, planned_node};
use spotwright_core::cluster::{ClusterSnapshot, Phase, StateNode};
use spotwright_core::fit::FreeResources;
use spotwright_core::{Catalog, OfferingKey};
use spotwright_optimizer::{Error, Market, NodeGroup, Pod, UsdPerHour, Workload, launchable};

use super::models::Prices;
use super::models::hazard::Hazards;
use super::{DAY, Scenario};

/// A kind of node that a NodePool can launch.
pub(super) struct Offer {
    /// Empty, and with no name.
    pub node: StateNode,
    pub key: OfferingKey,
    pub room: FreeResources,
    pub price: f64,
    pub cap: Option<u32>,
}

pub(super) struct Cloud<'a> {
    pub scenario: &'a Scenario,
    /// Of the scenario's market.
    pub catalog: Catalog<'a>,
    /// Today's, cut down to the types that run or can be launched.
    pub market: Arc<Market>,
    /// The cheapest first.
    pub offers: Vec<Offer>,
    pub hazards: Hazards<'a>,
    /// The CPU score of speed 1: the mean of the cluster's first vCPUs, or with no node that of the market's types.
    mean_score: Option<f64>,
    pub first_date: NaiveDate,
    day: Option<u32>,
}

impl<'a> Cloud<'a> {
    pub fn new(scenario: &'a Scenario) -> Result<Self, Error> {
        let Scenario { cluster, policy, pending, .. } = scenario;
        let (mut market, mut request) = (scenario.market.clone(), cluster.request(Vec::new(), &[]));
        name_zones(&mut market, cluster);
        // A node needs the labels that any pod reads.
        let running = cluster.pods.iter().map(|pod| (pod.shape_id, pod)).collect::<HashMap<_, _>>();
        let all = running.into_values().map(|pod| pod.as_workload(1)).chain(pending.clone());
        let numbered = |(number, mut workload): (usize, Workload)| {
            workload.id = format!("default/Pod/{number}");
            workload
        };
        request.workloads = all.enumerate().map(numbered).collect();
        request.policy.clone_from(policy);
        let has_pools = !cluster.node_pools.rows.is_empty();
        let kinds = if has_pools { launchable(&market, &request)? } else { Vec::new() };
        let offers = Vec::from_iter(kinds.iter().map(|kind| offer(kind, cluster)));

        let catalog = Catalog::new(&scenario.market);
        let in_use =
            Vec::from_iter(cluster.nodes.iter().filter_map(|node| catalog.key_of(&node.labels)));
        let keys = || offers.iter().map(|offer| &offer.key).chain(&in_use);
        let types: HashSet<_> = keys().map(|key| &key.instance_type).collect();
        market.instance_types.retain(|sold| types.contains(&sold.name));
        let mean_score = mean_score(&market, &in_use);
        let hazards = Hazards::new(scenario.actual_risk.as_ref().unwrap_or(&scenario.market));
        let days = Days::new(scenario.length.as_secs().saturating_sub(1) / DAY.as_secs());
        let (first, last) = scenario.prices.as_ref().and_then(Prices::span).unwrap_or_default();
        let first_date = last.checked_sub_days(days).map_or(first, |date| date.max(first));
        let market = market.into();
        Ok(Self { scenario, catalog, market, offers, hazards, mean_score, first_date, day: None })
    }

    /// Counted from 0.
    pub fn day(&self) -> u32 {
        self.day.unwrap_or(0)
    }

    pub fn date(&self) -> NaiveDate {
        self.first_date.checked_add_days(Days::new(self.day().into())).unwrap_or(NaiveDate::MAX)
    }

    /// Takes up the prices of a day. Says whether they are new.
    pub fn open(&mut self, day: u32) -> bool {
        let Scenario { prices, policy, .. } = self.scenario;
        if self.day.replace(day).is_some_and(|last| last == day || prices.is_none()) {
            return false;
        }
        let mut market = Market::clone(&self.market);
        for sold in &mut market.instance_types {
            let listed =
                self.catalog.instance_type(&sold.name).into_iter().flat_map(|own| &own.offerings);
            for (offering, was) in sold.offerings.iter_mut().zip(listed) {
                let price = self.list_price(&sold.name, was.capacity_type, Some(was.price.0));
                offering.price = price.map_or(was.price, UsdPerHour);
            }
        }
        self.market = market.into();
        let catalog = Catalog::new(&self.market);
        for offer in &mut self.offers {
            let price = catalog.price(&offer.node.labels, policy);
            offer.price = price.map_or(offer.price, |price| price.hourly.0);
        }
        self.offers.sort_by(|a, b| a.price.total_cmp(&b.price));
        true
    }

    /// The offer of this NodePool that is most like `planned`. A NodePool can have several that differ in its own labels.
    pub fn offer_like(&self, planned: &NodeGroup) -> Option<usize> {
        let key = OfferingKey::from(planned);
        let offers = self.offers.iter().enumerate().filter(|(_, offer)| {
            offer.key == key && offer.node.pool() == planned.node_pool.as_deref()
        });
        let agreement = |node: &StateNode| {
            planned
                .labels
                .iter()
                .filter(|(key, value)| node.labels.get(*key) == Some(value))
                .count()
        };
        offers.max_by_key(|(_, offer)| agreement(&offer.node)).map(|(at, _)| at)
    }

    /// By what was measured for the pod, or else by the real part of the benchmark. A type with no score has the lowest.
    pub fn speed(&self, node: &StateNode, pod: &Pod) -> f64 {
        let (market, key) = (&*self.market, node.offering.as_ref());
        let sold = key.and_then(|key| market.instance_type(&key.instance_type));
        let lowest = || {
            market
                .instance_types
                .iter()
                .filter_map(|own| own.scores.cpu)
                .min_by(|a, b| a.value.total_cmp(&b.value))
        };
        let Some((sold, mean)) = sold.zip(self.mean_score) else { return 1.0 };
        let Some(score) = sold.scores.cpu.or_else(lowest) else { return 1.0 };
        match pod
            .hardware
            .speed
            .as_ref()
            .and_then(|own| own.on(&self.scenario.market, mean, |scores| scores.cpu))
        {
            Some(measured) => measured.score(&sold.family, score).value / mean,
            None => 1.0 + self.scenario.real_speed_up * (score.value / mean - 1.0),
        }
    }
}

fn offer(kind: &NodeGroup, cluster: &ClusterSnapshot) -> Offer {
    let node = StateNode { phase: Phase::InFlight, ..planned_node(kind, cluster) };
    let cap = kind.cap.filter(|_| !kind.assumed.cap);
    Offer { room: node.free_resources(), node, key: kind.into(), price: kind.price.0, cap }
}

fn mean_score(market: &Market, in_use: &[OfferingKey]) -> Option<f64> {
    let weighed = market.instance_types.iter().filter_map(|sold| {
        let nodes = in_use.iter().filter(|key| key.instance_type == sold.name).count();
        Some((
            sold.scores.cpu?.value,
            if in_use.is_empty() { 1.0 } else { nodes as f64 * sold.cpu.vcpus() },
        ))
    });
    let (sum, weight) =
        weighed.fold((0.0, 0.0), |(sum, all), (score, own)| (sum + score * own, all + own));
    (weight > 0.0).then(|| sum / weight)
}
