//! Karpenter's way to place pods, one at a time, after the scheduler of its v1.14.
//!
//! It is the model of Karpenter's choice, and a second opinion where our own search had to fix
//! each pod's zone beforehand. Karpenter breaks ties at random, so it is run with several seeds.

mod scheduler;
mod topology;

use std::cmp::Reverse;

use spotwright_solver::Effort;

pub(crate) use self::scheduler::Binding;
use self::scheduler::Scheduler;
use super::{Layout, Settled, advice, assemble, budgets, outer_bound};
use crate::model::{Concessions, Model};
use crate::{Error, Market, Objective, Plan, Request, Unplaced, label};

/// Enough runs for a median, and to notice a cost that varies.
const RUNS: u64 = 9;
/// Over this many pods one run is made. Their cost is a sum over many nodes, and varies little.
const MOST_PODS_TO_REPEAT: u64 = 2_000;
/// Over this many, placing them one at a time takes too long.
const MOST_PODS: u64 = 100_000;

/// The runs whose plans keep every rule of the request.
pub(crate) struct Runs<'a> {
    pub model: Model<'a>,
    /// From the cheapest up.
    pub found: Vec<(Plan, Layout)>,
    /// False if a run was stopped, broke a rule or was not made.
    pub complete: bool,
}

impl<'a> Runs<'a> {
    pub fn new(
        market: &'a Market,
        request: &'a Request,
        concessions: &Concessions,
        binding: Binding,
        effort: &Effort,
    ) -> Result<Self, Error> {
        // Karpenter learns of a cap only by running into it.
        let blind = Concessions { ignore_caps: true, pod_by_pod: true, ..concessions.clone() };
        let model = Model::new(market, request, &blind)?;
        let pods: u64 = model.members.iter().map(|member| u64::from(member.count)).sum();
        let affinity = || model.members.iter().flat_map(|member| member.affinity());
        let has_ties = model.members.len() > 1
            || model.members.iter().any(|member| topology::has_rules(member.pod));
        let runs = match pods {
            // Pods that must share a host are not followed.
            _ if pods > MOST_PODS
                || affinity().any(|term| term.topology_key == label::HOSTNAME) =>
            {
                0
            }
            _ if has_ties && pods <= MOST_PODS_TO_REPEAT => RUNS,
            _ => 1,
        };
        // One run could not tell a stranding that is likely from one that is not.
        let binding = if runs == RUNS { binding } else { Binding::AsPlanned };
        let run = |seed| {
            Scheduler::new(&model, concessions.unknown_cap, seed).run(binding, usize::MAX, effort)
        };
        let mut found: Vec<_> = (0..runs)
            .map_while(run)
            .map(|layout| (assemble(&model, concessions, &layout), layout))
            .filter(|(plan, _)| crate::check(market, request, plan).is_ok())
            .collect();
        found.sort_by(|(a, _), (b, _)| a.totals.cost.0.total_cmp(&b.totals.cost.0));
        Ok(Self { complete: runs > 0 && found.len() as u64 == runs, model, found })
    }

    /// One run in which the pods arrive `batch` at a time. `None` if it was stopped.
    pub fn in_batches(
        &self,
        batch: usize,
        concessions: &Concessions,
        effort: &Effort,
    ) -> Option<Plan> {
        let scheduler = Scheduler::new(&self.model, concessions.unknown_cap, 0);
        Some(assemble(&self.model, concessions, &scheduler.run(Binding::AsPlanned, batch, effort)?))
    }
}

/// A plan of these runs that is better than the settled one.
pub(super) fn improve(
    market: &Market,
    request: &Request,
    settled: &Settled,
    effort: &Effort,
) -> Option<Plan> {
    let (Settled { plan: old, concessions }, policy) = (settled, &request.policy);
    // The runs know neither of these, and use a lighter NodePool's claim where one is open.
    let is_plain = policy.commitments.is_empty()
        && policy.max_premium.is_none()
        && request.node_pools.windows(2).all(|pair| pair[0].weight == pair[1].weight);
    let has_domains = request.workloads.iter().any(|workload| topology::has_rules(&workload.pod));
    let is_small = old.demand.pods <= MOST_PODS_TO_REPEAT;
    if !(is_plain && is_small && has_domains) {
        return None;
    }
    let runs = |binding| Runs::new(market, request, concessions, binding, effort).ok();
    let Runs { model, mut found, .. } = runs(Binding::AsPlanned)?;
    // These are the runs that a plan is compared with, and under caps one may be lucky.
    found.extend(runs(Binding::KubeScheduler)?.found);
    let is_cost = policy.objective == Objective::Cost;
    // Over 1 for a better plan. A ratio over pods with and without GPUs is not one figure.
    let gain = |plan: &Plan| match (is_cost, old.demand.gpus) {
        (true, _) => old.objective_value / plan.objective_value.abs(),
        (false, 0) => plan.objective_value / old.objective_value,
        _ => 0.0,
    };
    let places = |plan: &Plan| {
        let left = |own: &Unplaced| {
            old.unplaced.iter().any(|o| o.workload == own.workload && o.count >= own.count)
        };
        plan.unplaced
            .iter()
            .all(left)
            .then(|| Reverse(plan.unplaced.iter().map(|own| own.count).sum::<u32>()))
    };
    let merit = |plan: &Plan| (places(plan), gain(plan));
    let rivals = found.into_iter().filter(|(plan, _)| merit(plan) > (places(old), 1.0 + 1e-9));
    let (mut plan, layout) =
        rivals.reduce(|best, next| if merit(&next.0) > merit(&best.0) { next } else { best })?;
    let cheapest = old
        .cheapest
        .clone()
        .filter(|least| least.cost < plan.totals.cost && places(&plan) == places(old));
    let cheapest = cheapest.unwrap_or_else(|| plan.totals.clone());
    let budget = budgets::ceiling(policy, cheapest.cost.0);
    plan.gap = outer_bound::outer_gap(&model, concessions, &layout, budget, effort).ok()?;
    (plan.cheapest, plan.search) = (Some(cheapest), old.search.clone());
    plan.warnings = advice::advise(&model, concessions, &layout, &plan);
    Some(plan)
}
