//! A model of Karpenter's choice, which tells when the cost depends on Karpenter's random draws too much to be compared with.

use itertools::Itertools;
use spotwright_solver::{Effort, Quality, first_fit};

use crate::model::{Candidate, Relaxations};
use crate::planner::{Binding, Planner, Provisioner, Runs, assemble, empty_nodes};
use crate::{
    CapacityType, Comparison, Error, Market, NodeGroup, Plan, Request, Strategy, UsdPerHour,
};

/// How many pods arrive at once as load grows: about a step of one autoscaler, and a large rollout.
const BATCHES: [usize; 2] = [10, 100];

pub(super) fn run(planner: Planner, relaxations: &Relaxations) -> Result<Comparison, Error> {
    let (request, relaxations) = &as_karpenter_sees(planner, relaxations);
    let planner = Planner { request, ..planner };
    let Runs { model, mut found, complete } =
        planner.pod_by_pod(relaxations, Binding::KubeScheduler)?;
    let costs =
        found.first().zip(found.last()).map(|((a, _), (b, _))| [a.totals.cost, b.totals.cost]);
    let cost_range = costs.filter(|_| complete && is_billed_as_priced(request));
    let mut plan = match found.len() {
        0 => rough_guess(planner, relaxations)?,
        runs => found.swap_remove(runs / 2).0,
    };

    plan.warnings.push("a model of Karpenter's choice, not a run of Karpenter; like Karpenter it reads no spotwright.io/ limit and keeps no safety rule, and it always gets the cheapest offering that has capacity".into());
    if request.node_pools.is_empty()
        && plan.nodes.iter().any(|group| group.capacity_type == CapacityType::OnDemand)
        && model.candidates.new.iter().any(Candidate::is_spot)
    {
        plan.warnings.push("first fit grows a node for as long as any type holds it, even one sold only on-demand; most NodePools limit sizes, so give yours with --nodepool".into());
    }
    Ok(Comparison { strategy: Strategy::KarpenterModel, plan, within_caps: true, cost_range })
}

/// The least that the model pays in any run, whether the pods arrive together or a few at a time.
pub(crate) fn least_cost(
    planner: Planner,
    relaxations: &Relaxations,
) -> Result<Option<UsdPerHour>, Error> {
    let (request, relaxations) = &as_karpenter_sees(planner, relaxations);
    let runs = Planner { request, ..planner }.pod_by_pod(relaxations, Binding::KubeScheduler)?;
    let is_known = runs.complete && is_billed_as_priced(request);
    let Some((together, _)) = runs.found.first().filter(|_| is_known) else { return Ok(None) };
    let least = BATCHES.into_iter().try_fold(together.totals.cost.0, |least, batch| {
        let plan = runs.in_batches(batch, planner.effort)?;
        let places_all = plan.unplaced_pods() <= together.unplaced_pods();
        Some(if places_all { least.min(plan.totals.cost.0) } else { least })
    });
    Ok(least.map(UsdPerHour))
}

pub(crate) fn launches(
    market: &Market,
    request: Request,
    seed: u64,
) -> Result<Vec<NodeGroup>, Error> {
    let relaxations = Relaxations::none(&request);
    let (request, relaxations) = &without_limits(market, request, &relaxations);
    Planner::new(market, request, &Effort::new(&|| false))?.one_run(relaxations, seed)
}

pub(crate) fn launchable(planner: Planner) -> Result<Vec<NodeGroup>, Error> {
    let (request, relaxations) = &as_karpenter_sees(planner, &Relaxations::none(planner.request));
    Ok(empty_nodes(&Planner { request, ..planner }.model_by_pod(relaxations)?))
}

/// A NodeOverlay's price may be there only to steer Karpenter, and then a saving at that price is none.
fn is_billed_as_priced(request: &Request) -> bool {
    request.policy.overlays.iter().all(|overlay| overlay.price.is_none())
}

fn as_karpenter_sees(planner: Planner, relaxations: &Relaxations) -> (Request, Relaxations) {
    without_limits(planner.market, planner.request.clone(), relaxations)
}

/// The request without the limits that Karpenter does not read.
///
/// With no NodePool, the policy's choice of types stands in for one.
fn without_limits(
    market: &Market,
    mut seen: Request,
    relaxations: &Relaxations,
) -> (Request, Relaxations) {
    let mut relaxations = relaxations.without_safety_rules();
    for hardware in seen.workloads.iter_mut().map(|workload| &mut workload.pod.hardware) {
        (hardware.max_spot_share, hardware.max_interruption) = (None, None);
        (hardware.min_cpu_score, hardware.min_gpu_memory) = (None, None);
    }
    let policy = &mut seen.policy;
    policy.drop_safety_rules();
    policy.budget = None;
    policy.namespace_budgets.clear();
    if !seen.node_pools.is_empty() {
        // Nothing says that a pool with no placement score runs out. Only with no NodePool do all strategies share that guess.
        relaxations.unknown_cap = u32::MAX;
        let architectures = market.instance_types.iter().map(|sold| &sold.arch);
        policy.architectures = architectures.sorted().dedup().cloned().collect();
        (policy.include, policy.exclude, policy.allow_burstable) = (Vec::new(), Vec::new(), true);
        policy.capacity_types = vec![CapacityType::Spot, CapacityType::OnDemand];
    }
    (seen, relaxations)
}

/// Packs shape by shape, with zones assigned beforehand. It is quick and always valid, but rough.
fn rough_guess(planner: Planner, relaxations: &Relaxations) -> Result<Plan, Error> {
    let model = &planner.model(relaxations)?;
    let provisioner = Provisioner::new(model, planner.effort, Quality::Full);
    let (mut solution, classes) = (provisioner.use_prepaid(), provisioner.all_classes());
    provisioner
        .buy_with(&mut solution, &classes, None, |sub| first_fit(&sub.problem, &sub.residual));
    Ok(assemble(model, &solution.packing(model)))
}
