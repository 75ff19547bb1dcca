//! The default safety rules give way before they send pods to on-demand nodes or leave them out.
//!
//! A rule is eased only where it is in the way, and only if a plan without it then does better.

use std::collections::BTreeSet;

use spotwright_solver::Quality;

use super::{Planner, Provisioner, Solution};
use crate::model::{Model, Relaxations};
use crate::{Error, Policy};

/// The pool shares that the default gives way to, in turn, before there is none.
const WIDER_SHARES: [f64; 2] = [0.5, 0.75];

/// Two short searches differ by chance, so a rule gives way only if that spares this share of the pods that fall short.
const LEAST_GAIN: f64 = 0.1;

fn is_clearly_less(eased: (u64, u64), strict: (u64, u64)) -> bool {
    let is_less = |eased: u64, strict: u64| (eased as f64) < (1.0 - LEAST_GAIN) * strict as f64;
    is_less(eased.0, strict.0) || (eased.0 <= strict.0 && is_less(eased.1, strict.1))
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
        let (policy, left) = (&self.request.policy, &solution.left);
        let off_spot = solution.off_spot(model);
        let (mut is_share_in_way, mut gathered) = (false, BTreeSet::new());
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
                gathered.extend(
                    class.workloads().map(|workload| model.workloads[workload].owner.to_owned()),
                );
            }
        }

        let mut shares = vec![relaxations.pool_share];
        if is_share_in_way && policy.max_pool_share == Policy::DEFAULT_POOL_SHARE {
            let wider =
                WIDER_SHARES.map(Some).into_iter().filter(|share| *share > relaxations.pool_share);
            shares.extend(wider.chain([None]));
        }
        let mut sets = vec![relaxations.together.clone()];
        if !gathered.is_empty() && policy.spread_replicas.is_none() {
            sets.push(&gathered | &relaxations.together);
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
            Ok::<_, Error>(is_clearly_less(shortfall(other, &cheapest), shortfall(model, solution)))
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
