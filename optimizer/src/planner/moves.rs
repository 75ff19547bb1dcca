//! Chooses which running nodes to delete, together with the nodes to launch.
//!
//! The choice is made on the *lifted* request, in which the pods of movable nodes are workloads and each such
//! node is an offer that comes with its own pods. That model is loose enough to hold today's cluster, even where
//! the cluster breaks its own rules, so it gives the bound. The pods of the deleted nodes are then planned beside
//! the nodes that stay with every rule, starting from where the first search put them.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use spotwright_core::Catalog;
use spotwright_solver::cluster::{self, Cluster, Origin, Search};
use spotwright_solver::{Capacity, Goal, Mix, Pattern, Quality, Sums};

use super::proof::LinearBound;
use super::{Draft, Planner, Provisioner, Solution, Stint, assemble};
use crate::evictions::{after_deleting, evict};
use crate::model::{Model, Relaxations, THRIFT};
use crate::{Error, Move, Objective, Plan, Request, Unplaced, UsdPerHour};

/// Times that nodes whose pods found no place are kept after all, and the rest planned again.
const RETRIES: usize = 3;

/// Units of a class that are on a movable node today.
struct Resident {
    candidate: usize,
    class: usize,
    /// The kind of unit within the class.
    kind: usize,
    units: u32,
    /// False where the model would not allow them there.
    is_allowed: bool,
}

/// What the first search decided.
struct Choice {
    delete: Vec<String>,
    /// Where it put the pods that need a place.
    hint: Plan,
    bound: LinearBound,
    /// By movable node, the work of its pods.
    work: HashMap<String, f64>,
    pinned_cost: f64,
}

impl Planner<'_> {
    /// `None` if no node may be deleted.
    pub(super) fn plan_moves(self, relaxations: &Relaxations) -> Result<Option<Plan>, Error> {
        let Self { market, request, effort } = self;
        if !request.running_nodes.iter().any(|node| node.movable) {
            return Ok(None);
        }
        let (mut lifted, zones) = (request.clone(), request.zones(market));
        let catalog = Catalog::new(market).with_zones(&zones);
        lifted.running_nodes.iter_mut().for_each(|node| {
            node.movable &= catalog.price(&node.labels, &request.policy).is_some()
        });
        let moves = evict(&mut lifted, |node| node.movable);
        crate::validate::validate(market, &lifted)?;
        let mut loose = Relaxations { outer: true, lifted: true, ..relaxations.clone() };
        let (scales, misplaced) = {
            let model = Model::new(market, &lifted, &loose)?;
            (model.scales, misplaced_workloads(&model, &moves))
        };
        let relaxations = Relaxations { scales: Some(scales), ..relaxations.clone() };
        let mut today = self.first_draft(relaxations.clone(), Quality::Full)?;
        today.improve(effort, Stint::Brief);
        let mut best = (today.plan(effort), today.packing.whole_sums(&today.model).work);
        if effort.must_stop() {
            // Nothing is proven about deleting nodes, so all that they cost is in doubt.
            best.0.gap = 1.0;
            return Ok(Some(best.0));
        }

        loosen(&mut lifted, &mut loose, &misplaced);
        (loose.scales, loose.unknown_cap) = (Some(scales), today.model.relaxations.unknown_cap);
        let mut choice = self.choose(&lifted, &loose, &moves, &best.0)?;
        let eviction = |plan: &Plan| {
            plan.moves.iter().map(|pods| f64::from(pods.count)).sum::<f64>()
                * request.policy.move_cost.0
        };
        let paid = |plan: &Plan| plan.running_cost.0 + plan.totals.bill().0 + eviction(plan);
        // The first try is made even once time is up, or all that the search has found would be lost.
        for retry in 0..RETRIES {
            let (after, moves) = after_deleting(request, &choice.delete);
            let planner = Planner { request: &after, ..self };
            let drafted = (!choice.delete.is_empty()).then(|| {
                planner.draft(relaxations.clone(), Quality::Full, Some(&choice.hint), retry > 0)
            });
            let Some(mut draft) = drafted.transpose()?.flatten() else { break };
            let stranded = stranded(&draft, &best.0, &moves);
            if !stranded.is_empty() {
                choice.delete.retain(|name| !stranded.contains(name));
                continue;
            }
            draft.improve(effort, Stint::Last);
            let plan = Plan { delete: choice.delete.clone(), moves, ..draft.plan(effort) };
            if paid(&plan) < paid(&best.0) && plan.over_budget <= best.0.over_budget {
                best = (plan, draft.packing.whole_sums(&draft.model).work);
            }
            break;
        }
        let (mut plan, work) = best;
        let kept = choice.work.iter().filter(|(name, _)| plan.delete.binary_search(name).is_err());
        let work = work + kept.sorted_by_key(|(name, _)| *name).map(|(_, work)| work).sum::<f64>();
        plan.gap = choice.bound.gap(Sums { cost: paid(&plan) - choice.pinned_cost, work });
        plan.search.stopped = effort.was_stopped();
        Ok(Some(plan))
    }

    /// Searches the lifted request, starting from today's cluster with the nodes of `today`.
    fn choose(
        self,
        lifted: &Request,
        loose: &Relaxations,
        moves: &[Move],
        today: &Plan,
    ) -> Result<Choice, Error> {
        let (mut model, UsdPerHour(move_cost)) =
            (Model::new(self.market, lifted, loose)?, lifted.policy.move_cost);
        let residents = residents(&model, moves);
        let mut cluster = Provisioner::new(&model, self.effort, Quality::Full)
            .cluster(&Solution::empty(&model), 0);
        let kept = settle_residents(&mut cluster, &residents, move_cost);
        let evictions = move_cost * moves.iter().map(|pods| f64::from(pods.count)).sum::<f64>();

        // A plan may pay for speed only out of what it saves.
        let (pinned_cost, committed) =
            (model.supply.running_cost, (1.0 - THRIFT) * model.supply.committed());
        let budget =
            today.running_cost.0 + today.totals.bill().0 - pinned_cost - committed - evictions;
        let is_cost = lifted.policy.objective == Objective::Cost;
        let goal =
            Goal::new(if is_cost { Objective::Cost } else { Objective::WorkPerDollar }, None);
        let mut search = Search::new(cluster, goal, self.effort, Quality::Full);
        search.limit_cost(budget);
        search.round();
        search.offer(&kept);
        let (cluster, work_price) = (search.cluster(), search.work_price());
        let mut bound =
            LinearBound::new(&model, goal, cluster, work_price, search.bound() + evictions);
        let name = |candidate: usize| {
            &model.candidates.running[candidate - model.candidates.new.len()].node.name
        };
        let (mut work, mut allowed, mut exempt_work) =
            (HashMap::new(), cluster.residual.units.clone(), 0.0);
        for resident in &residents {
            let item = &cluster.items[resident.class];
            let (rates, amount) =
                (&cluster.rates[item.table], item.amount * f64::from(resident.units));
            *work.entry(name(resident.candidate).clone()).or_default() +=
                amount * rates[resident.candidate];
            if !resident.is_allowed {
                allowed[resident.class] -= resident.units;
                exempt_work += amount * rates.iter().copied().fold(0.0, f64::max);
            }
        }
        // Pods that may stay where the model does not allow them are free to the bound.
        if allowed != cluster.residual.units {
            let least = cluster::bound(cluster, &allowed, work_price, self.effort, Quality::Full);
            bound = LinearBound::new(
                &model,
                goal,
                cluster,
                work_price,
                least + evictions - work_price * exempt_work,
            );
        }
        let is_enough = |sum: Sums, _| {
            bound.gap(Sums { cost: sum.cost + committed + evictions, ..sum })
                <= Quality::Full.tolerance()
        };
        search.improve(self.effort, Stint::First.steps(), is_enough);

        let (mix, mut solution) = (search.mix(), Solution::empty(&model));
        let kept: BTreeSet<usize> = mix.iter().map(|(pattern, _)| pattern.offer).collect();
        let movable = model
            .candidates
            .running_nodes()
            .filter(|(at, node)| node.movable && !kept.contains(at));
        let delete = movable.map(|(_, node)| node.name.clone()).collect();
        for resident in residents.iter().filter(|resident| kept.contains(&resident.candidate)) {
            model.classes[resident.class].units[resident.kind].1 -= resident.units;
        }
        model.classes.iter_mut().for_each(|class| class.units.retain(|(_, count)| *count > 0));
        solution.add_whole(&model, &mix);
        Ok(Choice {
            delete,
            hint: assemble(&model, &solution.packing(&model)),
            bound,
            work,
            pinned_cost,
        })
    }
}

/// Finds each running pod a class of its workload: one that allows it where it is, or else any with units left.
fn residents(model: &Model, moves: &[Move]) -> Vec<Resident> {
    let mut units_of = vec![Vec::new(); model.workloads.len()];
    for (at, class) in model.classes.iter().enumerate().sorted_by_key(|(_, class)| !class.is_anchor)
    {
        for (kind, (pods, count)) in class.units.iter().enumerate() {
            units_of[pods[0].0].push((at, kind, *count));
        }
    }
    let (candidates, mut quotas, mut found) =
        (&model.candidates, model.residual.quotas.clone(), Vec::new());
    let mut rest = Vec::new();
    for on_node in moves.chunk_by(|a, b| a.from == b.from) {
        let at = candidates
            .running
            .binary_search_by_key(&&on_node[0].from, |running| &running.node.name);
        let Ok(candidate) = at.map(|at| candidates.new.len() + at) else { continue };
        let mut free = Capacity::clone(model.capacities.at(candidate));
        for pods in on_node {
            let Ok(workload) =
                model.workloads.binary_search_by_key(&&*pods.workload, |workload| workload.id)
            else {
                continue;
            };
            let mut wanted = pods.count;
            for (class, kind, left) in units_of[workload]
                .iter_mut()
                .filter(|(at, ..)| model.classes[*at].candidates[candidate])
            {
                let (size, own) = (&model.classes[*class].size, &model.classes[*class].quotas);
                let draws =
                    || own.iter().filter_map(|quota| quota.at(&model.partitions, candidate));
                let allowed = draws().map(|(quota, draw)| (quotas[quota] / f64::from(draw)) as u32);
                let units = allowed.fold(free.most(size).min(wanted).min(*left), u32::min);
                draws().for_each(|(quota, draw)| quotas[quota] -= f64::from(draw * units));
                free.add(size, units);
                (*left, wanted) = (*left - units, wanted - units);
                found.extend((units > 0).then_some(Resident {
                    candidate,
                    class: *class,
                    kind: *kind,
                    units,
                    is_allowed: true,
                }));
            }
            rest.push((candidate, workload, wanted));
        }
    }
    for (candidate, workload, mut wanted) in rest {
        for (class, kind, left) in &mut units_of[workload] {
            let units = wanted.min(*left);
            (*left, wanted) = (*left - units, wanted - units);
            found.extend((units > 0).then_some(Resident {
                candidate,
                class: *class,
                kind: *kind,
                units,
                is_allowed: false,
            }));
        }
    }
    found
}

/// The workloads with a pod that breaks one of their rules where it runs today, or that the model has no place for.
fn misplaced_workloads(model: &Model, moves: &[Move]) -> BTreeSet<String> {
    let misplaced = residents(model, moves).into_iter().filter(|resident| !resident.is_allowed);
    let misplaced =
        misplaced.map(|resident| model.classes[resident.class].units[resident.kind].0[0].0);
    let refused = model.refusals.iter().map(|refusal| refusal.workload);
    misplaced.chain(refused).map(|at| model.workloads[at].id.into()).collect()
}

/// Frees those workloads of the rules between pods, which bind only a pod that is being scheduled.
fn loosen(lifted: &mut Request, loose: &mut Relaxations, misplaced: &BTreeSet<String>) {
    for workload in lifted.workloads.iter_mut().filter(|workload| misplaced.contains(&workload.id))
    {
        loose.together.insert(workload.owner().into());
        let pod = &mut workload.pod;
        (pod.spread, pod.affinity, pod.anti_affinity, pod.hardware.max_spot_share) =
            Default::default();
    }
}

/// Gives the movable kinds their residents, and returns the mix that keeps them all.
///
/// A quota that today's cluster overdraws is raised to what it uses, since nothing forces it back under.
fn settle_residents(cluster: &mut Cluster, residents: &[Resident], move_cost: f64) -> Mix {
    let mut used = vec![0.0; cluster.residual.quotas.len()];
    for resident in residents {
        let kind = &mut cluster.kinds[resident.candidate];
        if let Origin::Movable(units) = &mut kind.origin {
            units.push((resident.class as u32, resident.units));
            kind.price -= move_cost * f64::from(resident.units);
            kind.share.inspect(|quota| used[*quota] += f64::from(resident.units));
        }
    }
    let movable = cluster
        .kinds
        .iter()
        .enumerate()
        .filter(|(_, kind)| matches!(kind.origin, Origin::Movable(_)));
    movable
        .clone()
        .flat_map(|(_, kind)| &kind.draws)
        .for_each(|(quota, draw)| used[*quota] += draw);
    let kept = movable.map(|(offer, _)| (Pattern { offer, units: Vec::new() }, 1)).collect();
    let quotas = cluster.residual.quotas.iter_mut().zip(used);
    quotas.filter(|(_, used)| *used > 0.0).for_each(|(left, used)| *left = left.max(used));
    kept
}

/// The deleted nodes to keep after all, since the draft leaves out more of their workloads' pods than `today` does.
fn stranded(draft: &Draft, today: &Plan, moves: &[Move]) -> BTreeSet<String> {
    let was_unplaced = |pods: &Unplaced| {
        today.unplaced.iter().any(|old| old.workload == pods.workload && old.count >= pods.count)
    };
    let unplaced = super::assembly::unplaced(&draft.model, &draft.packing);
    let worse: BTreeSet<_> =
        unplaced.iter().filter(|pods| !was_unplaced(pods)).map(|pods| &pods.workload).collect();
    let own: BTreeSet<_> = moves
        .iter()
        .filter(|pods| worse.contains(&pods.workload))
        .map(|pods| pods.from.clone())
        .collect();
    // Where new pods lost their room to moved ones, no deletion is safe.
    if own.is_empty() && !worse.is_empty() {
        moves.iter().map(|pods| pods.from.clone()).collect()
    } else {
        own
    }
}
