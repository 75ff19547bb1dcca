//! Starts from an earlier plan: its nodes stay, and only what the request adds or drops is planned.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use spotwright_solver::cluster::Search;
use spotwright_solver::{Effort, Goal, Mix, Pattern, Quality};

use super::packing::Packing;
use super::{Draft, Planner, Provisioner, Solution, Stint};
use crate::model::{Model, Pods};
use crate::{MAX_PODS, Placed, Plan};

/// The most that a changed request's plan may lose by keeping to the earlier one, however wide that one's gap was.
const MOST_LOSS: f64 = 0.03;
/// Gaps that differ by less are equal but for rounding.
const ROUNDING: f64 = 1e-6;

/// An earlier plan's nodes in the model's terms.
#[derive(Default)]
pub(super) struct Seating {
    /// The nodes whose pods are all still wanted, and may still run there.
    intact: Mix,
    loose: Mix,
    /// Every node with its pods by workload, or `None` if an offering or a workload is gone.
    verbatim: Option<BTreeMap<(usize, Pods), u32>>,
}

impl Seating {
    pub fn all(self) -> Mix {
        [self.intact, self.loose].concat()
    }
}

/// `(candidate, nodes, pods on each)` for each of the plan's node groups and running nodes.
fn nodes_of<'p>(model: &Model, plan: &'p Plan) -> Vec<(Option<usize>, u32, &'p [Placed])> {
    let (candidates, commitments) = (&model.candidates, &model.request.policy.commitments);
    let mut by_offering = HashMap::<_, Vec<usize>>::new();
    for (at, new) in candidates.new.iter().enumerate() {
        let key = (
            &new.instance_type.name,
            &new.offering.zone,
            new.offering.capacity_type,
            new.pool.map(|pool| &pool.name),
        );
        by_offering.entry(key).or_default().push(at);
    }
    let sets = model
        .classes
        .iter()
        .flat_map(|class| class.workloads().map(|at| (model.workloads[at].id, &class.candidates)));
    let open = sets.into_group_map();
    let new = plan.nodes.iter().map(|group| {
        let found = by_offering.get(&(
            &group.instance_type,
            &group.zone,
            group.capacity_type,
            group.node_pool.as_ref(),
        ));
        // Of several templates, the one that most of its pods may use.
        let rank = |at: &&usize| {
            let takes = |pods: &&Placed| {
                open.get(&*pods.workload).is_some_and(|sets| sets.iter().any(|set| set[**at]))
            };
            let commitment = candidates.new[**at].commitment.map(|at| &commitments[at].name);
            (
                group.pods.iter().filter(takes).count(),
                commitment == group.commitment.as_ref(),
                commitment.is_none(),
            )
        };
        (
            found.and_then(|all| all.iter().rev().max_by_key(rank)).copied(),
            group.count,
            &group.pods[..],
        )
    });
    let running = plan.on_running_nodes.iter().map(|placement| {
        let at =
            candidates.running.binary_search_by_key(&&placement.node, |running| &running.node.name);
        (at.ok().map(|at| candidates.new.len() + at), 1, &placement.pods[..])
    });
    new.chain(running).collect()
}

pub(super) fn seat(model: &Model, plan: &Plan) -> Seating {
    // By workload, `(class, kind of unit)`. Those that a spread needs in some domain come first.
    let mut units_of = vec![Vec::new(); model.workloads.len()];
    for (at, class) in model.classes.iter().enumerate() {
        for (kind, (pods, _)) in class.units.iter().enumerate() {
            units_of[pods[0].0].push((at, kind));
        }
    }
    units_of.iter_mut().for_each(|units| {
        units.sort_by_key(|(at, _)| {
            (!model.classes[*at].is_anchor, u32::MAX - model.classes[*at].pods)
        })
    });
    let mut left: Vec<Vec<u32>> = model
        .classes
        .iter()
        .map(|class| class.units.iter().map(|(_, count)| *count).collect())
        .collect();
    let mut seating = Seating { verbatim: Some(BTreeMap::new()), ..Seating::default() };
    for (candidate, mut nodes, placed) in nodes_of(model, plan) {
        let index = |placed: &Placed| {
            model.workloads.binary_search_by_key(&&*placed.workload, |workload| workload.id).ok()
        };
        let known: BTreeMap<_, _> =
            placed.iter().filter_map(|pods| Some((index(pods)?, pods.count))).collect();
        let is_known =
            candidate.is_some() && known.len() == placed.len() && u64::from(nodes) <= MAX_PODS;
        seating.verbatim.take_if(|_| !is_known);
        let Some(candidate) = candidate else { continue };
        if let Some(verbatim) = &mut seating.verbatim {
            let count = verbatim.entry((candidate, Vec::from_iter(known.clone()))).or_default();
            *count = count.saturating_add(nodes);
        }
        while nodes > 0 {
            let (mut pods, mut taken) = (known.clone(), Vec::new());
            let options = known.keys().flat_map(|workload| &units_of[*workload]);
            for &(class, kind) in
                options.filter(|(class, _)| model.classes[*class].candidates[candidate])
            {
                let unit = &model.classes[class].units[kind].0;
                let present =
                    unit.iter().map(|(workload, each)| pods.get(workload).map_or(0, |n| n / each));
                let count = present.fold(left[class][kind], u32::min);
                unit.iter().for_each(|(workload, each)| {
                    _ = pods.entry(*workload).and_modify(|n| *n -= each * count)
                });
                taken.extend((count > 0).then_some((class, kind, count)));
            }
            let Some(alike) = taken
                .iter()
                .map(|&(class, kind, count)| nodes.min(left[class][kind] / count))
                .min()
            else {
                break;
            };
            let mut units = BTreeMap::<u32, u32>::new();
            for (class, kind, count) in taken {
                left[class][kind] -= count * alike;
                *units.entry(class as u32).or_default() += count;
            }
            let is_intact = is_known && pods.values().all(|count| *count == 0);
            let mix = if is_intact { &mut seating.intact } else { &mut seating.loose };
            mix.push((Pattern { offer: candidate, units: Vec::from_iter(units) }, alike));
            nodes -= alike;
        }
    }
    seating
}

/// A packing that keeps to an earlier plan.
pub(super) struct Resumed {
    packing: Packing,
    /// How much wider its gap may be than a fresh plan's.
    allowance: f64,
}

impl Planner<'_> {
    /// `None` if the earlier plan was for another objective, or says nothing of its pods.
    pub(super) fn resume(
        self,
        draft @ Draft { model, .. }: &Draft,
        earlier: &Plan,
    ) -> Option<Resumed> {
        let seating = seat(model, earlier);
        if earlier.objective != self.request.policy.objective
            || (seating.intact.is_empty() && seating.loose.is_empty())
        {
            return None;
        }
        let mut solution = Solution::empty(model);
        let cluster =
            Provisioner::new(model, self.effort, Quality::Rough).cluster_like(&draft.packing);
        let mut search =
            Search::new(cluster, Goal { budget: None, ..draft.goal }, self.effort, Quality::Greedy);
        search.resume(&seating.intact, &seating.loose);

        // The checker knows nothing of preferences, so only the search can tell that those are still met.
        let keeps_preferences = !model.workloads.iter().any(|one| one.pod.has_preferences())
            || (seating.loose.is_empty() && tally(&search.mix()) == tally(&seating.intact));
        let verbatim =
            seating.verbatim.filter(|all| keeps_preferences && places_the_same(draft, all));
        let verbatim =
            verbatim.map(|counts| Packing::new(model, counts, draft.packing.leftover.clone()));
        let is_valid = |packing: &Packing| {
            !skips_a_heavier_pool(draft, packing)
                && crate::check(self.market, self.request, &super::assemble(model, packing)).is_ok()
        };
        if let Some(packing) = verbatim.filter(is_valid) {
            return Some(Resumed { packing, allowance: earlier.gap });
        }
        search.polish(self.effort.allow(Stint::Brief.steps()), |_, _| false);
        solution.add_whole(model, &search.mix());
        Some(Resumed { packing: solution.packing(model), allowance: earlier.gap.min(MOST_LOSS) })
    }
}

/// The nodes of each pattern.
fn tally(mix: &Mix) -> HashMap<&Pattern, u64> {
    let used = mix.iter().filter(|(pattern, _)| !pattern.units.is_empty());
    used.map(|(pattern, nodes)| (pattern, u64::from(*nodes))).into_grouping_map().sum()
}

/// Whether the draft buys at a NodePool weight that `packing` passes over for a lighter one.
fn skips_a_heavier_pool(Draft { model, packing: fresh, .. }: &Draft, packing: &Packing) -> bool {
    let [fresh, own] = [fresh, packing].map(|packing| {
        let pools = packing.bought(model).map(|(_, candidate)| candidate.pool);
        BTreeSet::from_iter(pools.map(|pool| pool.map_or(0, |pool| pool.weight)))
    });
    fresh.difference(&own).any(|weight| own.first().is_some_and(|lightest| lightest < weight))
}

/// Whether `counts` has as many pods of each workload as the draft places.
fn places_the_same(
    Draft { model, packing, .. }: &Draft,
    counts: &BTreeMap<(usize, Pods), u32>,
) -> bool {
    let mut surplus = vec![0i128; model.workloads.len()];
    let drafted =
        packing.new.iter().chain(&packing.running).map(|set| (&set.pods, -i128::from(set.nodes)));
    for (pods, nodes) in
        counts.iter().map(|((_, pods), nodes)| (pods, i128::from(*nodes))).chain(drafted)
    {
        pods.iter().for_each(|&(workload, each)| surplus[workload] += nodes * i128::from(each));
    }
    surplus.iter().all(|pods| *pods == 0)
}

impl Resumed {
    /// As a plan, unless the fresh draft is better by more than the allowance.
    pub fn unless_outdone(
        self,
        draft @ Draft { model, proof, .. }: &Draft,
        effort: &Effort,
    ) -> Option<Plan> {
        let [own, fresh] = [&self.packing, &draft.packing];
        let loss = proof.gap(model, own) - proof.gap(model, fresh);
        (loss <= self.allowance + ROUNDING && draft.allows(own))
            .then(|| draft.plan_of(model, own, proof, effort))
    }
}
