//! One problem for the solver, cut from the model: some classes, on some candidates, with what the ledger has left.

use std::rc::Rc;

use spotwright_solver::{Fit, Machine, Mix, Offer, Problem, Shape, Stock};

use super::{Candidate, CandidateSet, Ledger, Model};

/// Identical nodes at one candidate, or one running node, with `(class, units)` on each.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Purchase {
    pub candidate: usize,
    pub nodes: u32,
    pub units: Vec<(usize, u32)>,
}

pub(crate) struct Stage {
    pub problem: Problem,
    pub stock: Stock,
    /// By shape.
    classes: Vec<usize>,
    /// By offer, where its candidates are in `candidates`.
    spans: Vec<std::ops::Range<usize>>,
    candidates: Vec<usize>,
}

/// Candidates of one machine, as a range of the stage's list, before the machines are put in order of price.
struct Group {
    price: f64,
    candidates: std::ops::Range<usize>,
}

impl Stage {
    /// `wanted` lists classes, each with the new candidates that it may use here.
    pub fn new(
        model: &Model,
        ledger: &Ledger,
        wanted: &[(usize, CandidateSet)],
        price: impl Fn(&Candidate) -> f64,
    ) -> Self {
        let shapes = wanted.iter().map(|(class, _)| {
            let traits = &model.classes[*class].traits;
            Shape {
                size: traits.size.clone(),
                pods: traits.pods,
                priority: traits.priority,
                quotas: traits.quotas.clone(),
                best_work: 0.0,
            }
        });
        let problem = Problem {
            shapes: shapes.collect(),
            partitions: model.partitions.clone(),
            resources: model.rooms.resources.len(),
            ..Problem::default()
        };
        let units = wanted.iter().map(|(class, _)| ledger.units[*class]).collect();
        let stock = Stock { units, caps: Vec::new(), quotas: ledger.quotas.clone() };
        let mut stage = Self {
            problem,
            stock,
            classes: wanted.iter().map(|(class, _)| *class).collect(),
            spans: Vec::new(),
            candidates: Vec::new(),
        };

        let mut usable = model.candidates.none();
        wanted.iter().for_each(|(_, candidates)| usable.union_with(candidates));
        let offering = |candidate: usize| model.supply.offering(&model.candidates.new[candidate]);
        let usable: Vec<usize> = usable
            .ones()
            .filter(|&candidate| {
                candidate < model.candidates.new.len() && ledger.caps[offering(candidate)] > 0
            })
            .collect();
        let mut sharers = vec![0u8; ledger.caps.len()];
        usable.iter().for_each(|&candidate| {
            sharers[offering(candidate)] = sharers[offering(candidate)].saturating_add(1)
        });

        let mut groups = stage.group(model, wanted, &usable, &price);
        groups.sort_unstable_by_key(|group| (group.price.to_bits(), group.candidates.start));
        stage.problem.machines.reserve(groups.len());
        let mut shared_caps = std::collections::HashMap::new();
        for group in groups {
            let first_offer = stage.problem.offers.len();
            for at in group.candidates.clone() {
                let candidate = &model.candidates.new[stage.candidates[at]];
                let (mut cap, number) = (
                    ledger.caps[model.supply.offering(candidate)],
                    model.supply.offering(candidate),
                );
                let mut draws = if ledger.quotas.is_empty() {
                    Vec::new()
                } else {
                    model.supply.draws(&model.candidates, candidate)
                };
                if sharers[number] > 1 && cap != Stock::UNCAPPED {
                    let quota = *shared_caps.entry(number).or_insert_with(|| {
                        stage.stock.quotas.push(cap.into());
                        stage.stock.quotas.len() - 1
                    });
                    draws.push((quota, 1.0));
                    cap = Stock::UNCAPPED;
                }
                stage.add_offer(
                    first_offer,
                    Offer { machine: stage.problem.machines.len(), price: price(candidate), draws },
                    cap,
                    at,
                );
            }
            stage.add_machine(model, wanted, stage.candidates[group.candidates.start], first_offer);
        }
        stage
    }

    /// Lists `usable` so that candidates which hold the same pods and do the same work lie together, cheapest first.
    fn group(
        &mut self,
        model: &Model,
        wanted: &[(usize, CandidateSet)],
        usable: &[usize],
        price: &impl Fn(&Candidate) -> f64,
    ) -> Vec<Group> {
        let new = &model.candidates.new;
        let mut distinct: Vec<&CandidateSet> =
            wanted.iter().map(|(_, candidates)| candidates).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let alike = |a: usize, b: usize| {
            new[a].offering.planned_risk() == new[b].offering.planned_risk()
                && (Rc::ptr_eq(model.rooms.at(a), model.rooms.at(b))
                    || model.rooms.at(a) == model.rooms.at(b))
                && model.supply.share(a) == model.supply.share(b)
                && model.partitions.iter().all(|domains| domains[a] == domains[b])
                && distinct.iter().all(|candidates| candidates[a] == candidates[b])
        };
        let (mut groups, mut left) = (Vec::new(), Vec::new());
        for run in usable.chunk_by(|&a, &b| new[a].same_run(&new[b])) {
            left.extend(run);
            while let Some(&first) = left.first() {
                let start = self.candidates.len();
                self.candidates.extend(left.extract_if(.., |candidate| alike(first, *candidate)));
                self.candidates[start..].sort_by_key(|&candidate| price(&new[candidate]).to_bits());
                groups.push(Group {
                    price: price(&new[self.candidates[start]]),
                    candidates: start..self.candidates.len(),
                });
            }
        }
        groups
    }

    /// Merges the offer into the machine's last one where they are alike, and drops it where that never runs out.
    fn add_offer(&mut self, first_offer: usize, offer: Offer, cap: u32, at: usize) {
        if let Some(last) =
            self.problem.offers.len().checked_sub(1).filter(|last| *last >= first_offer)
        {
            let (before, before_cap) = (&self.problem.offers[last], &mut self.stock.caps[last]);
            if before.price == offer.price
                && before.draws == offer.draws
                && self.spans[last].end == at
            {
                *before_cap = before_cap.saturating_add(cap);
                self.spans[last].end += 1;
                return;
            }
            if *before_cap == Stock::UNCAPPED && before.draws.is_empty() {
                return;
            }
        }
        self.problem.offers.push(offer);
        self.stock.caps.push(cap);
        self.spans.push(at..at + 1);
    }

    fn add_machine(
        &mut self,
        model: &Model,
        wanted: &[(usize, CandidateSet)],
        index: usize,
        first_offer: usize,
    ) {
        let (candidate, room) = (&model.candidates.new[index], model.rooms.at(index));
        let discount = model.discount(candidate);
        let mut fits = Vec::new();
        for ((shape, (class, _)), own) in (0..)
            .zip(wanted)
            .zip(&mut self.problem.shapes)
            .filter(|((_, (_, candidates)), _)| candidates[index])
        {
            let work = model.classes[*class]
                .traits
                .work
                .iter()
                .map(|work| model.scoring.on(*work, candidate.kind).value)
                .sum::<f64>()
                * discount;
            own.best_work = own.best_work.max(work);
            fits.push(Fit { shape, most: room.most(&own.size), work });
        }
        let offers = first_offer..self.problem.offers.len();
        self.problem.machines.push(Machine {
            room: room.clone(),
            candidate: index,
            share: model.supply.share(index),
            fits,
            offers,
        });
    }

    /// One of the offer's candidates.
    pub fn site_of(&self, offer: usize) -> usize {
        self.candidates[self.spans[offer].start]
    }

    /// Enters `mix` in the ledger. The nodes of an offer that several zones share are spread over them.
    pub fn buy(&self, model: &Model, mix: &Mix, ledger: &mut Ledger) -> Vec<Purchase> {
        let mut stock = self.stock.clone();
        let mut purchases = Vec::new();
        let mut bought = std::collections::HashMap::<usize, u32>::new();
        let offering = |candidate: usize| model.supply.offering(&model.candidates.new[candidate]);
        for (pattern, nodes) in mix {
            stock.take(&self.problem, pattern, *nodes);
            let units: Vec<_> = pattern
                .units
                .iter()
                .map(|&(shape, units)| (self.classes[shape as usize], units))
                .collect();
            let mut candidates = self.candidates[self.spans[pattern.offer].clone()].to_vec();
            candidates.retain(|&candidate| ledger.caps[offering(candidate)] > 0);
            // The tightest caps go first, so that what they cannot take falls to the others.
            candidates.sort_by_key(|&candidate| {
                (
                    ledger.caps[offering(candidate)].min(*nodes),
                    bought.get(&candidate).copied().unwrap_or(0),
                )
            });
            let mut left = *nodes;
            for (at, &candidate) in candidates.iter().enumerate() {
                let cap = &mut ledger.caps[offering(candidate)];
                let nodes = left.div_ceil((candidates.len() - at) as u32).min(*cap);
                *cap -= if *cap == Stock::UNCAPPED { 0 } else { nodes };
                left -= nodes;
                *bought.entry(candidate).or_default() += nodes;
                purchases.extend((nodes > 0).then(|| Purchase {
                    candidate,
                    nodes,
                    units: units.clone(),
                }));
            }
        }
        self.classes
            .iter()
            .zip(&stock.units)
            .for_each(|(class, units)| ledger.units[*class] = *units);
        let quotas = ledger.quotas.len();
        ledger.quotas.copy_from_slice(&stock.quotas[..quotas]);
        purchases
    }
}
