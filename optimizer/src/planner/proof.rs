//! What is proven about a plan's distance from the optimum.
//!
//! Where the model met a rule by a choice of its own, the search's bound holds only for that choice. A true one
//! then comes from the *outer* model: the same pods, with that rule loosened.

use itertools::Itertools;
use spotwright_solver::cluster::{self, Cluster};
use spotwright_solver::{self as solver, Goal, Quality, Sums, Weights};

use super::assembly::objective_value;
use super::packing::Packing;
use super::provisioner::suits_patterns;
use super::{Planner, Provisioner};
use crate::model::{Accelerator, Class, Model, Relaxations, Subproblem, THRIFT};
use crate::{Error, Objective};

/// No plan has a bill, less the worth of its work, below `least`.
#[derive(Clone, Copy)]
pub(super) struct LinearBound {
    pub goal: Goal,
    pub work_price: f64,
    pub least: f64,
    /// No plan costs less, or does more work.
    pub least_cost: f64,
    best_work: f64,
    has_prepaid: bool,
}

impl LinearBound {
    /// From the solver's bound for `cluster`.
    pub fn new(model: &Model, goal: Goal, cluster: &Cluster, work_price: f64, bound: f64) -> Self {
        let committed = model.supply.committed();
        let fastest =
            Vec::from_iter(cluster.rates.iter().map(|all| all.iter().copied().fold(0.0, f64::max)));
        let items = cluster.items.iter().zip(&cluster.residual.units);
        let best_work: f64 =
            items.map(|(item, n)| item.amount * fastest[item.table] * f64::from(*n)).sum();
        let least = (bound + (1.0 - THRIFT) * committed).max(committed - work_price * best_work);
        Self {
            goal,
            work_price,
            least,
            least_cost: 0.0,
            best_work,
            has_prepaid: model.has_prepaid(),
        }
    }

    pub fn raised_to(self, least: f64) -> Self {
        Self { least: self.least.max(least), ..self }
    }

    /// A figure that is lower for a better plan.
    pub fn shortfall(&self, sum: Sums) -> f64 {
        match (self.goal.objective, self.has_prepaid) {
            (Objective::WorkPerDollar, false) | (Objective::Work, _) => -self.goal.value(sum),
            _ => sum.cost - self.work_price * sum.work,
        }
    }

    /// `sum` is a plan's bill and its work.
    ///
    /// What is paid for already has no place in a ratio of work to cost. With any, the gap is the most that the
    /// bill could fall or the worth of the work rise, as a share of that worth.
    pub fn gap(&self, sum: Sums) -> f64 {
        let Self { goal, work_price, least, best_work, .. } = *self;
        let worth = work_price * sum.work;
        let (objective, value, bound) = match (goal.objective, self.has_prepaid) {
            (Objective::Cost, _) => (Objective::Cost, sum.cost, least),
            (_, true) if work_price == 0.0 => (Objective::Cost, sum.cost, least),
            (_, false) if work_price == 0.0 => {
                (goal.objective, goal.value(sum), goal.value(Sums { cost: least, work: best_work }))
            }
            (Objective::WorkPerDollar, true) => (Objective::Work, worth, sum.cost - least),
            _ => {
                // A plan that is over its budget is set beside all that cost no more.
                let allowed = goal.budget.map(|budget| budget.max(sum.cost));
                // No dearer plan could match this one's ratio.
                let dearest =
                    (goal.objective == Objective::WorkPerDollar).then(|| best_work / sum.ratio());
                let goal =
                    Goal { budget: allowed.into_iter().chain(dearest).reduce(f64::min), ..goal };
                let (weights, charge) =
                    (Weights { price: 1.0, work: work_price }, least + work_price * best_work);
                (
                    goal.objective,
                    goal.value(sum),
                    goal.value_bound(weights, charge, best_work, self.least_cost),
                )
            }
        };
        solver::gap(objective, value, bound)
    }
}

/// Either may be missing, and the tighter one counts.
#[derive(Clone, Copy, Default)]
pub(super) struct Proof {
    /// No plan has a better objective value.
    pub value: Option<f64>,
    pub linear: Option<LinearBound>,
}

impl Proof {
    /// From the gap that column generation proved for `packing`.
    pub fn of_gap(model: &Model, packing: &Packing, gap: f64) -> Self {
        let sign = if model.request.policy.objective == Objective::Cost { -1.0 } else { 1.0 };
        Self { value: Some(objective_value(model, packing) * (1.0 + sign * gap)), linear: None }
    }

    pub fn gap(&self, model: &Model, packing: &Packing) -> f64 {
        let objective = model.request.policy.objective;
        let by_value =
            self.value.map(|bound| solver::gap(objective, objective_value(model, packing), bound));
        let linear = self.linear.map(|bound| bound.gap(packing.whole_sums(model)));
        by_value.into_iter().chain(linear).fold(f64::INFINITY, f64::min)
    }
}

impl Planner<'_> {
    /// A proof for the pods that `packing` places. `inner` is the bound of a whole-cluster search, if one was made.
    pub(super) fn prove_outer(
        self,
        model: &Model,
        packing: &Packing,
        goal: Goal,
        inner: Option<LinearBound>,
    ) -> Result<Proof, Error> {
        let mut placed = vec![0; model.workloads.len()];
        for set in packing.new.iter().chain(&packing.running) {
            set.pods.iter().for_each(|&(workload, pods)| placed[workload] += pods * set.nodes);
        }
        let counts =
            model.workloads.iter().zip(placed).filter(|(all, placed)| all.requested > *placed);
        let outer = &self.model(&Relaxations {
            fewer: counts.map(|(all, placed)| (all.id.into(), placed)).collect(),
            scales: Some(model.scales),
            outer: true,
            ignore_caps: false,
            pod_by_pod: false,
            ..model.relaxations.clone()
        })?;
        let provisioner = Provisioner::new(outer, self.effort, Quality::Rough);
        let mut proof = Proof::default();
        if !outer.has_prepaid() && suits_patterns(outer, &provisioner.all_classes()) {
            proof = Proof::of_gap(
                model,
                packing,
                self.gap_by_patterns(outer, packing.sums(model, false), goal),
            );
        }
        if proof.value.is_none() || inner.is_some() {
            let sum = packing.whole_sums(model);
            let own_price = if goal.objective == Objective::Cost || sum.work == 0.0 {
                0.0
            } else {
                sum.cost / sum.work
            };
            let work_price = inner.map_or(own_price, |inner| inner.work_price);
            let cluster = provisioner.cluster_like(packing);
            let least = cluster::bound(
                &cluster,
                &cluster.residual.units,
                work_price,
                self.effort,
                Quality::Full,
            );
            let mut bound = LinearBound::new(outer, goal, &cluster, work_price, least);
            if goal.objective == Objective::WorkPerDollar && !bound.has_prepaid {
                bound.least_cost = cluster::bound(
                    &cluster,
                    &cluster.residual.units,
                    0.0,
                    self.effort,
                    Quality::Greedy,
                )
                .max(0.0);
            }
            proof.linear = Some(bound);
        }
        Ok(proof)
    }

    /// The widest gap of the parts that are optimised apart, on any NodePool.
    fn gap_by_patterns(
        self,
        outer: &Model,
        sums: impl IntoIterator<Item = (Accelerator, Sums)>,
        goal: Goal,
    ) -> f64 {
        let is_shared = matches!(self.request.policy.objective, Objective::Cost | Objective::Auto);
        let mut sums = Vec::from_iter(sums);
        if goal.objective == Objective::Cost {
            let cost = sums.iter().map(|(_, sum)| sum.cost).sum();
            sums = vec![(Accelerator::None, Sums { cost, work: 0.0 })];
        }
        let gaps = sums.into_iter().map(|(accelerator, sum)| {
            let classes = outer
                .classes
                .iter()
                .positions(|class: &Class| is_shared || class.accelerator == accelerator);
            let wanted = classes.map(|at| (at, outer.classes[at].candidates.clone())).collect_vec();
            let sub = Subproblem::new(outer, &outer.residual, &wanted);
            let budget = goal.budget.filter(|_| goal.objective == Objective::Work);
            let goal = Goal { budget: budget.map(|budget| budget.max(sum.cost)), ..goal };
            let bound = (!self.effort.must_stop()).then(|| self.solved_bound(&sub, goal)).flatten();
            solver::gap(
                goal.objective,
                goal.value(sum),
                bound.unwrap_or_else(|| resource_bound(&sub, goal, sum)),
            )
        });
        gaps.fold(0.0, f64::max)
    }

    /// `None` if the search did not place every pod, so that its bound is for fewer.
    fn solved_bound(self, sub: &Subproblem, goal: Goal) -> Option<f64> {
        let cheapest = sub.cheapest(self.effort, Quality::Rough);
        sub.residual.after(&sub.problem, &cheapest.mix).filter(|left| left.is_done())?;
        let goal = Goal { budget: goal.budget.map(|budget| budget.max(cheapest.sum.cost)), ..goal };
        Some(sub.best(&cheapest, goal, self.effort, Quality::Rough).bound)
    }
}

fn resource_bound(Subproblem { problem, residual, .. }: &Subproblem, goal: Goal, sum: Sums) -> f64 {
    let weights = if goal.objective == Objective::Cost {
        Weights::COST
    } else {
        Weights::at_ratio(sum.ratio())
    };
    let least = |weights| {
        solver::resource_bounds(problem, residual, weights).into_iter().fold(0.0, f64::max)
    };
    goal.value_bound(
        weights,
        least(weights),
        problem.best_work(&residual.units),
        least(Weights::COST),
    )
}
