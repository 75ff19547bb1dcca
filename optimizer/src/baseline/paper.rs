//! The KubePACS method (Kim et al., arXiv 2604.24027) for one pod shape.
//!
//! At a weight α it minimises Σ nodes × ((1 − α) × price / least price − α × performance / least performance),
//! where a node's performance is its score times its pod slots, subject to caps and enough slots. Golden section
//! picks the α whose pool has the highest mean score per slot over its cost.

use itertools::Itertools;
use spotwright_solver::{Item, Mix, Pattern, WEIGHT_TOLERANCE, cover, golden_section, nodes_for};

use crate::MAX_PODS;
use crate::model::{Model, Subproblem};

struct Pool {
    offer: usize,
    slots: u32,
    cap: u32,
    price: f64,
    score: f64,
}

impl Pool {
    fn performance(&self) -> f64 {
        self.score * f64::from(self.slots)
    }
}

/// The subproblem must have one shape. Its pods fill the fastest nodes first, and some nodes may stay empty.
pub(super) fn choose(
    model: &Model,
    sub @ Subproblem { problem, residual, .. }: &Subproblem,
) -> Mix {
    let Some(&pods) = residual.units.first() else { return Mix::new() };
    let pools = (0..problem.offers.len()).filter_map(|offer| {
        let (candidate, fit) =
            (&model.candidates.new[sub.candidate_of(offer)], problem.machine_of(offer).fit(0)?);
        let cap = residual.supply(problem, offer).min(MAX_PODS as u32);
        let work = model.classes[sub.class_of(0)].work.iter();
        let score = work.map(|work| model.scoring.on(*work, candidate).value).sum();
        (cap > 0).then_some(Pool { offer, slots: fit.most, cap, price: candidate.price, score })
    });
    let pools = pools.sorted_by(|a, b| b.score.total_cmp(&a.score)).collect_vec();

    let mut best: Option<(f64, Vec<u32>)> = None;
    golden_section(WEIGHT_TOLERANCE, |alpha| {
        let nodes = solve(&pools, pods, alpha);
        let sum = |of: fn(&Pool) -> f64| -> f64 {
            pools.iter().zip(&nodes).map(|(pool, nodes)| of(pool) * f64::from(*nodes)).sum()
        };
        let efficiency =
            sum(Pool::performance) / sum(|pool| pool.slots.into()) / sum(|pool| pool.price);
        if best.as_ref().is_none_or(|(best, _)| efficiency > *best) {
            best = Some((efficiency, nodes));
        }
        Some(efficiency)
    });

    let (mut left, mut mix) = (residual.clone(), Mix::new());
    for (&Pool { offer, slots, .. }, mut nodes) in pools.iter().zip(best.unwrap_or_default().1) {
        for (pattern, wanted) in
            nodes_for(offer, 0, slots, left.units[0].min(nodes.saturating_mul(slots)))
        {
            nodes -= wanted;
            left.buy(problem, pattern, wanted, &mut mix);
        }
        let (empty, idle) =
            (Pattern { offer, units: Vec::new() }, nodes.min(left.supply(problem, offer)));
        left.take(problem, &empty, idle);
        mix.extend((idle > 0).then_some((empty, idle)));
    }
    mix
}

/// Nodes by pool. Those with a negative coefficient are bought to their cap; the rest is a covering knapsack.
fn solve(pools: &[Pool], pods: u32, alpha: f64) -> Vec<u32> {
    let least = |of: fn(&Pool) -> f64| pools.iter().map(of).fold(f64::INFINITY, f64::min);
    let (price, performance) = (least(|pool| pool.price), least(Pool::performance));
    let coefficient =
        |pool: &Pool| (1.0 - alpha) * pool.price / price - alpha * pool.performance() / performance;

    let mut nodes =
        pools.iter().map(|pool| if coefficient(pool) < 0.0 { pool.cap } else { 0 }).collect_vec();
    let slots = pools.iter().zip(&nodes).map(|(pool, nodes)| nodes.saturating_mul(pool.slots));
    let missing = slots.fold(pods, u32::saturating_sub);
    let rest = nodes.iter().positions(|nodes| *nodes == 0 && missing > 0).collect_vec();
    let item = |pool: &Pool| Item {
        slots: pool.slots.min(missing),
        cap: pool.cap,
        fixed: coefficient(pool),
        per_pod: 0.0,
    };
    let items = rest.iter().map(|at| item(&pools[*at])).collect_vec();
    for (at, pods) in cover(&items, missing, 1e-12).pods {
        nodes[rest[at]] = pods.div_ceil(items[at].slots.into()) as u32;
    }
    nodes
}
