//! One problem for the solver, cut from the model: some classes, on some sites, with what the ledger has left.

use std::rc::Rc;

use spotwright_solver::{Fit, Machine, Mix, Offer, Problem, Shape, Stock};

use super::{Ledger, Model, Site, SiteSet};

/// Identical nodes at one site, or one running node, with `(class, units)` on each.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Purchase {
    pub site: usize,
    pub nodes: u32,
    pub units: Vec<(usize, u32)>,
}

pub(crate) struct Stage {
    pub problem: Problem,
    pub stock: Stock,
    /// By shape.
    classes: Vec<usize>,
    /// By offer, where its sites are in `sites`.
    spans: Vec<std::ops::Range<usize>>,
    sites: Vec<usize>,
}

/// Sites of one machine, as a range of the stage's list, before the machines are put in order of price.
struct Group {
    price: f64,
    sites: std::ops::Range<usize>,
}

impl Stage {
    /// `wanted` lists classes, each with the new sites that it may use here.
    pub fn new(
        model: &Model,
        ledger: &Ledger,
        wanted: &[(usize, SiteSet)],
        price: impl Fn(&Site) -> f64,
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
            sites: Vec::new(),
        };

        let mut usable = model.sites.none();
        wanted.iter().for_each(|(_, sites)| usable.union_with(sites));
        let offering = |site: usize| model.supply.offering(&model.sites.new[site]);
        let usable: Vec<usize> = usable
            .ones()
            .filter(|&site| site < model.sites.new.len() && ledger.caps[offering(site)] > 0)
            .collect();
        let mut sharers = vec![0u8; ledger.caps.len()];
        usable
            .iter()
            .for_each(|&site| sharers[offering(site)] = sharers[offering(site)].saturating_add(1));

        let mut groups = stage.group(model, wanted, &usable, &price);
        groups.sort_unstable_by_key(|group| (group.price.to_bits(), group.sites.start));
        stage.problem.machines.reserve(groups.len());
        let mut shared_caps = std::collections::HashMap::new();
        for group in groups {
            let first_offer = stage.problem.offers.len();
            for at in group.sites.clone() {
                let site = &model.sites.new[stage.sites[at]];
                let (mut cap, number) =
                    (ledger.caps[model.supply.offering(site)], model.supply.offering(site));
                let mut draws = if ledger.quotas.is_empty() {
                    Vec::new()
                } else {
                    model.supply.draws(&model.sites, site)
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
                    Offer { machine: stage.problem.machines.len(), price: price(site), draws },
                    cap,
                    at,
                );
            }
            stage.add_machine(model, wanted, stage.sites[group.sites.start], first_offer);
        }
        stage
    }

    /// Lists `usable` so that sites which hold the same pods and do the same work lie together, cheapest first.
    fn group(
        &mut self,
        model: &Model,
        wanted: &[(usize, SiteSet)],
        usable: &[usize],
        price: &impl Fn(&Site) -> f64,
    ) -> Vec<Group> {
        let new = &model.sites.new;
        let mut distinct: Vec<&SiteSet> = wanted.iter().map(|(_, sites)| sites).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let alike = |a: usize, b: usize| {
            new[a].offering.planned_risk() == new[b].offering.planned_risk()
                && (Rc::ptr_eq(model.rooms.at(a), model.rooms.at(b))
                    || model.rooms.at(a) == model.rooms.at(b))
                && model.supply.share(a) == model.supply.share(b)
                && model.partitions.iter().all(|domains| domains[a] == domains[b])
                && distinct.iter().all(|sites| sites[a] == sites[b])
        };
        let (mut groups, mut left) = (Vec::new(), Vec::new());
        for run in usable.chunk_by(|&a, &b| new[a].same_run(&new[b])) {
            left.extend(run);
            while let Some(&first) = left.first() {
                let start = self.sites.len();
                self.sites.extend(left.extract_if(.., |site| alike(first, *site)));
                self.sites[start..].sort_by_key(|&site| price(&new[site]).to_bits());
                groups.push(Group {
                    price: price(&new[self.sites[start]]),
                    sites: start..self.sites.len(),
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
        wanted: &[(usize, SiteSet)],
        index: usize,
        first_offer: usize,
    ) {
        let (site, room) = (&model.sites.new[index], model.rooms.at(index));
        let discount = model.discount(site);
        let mut fits = Vec::new();
        for ((shape, (class, _)), own) in (0..)
            .zip(wanted)
            .zip(&mut self.problem.shapes)
            .filter(|((_, (_, sites)), _)| sites[index])
        {
            let work = model.classes[*class]
                .traits
                .work
                .iter()
                .map(|work| model.scoring.on(*work, site.kind).value)
                .sum::<f64>()
                * discount;
            own.best_work = own.best_work.max(work);
            fits.push(Fit { shape, most: room.most(&own.size), work });
        }
        let offers = first_offer..self.problem.offers.len();
        self.problem.machines.push(Machine {
            room: room.clone(),
            site: index,
            share: model.supply.share(index),
            fits,
            offers,
        });
    }

    /// One of the offer's sites.
    pub fn site_of(&self, offer: usize) -> usize {
        self.sites[self.spans[offer].start]
    }

    /// Enters `mix` in the ledger. The nodes of an offer that several zones share are spread over them.
    pub fn buy(&self, model: &Model, mix: &Mix, ledger: &mut Ledger) -> Vec<Purchase> {
        let mut stock = self.stock.clone();
        let mut purchases = Vec::new();
        let mut bought = std::collections::HashMap::<usize, u32>::new();
        let offering = |site: usize| model.supply.offering(&model.sites.new[site]);
        for (pattern, nodes) in mix {
            stock.take(&self.problem, pattern, *nodes);
            let units: Vec<_> = pattern
                .units
                .iter()
                .map(|&(shape, units)| (self.classes[shape as usize], units))
                .collect();
            let mut sites = self.sites[self.spans[pattern.offer].clone()].to_vec();
            sites.retain(|&site| ledger.caps[offering(site)] > 0);
            // The tightest caps go first, so that what they cannot take falls to the others.
            sites.sort_by_key(|&site| {
                (ledger.caps[offering(site)].min(*nodes), bought.get(&site).copied().unwrap_or(0))
            });
            let mut left = *nodes;
            for (at, &site) in sites.iter().enumerate() {
                let cap = &mut ledger.caps[offering(site)];
                let nodes = left.div_ceil((sites.len() - at) as u32).min(*cap);
                *cap -= if *cap == Stock::UNCAPPED { 0 } else { nodes };
                left -= nodes;
                *bought.entry(site).or_default() += nodes;
                purchases.extend((nodes > 0).then(|| Purchase {
                    site,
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
