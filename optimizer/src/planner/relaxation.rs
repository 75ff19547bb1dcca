//! What to give up when a solution leaves pods without a place, or sends them on-demand for want of assumed caps.
//!
//! Each step says whether it relaxed anything.

use std::collections::BTreeMap;

use itertools::Itertools;
use spotwright_core::fit::{TopologyKind, TopologyRule};

use super::Solution;
use super::packing::Leftover;
use super::provisioner::suits_patterns;
use crate::model::{Candidate, Model, PendingWorkload, Purchase, Relaxations};
use crate::{MAX_PODS, TaintEffect};

/// A short search of a large cluster may leave these shares of its units and of its cost on on-demand nodes for no reason.
const STRAY_UNITS: f64 = 0.02;
const STRAY_COST: f64 = 0.05;
/// Attempts in which a workload is cut to the pods that were placed. After that it is halved, which must end.
const GENTLE_ATTEMPTS: usize = 24;
/// An attempt that ends after time is up counts as this many, so that few more follow.
pub(super) const LATE_ATTEMPT: usize = 8;

impl Solution {
    /// By class, the units that are left out, or that are on an on-demand node which no commitment covers and
    /// whose pods could all be on spot.
    pub(super) fn off_spot(&self, model: &Model) -> Vec<u64> {
        let Model { candidates, classes, supply, residual, .. } = model;
        let spot = candidates.select_new(Candidate::is_spot);
        let could_be_spot = |bought: &&Purchase| {
            bought.units.iter().all(|(class, _)| !classes[*class].candidates.is_disjoint(&spot))
        };
        let mut unused = Vec::from_iter(supply.commitments.iter().map(|committed| committed.left));
        let (mut off_spot, mut cost) = (vec![0; classes.len()], 0.0);
        // Nodes that must be on-demand take the commitments first.
        for bought in self.purchases.iter().sorted_by_key(could_be_spot) {
            let Some(new) = candidates.new.get(bought.candidate).filter(|new| !new.is_spot())
            else {
                continue;
            };
            let mut nodes = bought.nodes;
            if let Some(at) = new.commitment {
                let draw = supply.commitment_draw(at, new);
                nodes -= nodes.min((unused[at] / draw).round() as u32);
                unused[at] -= draw * f64::from(bought.nodes);
            }
            if could_be_spot(&bought) {
                cost += new.price * f64::from(nodes);
                for &(class, each) in &bought.units {
                    off_spot[class] += u64::from(each) * u64::from(nodes);
                }
            }
        }
        if !suits_patterns(model, &Vec::from_iter(0..classes.len()))
            && (off_spot.iter().sum::<u64>() as f64) < STRAY_UNITS * residual.total_units() as f64
            && cost < STRAY_COST * self.cost(model)
        {
            off_spot.fill(0);
        }
        off_spot
            .iter()
            .zip(&self.left.units)
            .map(|(bought, left)| bought + u64::from(*left))
            .collect()
    }
}

impl Relaxations {
    /// If the assumed cap alone kept pods off spot, multiplies it by enough to take them, and at least by 2.
    pub(super) fn raise_assumed_cap(
        &mut self,
        model: &Model,
        solution @ Solution { left, purchases, .. }: &Solution,
    ) -> bool {
        let off_spot = solution.off_spot(model);
        if off_spot.iter().all(|units| *units == 0) {
            return false;
        }
        let is_spot = |bought: &&Purchase| {
            model.candidates.new.get(bought.candidate).is_some_and(Candidate::is_spot)
        };
        let units = |bought: &Purchase| {
            bought
                .units
                .iter()
                .map(|(_, each)| u64::from(*each) * u64::from(bought.nodes))
                .sum::<u64>()
        };
        let on_spot: u64 = purchases.iter().filter(is_spot).map(units).sum();
        // Giving up an on-demand node may free a limit, so only a limit that was never there rules a pool out.
        let sold_out = model.candidates.select_new(|new| {
            new.has_assumed_cap()
                && left.caps[model.supply.offering(new)] == 0
                && model.residual.allows(&model.supply.draws(new))
        });
        let could_use = |class: &usize| {
            let has_quota = |at| {
                model.pod_draws(*class, at).all(|(quota, n)| left.quotas[quota] >= f64::from(n))
            };
            off_spot[*class] > 0
                && model.classes[*class].candidates.intersection(&sold_out).any(has_quota)
        };
        let displaced: u64 =
            (0..off_spot.len()).filter(could_use).map(|class| off_spot[class]).sum();
        let factor = if on_spot > 0 { (on_spot + displaced).div_ceil(on_spot).max(2) } else { 2 };
        let raised = (u64::from(self.unknown_cap) * factor).clamp(1, MAX_PODS) as u32;
        (displaced > 0 && raised > self.unknown_cap).then(|| self.unknown_cap = raised).is_some()
    }

    /// Gives up the next preference of each `stranded` workload, or failing that of those whose preferences shun them.
    pub(super) fn give_up_preferences(
        &mut self,
        model: &Model,
        stranded: impl Iterator<Item = usize>,
    ) -> bool {
        let soft_taints =
            model.candidates.taints().any(|taint| taint.effect == TaintEffect::PreferNoSchedule);
        let mut give_up = |workloads: &[&PendingWorkload]| {
            let next = workloads
                .iter()
                .filter_map(|workload| Some((workload.id, workload.next_to_give_up(soft_taints)?)));
            next.map(|(id, next)| self.given_up.insert(id.into(), next)).count() > 0
        };
        let stranded = Vec::from_iter(stranded.map(|at| &model.workloads[at]));
        let shuns = |rule: TopologyRule| {
            rule.preferred
                && rule.kind != TopologyKind::Affinity
                && stranded.iter().any(|workload| rule.counts(workload.pod))
        };
        give_up(&stranded)
            || give_up(&Vec::from_iter(
                model.workloads.iter().filter(|workload| workload.rules().any(shuns)),
            ))
    }

    /// Cuts down each workload that lost a pod on which its spread or another's affinity rests.
    pub(super) fn shed_pods(&mut self, model: &Model, leftover: &[Leftover]) -> bool {
        let anchors = leftover.iter().filter(|left| model.classes[left.class].is_anchor);
        let mut placed = BTreeMap::from_iter(
            anchors.map(|left| (left.workload, model.workloads[left.workload].count)),
        );
        let refused = model.refusals.iter().map(|refusal| (refusal.workload, refusal.pods));
        for (workload, pods) in
            refused.chain(leftover.iter().map(|left| (left.workload, left.pods)))
        {
            placed.entry(workload).and_modify(|placed| *placed -= pods);
        }
        let divisor = if self.attempts < GENTLE_ATTEMPTS { 1 } else { 2 };
        self.fewer.extend(
            placed.iter().map(|(at, pods)| (model.workloads[*at].id.into(), pods / divisor)),
        );
        !placed.is_empty()
    }
}
