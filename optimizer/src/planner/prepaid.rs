//! What is paid for already goes first: free resources on running nodes, then commitments.

use std::cmp::Reverse;

use itertools::Itertools;
use spotwright_solver::Capacity;

use super::provisioner::chunks;
use super::{Provisioner, Solution};
use crate::model::{Purchase, Subproblem};

impl Provisioner<'_, '_> {
    pub fn use_prepaid(&self) -> Solution {
        let mut solution = Solution { left: self.model.residual.clone(), ..Solution::default() };
        self.fill_running_nodes(&mut solution);
        if self.model.candidates.new.iter().any(|candidate| candidate.commitment.is_some()) {
            self.use_commitments(&mut solution);
        }
        solution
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
        let model = self.model;
        for chunk in chunks(model, solution.unplaced_of(&self.all_classes())) {
            let wanted =
                chunk.iter().map(|&at| (at, model.classes[at].candidates.clone())).collect_vec();
            let sub = Subproblem::new(model, &solution.left, &wanted);
            let mut mix = sub.cheapest(self.effort, self.quality).mix;
            mix.retain(|(pattern, _)| {
                model.candidates.new[sub.candidate_of(pattern.offer)].commitment.is_some()
            });
            solution.add(model, &sub, &mix);
        }
    }
}
