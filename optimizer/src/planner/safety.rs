//! The default safety rules give way before they send pods to on-demand nodes or leave them out.
//!
//! A rule is eased only where it is in the way, and only if a plan without it then does better.

use std::collections::BTreeSet;

use spotwright_solver::{CPU, Quality};

use super::relaxation::LATE_ATTEMPT;
use super::{Planner, Provisioner, Solution};
use crate::model::{Model, Relaxations};
use crate::{Error, Policy};

/// The pool shares that the default gives way to, in turn, before there is none.
const WIDER_SHARES: [f64; 2] = [0.5, 0.75];

/// Two short searches differ by chance, so a rule gives way only if that spares this share of all pods, or else
/// this share of those that fall short.
const LEAST_GAIN: [f64; 2] = [0.01, 0.1];

fn is_clearly_less(eased: (u64, u64), strict: (u64, u64), pods: u64) -> bool {
    let is_less = |eased: u64, strict: u64| {
        let margin = (LEAST_GAIN[0] * pods as f64).min(LEAST_GAIN[1] * strict as f64);
        (eased as f64) < strict as f64 - margin
    };
    is_less(eased.0, strict.0) || (eased.0 <= strict.0 && is_less(eased.1, strict.1))
}

/// By class, whether it has units left out or takes the most CPU of an on-demand node. The others there may only
/// be filling that node's gaps.
fn mainstays(model: &Model, solution: &Solution) -> Vec<bool> {
    let mut is_mainstay = Vec::from_iter(solution.left.units.iter().map(|units| *units > 0));
    let cpu = |&&(class, units): &&(usize, u32)| {
        let needs = model.classes[class].size.needs.iter().filter(|(of, _)| *of == CPU);
        needs.map(|(_, amount)| amount * u64::from(units)).sum::<u64>()
    };
    for bought in &solution.purchases {
        let is_on_demand =
            model.candidates.new.get(bought.candidate).is_some_and(|new| !new.is_spot());
        if let Some((class, _)) = bought.units.iter().max_by_key(cpu).filter(|_| is_on_demand) {
            is_mainstay[*class] = true;
        }
    }
    is_mainstay
}

/// The pods left out, and all that are off spot.
fn shortfall(model: &Model, solution: &Solution) -> (u64, u64) {
    let pods = |(class, units): (usize, u64)| units * u64::from(model.classes[class].pods);
    let left_out = solution.left.units.iter().map(|units| u64::from(*units));
    (
        left_out.enumerate().map(pods).sum(),
        solution.off_spot(model).into_iter().enumerate().map(pods).sum(),
    )
}

impl Relaxations {
    /// Replicas that must each run beside another pod may have nowhere to go but one node. Says whether it let any.
    pub(super) fn let_partners_gather(&mut self, model: &Model) -> bool {
        let is_kept_apart =
            |at: usize| model.sizes[at].rules.iter().any(|rule| rule.if_interruptible);
        let needs_partner = |at: usize| model.workloads[at].host_affinity().next().is_some();
        let has_no_spot = model
            .classes
            .iter()
            .filter(|class| !model.candidates.new_in(&class.candidates).any(|new| new.is_spot()));
        let stuck = has_no_spot.filter(|class| class.pods > 1).flat_map(|class| class.workloads());
        let stuck = stuck.chain(model.refusals.iter().map(|refusal| refusal.workload));
        let (before, is_default) =
            (self.together.len(), model.request.policy.spread_replicas.is_none());
        let freed = stuck.filter(|at| is_default && is_kept_apart(*at) && needs_partner(*at));
        self.together.extend(freed.map(|at| model.workloads[at].owner.into()));
        self.together.len() > before
    }
}

impl Planner<'_> {
    /// Says whether it eased any.
    pub(super) fn ease_safety_rules(
        self,
        relaxations: &mut Relaxations,
        model: &Model,
        solution: &Solution,
        quality: Quality,
    ) -> Result<bool, Error> {
        if relaxations.attempts >= LATE_ATTEMPT && self.effort.must_stop() {
            return Ok(false);
        }
        let (policy, left) = (&self.request.policy, &solution.left);
        let off_spot = solution.off_spot(model);
        let (mut is_share_in_way, mut kept_apart) = (false, Vec::new());
        for (at, class) in model.classes.iter().enumerate().filter(|(at, _)| off_spot[*at] > 0) {
            for candidate in class.candidates.ones() {
                let share = model.supply.share(candidate).map(|quota| left.quotas[quota]);
                // A pool with too little share left to fill a node is as good as closed.
                let wanted = model
                    .capacities
                    .at(candidate)
                    .most(&class.size)
                    .min(off_spot[at] as u32)
                    .max(1);
                is_share_in_way |=
                    share.is_some_and(|left| left < f64::from(wanted) * f64::from(class.pods));
            }
            if class.size.rules.iter().any(|rule| rule.if_interruptible) {
                kept_apart.push(at);
            }
        }

        let mut shares = vec![relaxations.pool_share];
        if is_share_in_way && policy.max_pool_share == Policy::DEFAULT_POOL_SHARE {
            let wider =
                WIDER_SHARES.map(Some).into_iter().filter(|share| *share > relaxations.pool_share);
            shares.extend(wider.chain([None]));
        }
        let mut sets = vec![relaxations.together.clone()];
        if !kept_apart.is_empty() && policy.spread_replicas.is_none() {
            let is_mainstay = mainstays(model, solution);
            let few = kept_apart.iter().copied().filter(|at| is_mainstay[*at]).collect();
            sets.extend([few, kept_apart].map(|classes| {
                let workloads = classes.iter().flat_map(|at| model.classes[*at].workloads());
                let owners = workloads.map(|at| model.workloads[at].owner.to_owned());
                &BTreeSet::from_iter(owners) | &relaxations.together
            }));
            sets.dedup();
        }
        let options =
            sets.iter().flat_map(|together| shares.iter().map(move |share| (*share, together)));
        let eased = |(pool_share, together): (_, &BTreeSet<_>)| Relaxations {
            pool_share,
            together: together.clone(),
            ..relaxations.clone()
        };
        let mut options = Vec::from_iter(options.skip(1).map(eased));
        let does_better = |eased: &Relaxations| {
            let other = &self.model(eased)?;
            let cheapest = Provisioner::new(other, self.effort, quality.min(Quality::Rough))
                .cheapest_solution();
            let (eased, strict) = (shortfall(other, &cheapest), shortfall(model, solution));
            Ok::<_, Error>(is_clearly_less(eased, strict, model.pod_count()))
        };
        // If the loosest does no better, none will.
        let Some(mut chosen) = options.pop() else { return Ok(false) };
        if !does_better(&chosen)? {
            return Ok(false);
        }
        for eased in options {
            if does_better(&eased)? {
                chosen = eased;
                break;
            }
        }
        *relaxations = chosen;
        Ok(true)
    }
}
