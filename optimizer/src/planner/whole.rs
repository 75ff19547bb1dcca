//! Runs the solver's whole-cluster search on a model, heaviest NodePools first.

use spotwright_solver::cluster::{self, Cluster, Search};
use spotwright_solver::{Effort, Goal, Mix, Quality, Sums};

use super::packing::Packing;
use super::proof::LinearBound;
use super::{Provisioner, Solution};
use crate::Objective;
use crate::model::{Model, THRIFT};

/// How long a search goes on, if its gap stays open.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stint {
    /// For a figure to compare with: about a tenth of a second.
    Brief,
    /// Before advice has its turn: about a second.
    First,
    /// Until it stalls or is stopped.
    Last,
}

impl Stint {
    pub fn steps(self) -> u64 {
        match self {
            Self::Brief => 100_000_000,
            Self::First => 1_000_000_000,
            Self::Last => u64::MAX,
        }
    }
}

/// A search that can be taken up again.
pub(super) struct Whole {
    /// What was bought before it, as from heavier NodePools.
    base: Solution,
    search: Search,
    /// For the pods of this search alone.
    pub bound: LinearBound,
    /// True when heavier NodePools ran out, so that `bound` is not for all pods.
    pub has_spilled: bool,
}

impl Provisioner<'_, '_> {
    /// The units that `after` leaves, on the NodePools of this round, on commitments, and on running nodes if
    /// nothing is placed yet.
    pub(super) fn cluster(&self, after: &Solution, round: usize) -> Cluster {
        let candidates = &self.model.candidates;
        let committed = candidates.select_new(|new| new.commitment.is_some());
        let prepaid = candidates.with_running(committed.clone(), |_| after.purchases.is_empty());
        let mut out_of_turn = candidates.none();
        let open = self.model.classes.iter().enumerate().map(|(at, class)| {
            let on_market = self.open_in(at, round).unwrap_or_else(|| candidates.none());
            let covered = class.candidates.intersection(&committed);
            out_of_turn.extend(covered.filter(|at| !on_market[candidates.uncommitted(*at)]));
            &(&class.candidates & &prepaid) | &on_market
        });
        let mut cluster = self.model.cluster(&after.left, open);
        // A commitment opens a lighter NodePool only for the nodes that it covers.
        for at in out_of_turn.ones() {
            let kind = &mut cluster.kinds[at];
            kind.draws.extend(kind.cover.take().map(|cover| (cover.quota, cover.draw)));
            cluster.kinds[candidates.uncommitted(at)].is_dominated = false;
        }
        cluster
    }

    /// All units, on the heaviest NodePools, or on any if `packing` shows that those ran out.
    pub(super) fn cluster_like(&self, packing: &Packing) -> Cluster {
        let (model, cluster) = (self.model, self.cluster(&Solution::empty(self.model), 0));
        let heaviest =
            cluster.items.iter().fold(model.candidates.none(), |all, item| &all | &item.open);
        if packing.new.iter().all(|set| heaviest.contains(set.candidate)) {
            return cluster;
        }
        model.cluster(&model.residual, model.classes.iter().map(|class| class.candidates.clone()))
    }

    /// A bound on what new nodes cost, unless time is up.
    pub(super) fn relaxed_cost(&self) -> Option<f64> {
        let cluster =
            (!self.effort.must_stop()).then(|| self.cluster(&Solution::empty(self.model), 0))?;
        Some(cluster::bound(&cluster, &cluster.residual.units, 0.0, self.effort, self.quality))
    }

    /// A first layout for what `base` leaves: the best of the rounded relaxation and `starts`.
    pub(super) fn search_whole(
        &self,
        mut base: Solution,
        goal: Goal,
        starts: &[Mix],
        quality: Quality,
    ) -> Whole {
        let (model, effort) = (self.model, self.effort);
        let mut round = 0;
        loop {
            // The budget is for what new nodes cost, and the search counts neither commitments nor earlier rounds.
            let spent = base.cost(model) + (1.0 - THRIFT) * model.supply.committed();
            let own_goal =
                Goal { budget: goal.budget.map(|budget| (budget - spent).max(0.0)), ..goal };
            let mut search = Search::new(self.cluster(&base, round), own_goal, effort, quality);
            search.round();
            starts.iter().filter(|_| round == 0).for_each(|start| search.offer(start));
            if !search.is_complete() {
                search.polish(effort.allow(Stint::Brief.steps()), |_, _| true);
            }
            let mut after = base.clone();
            after.add_whole(model, &search.mix());
            round += 1;
            if after
                .unplaced_of(&self.all_classes())
                .iter()
                .any(|at| self.open_in(*at, round).is_some())
            {
                base = after;
                continue;
            }
            search.drop_unplaced(effort, quality);
            let bound = LinearBound::new(
                model,
                goal,
                search.cluster(),
                search.work_price(),
                search.bound(),
            );
            return Whole { base, search, bound, has_spilled: round > 1 };
        }
    }
}

impl Whole {
    pub fn improve(&mut self, model: &Model, effort: &Effort, stint: Stint) {
        let (committed, allowance) =
            ((1.0 - THRIFT) * model.supply.committed(), effort.allow(stint.steps()));
        let is_within = |quality: Quality| {
            let bound = self.bound;
            move |sum: Sums, least| {
                bound.raised_to(least + committed).gap(Sums { cost: sum.cost + committed, ..sum })
                    <= quality.tolerance()
            }
        };
        match stint {
            Stint::Brief => self.search.polish(allowance, is_within(Quality::Rough)),
            _ => self.search.improve(effort, stint.steps(), is_within(Quality::Full)),
        }
        self.bound = self.bound.raised_to(self.search.bound() + committed);
    }

    pub fn solution(&self, model: &Model) -> Solution {
        let mut solution = self.base.clone();
        solution.add_whole(model, &self.search.mix());
        (solution.search.weight, solution.search.steps) = self.search.steps();
        if self.bound.goal.objective == Objective::Cost {
            solution.least_cost += self.bound.least;
        }
        solution
    }
}
