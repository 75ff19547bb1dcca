//! What to give up when a draft leaves pods without a place, or sends them on-demand for want of assumed caps.

use super::draft::Draft;
use crate::TaintEffect;
use crate::model::{Concessions, Member, Model};

/// Rounds in which a workload is cut to the pods that were placed. After that it is halved, which must end.
const GENTLE_ROUNDS: usize = 24;

/// Raises the assumed cap if it alone kept pods off spot. True if it did.
pub(crate) fn relax_caps(model: &Model, draft: &Draft, concessions: &mut Concessions) -> bool {
    let ledger = &draft.ledger;
    let mut displaced: Vec<u64> = ledger.units.iter().map(|units| u64::from(*units)).collect();
    let mut on_spot = 0;
    for (purchase, candidate) in draft
        .purchases
        .iter()
        .filter_map(|purchase| Some((purchase, model.candidates.new.get(purchase.candidate)?)))
    {
        for &(class, units) in purchase.units.iter().filter(|_| candidate.commitment.is_none()) {
            *(if candidate.is_spot() { &mut on_spot } else { &mut displaced[class] }) +=
                u64::from(units) * u64::from(purchase.nodes);
        }
    }
    if displaced.iter().all(|units| *units == 0) {
        return false;
    }
    let sold_out = model.new_sites(|candidate| {
        let assumed = candidate.is_spot()
            && candidate.offering.cap.is_none()
            && ledger.caps[model.supply.offering(candidate)] == 0;
        // Giving up an on-demand node may free a limit, so only a limit that was never there rules a pool out.
        assumed
            && model
                .supply
                .draws(&model.candidates, candidate)
                .iter()
                .all(|&(quota, draw)| model.ledger.quotas[quota] >= draw)
    });
    let could_use = |class: usize| {
        let mut candidates = model.classes[class].traits.candidates.intersection(&sold_out);
        candidates.any(|candidate| {
            model
                .pod_draws(class, candidate)
                .all(|(quota, draw)| ledger.quotas[quota] >= f64::from(draw))
        })
    };
    let displaced: u64 = displaced
        .iter()
        .enumerate()
        .filter(|(class, units)| **units > 0 && could_use(*class))
        .map(|(_, units)| units)
        .sum();
    let factor = if on_spot > 0 { (on_spot + displaced).div_ceil(on_spot).max(2) } else { 2 };
    let raised = (u64::from(concessions.unknown_cap) * factor).clamp(1, crate::MAX_PODS) as u32;
    let relaxes = displaced > 0 && raised > concessions.unknown_cap;
    if relaxes {
        concessions.unknown_cap = raised;
    }
    relaxes
}

/// Gives up the next preference of each workload in `stranded`, or failing that of those whose preferences shun them.
pub(crate) fn give_up_preferences(
    model: &Model,
    stranded: &[usize],
    concessions: &mut Concessions,
) -> bool {
    let mut taints = model.candidates.templates.iter().flat_map(|template| template.taints());
    let soft_taints = taints.any(|taint| taint.effect == TaintEffect::PreferNoSchedule);
    let mut give_up = |member: &Member| {
        let next = member.next_to_give_up(soft_taints);
        next.inspect(|next| _ = concessions.given_up.insert(member.workload.id.clone(), *next))
            .is_some()
    };
    if stranded.iter().filter(|member| give_up(&model.members[**member])).count() > 0 {
        return true;
    }
    let in_the_way = |member: &&Member| {
        let shunned =
            member.anti_affinity().filter(|term| term.preferred).map(|term| &term.selector);
        let mut selectors = shunned.chain(
            member.spread().filter(|spread| spread.preferred).map(|spread| &spread.selector),
        );
        selectors.any(|selector| {
            stranded.iter().any(|other| model.members[*other].pod.is_selected_by(selector))
        })
    };
    model.members.iter().filter(in_the_way).filter(|member| give_up(member)).count() > 0
}

/// Cuts down each workload that lost a pod on which its spread or another's affinity rests. True if any did.
pub(crate) fn shed_pods(
    model: &Model,
    leftover: &[(usize, usize, u32)],
    round: usize,
    concessions: &mut Concessions,
) -> bool {
    let mut lost = std::collections::BTreeMap::<usize, (u32, bool)>::new();
    for &(class, member, pods) in leftover {
        let (sum, anchor) = lost.entry(member).or_default();
        (*sum, *anchor) = (*sum + pods, *anchor || model.classes[class].traits.anchor);
    }
    lost.retain(|_, (_, anchor)| *anchor);
    for (&member, (pods, _)) in &lost {
        let refused: u32 = model
            .refusals
            .iter()
            .filter(|refusal| refusal.member == member)
            .map(|refusal| refusal.pods)
            .sum();
        let member = model.members[member];
        let placed = member.count - pods - refused;
        concessions.fewer.insert(
            member.workload.id.clone(),
            if round < GENTLE_ROUNDS { placed } else { placed / 2 },
        );
    }
    !lost.is_empty()
}
