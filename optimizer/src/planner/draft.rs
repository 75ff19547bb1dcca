//! A plan in the making, still in the model's terms.

use std::collections::BTreeMap;

use spotwright_solver::Yield;

use crate::model::{Ledger, Model, Purchase};
use crate::{Search, model};

#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    pub ledger: Ledger,
    pub purchases: Vec<Purchase>,
    /// The widest gap of its stages.
    pub gap: f64,
    /// True when the stages' gaps say nothing about the whole, which was split or is a fallback.
    pub piecemeal: bool,
    /// Of the stage that the objective value is reported for.
    pub search: Search,
}

/// Identical nodes at one candidate, with `(member, pods)` on each.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub candidate: usize,
    pub nodes: u32,
    pub pods: Vec<(usize, u32)>,
}

/// A draft with classes resolved into workloads.
pub(crate) struct Layout {
    pub new: Vec<Group>,
    pub running: Vec<Group>,
    /// `(class, member, pods)` that were not placed.
    pub leftover: Vec<(usize, usize, u32)>,
}

impl Draft {
    pub fn cost(&self, model: &Model) -> f64 {
        self.purchases
            .iter()
            .filter_map(|purchase| {
                Some(
                    model.candidates.new.get(purchase.candidate)?.price * f64::from(purchase.nodes),
                )
            })
            .sum()
    }

    pub fn layout(&self, model: &Model) -> Layout {
        // Lots are used from the back, so reversing them places the first workloads first.
        let mut lots: Vec<Vec<_>> = model
            .classes
            .iter()
            .map(|class| class.lots.iter().rev().map(|(parts, count)| (parts, *count)).collect())
            .collect();
        let mut groups: BTreeMap<(usize, Vec<(usize, u32)>), u32> = BTreeMap::new();
        for purchase in &self.purchases {
            let mut left = purchase.nodes;
            while left > 0 {
                let alike = purchase.units.iter().map(|&(class, units)| {
                    lots[class].last().map_or(0, |(_, count)| count / units)
                });
                let nodes = alike.fold(left, u32::min).max(1);
                let mut pods = BTreeMap::new();
                for &(class, mut units) in &purchase.units {
                    while let Some((parts, count)) = lots[class].last_mut().filter(|_| units > 0) {
                        let taken = units.min(*count);
                        parts.iter().for_each(|&(member, each)| {
                            *pods.entry(member).or_default() += each * taken
                        });
                        (units, *count) = (units - taken, *count - taken * nodes);
                        lots[class].pop_if(|(_, count)| *count == 0);
                    }
                }
                *groups.entry((purchase.candidate, pods.into_iter().collect())).or_default() +=
                    nodes;
                left -= nodes;
            }
        }
        let groups =
            groups.into_iter().map(|((candidate, pods), nodes)| Group { candidate, nodes, pods });
        let (new, running) = groups.partition(|group| group.candidate < model.candidates.new.len());
        let unused = lots
            .iter()
            .enumerate()
            .flat_map(|(class, lots)| lots.iter().map(move |lot| (class, lot)));
        let leftover = unused.flat_map(|(class, (parts, count))| {
            parts.iter().map(move |&(member, pods)| (class, member, pods * count))
        });
        Layout { new, running, leftover: leftover.collect() }
    }
}

impl Group {
    /// `(member, dollars)` for all its nodes. Each pod pays by its largest share of any resource.
    pub fn costs<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = (usize, f64)> + 'a {
        let room = model.rooms.at(self.candidate);
        let claim = move |&(member, pods): &(usize, u32)| {
            let shares = model.sizes[member]
                .needs
                .iter()
                .map(|&(resource, amount)| amount as f64 / room.free[resource].max(1) as f64);
            f64::from(pods) * shares.fold(0.0, f64::max)
        };
        let per_claim = model.candidates.new[self.candidate].price * f64::from(self.nodes)
            / self.pods.iter().map(claim).sum::<f64>();
        self.pods.iter().map(move |pods| (pods.0, claim(pods) * per_claim))
    }
}

impl Layout {
    /// By member.
    pub fn costs(&self, model: &Model) -> Vec<f64> {
        let mut costs = vec![0.0; model.members.len()];
        self.new
            .iter()
            .flat_map(|group| group.costs(model))
            .for_each(|(member, cost)| costs[member] += cost);
        costs
    }

    /// Cost and discounted work of each part, on the nodes that `counted` accepts.
    pub fn yields(
        &self,
        model: &Model,
        counted: impl Fn(&model::Candidate) -> bool,
    ) -> BTreeMap<model::Part, Yield> {
        let mut yields: BTreeMap<model::Part, Yield> = BTreeMap::new();
        let mut idle = 0.0;
        for (group, candidate) in self
            .new
            .iter()
            .map(|group| (group, &model.candidates.new[group.candidate]))
            .filter(|(_, candidate)| counted(candidate))
        {
            let discount = model.discount(candidate);
            for (&(member, pods), (_, cost)) in group.pods.iter().zip(group.costs(model)) {
                let sum = yields.entry(model.parts[member]).or_default();
                sum.cost += cost;
                sum.work += model.scoring.on(model.work[member], candidate.kind).value
                    * discount
                    * f64::from(pods)
                    * f64::from(group.nodes);
            }
            idle +=
                if group.pods.is_empty() { candidate.price * f64::from(group.nodes) } else { 0.0 };
        }
        // Only the paper's method buys nodes that stay empty.
        yields.values_mut().take(1).for_each(|sum| sum.cost += idle);
        yields
    }

    /// The share of the cost of each namespace that has a budget.
    pub fn namespace_costs<'a>(&self, model: &Model<'a>) -> BTreeMap<&'a str, f64> {
        let budgeted = model.request.policy.namespace_budgets.keys();
        let mut sums: BTreeMap<_, _> = budgeted.map(|name| (name.as_str(), 0.0)).collect();
        for (member, cost) in model.members.iter().zip(self.costs(model)) {
            if let Some(sum) = sums.get_mut(member.pod.namespace.as_str()) {
                *sum += cost;
            }
        }
        sums
    }

    /// Those of them that are over their budget.
    pub fn overdrawn<'a>(&self, model: &Model<'a>) -> BTreeMap<&'a str, f64> {
        let budgets = &model.request.policy.namespace_budgets;
        let mut costs = self.namespace_costs(model);
        costs.retain(|namespace, cost| *cost > budgets[*namespace].0 + 1e-9);
        costs
    }
}
