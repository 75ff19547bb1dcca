//! The search for mixed pods: solve the relaxation, dive to whole nodes, improve them locally, and close the gap.

use spotwright_core::Objective;

use super::column_generation::{DualBound, Scope};
use super::dive::Dive;
use super::effort::{Allowance, Effort, Quality};
use super::estimate::{estimated_duals, resource_bounds, solo_charges};
use super::goal::{Goal, Incumbent};
use super::golden_section::{WEIGHT_TOLERANCE, golden_section};
use super::greedy::greedy;
use super::knapsack::Knapsack;
use super::master::{Duals, Master};
use super::problem::{Mix, Pattern, Weights};
use super::subgradient::MAX_STEP;
use super::trace::Phase;
use super::{local_search, subsets};

/// Up to this many shapes, the search goes on to a proof if it can. The patterns to list grow exponentially
/// with the shapes, so beyond this it ends at [`Quality::tolerance`].
pub const FEW_SHAPES: usize = 20;
/// Leaving a unit unplaced is charged this many times a node of its own, so the relaxation never prefers to.
const UNPLACED: f64 = 1e3;
/// The warm start pauses at this step for the weights to be set, since finer duals would be for the wrong weights.
const COARSE_STEP: f64 = 0.03;
/// A backstop against cycling. The step allowance or the gap normally ends the search first.
const MAX_ROUNDS: usize = 400;
/// Golden section is coarser here than for one shape, since each step is a linear programme.
const RELAXED_WEIGHT_TOLERANCE: f64 = 0.1;
/// Steps of one exact solve, about 20 ms, up to which it replaces the whole search.
const EXACT_STEPS: f64 = 2e7;
/// A tenth of that: for advice, and for golden section, which solves a dozen times.
const QUICK_EXACT_STEPS: f64 = 2e6;
/// With more patterns in a pass of the warm start, solving the master before its weights are set takes too long.
const FEW_PATTERNS: usize = 300;

pub(super) struct Mixed<'a, 'b> {
    best: &'b mut Incumbent<'a>,
    effort: &'b Effort<'b>,
    quality: Quality,
    knapsack: Knapsack<'a>,
    /// The best known duals at the master's weights.
    guess: Duals,
    /// The gap at which to end.
    tolerance: f64,
}

impl<'a, 'b> Mixed<'a, 'b> {
    pub fn new(best: &'b mut Incumbent<'a>, effort: &'b Effort<'b>, quality: Quality) -> Self {
        let seeks_proof = best.residual.wanted().count() <= FEW_SHAPES && quality == Quality::Full;
        let tolerance = if seeks_proof { 0.0 } else { quality.tolerance() };
        let knapsack = Knapsack::new(best.problem);
        Self { best, effort, quality, knapsack, guess: Duals::default(), tolerance }
    }

    /// Improves the best mix, starting from the patterns `known`, and gives those worth starting from next time.
    pub fn run(mut self, known: &[Pattern]) -> Vec<Pattern> {
        let Incumbent { problem, residual, goal: Goal { budget, .. }, .. } = *self.best;
        let weights = self.best.weights();
        let bounds = resource_bounds(problem, residual, weights);
        self.best.prove(weights, bounds.into_iter().fold(0.0, f64::max));
        if self.is_done() || self.solve_exactly() {
            return Vec::new();
        }
        let mut seeds = self.best.mix.clone();
        if self.is_ratio() && !self.effort.must_stop() {
            let greedy = greedy(&mut self.knapsack, &mut residual.clone(), weights);
            self.best.offer(&greedy);
            seeds.extend(greedy);
        }
        if self.quality == Quality::Greedy || self.effort.must_stop() {
            return Vec::new();
        }

        let weights = self.best.weights();
        let penalties = self.penalties(weights);
        let mut master = Master::new(problem, residual.clone(), budget, weights, penalties);
        master.add_all(seeds.iter().map(|(pattern, _)| pattern).chain(known));
        self.start(&mut master);
        // Over many shapes a good mix comes before a tight bound, in case time runs out.
        let rounds = if self.tolerance > 0.0 { 1 } else { MAX_ROUNDS };
        let mut bound = self.relax(&mut master, rounds, 1.0);
        self.dive(&master);
        if self.quality == Quality::Full && self.tolerance > 0.0 {
            self.tighten(&mut master, &mut bound);
            self.polish(&mut master, bound);
        } else if self.quality == Quality::Full {
            self.polish(&mut master, bound);
            // Where no proof was found, the search for a near bound often gets closer.
            self.tolerance = self.quality.tolerance();
            self.tighten(&mut master, &mut None);
        }
        master.best_patterns(100 + 2 * master.solution().count())
    }

    fn is_done(&self) -> bool {
        self.best.gap() <= self.tolerance
    }

    fn is_ratio(&self) -> bool {
        self.best.goal.objective == Objective::WorkPerDollar
    }

    /// About `millis` of work at full quality, 40% of that for advice, and up to four times as much for many pods.
    fn allow(&self, millis: u64) -> Allowance<'b> {
        let size = (self.best.residual.total_units() as f64 / 10_000.0).clamp(1.0, 16.0).sqrt();
        let steps = if self.quality == Quality::Full { 1e6 } else { 4e5 };
        self.effort.allow((millis as f64 * size * steps) as u64)
    }

    fn penalties(&self, weights: Weights) -> Vec<f64> {
        let at_least_cost = Weights { price: weights.price.max(1.0), ..weights };
        let charges = solo_charges(self.best.problem, self.best.residual, at_least_cost);
        charges.iter().map(|charge| UNPLACED * charge).collect()
    }

    fn reweigh(&self, master: &mut Master, weights: Weights) {
        master.reweigh(weights, self.penalties(weights));
    }

    /// The bound is tightest at weights near the bound itself, and the best mix hardly differs there.
    fn weights_near_bound(&self, ratio: f64) -> Weights {
        Weights::at_ratio(ratio.max(self.best.sum.ratio()) * (1.0 + self.tolerance / 3.0))
    }

    /// For a handful of pods. True if that settled it.
    fn solve_exactly(&mut self) -> bool {
        let (steps, is_full) = (subsets::steps(self.best.residual), self.quality == Quality::Full);
        if steps > if is_full { EXACT_STEPS } else { QUICK_EXACT_STEPS } {
            return false;
        }
        let solve = |best: &mut Incumbent, phase, weights| {
            let ceiling = best.charge(weights) * (1.0 + 1e-9);
            let (bound, mix) = subsets::solve(best.problem, best.residual, weights, ceiling);
            best.prove(weights, bound);
            let sum = best.problem.sums_of(mix.as_ref()?);
            best.trace.record(phase, weights, sum, false);
            Some((sum.ratio(), best.offer(&mix?)))
        };
        if self.is_ratio() && is_full && steps < QUICK_EXACT_STEPS {
            golden_section(WEIGHT_TOLERANCE, |alpha| {
                let weights = (!self.effort.must_stop()).then(|| self.best.trace.weights(alpha))?;
                Some(solve(self.best, Phase::GoldenSection, weights)?.0)
            });
        }
        while !self.effort.must_stop() {
            let weights = self.best.weights();
            let Some((_, true)) = solve(self.best, Phase::Closing, weights) else { break };
            if self.is_done() {
                break;
            }
        }
        self.is_done()
    }

    /// Leaves `master` solved at the weights of about the best ratio, on the patterns of a warm start.
    fn start(&mut self, master: &mut Master) {
        let (allowance, weights) = (self.allow(500), Weights { price: 1.0, ..master.weights });
        self.guess = Duals {
            units: estimated_duals(master.problem, &master.residual, weights),
            quotas: vec![0.0; master.residual.quotas.len()],
            budget: 1.0 - master.weights.price,
        };
        let steps = (MAX_STEP, COARSE_STEP);
        let passes = master.subgradient(&mut self.knapsack, &mut self.guess, steps, allowance);
        let is_small = passes.first().is_some_and(|pass| pass.len() <= FEW_PATTERNS);
        if master.budget.is_some() || (is_small && self.quality == Quality::Full) {
            master.adopt(&passes, &self.guess, allowance);
        }
        if master.budget.is_some() {
            self.price_budget(master, allowance);
        }
        if self.is_ratio() {
            let taken: Mix = passes.into_iter().take(2).flatten().collect();
            let ratio = match master.solution().next() {
                Some(_) => self.search_weights(master),
                None => master.problem.sums_of(&taken).ratio(),
            };
            self.reweigh(master, self.weights_near_bound(ratio));
        }
        self.warm_start(master, (COARSE_STEP, self.quality.tolerance() / 4.0), allowance);
    }

    fn warm_start(&mut self, master: &mut Master, steps: (f64, f64), allowance: Allowance) {
        let passes = master.subgradient(&mut self.knapsack, &mut self.guess, steps, allowance);
        master.adopt(&passes, &self.guess, allowance);
    }

    /// Relaxes and dives again, more finely each time, while the gap is over the tolerance.
    fn tighten(&mut self, master: &mut Master, bound: &mut Option<DualBound>) {
        for precision in [1.0, 0.3] {
            if !self.is_done() && !self.effort.must_stop() {
                self.follow_ratio(master);
                *bound = self.relax(master, MAX_ROUNDS, precision);
                self.dive(master);
            }
        }
    }

    /// Moves the weights to the best ratio if that has left them behind, since the bound is loose elsewhere.
    fn follow_ratio(&mut self, master: &mut Master) {
        let weights = self.weights_near_bound(master.relaxed_sums().ratio());
        let distance = (master.weights.work / weights.work - 1.0).abs();
        if self.is_ratio() && distance > self.tolerance / 4.0 {
            self.reweigh(master, weights);
            let steps = (distance.clamp(0.01, MAX_STEP), self.tolerance / 4.0);
            self.warm_start(master, steps, self.allow(250));
        }
    }

    /// Finds the budget's dual by bisection: patterns that suit one too low leave the master wanting a higher.
    fn price_budget(&mut self, master: &mut Master, allowance: Allowance) {
        // Six halvings of this range come to about the step of a coarse warm start.
        let (mut low, mut high) = (0.0, 4.0);
        for _ in 0..6 {
            let (held, wanted) = (self.guess.budget, master.duals().budget);
            if (wanted - held).abs() < 0.01 {
                break;
            }
            (low, high) = if wanted > held { (held, high) } else { (low, held) };
            self.guess.budget = wanted.max(low + 0.1 * (high - low)).min(high - 0.1 * (high - low));
            let step = (self.guess.budget - held).abs().clamp(0.1, 0.5) / 2.0;
            self.warm_start(master, (step, COARSE_STEP), allowance);
        }
    }

    /// The best ratio that golden section finds among the master's patterns.
    fn search_weights(&mut self, master: &Master) -> f64 {
        let mut ratio = master.relaxed_sums().ratio();
        let (mut probe, allowance) = (master.clone(), self.effort.allow(25_000_000));
        golden_section(RELAXED_WEIGHT_TOLERANCE, |alpha| {
            self.reweigh(&mut probe, self.best.trace.weights(alpha));
            probe.solve(allowance);
            let sum = probe.relaxed_sums();
            self.best.trace.record(Phase::GoldenSection, probe.weights, sum, true);
            ratio = ratio.max(sum.ratio());
            (!allowance.is_spent()).then_some(sum.ratio())
        });
        ratio
    }

    /// Solves the relaxation, to well within the tolerance if `rounds` allow.
    fn relax(&mut self, master: &mut Master, rounds: usize, precision: f64) -> Option<DualBound> {
        let weights = master.weights;
        let size = match self.best.goal.objective {
            Objective::Work => weights.work * self.best.sum.work,
            _ => weights.price * self.best.sum.cost,
        };
        // Under half of the gap is for the relaxation and the rest for rounding, unless the mix in hand needs less.
        let ceiling = self.best.charge(weights);
        let enough = 0.7 * self.tolerance * size - (ceiling - master.objective());
        let gap = enough.max(size * (0.45 * self.tolerance).max(1e-7)) * precision;
        let (scope, allowance) = (Scope::Everything { ceiling }, self.allow(500));
        let bound = master.generate_columns(
            &mut self.knapsack,
            &self.guess,
            scope,
            gap,
            rounds,
            allowance,
        )?;
        self.guess.clone_from(&bound.duals);
        self.best.prove(weights, bound.value);
        self.best.trace.record(Phase::Closing, weights, master.relaxed_sums(), true);
        Some(bound)
    }

    fn dive(&mut self, master: &Master) {
        self.with_dive(master, 300, |dive, best| _ = best.offer(&dive.run(master, 0)));
    }

    fn with_dive(&mut self, master: &Master, millis: u64, run: impl Fn(&mut Dive, &mut Incumbent)) {
        if !self.is_done() {
            let rounds = if self.quality == Quality::Full { 3 } else { 1 };
            let (allowance, knapsack) = (self.allow(millis), &mut self.knapsack);
            run(&mut Dive { knapsack, guess: &self.guess, rounds, allowance }, self.best);
            self.best.trace.record(Phase::Closing, master.weights, self.best.sum, false);
        }
    }

    /// A short try at a proof, then local search, which narrows the gap and so the patterns for a longer try.
    fn polish(&mut self, master: &mut Master, mut bound: Option<DualBound>) {
        let tolerance = self.tolerance;
        self.close_gap(master, &mut bound, self.allow(15));
        self.with_dive(master, 80, |dive, best| {
            local_search::improve(dive, master, best, tolerance)
        });
        self.close_gap(master, &mut bound, self.allow(100));
    }

    /// Solves the integer programme at the best mix's weights, for as long as that finds a better mix.
    fn close_gap(&mut self, master: &mut Master, bound: &mut Option<DualBound>, limit: Allowance) {
        while !self.is_done() && !limit.is_spent() && master.solution().count() <= 3 * FEW_SHAPES {
            let weights = self.best.weights();
            if master.weights != weights {
                self.reweigh(master, weights);
                *bound = self.relax(master, MAX_ROUNDS, 1.0);
            }
            let (Some(bound), ceiling) = (bound.as_ref(), self.best.charge(weights)) else { break };
            let patterns = master.enumerate_patterns(&mut self.knapsack, bound, ceiling);
            limit.spend(self.knapsack.take_steps());
            let Some(patterns) = patterns.filter(|_| ceiling > 0.0) else { break };
            let (least, mix) = master.solve_integer(&patterns, false, ceiling, limit);
            self.best.prove(weights, least);
            let improved = mix.is_some_and(|mix| self.best.offer(&mix));
            self.best.trace.record(Phase::Closing, weights, self.best.sum, false);
            if !improved {
                break;
            }
        }
    }
}
