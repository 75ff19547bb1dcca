//! What is paid for already goes first: free room on running nodes, then commitments.

use std::cmp::Reverse;

use spotwright_solver::{CPU, MEMORY, Room};

use super::buyer::Buyer;
use super::draft::Draft;
use crate::model::{Model, Purchase, Stage};

/// A committed node's price is scaled by this while choosing, so that it beats any other yet is not wasted.
const SUNK: f64 = 1e-3;

pub(crate) fn head_start(buyer: &Buyer) -> Draft {
    let model = buyer.model;
    let mut draft = Draft { ledger: model.ledger.clone(), ..Draft::default() };
    fill_running_nodes(model, &mut draft);
    if model.candidates.new.iter().any(|candidate| candidate.commitment.is_some()) {
        use_commitments(buyer, &mut draft);
    }
    draft
}

fn fill_running_nodes(model: &Model, draft: &mut Draft) {
    let first = model.candidates.new.len();
    let mut nodes: Vec<(Room, Vec<(usize, u32)>)> = (first..model.candidates.len())
        .map(|candidate| (Room::clone(model.rooms.at(candidate)), Vec::new()))
        .collect();
    let mut order: Vec<usize> = (0..model.classes.len()).filter(|_| !nodes.is_empty()).collect();
    // Pods with nowhere else to go, and then those that would be dearest to house.
    order.sort_by_cached_key(|&class| {
        let traits = &model.classes[class].traits;
        let urgency = (
            traits.priority,
            traits.part,
            traits.anchor,
            traits.size.need(CPU),
            traits.size.need(MEMORY),
        );
        (traits.candidates.contains_any_in_range(..first), Reverse(urgency))
    });
    for class in order {
        let (traits, ledger) = (&model.classes[class].traits, &mut draft.ledger);
        for (candidate, (room, units)) in
            (first..).zip(&mut nodes).filter(|(candidate, _)| traits.candidates[*candidate])
        {
            let draws = model.pod_draws(class, candidate);
            let allowed =
                draws.clone().map(|(quota, draw)| (ledger.quotas[quota] / f64::from(draw)) as u32);
            let count = allowed.fold(room.most(&traits.size).min(ledger.units[class]), u32::min);
            if count > 0 {
                room.add(&traits.size, count);
                units.push((class, count));
                ledger.units[class] -= count;
                draws.for_each(|(quota, draw)| {
                    ledger.quotas[quota] -= f64::from(draw) * f64::from(count)
                });
            }
            if ledger.units[class] == 0 {
                break;
            }
        }
    }
    let used = (first..).zip(nodes).filter(|(_, (_, units))| !units.is_empty());
    draft.purchases.extend(used.map(|(candidate, (_, units))| Purchase {
        candidate,
        nodes: 1,
        units,
    }));
}

fn use_commitments(buyer: &Buyer, draft: &mut Draft) {
    let model = buyer.model;
    let classes: Vec<usize> =
        (0..model.classes.len()).filter(|class| draft.ledger.units[*class] > 0).collect();
    for chunk in super::buyer::chunks(model, &classes) {
        let wanted: Vec<_> = chunk
            .iter()
            .map(|&class| (class, model.classes[class].traits.candidates.clone()))
            .collect();
        let stage = Stage::new(model, &draft.ledger, &wanted, |candidate| {
            candidate.price * if candidate.commitment.is_some() { SUNK } else { 1.0 }
        });
        let mut mix =
            spotwright_solver::cheapest(&stage.problem, &stage.stock, buyer.effort, buyer.care).mix;
        mix.retain(|(pattern, _)| {
            model.candidates.new[stage.site_of(pattern.offer)].commitment.is_some()
        });
        draft.purchases.extend(stage.buy(model, &mix, &mut draft.ledger));
    }
}
