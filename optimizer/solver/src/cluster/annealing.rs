//! Repeats the neighbourhood search's step, and keeps or undoes each by simulated annealing.

use super::packer::Packer;
use crate::effort::Allowance;
use crate::problem::Sums;
use crate::residual::QUOTA_SLACK;

/// A step that is worse by about this share of a mean node's price is accepted at first.
const FIRST_TEMPERATURE: f64 = 0.02;
/// With more nodes than this, each takes less, since what they lose adds up.
const FEW_NODES: f64 = 20.0;
/// A journal longer than this is undone: the search has strayed from its best layout for too long.
const LONGEST_JOURNAL: usize = 400_000;

/// Lower is better: the pods left out, then the money over budget, then the objective.
pub(super) type Rank = (f64, f64, f64);

impl Packer<'_> {
    pub fn rank(&self, budget: f64) -> Rank {
        let excess = (self.layout.sums(self.cluster).cost - budget - QUOTA_SLACK).max(0.0);
        (self.layout.unplaced, excess, self.objective())
    }

    /// Cools over `steps`, or ends once every unit has a place and `is_enough`. It leaves the best layout seen.
    pub fn anneal(
        &mut self,
        steps: usize,
        budget: f64,
        allowance: Allowance,
        is_enough: impl Fn(Sums) -> bool,
    ) {
        let (cluster, mut refused) = (self.cluster, vec![false; self.cluster.items.len()]);
        let (mut best, mut energy) = (self.rank(budget), self.energy());
        let mut current = best;
        let open = || self.layout.open.members.iter().map(|at| self.layout.nodes[*at].kind);
        let cost: f64 = open()
            .map(|kind| cluster.kinds[kind].price.abs() + self.guide.duals.kinds[kind].quota_cost)
            .sum();
        let nodes = open().count().max(1) as f64;
        let first = FIRST_TEMPERATURE * cost / nodes * (FEW_NODES / nodes).min(1.0).sqrt();
        self.layout.commit();
        for step in 0..steps {
            let is_done = self.layout.mark() == 0
                && best.1 == 0.0
                && self.layout.waiting.members.is_empty()
                && is_enough(self.layout.sums(cluster));
            if is_done || allowance.is_spent() {
                break;
            }
            let temperature = first * (1.0 - step as f64 / steps as f64).powi(2);
            let ceiling = energy - temperature * (1.0 - self.rng.f64()).ln() + 1e-12 * cost;
            let ceiling = if current.1 > 0.0 { f64::INFINITY } else { ceiling };
            let mark = self.layout.mark();
            self.ruin_and_recreate(ceiling, &mut refused);
            allowance
                .spend(std::mem::take(&mut self.steps) + 60 * (self.layout.mark() - mark) + 1000);
            let rank = self.rank(budget);
            if (rank.0, rank.1, self.energy()) <= (current.0, current.1, ceiling) {
                (current, energy) = (rank, self.energy());
            } else {
                self.layout.undo(cluster, mark);
            }
            if current <= (best.0, best.1, best.2 + 1e-12 * cost) {
                best = current;
                self.layout.commit();
            } else if self.layout.mark() > LONGEST_JOURNAL {
                self.layout.undo(cluster, 0);
                (current, energy) = (best, self.energy());
            }
        }
        self.layout.undo(cluster, 0);
    }
}
