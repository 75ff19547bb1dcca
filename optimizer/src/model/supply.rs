//! What can run out: caps, pool shares, NodePool limits and commitments, less what running nodes have used.

use std::collections::{BTreeMap, HashMap};

use spotwright_solver::Stock;

use super::candidates::{Candidate, Candidates, is_spot};
use super::members::Concessions;
use crate::{
    Commitment, Coverage, InstanceType, Limits, Policy, Request, Resources, UsdPerHour, label,
};

/// What is left, as pods are placed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ledger {
    /// By class.
    pub units: Vec<u32>,
    /// Nodes, by offering as numbered by [`Supply::offering`].
    pub caps: Vec<u32>,
    pub quotas: Vec<f64>,
}

impl Ledger {
    /// Adds quotas, and gives the index of the first.
    pub fn open(&mut self, amounts: impl IntoIterator<Item = f64>) -> usize {
        let first = self.quotas.len();
        self.quotas.extend(amounts);
        first
    }
}

pub(crate) struct Supply<'a> {
    policy: &'a Policy,
    zones: usize,
    /// The first quota of each template's limits.
    limits: Vec<usize>,
    commitments: usize,
    /// By candidate, the quota on pods in its spot pool. Empty when the policy sets none.
    shares: Vec<Option<usize>>,
}

impl<'a> Supply<'a> {
    pub fn new(
        request: &'a Request,
        candidates: &Candidates,
        concessions: &Concessions,
        ledger: &mut Ledger,
    ) -> Self {
        let mut supply = Self {
            policy: &request.policy,
            zones: candidates.zones.len(),
            limits: Vec::new(),
            commitments: 0,
            shares: Vec::new(),
        };
        supply.open_caps(candidates, concessions, ledger);
        supply.open_limits(candidates, ledger);
        supply.open_commitments(candidates, ledger);
        if request.policy.max_pool_share < 1.0 {
            supply.open_shares(request, candidates, ledger);
        }
        supply
    }

    fn number(&self, kind: usize, zone: usize, spot: bool) -> usize {
        (kind * self.zones + zone) * 2 + usize::from(spot)
    }

    pub fn offering(&self, candidate: &Candidate) -> usize {
        self.number(candidate.kind as usize, candidate.zone as usize, candidate.is_spot())
    }

    pub fn share(&self, candidate: usize) -> Option<usize> {
        self.shares.get(candidate).copied().flatten()
    }

    /// What one node draws from limits and its commitment.
    pub fn draws(&self, candidates: &Candidates, candidate: &Candidate) -> Vec<(usize, f64)> {
        let instance_type = candidates.type_of(candidate);
        let limits = candidates
            .template_of(candidate)
            .pool
            .into_iter()
            .flat_map(|pool| limited(&pool.limits, &instance_type.kubelet.capacity));
        let limits = (self.limits[candidate.template as usize]..)
            .zip(limits)
            .map(|(quota, (_, used))| (quota, used));
        let commitment = candidate.commitment.map(|index| {
            let draw = covered(
                &self.policy.commitments[index as usize],
                instance_type,
                Some(candidate.offering.price),
            );
            (self.commitments + index as usize, draw)
        });
        limits.chain(commitment).filter(|(_, draw)| *draw > 0.0).collect()
    }

    fn open_caps(&self, candidates: &Candidates, concessions: &Concessions, ledger: &mut Ledger) {
        let mut running: HashMap<usize, u32> = HashMap::new();
        for node in &candidates.running {
            if let (Some(kind), Some(zone)) = (candidates.kind_of(node), candidates.zone_of(node)) {
                *running.entry(self.number(kind, zone, is_spot(node))).or_default() += 1;
            }
        }
        ledger.caps = vec![0; self.number(candidates.types.len(), 0, false)];
        for candidate in &candidates.new {
            let offering = self.offering(candidate);
            ledger.caps[offering] = match candidate.offering.cap {
                _ if concessions.ignore_caps => Stock::UNCAPPED,
                Some(cap) if running.is_empty() => cap,
                Some(cap) => cap.saturating_sub(running.get(&offering).copied().unwrap_or(0)),
                None if candidate.is_spot() => concessions.unknown_cap,
                None => Stock::UNCAPPED,
            };
        }
    }

    fn open_limits(&mut self, candidates: &Candidates, ledger: &mut Ledger) {
        let mut opened = BTreeMap::new();
        for template in &candidates.templates {
            let first = template.pool.map_or(0, |pool| {
                *opened.entry(&pool.name).or_insert_with(|| {
                    let first = ledger
                        .open(limited(&pool.limits, &Resources::default()).map(|(limit, _)| limit));
                    for node in candidates
                        .running
                        .iter()
                        .filter(|node| node.labels.get(label::NODE_POOL) == Some(&pool.name))
                    {
                        ledger.quotas[first..]
                            .iter_mut()
                            .zip(limited(&pool.limits, &node.capacity))
                            .for_each(|(left, (_, used))| *left -= used);
                    }
                    first
                })
            });
            self.limits.push(first);
        }
    }

    fn open_commitments(&mut self, candidates: &Candidates, ledger: &mut Ledger) {
        let commitments = &self.policy.commitments;
        self.commitments =
            ledger.open(commitments.iter().map(|commitment| match commitment.covers {
                Coverage::Nodes(nodes) => f64::from(nodes),
                Coverage::Cpu(cpu) => cpu.0 as f64,
                Coverage::Spend(spend) => spend.0,
                _ => 0.0,
            }));
        for node in
            candidates.running.iter().filter(|node| !commitments.is_empty() && !is_spot(node))
        {
            let Some(instance_type) = candidates.kind_of(node).map(|kind| candidates.types[kind])
            else {
                continue;
            };
            let zone = candidates.zone_of(node);
            let on_demand = instance_type
                .offerings
                .iter()
                .filter(|offering| offering.capacity_type == crate::CapacityType::OnDemand);
            let list_price = on_demand
                .max_by_key(|offering| {
                    zone.is_some_and(|zone| candidates.zones[zone].id == offering.zone)
                })
                .map(|offering| offering.price);
            let mut open = commitments
                .iter()
                .zip(&mut ledger.quotas[self.commitments..])
                .filter(|(_, left)| **left > 0.0);
            if let Some((commitment, left)) = open
                .find(|(commitment, _)| candidates.covers(commitment, &instance_type.name, zone))
            {
                *left -= covered(commitment, instance_type, list_price);
            }
        }
    }

    fn open_shares(&mut self, request: &Request, candidates: &Candidates, ledger: &mut Ledger) {
        let pods = |workloads: &[crate::Workload]| {
            workloads.iter().map(|workload| f64::from(workload.count)).sum::<f64>()
        };
        let total = pods(&request.workloads)
            + candidates.running.iter().map(|node| pods(&node.pods)).sum::<f64>();
        let limit = (request.policy.max_pool_share * total - 1e-9).ceil().max(1.0);
        let mut opened = HashMap::new();
        let mut quota = |pool: (&str, &str), ledger: &mut Ledger| {
            *opened
                .entry((pool.0.to_owned(), pool.1.to_owned()))
                .or_insert_with(|| ledger.open([limit]))
        };
        for candidate in &candidates.new {
            self.shares.push(candidate.is_spot().then(|| {
                quota((&candidates.type_of(candidate).name, &candidate.offering.zone.0), ledger)
            }));
        }
        for node in &candidates.running {
            let named = |key| node.labels.get(key).map_or("", String::as_str);
            let zone = candidates
                .zone_of(node)
                .map_or(named(label::ZONE), |zone| &candidates.zones[zone].id.0);
            let share = is_spot(node).then(|| quota((named(label::INSTANCE_TYPE), zone), ledger));
            share.inspect(|&share| ledger.quotas[share] -= pods(&node.pods));
            self.shares.push(share);
        }
    }
}

/// `(limit, what a node of this capacity uses)` for each limit that is set.
fn limited<'a>(
    limits: &'a Limits,
    capacity: &'a Resources,
) -> impl Iterator<Item = (f64, f64)> + 'a {
    let fixed = [
        limits.cpu.map(|cpu| (cpu.0, capacity.cpu.0)),
        limits.memory.map(|memory| (memory.0, capacity.memory.0)),
        limits.nodes.map(|nodes| (nodes, 1)),
    ];
    let extended = limits.extended.iter().map(|(name, limit)| (*limit, capacity.extended(name)));
    fixed.into_iter().flatten().chain(extended).map(|(limit, used)| (limit as f64, used as f64))
}

/// How much of a commitment one node uses.
fn covered(
    commitment: &Commitment,
    instance_type: &InstanceType,
    list_price: Option<UsdPerHour>,
) -> f64 {
    match commitment.covers {
        Coverage::Cpu(_) => instance_type.cpu.0 as f64,
        Coverage::Spend(_) => commitment.rate.applied_to(list_price.unwrap_or_default()).0,
        _ => 1.0,
    }
}
