//! The model as the solver's whole-cluster problem: an item for each class, and a kind for each candidate.

use std::collections::{BTreeMap, HashMap};

use spotwright_solver::Residual;
use spotwright_solver::cluster::{Cluster, Cover, Item, Kind, Origin};

use super::candidates::Running;
use super::{CandidateSet, Model, commitments};
use crate::label;

/// The search charges this share of what a node uses of a commitment, so that it wastes none that is to spare.
/// Where the commitment is used up, that adds the same to every plan.
pub(crate) const THRIFT: f64 = 0.01;

impl Model<'_> {
    /// For the units and the supply in `left`. By class, `open` has the candidates that it may use.
    pub fn cluster(&self, left: &Residual, open: impl Iterator<Item = CandidateSet>) -> Cluster {
        let (candidates, mut tables, mut rates) = (&self.candidates, BTreeMap::new(), Vec::new());
        let items = self.classes.iter().zip(open).map(|(class, open)| {
            // A single pod's work is a multiple of its table's. A group of pods gets a table of its own.
            let (works, amount) = match class.work[..] {
                [work] => (vec![work.per_unit()], work.millis as f64 / 1000.0),
                _ => (class.work.clone(), 1.0),
            };
            let table = *tables.entry(works).or_insert_with_key(|works| {
                let rate = |at| works.iter().map(|work| self.scaled_work(*work, at)).sum();
                rates.push((0..candidates.len()).map(rate).collect());
                rates.len() - 1
            });
            Item { shape: class.shape(), open, table, amount }
        });
        let items = items.collect();

        let offerings = candidates.new.iter().map(|new| Some(self.supply.offering(new)));
        let running = candidates.running.iter().map(|running| {
            let is_capped =
                self.is_movable(running) && running.offering.is_some_and(|o| o.cap.is_some());
            self.supply.offering_of(running).filter(|_| is_capped)
        });
        let offerings: Vec<_> = offerings.chain(running).collect();
        let (mut sharers, mut shared) = (vec![0u32; left.caps.len()], HashMap::new());
        offerings.iter().flatten().for_each(|offering| sharers[*offering] += 1);
        let mut residual = Residual { caps: Vec::new(), ..left.clone() };
        let kinds = offerings.iter().enumerate().map(|(at, offering)| {
            let is_new = at < candidates.new.len();
            let mut kind = if is_new { self.new_kind(at) } else { self.running_kind(at) };
            let cap = offering.map_or(1, |offering| left.caps[offering]);
            residual.caps.push(if is_new { cap } else { 1 });
            // A cap that several NodePools, commitments or running nodes share becomes a quota.
            if let Some(offering) =
                offering.filter(|at| sharers[*at] > 1 && cap != Residual::UNCAPPED)
            {
                let quota =
                    shared.entry(offering).or_insert_with(|| residual.add_quotas([cap.into()]));
                kind.draws.push((*quota, 1.0));
            }
            kind
        });
        let kinds = kinds.collect();
        let count =
            |of: &[Option<u32>]| of.iter().flatten().max().map_or(0, |last| *last as usize + 1);
        let domains = self.partitions.iter().map(|domains| count(domains)).collect();
        Cluster { items, kinds, rates, partitions: self.partitions.clone(), domains, residual }
    }

    fn is_movable(&self, running: &Running) -> bool {
        self.relaxations.lifted && running.node.movable
    }

    fn plain_kind(&self, candidate: usize, origin: Origin, price: f64) -> Kind {
        let (capacity, share) =
            (self.capacities.at(candidate).clone(), self.supply.share(candidate));
        let is_prepaid = origin != Origin::New;
        Kind {
            origin,
            capacity,
            price,
            draws: Vec::new(),
            share,
            cover: None,
            is_prepaid,
            is_dominated: false,
        }
    }

    fn new_kind(&self, at: usize) -> Kind {
        let (new, plain) =
            (&self.candidates.new[at], &self.candidates.new[self.candidates.uncommitted(at)]);
        let mut kind = Kind {
            draws: self.supply.draws(plain),
            ..self.plain_kind(at, Origin::New, plain.price)
        };
        let mut twins = self.candidates.new[at + 1..]
            .iter()
            .map_while(|twin| Some((twin.price, &self.supply.commitments[twin.commitment?])));
        kind.is_dominated = new.commitment.is_none()
            && twins.any(|(price, one)| one.is_divisible && one.left > 0.0 && price < new.price);
        if let Some(commitment) = new.commitment {
            self.commit(
                &mut kind,
                commitment,
                self.supply.commitment_draw(commitment, new),
                new.price,
            );
        }
        kind
    }

    /// A movable node has no residents yet, and its whole price.
    fn running_kind(&self, at: usize) -> Kind {
        let (candidates, policy) = (&self.candidates, &self.request.policy);
        let running = &candidates.running[at - candidates.new.len()];
        if !self.is_movable(running) {
            return self.plain_kind(at, Origin::Pinned, 0.0);
        }
        let mut kind =
            self.plain_kind(at, Origin::Movable(Vec::new()), running.price.unwrap_or(0.0));
        let name = running.node.labels.get(label::NODE_POOL);
        let mut pools = candidates.templates.iter().map(|template| template.pool).enumerate();
        if let Some((template, pool)) = pools.find(|(_, pool)| pool.map(|pool| &pool.name) == name)
        {
            kind.draws = self.supply.limit_draws(template, pool, &running.node.capacity);
        }
        let mut covering = commitments::covering(policy, candidates, running).into_iter();
        if let Some((at, draw, price)) =
            covering.find(|(at, ..)| self.supply.commitments[*at].left > 0.0)
        {
            self.commit(&mut kind, at, draw, price + policy.node_cost.0);
        }
        kind
    }

    /// Puts a kind under a commitment. What that would cost unused is paid anyway, and so is no part of the price.
    fn commit(&self, kind: &mut Kind, commitment: usize, draw: f64, amortised: f64) {
        let (committed, quota) =
            (&self.supply.commitments[commitment], self.supply.first_commitment + commitment);
        let sunk = draw * committed.unit_price;
        let price = (amortised - sunk).max(0.0) + THRIFT * sunk;
        if committed.is_divisible || kind.origin != Origin::New {
            kind.cover = Some(Cover { quota, draw, extra: (kind.price - price).max(0.0) });
        } else {
            kind.draws.push((quota, draw));
        }
        (kind.price, kind.is_prepaid) = (price, true);
    }
}
