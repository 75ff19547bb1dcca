//! A true gap for a plan whose search was narrowed or split.
//!
//! The bound comes from an easier problem: the same pods with no rules between them across nodes, on any NodePool.

use itertools::Itertools;
use spotwright_solver::{self as solver, Goal, Quality, Sums, Weights};

use super::packing::Packing;
use super::provisioner::{MAX_SHAPES, chunks};
use super::{Planner, budgets};
use crate::model::{Accelerator, Class, GivenUp, Model, Subproblem};
use crate::{Error, Objective, Request, Spread, Workload, label};

impl Planner<'_> {
    /// `least_cost` is that of the cheapest plan.
    pub(super) fn outer_gap(
        self,
        model: &Model,
        packing: &Packing,
        least_cost: f64,
    ) -> Result<f64, Error> {
        let (objective, mut relax) = (self.request.policy.objective, model.relaxations.clone());
        (relax.fewer, relax.ignore_caps, relax.pod_by_pod) = Default::default();
        let [with_spread, without] = [true, false].map(|spread| easier(model, packing, spread));
        let is_tighter = with_spread != without && !self.effort.must_stop();
        let tighter =
            is_tighter.then(|| Model::new(self.market, &with_spread, &relax)).transpose()?;
        let is_exact = |model: &Model| {
            !model.narrowed && model.refusals.is_empty() && model.classes.len() <= MAX_SHAPES
        };
        let easier = tighter
            .filter(is_exact)
            .map_or_else(|| Model::new(self.market, &without, &relax), Ok)?;

        let mut sums = packing.sums(model, false);
        let is_cost = objective == Objective::Cost;
        if is_cost {
            let cost = sums.values().map(|sum| sum.cost).sum();
            sums = [(Accelerator::None, Sums { cost, work: 0.0 })].into();
        }
        let budget = budgets::ceiling(&self.request.policy, least_cost)
            .filter(|_| objective == Objective::Work);
        let uncommitted = easier.candidates.select_new(|candidate| candidate.commitment.is_none());
        let subproblem = |classes: &Vec<usize>| {
            let wanted =
                classes.iter().map(|&at| (at, &easier.classes[at].candidates & &uncommitted));
            Subproblem::new(&easier, &easier.residual, &wanted.collect_vec())
        };
        let gaps = sums.into_iter().map(|(accelerator, sum)| {
            let is_in = |class: &Class| is_cost || class.accelerator == accelerator;
            let classes = easier.classes.iter().positions(is_in).collect_vec();
            let goal = Goal { objective, budget: budget.map(|budget| budget.max(sum.cost)) };
            let is_small = classes.len() <= MAX_SHAPES && !self.effort.must_stop();
            let bound = is_small.then(|| self.solved_bound(&subproblem(&classes), goal)).flatten();
            let bound = bound.unwrap_or_else(|| {
                resource_bound(chunks(&easier, classes).iter().map(subproblem), goal, sum)
            });
            solver::gap(objective, goal.value(sum), bound)
        });
        Ok(gaps.fold(0.0, f64::max))
    }

    /// `None` if the search did not place every pod, so that its bound is for fewer.
    fn solved_bound(self, sub: &Subproblem, goal: Goal) -> Option<f64> {
        let cheapest = sub.cheapest(self.effort, Quality::Rough);
        sub.residual.after(&sub.problem, &cheapest.mix).filter(|left| left.is_done())?;
        let goal = Goal { budget: goal.budget.map(|budget| budget.max(cheapest.sum.cost)), ..goal };
        Some(sub.best(&cheapest, goal, self.effort, Quality::Rough).bound)
    }
}

/// The pods that `packing` puts on uncommitted new nodes, keeping only rules that the solver is exact on.
/// `one_spread` keeps each workload's first spread over domains, where all pods are on such nodes.
fn easier(model: &Model, packing: &Packing, one_spread: bool) -> Request {
    let mut counts = vec![0; model.workloads.len()];
    for (set, _) in packing.bought(model).filter(|(_, new)| new.commitment.is_none()) {
        set.pods.iter().for_each(|&(workload, pods)| counts[workload] += pods * set.nodes);
    }
    let is_whole =
        model.workloads.iter().zip(&counts).all(|(pending, count)| pending.requested == *count);
    // Rules over hosts give each workload a class of its own, and too many classes weaken the bound more.
    let keeps = |key: &String| key == label::HOSTNAME && model.workloads.len() <= MAX_SHAPES;
    let workloads = model.workloads.iter().zip(counts).map(|(pending, count)| {
        let mut workload = Workload::new(pending.id, count, Default::default());
        let pod = &mut workload.pod;
        pod.clone_from(pending.pod);
        pod.affinity.clear();
        pod.anti_affinity.retain(|term| keeps(&term.topology_key));
        let binds = |spread: &&Spread| !spread.preferred || pending.given_up < GivenUp::Spread;
        let mut spreads = pending.pod.spread.iter().filter(binds);
        let kept = spreads.find(|spread| one_spread && spread.topology_key != label::HOSTNAME);
        pod.spread.retain(|rule| keeps(&rule.topology_key) || (is_whole && Some(rule) == kept));
        // Shares are of the whole request, of which this may be a part.
        pod.hardware.max_spot_share.take_if(|_| count != pending.requested);
        workload
    });
    let mut request = model.request.clone();
    request.workloads = workloads.collect();
    if !is_whole {
        request.policy.max_pool_share = 1.0;
    }
    request
}

fn resource_bound(parts: impl Iterator<Item = Subproblem>, goal: Goal, sum: Sums) -> f64 {
    let weights = if goal.objective == Objective::Cost {
        Weights::COST
    } else {
        Weights::at_ratio(sum.ratio())
    };
    let (mut charges, mut costs, mut best_work) = ([0.0; 3], [0.0; 3], 0.0);
    for Subproblem { problem, residual, .. } in parts {
        for (sums, weights) in [(&mut charges, weights), (&mut costs, Weights::COST)] {
            let bounds = solver::resource_bounds(&problem, &residual, weights);
            sums.iter_mut().zip(bounds).for_each(|(sum, bound)| *sum += bound);
        }
        best_work += problem.best_work(&residual.units);
    }
    let most = |bounds: [f64; 3]| bounds.into_iter().fold(0.0, f64::max);
    goal.value_bound(weights, most(charges), best_work, most(costs))
}
