//! A plan in the making: a [`Solution`] in classes of pods, and then a [`Packing`] in workloads.

use std::collections::BTreeMap;

use spotwright_solver::{Mix, Pattern, QUOTA_SLACK, Residual, Sums};

use crate::model::{Accelerator, Candidate, Model, Pods, Purchase, Subproblem};
use crate::{Objective, Search};

#[derive(Debug, Clone, Default)]
pub(crate) struct Solution {
    pub left: Residual,
    pub purchases: Vec<Purchase>,
    /// The widest gap of its subproblems.
    pub gap: f64,
    /// Where they were solved for cost, no solution costs less.
    pub least_cost: f64,
    /// True when those gaps say nothing about the whole, which was split or is a fallback.
    pub is_decomposed: bool,
    /// Of the subproblem that the objective value is reported for.
    pub search: Search,
}

/// Identical nodes at one candidate, with the pods on each.
pub(crate) struct NodeSet {
    pub candidate: usize,
    pub nodes: u32,
    pub pods: Pods,
    /// The share of each node that its commitment does not reach.
    pub uncovered: f64,
}

/// Pods that had candidates, and yet were not placed.
#[derive(Clone)]
pub(crate) struct Leftover {
    pub class: usize,
    pub workload: usize,
    pub pods: u32,
}

pub(crate) struct Packing {
    pub new: Vec<NodeSet>,
    pub running: Vec<NodeSet>,
    pub leftover: Vec<Leftover>,
    /// By commitment, what is left of it in its own unit.
    pub unused: Vec<f64>,
}

impl Solution {
    /// With nothing placed.
    pub fn empty(model: &Model) -> Self {
        Self { left: model.residual.clone(), ..Self::default() }
    }

    /// Adds a mix of [`Model::cluster`], whose offers are candidates and whose shapes are classes.
    pub fn add_whole(&mut self, model: &Model, mix: &Mix) {
        let Self { left, purchases, .. } = self;
        for &(Pattern { offer: candidate, ref units }, nodes) in mix {
            if let Some(new) = model.candidates.new.get(candidate) {
                let cap = &mut left.caps[model.supply.offering(new)];
                *cap -= if *cap == Residual::UNCAPPED { 0 } else { nodes };
                for (quota, draw) in model.supply.draws(new) {
                    left.quotas[quota] = (left.quotas[quota] - draw * f64::from(nodes)).max(0.0);
                }
            }
            let units = Vec::from_iter(units.iter().map(|&(class, each)| (class as usize, each)));
            for &(class, each) in &units {
                left.units[class] -= each * nodes;
                for (quota, draw) in model.pod_draws(class, candidate) {
                    left.quotas[quota] -= f64::from(draw) * f64::from(each * nodes);
                }
            }
            purchases.extend((!units.is_empty()).then_some(Purchase { candidate, nodes, units }));
        }
    }

    /// The reverse of [`Self::add_whole`].
    pub fn as_whole(&self) -> Mix {
        let pattern = |Purchase { candidate, nodes, units }: &Purchase| {
            let units = units.iter().map(|&(class, each)| (class as u32, each)).collect();
            (Pattern { offer: *candidate, units }, *nodes)
        };
        self.purchases.iter().map(pattern).collect()
    }

    pub fn add(&mut self, model: &Model, subproblem: &Subproblem, mix: &Mix) {
        self.purchases.extend(subproblem.buy(model, mix, &mut self.left));
    }

    /// Those of `classes` that have units left.
    pub fn unplaced_of(&self, classes: &[usize]) -> Vec<usize> {
        classes.iter().copied().filter(|class| self.left.units[*class] > 0).collect()
    }

    pub fn cost(&self, model: &Model) -> f64 {
        let cost = |bought: &Purchase| {
            Some(model.candidates.new.get(bought.candidate)?.price * f64::from(bought.nodes))
        };
        self.purchases.iter().filter_map(cost).sum()
    }

    pub fn packing(&self, model: &Model) -> Packing {
        // A class's units are used from the back, so reversing them places the first workloads first.
        let classes =
            model.classes.iter().map(|class| class.units.iter().rev().map(|(pods, n)| (pods, *n)));
        let mut unused: Vec<Vec<_>> = classes.map(Iterator::collect).collect();
        let mut counts: BTreeMap<(usize, Pods), u32> = BTreeMap::new();
        for &Purchase { candidate, nodes: mut left, ref units } in &self.purchases {
            while left > 0 {
                let alike = units
                    .iter()
                    .map(|&(class, n)| unused[class].last().map_or(0, |(_, count)| count / n));
                let (nodes, mut pods) = (alike.fold(left, u32::min).max(1), BTreeMap::new());
                for &(class, mut units) in units {
                    while let Some((unit, count)) = unused[class].last_mut().filter(|_| units > 0) {
                        let taken = units.min(*count);
                        unit.iter()
                            .for_each(|&(at, each)| *pods.entry(at).or_default() += each * taken);
                        (units, *count) = (units - taken, *count - taken * nodes);
                        unused[class].pop_if(|(_, count)| *count == 0);
                    }
                }
                *counts.entry((candidate, pods.into_iter().collect())).or_default() += nodes;
                left -= nodes;
            }
        }
        let mut leftover = Vec::new();
        for (class, units) in unused.iter().enumerate() {
            for (unit, count) in units {
                for &(workload, each) in *unit {
                    leftover.push(Leftover { class, workload, pods: each * count });
                }
            }
        }
        Packing::new(model, counts, leftover)
    }
}

impl NodeSet {
    /// Of one node.
    pub fn price(&self, Model { candidates, .. }: &Model) -> f64 {
        let [own, plain] = [self.candidate, candidates.uncommitted(self.candidate)]
            .map(|at| candidates.new[at].price);
        own + self.uncovered * (plain - own)
    }

    pub fn cost(&self, model: &Model) -> f64 {
        self.price(model) * f64::from(self.nodes)
    }

    /// `(workload, pods, dollars)` over all its nodes. Each pod pays by its largest share of any resource.
    pub fn shares(&self, model: &Model) -> impl Iterator<Item = (usize, u32, f64)> {
        let free = &model.capacities.at(self.candidate).free;
        let weight = move |&(workload, pods): &(usize, u32)| {
            let share = |&(of, amount): &(usize, u64)| amount as f64 / free[of].max(1) as f64;
            f64::from(pods) * model.sizes[workload].needs.iter().map(share).fold(0.0, f64::max)
        };
        let rate = self.cost(model) / self.pods.iter().map(weight).sum::<f64>();
        self.pods.iter().map(move |each| (each.0, each.1 * self.nodes, weight(each) * rate))
    }
}

impl Packing {
    /// `counts` has the nodes of each candidate and set of pods.
    pub fn new(
        model: &Model,
        counts: BTreeMap<(usize, Pods), u32>,
        leftover: Vec<Leftover>,
    ) -> Self {
        let sets = counts.into_iter().map(|((candidate, pods), nodes)| NodeSet {
            candidate,
            nodes,
            pods,
            uncovered: 0.0,
        });
        let (new, running) = sets.partition(|set| set.candidate < model.candidates.new.len());
        let (new, unused) = super::coverage::cover(model, new);
        Self { new, running, leftover, unused }
    }

    pub fn cost(&self, model: &Model) -> f64 {
        self.new.iter().fold(0.0, |sum, set| sum + set.cost(model))
    }

    /// What is committed and covers nothing.
    pub fn unused_commitment(&self, model: &Model) -> f64 {
        let each = model.supply.commitments.iter().zip(&self.unused);
        each.fold(0.0, |sum, (committed, unused)| sum + committed.unit_price * unused)
    }

    /// The bill, and the discounted work of all its pods on the scale that the blocks share.
    pub fn whole_sums(&self, model: &Model) -> Sums {
        let work = self.new.iter().chain(&self.running).map(|set| {
            let each = |&(at, pods): &(usize, u32)| {
                model.scaled_work(model.work[at], set.candidate) * f64::from(pods)
            };
            set.pods.iter().map(each).sum::<f64>() * f64::from(set.nodes)
        });
        Sums { cost: self.cost(model) + self.unused_commitment(model), work: work.sum() }
    }

    pub fn unplaced_pods(&self) -> u64 {
        self.leftover.iter().map(|left| u64::from(left.pods)).sum()
    }

    pub fn bought<'m, 'a>(
        &self,
        model: &'m Model<'a>,
    ) -> impl Iterator<Item = (&NodeSet, &'m Candidate<'a>)> {
        self.new.iter().map(|set| (set, &model.candidates.new[set.candidate]))
    }

    /// By workload, its pods on new nodes and their cost.
    pub fn by_workload(&self, model: &Model) -> Vec<(u32, f64)> {
        let mut sums = vec![(0, 0.0); model.workloads.len()];
        for (workload, pods, cost) in self.new.iter().flat_map(|set| set.shares(model)) {
            sums[workload] = (sums[workload].0 + pods, sums[workload].1 + cost);
        }
        sums
    }

    /// Cost and discounted work by accelerator, or all as one under the automatic objective.
    pub fn sums(&self, model: &Model, with_committed: bool) -> BTreeMap<Accelerator, Sums> {
        let (mut sums, mut idle) = (BTreeMap::<_, Sums>::new(), 0.0);
        let is_auto = model.request.policy.objective == Objective::Auto;
        let counts = |candidate: &Candidate| with_committed || candidate.commitment.is_none();
        for (set, candidate) in self.bought(model).filter(|(_, candidate)| counts(candidate)) {
            for (&(_, each), (workload, _, cost)) in set.pods.iter().zip(set.shares(model)) {
                let work = model.worth(model.work[workload], candidate);
                let accelerator =
                    if is_auto { Accelerator::None } else { model.accelerators[workload] };
                let sum = sums.entry(accelerator).or_default();
                sum.cost += cost;
                sum.work += work * f64::from(each) * f64::from(set.nodes);
            }
            idle += if set.pods.is_empty() { set.cost(model) } else { 0.0 };
        }
        // Only the paper's method buys nodes that stay empty.
        sums.values_mut().take(1).for_each(|sum| sum.cost += idle);
        sums
    }

    /// The share of the cost of each namespace that has a budget.
    pub fn namespace_costs<'a>(&self, model: &Model<'a>) -> BTreeMap<&'a str, f64> {
        let budgeted = model.request.policy.namespace_budgets.keys();
        let mut sums: BTreeMap<_, _> = budgeted.map(|name| (name.as_str(), 0.0)).collect();
        for (workload, (_, cost)) in model.workloads.iter().zip(self.by_workload(model)) {
            sums.entry(workload.pod.namespace.as_str()).and_modify(|sum| *sum += cost);
        }
        sums
    }

    /// Those of them that are over their budget.
    pub fn overdrawn<'a>(&self, model: &Model<'a>) -> BTreeMap<&'a str, f64> {
        let (budgets, mut costs) =
            (&model.request.policy.namespace_budgets, self.namespace_costs(model));
        costs.retain(|namespace, cost| *cost > budgets[*namespace].0 + QUOTA_SLACK);
        costs
    }
}
