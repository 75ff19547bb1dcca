//! One problem for the solver, cut from the model: some classes, on some candidates, with the supply that is left.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use spotwright_solver::{
    Effort, Fit, Goal, Machine, Mix, Offer, Problem, Quality, Residual, Solved,
};

use super::{Candidate, CandidateSet, Model};

/// A committed node is paid for already. Its price is scaled by this, so that it beats any other yet is not wasted.
const SUNK: f64 = 1e-3;

fn price(candidate: &Candidate) -> f64 {
    candidate.price * if candidate.commitment.is_some() { SUNK } else { 1.0 }
}

/// Identical nodes at one candidate, or one running node, with `(class, units)` on each.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Purchase {
    pub candidate: usize,
    pub nodes: u32,
    pub units: Vec<(usize, u32)>,
}

#[derive(Default)]
pub(crate) struct Subproblem {
    pub problem: Problem,
    pub residual: Residual,
    /// By shape.
    classes: Vec<usize>,
    /// By offer, where its candidates are in `candidates`.
    spans: Vec<Range<usize>>,
    candidates: Vec<usize>,
}

impl Subproblem {
    /// `wanted` lists classes, each with the new candidates that it may use here. `left` is in the model's terms.
    pub fn new(model: &Model, left: &Residual, wanted: &[(usize, CandidateSet)]) -> Self {
        let (mut sub, mut usable) = (Self::default(), model.candidates.none());
        for (class, candidates) in wanted {
            sub.problem.shapes.push(model.classes[*class].shape());
            sub.residual.units.push(left.units[*class]);
            sub.classes.push(*class);
            usable.union_with(candidates);
        }
        sub.problem.partitions.clone_from(&model.partitions);
        sub.problem.resources = model.capacities.resources.len();
        sub.residual.quotas.clone_from(&left.quotas);

        let new = &model.candidates.new;
        let offering = |candidate: usize| model.supply.offering(&new[candidate]);
        let usable =
            usable.ones().filter(|&at| at < new.len() && left.caps[offering(at)] > 0).collect_vec();
        let (mut sharers, mut shared_caps) = (vec![0u32; left.caps.len()], HashMap::new());
        usable.iter().for_each(|&candidate| sharers[offering(candidate)] += 1);
        for span in sub.group(model, wanted, &usable) {
            let (first_offer, machine) = (sub.problem.offers.len(), sub.problem.machines.len());
            for at in span.clone() {
                let (candidate, number) = (&new[sub.candidates[at]], offering(sub.candidates[at]));
                let (mut cap, mut draws) = (left.caps[number], model.supply.draws(candidate));
                // A cap that several NodePools or commitments share becomes a quota.
                if sharers[number] > 1 && cap != Residual::UNCAPPED {
                    let quota = shared_caps.entry(number);
                    draws.push((
                        *quota.or_insert_with(|| sub.residual.add_quotas([cap.into()])),
                        1.0,
                    ));
                    cap = Residual::UNCAPPED;
                }
                sub.add_offer(Offer { machine, price: price(candidate), draws }, cap, at);
            }
            sub.add_machine(model, wanted, sub.candidates[span.start], first_offer);
        }
        sub
    }

    /// Lists `usable` so that candidates which hold the same pods and do the same work lie together, and gives
    /// the range of each such machine. Both are cheapest first.
    fn group(
        &mut self,
        model: &Model,
        wanted: &[(usize, CandidateSet)],
        usable: &[usize],
    ) -> Vec<Range<usize>> {
        let (new, capacity) = (&model.candidates.new, |at| model.capacities.at(at));
        let distinct = wanted.iter().map(|(_, open)| open).sorted_unstable().dedup().collect_vec();
        let alike = |a: usize, b: usize| {
            new[a].offering.planned_risk() == new[b].offering.planned_risk()
                && (Rc::ptr_eq(capacity(a), capacity(b)) || capacity(a) == capacity(b))
                && model.supply.share(a) == model.supply.share(b)
                && model.partitions.iter().all(|domains| domains[a] == domains[b])
                && distinct.iter().all(|candidates| candidates[a] == candidates[b])
        };
        let by_price = |candidate: &usize| price(&new[*candidate]).to_bits();
        let (mut spans, mut left) = (Vec::new(), Vec::new());
        for run in usable.chunk_by(|&a, &b| new[a].same_run(&new[b])) {
            left.extend(run);
            while let Some(&first) = left.first() {
                let start = self.candidates.len();
                self.candidates.extend(left.extract_if(.., |candidate| alike(first, *candidate)));
                self.candidates[start..].sort_by_key(by_price);
                spans.push(start..self.candidates.len());
            }
        }
        spans.sort_by_cached_key(|span| by_price(&self.candidates[span.start]));
        spans
    }

    /// Merges the offer into the machine's last one where they are alike, and drops it where that never runs out.
    fn add_offer(&mut self, offer: Offer, cap: u32, at: usize) {
        if let Some(last) = self.problem.offers.last().filter(|last| last.machine == offer.machine)
            && let Some((last_cap, span)) = self.residual.caps.last_mut().zip(self.spans.last_mut())
        {
            if last.price == offer.price && last.draws == offer.draws && span.end == at {
                *last_cap = last_cap.saturating_add(cap);
                span.end += 1;
                return;
            }
            if *last_cap == Residual::UNCAPPED && last.draws.is_empty() {
                return;
            }
        }
        self.problem.offers.push(offer);
        self.residual.caps.push(cap);
        self.spans.push(at..at + 1);
    }

    fn add_machine(
        &mut self,
        model: &Model,
        wanted: &[(usize, CandidateSet)],
        at: usize,
        first_offer: usize,
    ) {
        let (candidate, capacity) = (&model.candidates.new[at], model.capacities.at(at).clone());
        let mut fits = Vec::new();
        for (index, (class, _)) in wanted.iter().enumerate().filter(|(_, (_, open))| open[at]) {
            let each = model.classes[*class].work.iter().map(|work| model.worth(*work, candidate));
            let (work, shape) = (each.sum::<f64>(), &mut self.problem.shapes[index]);
            shape.best_work = shape.best_work.max(work);
            fits.push(Fit { shape: index as u32, most: capacity.most(&shape.size), work });
        }
        let (offers, share) = (first_offer..self.problem.offers.len(), model.supply.share(at));
        self.problem.machines.push(Machine { capacity, candidate: at, share, fits, offers });
    }

    pub fn cheapest(&self, effort: &Effort, quality: Quality) -> Solved {
        spotwright_solver::cheapest(&self.problem, &self.residual, effort, quality)
    }

    pub fn best(&self, cheapest: &Solved, goal: Goal, effort: &Effort, quality: Quality) -> Solved {
        spotwright_solver::best_mix(&self.problem, &self.residual, cheapest, goal, effort, quality)
    }

    pub fn class_of(&self, shape: usize) -> usize {
        self.classes[shape]
    }

    /// One of the offer's candidates.
    pub fn candidate_of(&self, offer: usize) -> usize {
        self.candidates[self.spans[offer].start]
    }

    /// Takes `mix` from `left`. The nodes of an offer that several zones share are spread over them.
    pub fn buy(&self, model: &Model, mix: &Mix, left: &mut Residual) -> Vec<Purchase> {
        let (mut after, mut purchases) = (self.residual.clone(), Vec::new());
        let mut bought = HashMap::<usize, u32>::new();
        let offering = |candidate: usize| model.supply.offering(&model.candidates.new[candidate]);
        for &(ref pattern, mut wanted) in mix {
            after.take(&self.problem, pattern, wanted);
            let units = pattern
                .units
                .iter()
                .map(|&(shape, n)| (self.classes[shape as usize], n))
                .collect_vec();
            let mut candidates = self.candidates[self.spans[pattern.offer].clone()].to_vec();
            candidates.retain(|&candidate| left.caps[offering(candidate)] > 0);
            // The tightest caps go first, so that what they cannot take falls to the others.
            candidates.sort_by_key(|at| {
                (left.caps[offering(*at)].min(wanted), *bought.get(at).unwrap_or(&0))
            });
            for (at, &candidate) in candidates.iter().enumerate() {
                let cap = &mut left.caps[offering(candidate)];
                let nodes = wanted.div_ceil((candidates.len() - at) as u32).min(*cap);
                *cap -= if *cap == Residual::UNCAPPED { 0 } else { nodes };
                wanted -= nodes;
                *bought.entry(candidate).or_default() += nodes;
                purchases.extend((nodes > 0).then(|| Purchase {
                    candidate,
                    nodes,
                    units: units.clone(),
                }));
            }
        }
        self.classes.iter().zip(after.units).for_each(|(class, units)| left.units[*class] = units);
        left.quotas.iter_mut().zip(after.quotas).for_each(|(quota, amount)| *quota = amount);
        purchases
    }
}
