//! What can run out: caps, pool shares, NodePool limits and commitments, less what running nodes have used.

use std::collections::HashMap;

use spotwright_solver::{PodQuota, Residual};

use super::Model;
use super::candidates::{Candidate, CandidateSet, Candidates};
use super::workloads::Relaxations;
use crate::{
    CapacityType, Commitment, Coverage, InstanceType, Limits, Offering, Policy, Request, Resources,
    Workload, label,
};

/// Shares are decimal fractions: 0.1 × 30 must round as 3 does.
const SHARE_ROUNDING: f64 = 1e-9;

pub(crate) struct Supply<'a> {
    policy: &'a Policy,
    zones: usize,
    /// Nodes that can be had, by [`Supply::offering`], even where the model ignores caps.
    pub caps: Vec<u32>,
    /// The first quota of each template's limits, and that of the commitments.
    limits: Vec<usize>,
    commitments: usize,
    /// By candidate, the quota on pods in its spot pool. Empty when the policy sets none.
    shares: Vec<Option<usize>>,
}

impl<'a> Supply<'a> {
    /// Also gives the caps and quotas before any pod is placed.
    pub fn new(
        request: &'a Request,
        candidates: &Candidates,
        relax: &Relaxations,
    ) -> (Self, Residual) {
        let (policy, zones) = (&request.policy, candidates.zones.len());
        let mut left = Residual::default();
        let limits = add_limits(candidates, &mut left);
        let commitments = add_commitments(&policy.commitments, candidates, &mut left);
        let shares = add_shares(request, candidates, &mut left);
        let caps = vec![0; 2 * zones * candidates.types.len()];
        let mut supply = Self { policy, zones, caps, limits, commitments, shares };

        let mut running = supply.caps.clone();
        for node in &candidates.running {
            if let Some((type_index, zone)) = node.type_index.zip(node.zone) {
                running[supply.number(type_index, zone, node.is_spot)] += 1;
            }
        }
        for candidate in &candidates.new {
            let offering = supply.offering(candidate);
            supply.caps[offering] = match candidate.offering.cap {
                Some(cap) => cap.saturating_sub(running[offering]),
                None if candidate.is_spot() => relax.unknown_cap,
                None => Residual::UNCAPPED,
            };
        }
        left.caps.clone_from(&supply.caps);
        if relax.ignore_caps {
            left.caps.fill(Residual::UNCAPPED);
        }
        (supply, left)
    }

    fn number(&self, type_index: usize, zone: usize, is_spot: bool) -> usize {
        (type_index * self.zones + zone) * 2 + usize::from(is_spot)
    }

    /// A number for the candidate's offering, which it shares with those of other templates and commitments.
    pub fn offering(&self, candidate: &Candidate) -> usize {
        self.number(candidate.type_index, candidate.zone, candidate.is_spot())
    }

    pub fn share(&self, candidate: usize) -> Option<usize> {
        self.shares.get(candidate).copied().flatten()
    }

    /// What one node draws from limits and its commitment.
    pub fn draws(&self, candidate: &Candidate) -> Vec<(usize, f64)> {
        let Candidate { instance_type, offering, pool, .. } = *candidate;
        let limits =
            pool.iter().flat_map(|pool| limited(&pool.limits, &instance_type.kubelet.capacity));
        let limits = (self.limits[candidate.template]..).zip(limits.map(|(_, used)| used));
        let draw = |at: usize| covered(&self.policy.commitments[at], instance_type, Some(offering));
        let commitment = candidate.commitment.map(|at| (self.commitments + at, draw(at)));
        limits.chain(commitment).filter(|(_, draw)| *draw > 0.0).collect()
    }
}

impl Model<'_> {
    /// The candidates that are not sold out or cordoned. An assumed cap of 0 is still relaxed if need be.
    pub(super) fn available(&self) -> CandidateSet {
        let Self { candidates, supply, residual, .. } = self;
        let new = candidates.select_new(|new| {
            (new.offering.cap.is_none() || residual.caps[supply.offering(new)] > 0)
                && residual.allows(&supply.draws(new))
        });
        candidates.with_running(new, |running| !running.node.unschedulable)
    }

    /// Gives each workload with `max-spot-share` a quota of pods on spot, less those that run there already.
    pub(super) fn limit_spot_shares(&mut self) {
        let Candidates { new, running, .. } = &self.candidates;
        for (index, workload) in self.workloads.iter().enumerate() {
            let Some(share @ ..1.0) = workload.pod.hardware.max_spot_share else { continue };
            let running_on = |spot_only: bool| {
                let nodes = running.iter().filter(|node| node.is_spot || !spot_only);
                let pods = nodes.flat_map(|running| &running.node.pods);
                Workload::total(pods.filter(|pods| pods.id == workload.id)) as f64
            };
            let allowed = share * (f64::from(workload.requested) + running_on(false));
            let spare = (allowed + SHARE_ROUNDING).floor() - running_on(true);
            if self.partitions.is_empty() {
                let is_spot =
                    new.iter().map(Candidate::is_spot).chain(running.iter().map(|on| on.is_spot));
                self.partitions.push(is_spot.map(|spot| spot.then_some(0)).collect());
            }
            let first = self.residual.add_quotas([spare]);
            for unit in &mut self.units {
                if let Some(&(_, draw)) = unit.pods.iter().find(|(at, _)| *at == index) {
                    unit.quotas.push(PodQuota { first, partition: 0, draw });
                }
            }
        }
    }
}

/// Gives the first quota of each template. Those of one NodePool share theirs.
fn add_limits(candidates: &Candidates, left: &mut Residual) -> Vec<usize> {
    let mut firsts = Vec::new();
    for same_pool in
        candidates.templates.chunk_by(|a, b| a.pool.map(|p| &p.name) == b.pool.map(|p| &p.name))
    {
        let first = left.quotas.len();
        if let Some(pool) = same_pool[0].pool {
            left.add_quotas(limited(&pool.limits, &Resources::default()).map(|(limit, _)| limit));
            let nodes = candidates.running_nodes().map(|(_, node)| node);
            for node in nodes.filter(|node| node.labels.get(label::NODE_POOL) == Some(&pool.name)) {
                let draws = (first..).zip(limited(&pool.limits, &node.capacity));
                draws.for_each(|(quota, (_, used))| left.quotas[quota] -= used);
            }
        }
        firsts.extend(same_pool.iter().map(|_| first));
    }
    firsts
}

/// Gives the first quota. Each running on-demand node uses up the first commitment that covers it.
fn add_commitments(
    commitments: &[Commitment],
    candidates: &Candidates,
    left: &mut Residual,
) -> usize {
    let first = left.add_quotas(commitments.iter().map(|commitment| match commitment.covers {
        Coverage::Nodes(nodes) => f64::from(nodes),
        Coverage::Cpu(cpu) => cpu.0 as f64,
        Coverage::Spend(spend) => spend.0,
        _ => 0.0,
    }));
    for running in candidates.running.iter().filter(|running| !running.is_spot) {
        let Some(sold) = candidates.running_type(running) else { continue };
        let mut open =
            commitments.iter().zip(&mut left.quotas[first..]).filter(|(_, left)| **left > 0.0);
        if let Some((commitment, left)) =
            open.find(|(one, _)| candidates.covers(one, &sold.name, running.zone))
        {
            let zone = running.zone.map(|zone| &candidates.zones[zone].id);
            let listed = sold.offerings_of(CapacityType::OnDemand);
            *left -= covered(commitment, sold, listed.max_by_key(|o| Some(&o.zone) == zone));
        }
    }
    first
}

fn add_shares(
    request: &Request,
    candidates: &Candidates,
    left: &mut Residual,
) -> Vec<Option<usize>> {
    if request.policy.max_pool_share >= 1.0 {
        return Vec::new();
    }
    let running = request.running_nodes.iter().flat_map(|node| &node.pods);
    let total = Workload::total(running.chain(&request.workloads)) as f64;
    let limit = (request.policy.max_pool_share * total - SHARE_ROUNDING).ceil().max(1.0);
    let new = candidates.new.iter().map(|new| {
        new.is_spot().then_some(((&*new.instance_type.name, &*new.offering.zone.0), 0.0))
    });
    let running = candidates.running.iter().map(|running| {
        let named = |key| running.node.labels.get(key).map_or("", String::as_str);
        let zone = running.zone.map_or(named(label::ZONE), |zone| &candidates.zones[zone].id.0);
        let pods = Workload::total(&running.node.pods) as f64;
        running.is_spot.then_some(((named(label::INSTANCE_TYPE), zone), pods))
    });
    let mut quotas = HashMap::new();
    let mut quota_of = |(pool, pods): (_, f64)| {
        let quota = *quotas.entry(pool).or_insert_with(|| left.add_quotas([limit]));
        left.quotas[quota] -= pods;
        quota
    };
    new.chain(running).map(|spot| spot.map(&mut quota_of)).collect()
}

/// `(limit, what a node of this capacity uses)` for each limit that is set.
fn limited(limits: &Limits, capacity: &Resources) -> impl Iterator<Item = (f64, f64)> {
    let fixed = [
        limits.cpu.map(|cpu| (cpu.0, capacity.cpu.0)),
        limits.memory.map(|memory| (memory.0, capacity.memory.0)),
        limits.nodes.map(|nodes| (nodes, 1)),
    ];
    let extended = limits.extended.iter().map(|(name, limit)| (*limit, capacity.extended(name)));
    fixed.into_iter().flatten().chain(extended).map(|(limit, used)| (limit as f64, used as f64))
}

/// How much of a commitment one node uses, given its on-demand offering.
fn covered(
    commitment: &Commitment,
    instance_type: &InstanceType,
    listed: Option<&Offering>,
) -> f64 {
    match commitment.covers {
        Coverage::Cpu(_) => instance_type.cpu.0 as f64,
        Coverage::Spend(_) => {
            commitment.rate.applied_to(listed.map(|o| o.price).unwrap_or_default()).0
        }
        _ => 1.0,
    }
}
