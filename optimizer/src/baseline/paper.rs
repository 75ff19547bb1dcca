//! The KubePACS method (Kim et al., arXiv 2604.24027) for one pod shape.
//!
//! At a weight α it minimises Σ nodes × ((1 − α) × price / least price − α × performance / least performance),
//! where a node's performance is its score times its pod slots, subject to caps and enough slots. Golden section
//! picks the α whose pool has the highest mean score per slot over its cost.

use spotwright_solver::{Item, Mix, Pattern, nodes_for};

use crate::model::{Model, Stage};

struct Candidate {
    offer: usize,
    slots: u32,
    cap: u32,
    price: f64,
    score: f64,
}

/// The stage must have one shape. Its pods fill the fastest nodes first, and some nodes may stay empty.
pub(super) fn choose(model: &Model, stage: &Stage) -> Mix {
    let Some(&pods) = stage.stock.units.first() else { return Mix::new() };
    let candidate = |offer: usize| {
        let (candidate, fit) =
            (&model.candidates.new[stage.site_of(offer)], stage.problem.machine_of(offer).fit(0)?);
        let score = fit.work / model.discount(candidate);
        Some(Candidate {
            offer,
            slots: fit.most,
            cap: stage.stock.supply(&stage.problem, offer).min(crate::MAX_PODS as u32),
            price: candidate.price,
            score,
        })
    };
    let mut candidates: Vec<Candidate> = (0..stage.problem.offers.len())
        .filter_map(candidate)
        .filter(|candidate| candidate.cap > 0)
        .collect();
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));

    let mut best: Option<(f64, Vec<u32>)> = None;
    spotwright_solver::golden_section(spotwright_solver::WEIGHT_TOLERANCE, |alpha| {
        let nodes = pool(&candidates, pods, alpha);
        let sum = |of: fn(&Candidate) -> f64| {
            candidates
                .iter()
                .zip(&nodes)
                .map(|(candidate, nodes)| of(candidate) * f64::from(*nodes))
                .sum::<f64>()
        };
        let efficiency =
            sum(|c| c.score * f64::from(c.slots)) / sum(|c| f64::from(c.slots)) / sum(|c| c.price);
        if best.as_ref().is_none_or(|(best, _)| efficiency > *best) {
            best = Some((efficiency, nodes));
        }
        Some(efficiency)
    });

    let (mut stock, mut mix) = (stage.stock.clone(), Mix::new());
    for (candidate, mut nodes) in
        candidates.iter().zip(best.map(|(_, nodes)| nodes).unwrap_or_default())
    {
        let pods = stock.units[0].min(nodes.saturating_mul(candidate.slots));
        for (pattern, wanted) in nodes_for(candidate.offer, 0, candidate.slots, pods) {
            nodes -= wanted;
            stock.buy(&stage.problem, pattern, wanted, &mut mix);
        }
        let idle = (
            Pattern { offer: candidate.offer, units: Vec::new() },
            nodes.min(stock.supply(&stage.problem, candidate.offer)),
        );
        stock.take(&stage.problem, &idle.0, idle.1);
        mix.extend((idle.1 > 0).then_some(idle));
    }
    mix
}

/// Nodes by candidate. Those with a negative coefficient are bought to their cap; the rest is a covering knapsack.
fn pool(candidates: &[Candidate], pods: u32, alpha: f64) -> Vec<u32> {
    let performance = |candidate: &Candidate| candidate.score * f64::from(candidate.slots);
    let least_price =
        candidates.iter().map(|candidate| candidate.price).fold(f64::INFINITY, f64::min);
    let least_performance = candidates.iter().map(performance).fold(f64::INFINITY, f64::min);
    let coefficient = |candidate: &Candidate| {
        (1.0 - alpha) * candidate.price / least_price
            - alpha * performance(candidate) / least_performance
    };

    let mut nodes: Vec<u32> = candidates
        .iter()
        .map(|candidate| if coefficient(candidate) < 0.0 { candidate.cap } else { 0 })
        .collect();
    let missing = candidates.iter().zip(&nodes).fold(pods, |missing, (candidate, nodes)| {
        missing.saturating_sub(nodes.saturating_mul(candidate.slots))
    });
    let rest: Vec<usize> =
        (0..candidates.len()).filter(|at| nodes[*at] == 0 && missing > 0).collect();
    let item = |&at: &usize| Item {
        slots: candidates[at].slots.min(missing),
        cap: candidates[at].cap,
        fixed: coefficient(&candidates[at]),
        per_pod: 0.0,
    };
    let items: Vec<Item> = rest.iter().map(item).collect();
    for (at, pods) in spotwright_solver::cover(&items, missing, 1e-12).pods {
        nodes[rest[at]] = pods.div_ceil(items[at].slots.into()) as u32;
    }
    nodes
}
