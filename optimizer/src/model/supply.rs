//! What can run out: caps, pool shares, NodePool limits and commitments, less what running nodes have used.

use std::collections::HashMap;

use spotwright_solver::{PodQuota, Residual};

use super::Model;
use super::candidates::{Candidate, CandidateSet, Candidates, Running};
use super::commitments::{self, Committed};
use super::workloads::Relaxations;
use crate::{Limits, NodePool, Policy, Request, Resources, Workload, label};

/// Shares are decimal fractions: 0.1 × 30 must round as 3 does.
const SHARE_ROUNDING: f64 = 1e-9;

pub(crate) struct Supply<'a> {
    policy: &'a Policy,
    zones: usize,
    /// Nodes that can be had, by [`Supply::offering`], even where the model ignores caps.
    pub caps: Vec<u32>,
    /// The first quota of each template's limits, and that of the commitments.
    limits: Vec<usize>,
    pub first_commitment: usize,
    pub commitments: Vec<Committed>,
    /// What the pinned nodes cost, where the market prices them.
    pub running_cost: f64,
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
        let is_pinned = |running: &&Running| !(relax.lifted && running.node.movable);
        let pinned = Vec::from_iter(candidates.running.iter().filter(is_pinned));
        let limits = add_limits(candidates, &pinned, &mut left);
        let (commitments, running_cost) = commitments::after_running(policy, candidates, &pinned);
        let first_commitment = left.add_quotas(commitments.iter().map(|one| one.left));
        let shares =
            relax.pool_share.map(|share| add_shares(share, request, candidates, &mut left));
        let (shares, caps) =
            (shares.unwrap_or_default(), vec![0; 2 * zones * candidates.types.len()]);
        let mut supply = Self {
            policy,
            zones,
            caps,
            limits,
            first_commitment,
            commitments,
            running_cost,
            shares,
        };

        let mut running = supply.caps.clone();
        pinned.iter().filter_map(|node| supply.offering_of(node)).for_each(|at| running[at] += 1);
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

    /// The same for a running node of a known type and zone.
    pub fn offering_of(&self, running: &Running) -> Option<usize> {
        Some(self.number(running.type_index?, running.zone?, running.is_spot))
    }

    pub fn share(&self, candidate: usize) -> Option<usize> {
        self.shares.get(candidate).copied().flatten()
    }

    /// What one node draws from limits and its commitment.
    pub fn draws(&self, candidate: &Candidate) -> Vec<(usize, f64)> {
        let mut draws = self.limit_draws(
            candidate.template,
            candidate.pool,
            &candidate.instance_type.kubelet.capacity,
        );
        draws.extend(
            candidate
                .commitment
                .map(|at| (self.first_commitment + at, self.commitment_draw(at, candidate))),
        );
        draws
    }

    pub fn limit_draws(
        &self,
        template: usize,
        pool: Option<&NodePool>,
        capacity: &Resources,
    ) -> Vec<(usize, f64)> {
        let used =
            pool.iter().flat_map(|pool| limited(&pool.limits, capacity)).map(|(_, used)| used);
        (self.limits[template]..).zip(used).filter(|(_, draw)| *draw > 0.0).collect()
    }

    pub fn commitment_draw(&self, commitment: usize, candidate: &Candidate) -> f64 {
        commitments::draw(
            &self.policy.commitments[commitment],
            candidate.instance_type,
            candidate.offering,
        )
    }

    /// What is paid for the commitments that pinned nodes leave, whatever is bought.
    pub fn committed(&self) -> f64 {
        self.commitments.iter().fold(0.0, |sum, one| sum + one.left * one.unit_price)
    }
}

impl Model<'_> {
    /// The candidates that are not sold out or cordoned. An assumed cap of 0 is still relaxed if need be.
    pub(super) fn available(&self) -> CandidateSet {
        let Self { candidates, supply, residual, .. } = self;
        let new = candidates.select_new(|new| {
            let (commitment, mut draws) =
                (new.commitment.map(|at| &supply.commitments[at]), supply.draws(new));
            draws.pop_if(|_| commitment.is_some_and(|one| one.is_divisible && one.left > 0.0));
            (new.offering.cap.is_none() || residual.caps[supply.offering(new)] > 0)
                && residual.allows(&draws)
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
fn add_limits(candidates: &Candidates, pinned: &[&Running], left: &mut Residual) -> Vec<usize> {
    let mut firsts = Vec::new();
    for same_pool in
        candidates.templates.chunk_by(|a, b| a.pool.map(|p| &p.name) == b.pool.map(|p| &p.name))
    {
        let first = left.quotas.len();
        if let Some(pool) = same_pool[0].pool {
            left.add_quotas(limited(&pool.limits, &Resources::default()).map(|(limit, _)| limit));
            let nodes = pinned.iter().map(|running| running.node);
            for node in nodes.filter(|node| node.labels.get(label::NODE_POOL) == Some(&pool.name)) {
                let draws = (first..).zip(limited(&pool.limits, &node.capacity));
                draws.for_each(|(quota, (_, used))| left.quotas[quota] -= used);
            }
        }
        firsts.extend(same_pool.iter().map(|_| first));
    }
    firsts
}

fn add_shares(
    share: f64,
    request: &Request,
    candidates: &Candidates,
    left: &mut Residual,
) -> Vec<Option<usize>> {
    let running = request.running_nodes.iter().flat_map(|node| &node.pods);
    let total = Workload::total(running.chain(&request.workloads)) as f64;
    let limit = (share * total - SHARE_ROUNDING).ceil().max(1.0);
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
