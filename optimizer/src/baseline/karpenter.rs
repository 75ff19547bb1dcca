//! A model of Karpenter's choice, which tells when the cost depends on Karpenter's random draws too much to be compared with.

use spotwright_solver::{Care, Effort};

use crate::model::{Candidate, Concessions, Model};
use crate::planner::{Binding, Buyer, Runs, assemble, head_start};
use crate::{CapacityType, Comparison, Error, Market, Plan, Request, Strategy, UsdPerHour};

/// How many pods arrive at once as load grows: about a step of one autoscaler, and a large rollout.
const BATCHES: [usize; 2] = [10, 100];

pub(super) fn run(
    market: &Market,
    request: &Request,
    concessions: &Concessions,
    effort: &Effort,
) -> Result<Comparison, Error> {
    let request = &as_karpenter_sees(market, request);
    let concessions = &without_our_guess(request, concessions);
    let Runs { model, mut found, complete } =
        Runs::new(market, request, concessions, Binding::KubeScheduler, effort)?;
    let costs =
        found.first().zip(found.last()).map(|((a, _), (b, _))| [a.totals.cost, b.totals.cost]);
    let cost_range = costs.filter(|_| complete && is_billed_as_priced(request));
    let mut plan = match found.len() {
        0 => first_fit(&Model::new(market, request, concessions)?, concessions, effort),
        runs => found.swap_remove(runs / 2).0,
    };

    plan.warnings.push("a model of Karpenter's choice, not a run of Karpenter; like Karpenter it reads no spotwright.io/ limit and no pool share, and it always gets the cheapest offering that has capacity".into());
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
    market: &Market,
    request: &Request,
    concessions: &Concessions,
    effort: &Effort,
) -> Result<Option<UsdPerHour>, Error> {
    let request = &as_karpenter_sees(market, request);
    let concessions = &without_our_guess(request, concessions);
    let runs = Runs::new(market, request, concessions, Binding::KubeScheduler, effort)?;
    let is_known = runs.complete && is_billed_as_priced(request);
    let Some((together, _)) = runs.found.first().filter(|_| is_known) else { return Ok(None) };
    let unplaced = |plan: &Plan| plan.unplaced.iter().map(|pods| pods.count).sum::<u32>();
    let least = BATCHES.into_iter().try_fold(together.totals.cost.0, |least, batch| {
        let plan = runs.in_batches(batch, concessions, effort)?;
        Some(if unplaced(&plan) > unplaced(together) {
            least
        } else {
            least.min(plan.totals.cost.0)
        })
    });
    Ok(least.map(UsdPerHour))
}

/// A NodeOverlay's price may be there only to steer Karpenter, and then a saving at that price is none.
fn is_billed_as_priced(request: &Request) -> bool {
    request.policy.overlays.iter().all(|overlay| overlay.price.is_none())
}

/// Nothing says that a pool with no placement score runs out. Only with no NodePool do all strategies share that guess.
fn without_our_guess(request: &Request, concessions: &Concessions) -> Concessions {
    let unknown_cap =
        if request.node_pools.is_empty() { concessions.unknown_cap } else { u32::MAX };
    Concessions { unknown_cap, ..concessions.clone() }
}

/// The request without the limits that Karpenter does not read.
///
/// With no NodePool, the policy's choice of types stands in for one.
fn as_karpenter_sees(market: &Market, request: &Request) -> Request {
    let mut seen = request.clone();
    for hardware in seen.workloads.iter_mut().map(|workload| &mut workload.pod.hardware) {
        (hardware.max_spot_share, hardware.max_interruption) = (None, None);
        (hardware.min_cpu_score, hardware.min_gpu_memory) = (None, None);
    }
    let policy = &mut seen.policy;
    (policy.max_pool_share, policy.budget) = (1.0, None);
    policy.namespace_budgets.clear();
    if !seen.node_pools.is_empty() {
        policy.architectures = market.instance_types.iter().map(|t| t.arch.clone()).collect();
        policy.architectures.sort();
        policy.architectures.dedup();
        (policy.include, policy.exclude, policy.allow_burstable) = (Vec::new(), Vec::new(), true);
        policy.capacity_types = vec![CapacityType::Spot, CapacityType::OnDemand];
    }
    seen
}

/// Packs shape by shape, with zones assigned beforehand. It is quick and always valid, but rough.
fn first_fit(model: &Model, concessions: &Concessions, effort: &Effort) -> Plan {
    let buyer = Buyer::new(model, effort, Care::Full);
    let mut draft = head_start(&buyer);
    buyer.buy_with(&mut draft, &buyer.all_classes(), None, |stage| {
        spotwright_solver::first_fit(&stage.problem, &mut stage.stock.clone())
    });
    assemble(model, concessions, &draft.layout(model))
}
