//! The search over a whole cluster: which running nodes to keep, which to buy, and the pods on each.
//!
//! It minimises `cost − work price × work`. A linear [`relaxation`] gives the price of work, a bound, and dual
//! prices. Those guide the [`construction`] of a first layout, and the large-[`neighbourhood`] search that then
//! improves it with the exact rules. From the first layout on there is always a valid one, and the best is kept.

mod aggregate;
mod annealing;
mod branching;
mod construction;
mod duals;
mod ejection;
mod layout;
mod neighbourhood;
mod packer;
mod pricing;
mod problem;
mod relaxation;
mod rounding;
mod vector;
mod weight;

use fastrand::Rng;

use self::annealing::Rank;
use self::branching::Tree;
use self::duals::Duals;
use self::layout::Layout;
use self::packer::{Guide, Packer};
pub use self::problem::{Cluster, Cover, Item, Kind, Origin};
use self::relaxation::Relaxation;
use crate::effort::{Allowance, Effort, Quality};
use crate::goal::Goal;
use crate::problem::{Mix, Sums};
use crate::trace::{Phase, Step, Trace};

/// Turns in which an activity gains no ten-thousandth of the bill, after which it has stalled.
const PATIENCE: usize = 12;
/// The whole search has stalled once this many steps for each item and node narrow the gap by less than
/// `HEADWAY` of the bill. That is about a hundredth of a second each, so that a small plan is not kept waiting.
const IDLE_STEPS: u64 = 10_000_000;
const HEADWAY: f64 = 0.001;
/// No more of them count than this, so that a large plan is not kept waiting over about ten seconds.
const MOST_COUNTED: usize = 1_000;

/// No layout of `units` has a lower `cost − work_price × work`.
pub fn bound(
    cluster: &Cluster,
    units: &[u32],
    work_price: f64,
    effort: &Effort,
    quality: Quality,
) -> f64 {
    let allowance = effort.allow(u64::MAX);
    let mut relaxation = Relaxation::at_price(cluster, units, work_price, quality, allowance);
    Duals::settled(&mut relaxation, cluster, units, allowance).bound
}

pub struct Search {
    cluster: Cluster,
    tree: Tree,
    /// The prices that `layout` was built by.
    guide: Guide,
    layout: Layout,
    rng: Rng,
    budget: f64,
    trace: Trace,
    /// How often `layout` has been polished.
    rounds: usize,
    /// By activity, its steps so far and its turns since it last gained.
    spent: [u64; 3],
    stalled: [usize; 3],
    /// What it has gained since it last made headway, and the steps since then.
    gained: f64,
    idle: u64,
}

#[derive(Clone, Copy)]
enum Activity {
    Polish,
    Dive,
    Branch,
}

impl Activity {
    const ALL: [Self; 3] = [Self::Polish, Self::Dive, Self::Branch];
}

/// The bound and the prices that follow from a solved relaxation.
fn read(cluster: &Cluster, mut relaxation: Relaxation, allowance: Allowance) -> (Tree, Guide) {
    let duals = Duals::settled(&mut relaxation, cluster, &cluster.residual.units, allowance);
    (Tree::new(cluster, relaxation, duals.bound), Guide::new(cluster, duals))
}

impl Search {
    /// Solves the relaxation. No unit has a place yet.
    pub fn new(cluster: Cluster, goal: Goal, effort: &Effort, quality: Quality) -> Self {
        let allowance = effort.allow(u64::MAX);
        let (relaxation, trace) = Relaxation::for_goal(&cluster, goal, quality, allowance);
        let (tree, guide) = read(&cluster, relaxation, allowance);
        let (layout, budget) = (Layout::new(&cluster), goal.budget.unwrap_or(f64::INFINITY));
        Self {
            cluster,
            tree,
            guide,
            layout,
            rng: Rng::with_seed(1),
            budget,
            trace,
            rounds: 0,
            spent: [0; 3],
            stalled: [0; 3],
            gained: 0.0,
            idle: 0,
        }
    }

    /// Prefers any layout within `budget` to one beyond it, without changing what work is worth.
    pub fn limit_cost(&mut self, budget: f64) {
        self.budget = budget;
    }

    /// Goes on from the relaxation, rounded to whole nodes, if that is no worse than the layout in hand.
    pub fn round(&mut self) {
        self.try_layout(|packer| {
            packer.round_relaxation();
            packer.complete();
        });
        if !self.is_complete() {
            self.try_layout(|packer| packer.complete_by_priority());
        }
    }

    fn packer(&mut self) -> Packer<'_> {
        let Self { cluster, guide, layout, rng, .. } = self;
        Packer { cluster, guide, layout, rng, noise: 0.005, steps: 0 }
    }

    fn rank(&mut self) -> Rank {
        let budget = self.budget;
        self.packer().rank(budget)
    }

    fn try_layout(&mut self, build: impl FnOnce(&mut Packer)) {
        let (rank, best) =
            (self.rank(), std::mem::replace(&mut self.layout, Layout::new(&self.cluster)));
        build(&mut self.packer());
        if self.rank() > rank {
            self.layout = best;
        }
    }

    /// Goes on from `mix`, completed, if that is no worse than the layout in hand.
    pub fn offer(&mut self, mix: &Mix) {
        self.try_layout(|packer| {
            packer.adopt(mix, false);
            packer.fill_open_nodes();
            packer.complete();
        });
    }

    /// Goes on from both mixes, completed. A node of `kept` that still holds its units is never given up.
    pub fn resume(&mut self, kept: &Mix, loose: &Mix) {
        self.layout = Layout::new(&self.cluster);
        let mut packer = self.packer();
        packer.adopt(kept, true);
        packer.adopt(loose, false);
        packer.fill_open_nodes();
        packer.complete();
    }

    /// Gives up on the units that have no place, so that the search and the bound are for the others.
    pub fn drop_unplaced(&mut self, effort: &Effort, quality: Quality) {
        if self.is_complete() {
            return;
        }
        let (mix, units) = (self.mix(), &mut self.cluster.residual.units);
        units.iter_mut().zip(&self.layout.left.units).for_each(|(units, left)| *units -= left);
        let (cluster, allowance) = (&self.cluster, effort.allow(u64::MAX));
        let relaxation = Relaxation::at_price(
            cluster,
            &cluster.residual.units,
            self.work_price(),
            quality,
            allowance,
        );
        (self.tree, self.guide) = read(cluster, relaxation, allowance);
        self.layout = Layout::new(&self.cluster);
        self.packer().adopt(&mix, false);
        self.layout.commit();
    }

    /// Neighbourhood search alone, for about as many steps as there are nodes and items.
    pub fn polish(&mut self, allowance: Allowance, is_enough: impl Fn(Sums, f64) -> bool) {
        let steps = 100 + self.layout.open.members.len() + self.cluster.items.len() / 3;
        let (budget, bound, rounds) = (self.budget, self.bound(), self.rounds);
        self.packer().anneal(steps * (1 + rounds / 2).min(4), budget, allowance, |sum| {
            is_enough(sum, bound)
        });
    }

    /// Improves the layout and the bound in turn, until every unit has a place and `is_enough` accepts the two,
    /// the search stalls, or time is up.
    ///
    /// Once it has taken `steps` it ends at the next pause between activities.
    pub fn improve(&mut self, effort: &Effort, steps: u64, is_enough: impl Fn(Sums, f64) -> bool) {
        let (stint, allowance) = (effort.allow(steps), effort.allow(u64::MAX));
        let is_done = |search: &Self| {
            stint.is_spent()
                || (search.is_complete()
                    && search.sums().cost <= search.budget
                    && is_enough(search.sums(), search.bound()))
        };
        while !self.has_stalled() && !is_done(self) {
            // The activity that has had the least effort goes next. One that gains nothing falls behind.
            let due = |at: &usize| self.spent[*at] as f64 * (1.0 + self.stalled[*at] as f64 / 4.0);
            let lively = (0..Activity::ALL.len()).filter(|at| self.stalled[*at] < PATIENCE);
            let Some(at) = lively.min_by(|a, b| due(a).total_cmp(&due(b))) else { break };
            let (before, bound, began) = (self.rank(), self.bound(), allowance.spent());
            match Activity::ALL[at] {
                Activity::Polish => {
                    self.polish(allowance, &is_enough);
                    self.rounds += 1;
                }
                Activity::Dive => self.dive(allowance, &is_enough),
                Activity::Branch if self.tree.raise_bound(&self.cluster, allowance) => {}
                Activity::Branch => self.stalled[at] = PATIENCE,
            }
            self.judge_turn(at, before, bound, allowance.spent() - began + 1);
        }
    }

    /// Counts a turn of the activity `at`, which began with the rank `before` and with `bound`.
    fn judge_turn(&mut self, at: usize, before: Rank, bound: f64, steps: u64) {
        let (least_gain, (unplaced, excess, objective)) = (1e-4 * self.tree.scale, self.rank());
        let is_repair = unplaced < before.0 || excess < before.1 - least_gain;
        let has_gained = is_repair || objective < before.2 - least_gain;
        self.spent[at] += steps;
        self.stalled[at] =
            if has_gained || self.bound() > bound + least_gain { 0 } else { self.stalled[at] + 1 };
        if has_gained {
            self.stalled[Activity::Polish as usize] = 0;
        }
        self.gained += (before.2 - objective).max(0.0) + (self.bound() - bound).max(0.0);
        self.idle += steps;
        if is_repair || self.gained > HEADWAY * self.tree.scale {
            (self.gained, self.idle) = (0.0, 0);
        }
    }

    fn has_stalled(&self) -> bool {
        let size = (self.cluster.items.len() + self.layout.open.members.len()).min(MOST_COUNTED);
        self.stalled.iter().all(|turns| *turns >= PATIENCE) || self.idle > IDLE_STEPS * size as u64
    }

    /// Builds a layout around the large nodes of a dive, and goes on from it if it is better.
    fn dive(&mut self, allowance: Allowance, is_enough: impl Fn(Sums, f64) -> bool) {
        let before = self.rank();
        let Some(duals) = self.tree.dive(&self.cluster, before.2, &mut self.rng, allowance) else {
            return;
        };
        let guide = std::mem::replace(&mut self.guide, Guide::new(&self.cluster, duals));
        let layout = std::mem::replace(&mut self.layout, Layout::new(&self.cluster));
        let rounds = std::mem::take(&mut self.rounds);
        self.round();
        // It is polished for as long as it looks like catching up.
        loop {
            let behind = self.rank().2 - before.2;
            self.polish(allowance, &is_enough);
            if !(0.0..0.7 * behind).contains(&(self.rank().2 - before.2)) {
                break;
            }
        }
        if self.rank() > before {
            (self.guide, self.layout, self.rounds) = (guide, layout, rounds);
        }
    }

    pub fn is_complete(&self) -> bool {
        self.layout.waiting.members.is_empty()
    }

    pub fn sums(&self) -> Sums {
        self.layout.sums(&self.cluster)
    }

    /// Each pattern's offer is a kind. A movable node that is kept has one, which lists only the units that join it.
    pub fn mix(&self) -> Mix {
        self.layout.mix(&self.cluster)
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// What a unit of work is worth. It is 0 where only cost counts.
    pub fn work_price(&self) -> f64 {
        self.guide.duals.work_price
    }

    /// No layout has a lower `cost − work price × work`.
    pub fn bound(&self) -> f64 {
        self.tree.bound()
    }

    /// The weight α, and each solve so far.
    pub fn steps(&self) -> (f64, Vec<Step>) {
        let (mut trace, weights) =
            (self.trace.clone(), crate::Weights { price: 1.0, work: self.work_price() });
        trace.record(Phase::Closing, weights, self.sums(), false);
        (trace.alpha(weights), trace.steps)
    }
}
