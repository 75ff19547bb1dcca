//! A quick use of what is paid for already: free resources on running nodes, then commitments.
//!
//! Baselines buy the rest their own way. For our own plan it is only a start, unless it is plainly the best.

use std::cmp::Reverse;

use itertools::Itertools;
use spotwright_solver::{Capacity, Goal, Quality};

use super::provisioner::suits_patterns;
use super::{Provisioner, Solution};
use crate::model::{Class, Purchase, Subproblem};

impl Provisioner<'_, '_> {
    pub fn use_prepaid(&self) -> Solution {
        let mut solution = Solution::empty(self.model);
        self.fill_running_nodes(&mut solution);
        if self.model.candidates.new.iter().any(|candidate| candidate.commitment.is_some()) {
            self.use_commitments(&mut solution);
        }
        solution
    }

    /// Whether no plan could use what is paid for better than `start` does: each class has as many units on
    /// running nodes as if it had them to itself.
    pub fn is_plainly_best(&self, start: &Solution) -> bool {
        let (model, first) = (self.model, self.model.candidates.new.len());
        let is_settled = |(at, class): (usize, &Class)| {
            let running = class.candidates.ones().skip_while(|candidate| *candidate < first);
            let room =
                running.map(|at| u64::from(model.capacities.at(at).most(&class.size))).sum::<u64>();
            let placed = u64::from(model.residual.units[at] - start.left.units[at]);
            room == 0 || start.left.units[at] == 0 || (placed == room && class.quotas.is_empty())
        };
        model.supply.committed() == 0.0 && model.classes.iter().enumerate().all(is_settled)
    }

    /// First fit decreasing.
    fn fill_running_nodes(&self, Solution { left, purchases, .. }: &mut Solution) {
        let model = self.model;
        let nodes = model.candidates.running_nodes().map(|(candidate, _)| {
            (
                Capacity::clone(model.capacities.at(candidate)),
                Purchase { candidate, nodes: 1, units: Vec::new() },
            )
        });
        let mut nodes = nodes.collect_vec();
        // Pods with nowhere else to go, and then those that would be dearest to house.
        let order = model.classes.iter().enumerate().sorted_by_cached_key(|(_, class)| {
            let urgency =
                (class.priority, class.accelerator, class.is_anchor, class.size.cpu_and_memory());
            (model.candidates.has_new(&class.candidates), Reverse(urgency))
        });
        for (index, class) in order {
            for (free, node) in
                nodes.iter_mut().filter(|(_, node)| class.candidates[node.candidate])
            {
                let draws =
                    || model.pod_draws(index, node.candidate).map(|(at, n)| (at, f64::from(n)));
                let allowed = draws().map(|(quota, draw)| (left.quotas[quota] / draw) as u32);
                let count = allowed.fold(free.most(&class.size).min(left.units[index]), u32::min);
                if count > 0 {
                    draws().for_each(|(quota, draw)| left.quotas[quota] -= draw * f64::from(count));
                    left.units[index] -= count;
                    free.add(&class.size, count);
                    node.units.push((index, count));
                }
                if left.units[index] == 0 {
                    break;
                }
            }
        }
        purchases
            .extend(nodes.into_iter().map(|(_, node)| node).filter(|node| !node.units.is_empty()));
    }

    fn use_commitments(&self, solution: &mut Solution) {
        let (model, classes) = (self.model, solution.unplaced_of(&self.all_classes()));
        let is_committed = |candidate: usize| model.candidates.new[candidate].commitment.is_some();
        if suits_patterns(model, &classes) {
            let wanted = classes.iter().map(|&at| (at, model.classes[at].candidates.clone()));
            let sub = Subproblem::new(model, &solution.left, &wanted.collect_vec());
            let mut mix = sub.cheapest(self.effort, self.quality).mix;
            mix.retain(|(pattern, _)| is_committed(sub.candidate_of(pattern.offer)));
            return solution.add(model, &sub, &mix);
        }
        let whole = self.search_whole(solution.clone(), Goal::CHEAPEST, &[], Quality::Greedy);
        let mut mix = whole.solution(model).as_whole().split_off(solution.purchases.len());
        mix.retain(|(pattern, _)| {
            pattern.offer < model.candidates.new.len() && is_committed(pattern.offer)
        });
        solution.add_whole(model, &mix);
    }
}
