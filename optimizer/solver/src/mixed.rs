//! The search for mixed pods: relax, round to whole nodes, repack the worst of them, and close the gap.

use spotwright_core::Objective;

use super::column_generation::{Generator, Proof, Scope};
use super::dive::Dive;
use super::effort::{Allowance, Effort};
use super::estimate::{estimated_duals, resource_bounds, solo_charges};
use super::goal::Best;
use super::golden_section::golden_section;
use super::greedy::greedy;
use super::master::{Duals, Master};
use super::problem::{Mix, Pattern, Problem, Weights};
use super::repack::repack;
use super::subgradient::MAX_STEP;
use super::trace::Trace;
use super::{Care, closing, subsets};
use crate::Phase;

/// Leaving a unit unplaced is charged this many times a node of its own, so the relaxation never prefers to.
const UNPLACED: f64 = 1e3;
/// Where the warm start pauses for the weights to be set.
const COARSE_STEP: f64 = 0.03;
/// A backstop against cycling. The step allowance or the gap normally ends the search first.
const MAX_ROUNDS: usize = 400;
/// Up to this many shapes, the search goes on to a proof if it can. Beyond, it ends at [`Care::tolerance`].
pub const FEW_SHAPES: usize = 20;

pub(super) struct Mixed<'a, 'b> {
    problem: &'a Problem,
    best: &'b mut Best<'a>,
    trace: &'b mut Trace,
    effort: &'b Effort<'b>,
    care: Care,
    generator: Generator<'a>,
    /// The best known duals at the master's weights.
    guess: Duals,
    /// The gap at which to end.
    tolerance: f64,
}

impl<'a, 'b> Mixed<'a, 'b> {
    pub fn new(
        problem: &'a Problem,
        best: &'b mut Best<'a>,
        trace: &'b mut Trace,
        effort: &'b Effort<'b>,
        care: Care,
    ) -> Self {
        let shapes = best.stock.units.iter().filter(|units| **units > 0).count();
        let tolerance =
            if shapes <= FEW_SHAPES && care == Care::Full { 0.0 } else { care.tolerance() };
        Self {
            problem,
            best,
            trace,
            effort,
            care,
            generator: Generator::new(problem),
            guess: Duals::default(),
            tolerance,
        }
    }

    /// Improves the best mix, starting from the patterns `known`, and gives those worth starting from next time.
    pub fn run(mut self, known: &[Pattern]) -> Vec<Pattern> {
        let weights = self.best.weights();
        let bounds = resource_bounds(self.problem, self.best.stock, weights);
        self.best.prove(weights, bounds.into_iter().fold(0.0, f64::max));
        if self.is_done() || self.solve_exactly() {
            return Vec::new();
        }
        let mut seeds = self.best.mix.clone();
        if self.best.goal.objective == Objective::WorkPerDollar && !self.effort.must_stop() {
            seeds.extend(greedy(
                self.problem,
                &mut self.generator.knapsack,
                &mut self.best.stock.clone(),
                weights,
            ));
            self.best.offer(&seeds[self.best.mix.len()..]);
        }
        if self.care == Care::Greedy || self.effort.must_stop() {
            return Vec::new();
        }

        let weights = self.best.weights();
        let mut master = Master::new(
            self.problem,
            self.best.stock.clone(),
            self.best.goal.budget,
            weights,
            &self.penalties(weights),
        );
        seeds
            .iter()
            .map(|(pattern, _)| pattern)
            .chain(known)
            .for_each(|pattern| _ = master.add(pattern));
        self.start(&mut master);
        // Over many shapes a good mix comes before a tight bound, in case time runs out.
        let rounds = if self.tolerance > 0.0 { 1 } else { MAX_ROUNDS };
        let mut proof = self.relax(&mut master, rounds, 1.0);
        self.dive(&master);
        if self.care == Care::Full && self.tolerance > 0.0 {
            self.tighten(&mut master, &mut proof);
            self.polish(&mut master, proof);
        } else if self.care == Care::Full {
            self.polish(&mut master, proof);
            // Where no proof was found, the search for a near bound often gets closer.
            self.tolerance = self.care.tolerance();
            self.tighten(&mut master, &mut None);
        }
        master.best_patterns(100 + 2 * master.solution().count())
    }

    fn is_done(&self) -> bool {
        self.best.gap() <= self.tolerance
    }

    /// `millions` of steps at full care, and more for more pods.
    fn allow(&self, millions: u64) -> Allowance<'b> {
        let size = (self.best.stock.total_units() as f64 / 10_000.0).clamp(1.0, 16.0).sqrt();
        self.effort.allow(
            (millions as f64 * size * if self.care == Care::Full { 1e6 } else { 4e5 }) as u64,
        )
    }

    fn penalties(&self, weights: Weights) -> Vec<f64> {
        let at_least_cost = Weights { price: weights.price.max(1.0), ..weights };
        solo_charges(self.problem, self.best.stock, at_least_cost)
            .iter()
            .map(|charge| UNPLACED * charge)
            .collect()
    }

    fn reweigh(&self, master: &mut Master, weights: Weights) {
        master.reweigh(weights, &self.penalties(weights));
    }

    /// For a handful of pods. True if that settled it.
    fn solve_exactly(&mut self) -> bool {
        let steps = subsets::steps(self.best.stock);
        if steps > if self.care == Care::Full { 2e7 } else { 2e6 } {
            return false;
        }
        let solve = |search: &mut Self, phase, weights| {
            let (bound, mix) = subsets::solve(
                search.problem,
                search.best.stock,
                weights,
                search.best.charge(weights) * (1.0 + 1e-9),
            );
            search.best.prove(weights, bound);
            let sum = search.problem.yield_of(mix.as_ref()?);
            search.trace.record(phase, weights, sum, false);
            Some((sum.ratio(), search.best.offer(&mix?)))
        };
        if self.best.goal.objective == Objective::WorkPerDollar
            && self.care == Care::Full
            && steps < 2e6
        {
            golden_section(super::WEIGHT_TOLERANCE, |alpha| {
                let weights = self.trace.weights(alpha);
                (!self.effort.must_stop())
                    .then(|| solve(self, Phase::GoldenSection, weights))?
                    .map(|(ratio, _)| ratio)
            });
        }
        while !self.effort.must_stop() {
            let weights = self.best.weights();
            if !solve(self, Phase::Closing, weights).is_some_and(|(_, improved)| improved)
                || self.is_done()
            {
                break;
            }
        }
        self.is_done()
    }

    /// Leaves `master` solved at the weights of about the best ratio, on the patterns of a warm start.
    fn start(&mut self, master: &mut Master) {
        let allowance = self.allow(500);
        let units =
            estimated_duals(self.problem, &master.stock, Weights { price: 1.0, ..master.weights });
        self.guess = Duals {
            units,
            quotas: vec![0.0; master.stock.quotas.len()],
            budget: 1.0 - master.weights.price,
        };
        let passes =
            self.generator.warm_start(master, &mut self.guess, (MAX_STEP, COARSE_STEP), allowance);
        let is_small = passes.first().is_some_and(|claims| claims.len() <= 300);
        if master.budget.is_some() || (is_small && self.care == Care::Full) {
            master.adopt(&passes, &self.guess, allowance);
        }
        if master.budget.is_some() {
            self.price_budget(master, allowance);
        }
        if self.best.goal.objective == Objective::WorkPerDollar {
            let claimed: Mix = passes.into_iter().take(2).flatten().collect();
            let ratio = if master.solution().next().is_some() {
                self.search_weights(master)
            } else {
                self.problem.yield_of(&claimed).ratio()
            };
            // The bound is tightest at weights near the bound itself, and the best mix hardly differs there.
            self.reweigh(
                master,
                Weights::at_ratio(ratio.max(self.best.sum.ratio()) * (1.0 + self.tolerance / 3.0)),
            );
        }
        let passes = self.generator.warm_start(
            master,
            &mut self.guess,
            (COARSE_STEP, self.care.tolerance() / 4.0),
            allowance,
        );
        master.adopt(&passes, &self.guess, allowance);
    }

    /// Relaxes and dives again, more finely each time, while the gap is over the tolerance.
    fn tighten(&mut self, master: &mut Master, proof: &mut Option<Proof>) {
        for precision in [1.0, 0.3] {
            if !self.is_done() && !self.effort.must_stop() {
                self.follow_ratio(master);
                *proof = self.relax(master, MAX_ROUNDS, precision);
                self.dive(master);
            }
        }
    }

    /// Moves the weights to the best ratio if that has left them behind, since the bound is loose elsewhere.
    fn follow_ratio(&mut self, master: &mut Master) {
        let ratio = self.best.sum.ratio().max(master.relaxed_yield().ratio());
        let weights = Weights::at_ratio(ratio * (1.0 + self.tolerance / 3.0));
        let distance = (master.weights.work / weights.work - 1.0).abs();
        if self.best.goal.objective == Objective::WorkPerDollar && distance > self.tolerance / 4.0 {
            let allowance = self.allow(250);
            self.reweigh(master, weights);
            let passes = self.generator.warm_start(
                master,
                &mut self.guess,
                (distance.clamp(0.01, MAX_STEP), self.tolerance / 4.0),
                allowance,
            );
            master.adopt(&passes, &self.guess, allowance);
        }
    }

    /// Finds the budget's dual by bisection: patterns that suit one too low leave the master wanting a higher.
    fn price_budget(&mut self, master: &mut Master, allowance: Allowance) {
        let (mut low, mut high) = (0.0, 4.0);
        for _ in 0..6 {
            let (held, wanted) = (self.guess.budget, master.duals().budget);
            if (wanted - held).abs() < 0.01 {
                break;
            }
            (low, high) = if wanted > held { (held, high) } else { (low, held) };
            self.guess.budget = wanted.max(low + 0.1 * (high - low)).min(high - 0.1 * (high - low));
            let step = (self.guess.budget - held).abs().clamp(0.1, 0.5) / 2.0;
            let passes =
                self.generator.warm_start(master, &mut self.guess, (step, COARSE_STEP), allowance);
            master.adopt(&passes, &self.guess, allowance);
        }
    }

    /// The best ratio that golden section finds among the master's patterns.
    fn search_weights(&mut self, master: &Master) -> f64 {
        let mut ratio = master.relaxed_yield().ratio();
        let (mut probe, allowance) = (master.clone(), self.effort.allow(25_000_000));
        golden_section(super::MIXED_WEIGHT_TOLERANCE, |alpha| {
            self.reweigh(&mut probe, self.trace.weights(alpha));
            probe.solve(allowance);
            let sum = probe.relaxed_yield();
            self.trace.record(Phase::GoldenSection, probe.weights, sum, true);
            ratio = ratio.max(sum.ratio());
            (!allowance.is_spent()).then_some(sum.ratio())
        });
        ratio
    }

    /// Solves the relaxation, to well within the tolerance if `rounds` allow.
    fn relax(&mut self, master: &mut Master, rounds: usize, precision: f64) -> Option<Proof> {
        let weights = master.weights;
        let size = match self.best.goal.objective {
            Objective::Work => weights.work * self.best.sum.work,
            _ => weights.price * self.best.sum.cost,
        };
        // Once a mix is in hand, the bound need only come near enough to that.
        let ceiling = self.best.charge(weights);
        let enough = 0.7 * self.tolerance * size - (ceiling - master.objective());
        let (scope, tolerance) = (
            Scope::Everything { ceiling },
            enough.max(size * (0.45 * self.tolerance).max(1e-7)) * precision,
        );
        let allowance = self.allow(500);
        let proof = self.generator.run(master, &self.guess, scope, tolerance, rounds, allowance)?;
        self.guess.clone_from(&proof.duals);
        self.best.prove(weights, proof.bound);
        self.trace.record(Phase::Closing, weights, master.relaxed_yield(), true);
        Some(proof)
    }

    fn dive(&mut self, master: &Master) {
        self.with_dive(master, 300, |dive, best| _ = best.offer(&dive.run(master, 0)));
    }

    fn with_dive(
        &mut self,
        master: &Master,
        millions: u64,
        improve: impl FnOnce(&mut Dive, &mut Best),
    ) {
        if !self.is_done() {
            let (penalties, allowance) = (&self.penalties(master.weights), self.allow(millions));
            let rounds = if self.care == Care::Full { 3 } else { 1 };
            let mut dive = Dive {
                problem: self.problem,
                generator: &mut self.generator,
                penalties,
                guess: &self.guess,
                rounds,
                allowance,
            };
            improve(&mut dive, self.best);
            self.trace.record(Phase::Closing, master.weights, self.best.sum, false);
        }
    }

    /// Closes the gap where the problem is small enough, and repacks where it is not or not yet.
    fn polish(&mut self, master: &mut Master, mut proof: Option<Proof>) {
        let tolerance = self.tolerance;
        self.close_repeatedly(master, &mut proof, self.allow(15));
        self.with_dive(master, 80, |dive, best| repack(dive, master, best, tolerance));
        self.close_repeatedly(master, &mut proof, self.allow(100));
    }

    fn close_repeatedly(
        &mut self,
        master: &mut Master,
        proof: &mut Option<Proof>,
        allowance: Allowance,
    ) {
        while !self.is_done()
            && !allowance.is_spent()
            && master.solution().count() <= 3 * FEW_SHAPES
        {
            if master.weights != self.best.weights() {
                self.reweigh(master, self.best.weights());
                *proof = self.relax(master, MAX_ROUNDS, 1.0);
            }
            if !proof.as_ref().is_some_and(|proof| self.close(master, proof, allowance)) {
                break;
            }
        }
    }

    /// True if it found a better mix, so that closing again at that mix's weights may prove more.
    fn close(&mut self, master: &Master, proof: &Proof, allowance: Allowance) -> bool {
        let (weights, ceiling) = (master.weights, self.best.charge(master.weights));
        let candidate_patterns = closing::candidate_patterns(
            self.problem,
            &mut self.generator.knapsack,
            master,
            proof,
            ceiling,
        );
        allowance.spend(self.generator.knapsack.take_steps());
        let Some(patterns) = candidate_patterns.filter(|_| ceiling > 0.0) else { return false };
        let closed = closing::solve(self.problem, master, &patterns, None, ceiling, allowance);
        self.best.prove(weights, closed.bound);
        let improved = closed.mix.is_some_and(|mix: Mix| self.best.offer(&mix));
        self.trace.record(Phase::Closing, weights, self.best.sum, false);
        improved
    }
}
