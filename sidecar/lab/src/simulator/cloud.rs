//! What is for sale on each day, and how a node of each kind fares.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::Days;
use spotwright_core::cluster::{ClusterSnapshot, Phase, StateNode};
use spotwright_core::fit::FreeResources;
use spotwright_core::{Catalog, OfferingKey};
use spotwright_optimizer::{
    CapacityType, Error, Market, NodeGroup, Pod, UsdPerHour, Workload, launchable,
};

use super::Scenario;
use super::models::hazard::Hazards;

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
    scenario: &'a Scenario,
    /// Today's, cut down to the types that run or can be launched.
    pub market: Arc<Market>,
    /// The cheapest first.
    pub offers: Vec<Offer>,
    hazards: Hazards<'a>,
    /// The CPU score of speed 1: the mean of the cluster's first vCPUs, or with no node that of the market's types.
    mean_score: Option<f64>,
    day: Option<u64>,
}

impl<'a> Cloud<'a> {
    pub fn new(scenario: &'a Scenario) -> Result<Self, Error> {
        let Scenario { cluster, policy, pending, .. } = scenario;
        let (mut market, mut request) = (scenario.market.clone(), cluster.request(Vec::new(), &[]));
        let of_nodes = cluster.nodes.iter().filter_map(|node| market.zone_in(&node.labels));
        market.zones =
            market.zones_named(Vec::from_iter(of_nodes.chain(cluster.zone_names.clone())));
        // A node needs the labels that any pod reads.
        let running = cluster.pods.iter().map(|pod| (pod.shape_id, pod)).collect::<HashMap<_, _>>();
        let all = running.into_values().map(|pod| pod.as_workload(1)).chain(pending.clone());
        let numbered = |(number, mut workload): (usize, Workload)| {
            workload.id = format!("default/Pod/{number}");
            workload
        };
        request.workloads = all.enumerate().map(numbered).collect();
        request.policy.clone_from(policy);
        let offers =
            Vec::from_iter(launchable(&market, &request)?.iter().map(|kind| offer(kind, cluster)));

        let catalog = Catalog::new(&scenario.market);
        let in_use =
            Vec::from_iter(cluster.nodes.iter().filter_map(|node| catalog.key_of(&node.labels)));
        let keys = || offers.iter().map(|offer| &offer.key).chain(&in_use);
        let types: HashSet<_> = keys().map(|key| &key.instance_type).collect();
        market.instance_types.retain(|sold| types.contains(&sold.name));
        let mean_score = mean_score(&market, &in_use);
        let hazards = Hazards::new(&scenario.market);
        Ok(Self { scenario, market: market.into(), offers, hazards, mean_score, day: None })
    }

    /// Takes up the prices of a day, counted from 0. Says whether they are new.
    pub fn open(&mut self, day: u64) -> bool {
        let Scenario { prices, policy, length, market: first, .. } = self.scenario;
        if self.day.replace(day).is_some_and(|last| last == day || prices.is_none()) {
            return false;
        }
        let days = length.as_secs().saturating_sub(1) / 86_400;
        let change = |name: &str| {
            let (prices, (first, last)) =
                prices.as_ref().and_then(|own| Some((own, own.span()?)))?;
            let start = last.checked_sub_days(Days::new(days))?.max(first);
            Some(
                prices.paid(name, start.checked_add_days(Days::new(day))?)?
                    / prices.paid(name, start)?,
            )
        };
        let first = Catalog::new(first);
        for sold in &mut Arc::make_mut(&mut self.market).instance_types {
            let Some((change, was)) = change(&sold.name).zip(first.instance_type(&sold.name))
            else {
                continue;
            };
            for (offering, was) in sold.offerings.iter_mut().zip(&was.offerings) {
                if offering.capacity_type == CapacityType::Spot {
                    offering.price = UsdPerHour(was.price.0 * change);
                }
            }
        }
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

    /// A node of no NodePool has none, since nothing here would replace it.
    pub fn interruptions_per_second(&self, node: &StateNode) -> f64 {
        let key =
            node.offering.as_ref().filter(|_| self.scenario.interrupts && node.claim.is_some());
        key.map_or(0.0, |key| self.hazards.of(key).per_day / 86_400.0)
    }
}

fn offer(kind: &NodeGroup, cluster: &ClusterSnapshot) -> Offer {
    let node = StateNode {
        phase: Phase::InFlight,
        ..spotwright_control::nodes::planned_node(kind, cluster)
    };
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
