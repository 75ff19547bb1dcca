//! Solves for the Kubernetes node mix with the lowest bill, or the most work per dollar, that a market can supply.
//!
//! A [`Market`] says what is for sale, a [`Request`] says what must run and under which rules,
//! and [`plan`] returns a checked [`Plan`]. The crate does no I/O and reads no clock: a search
//! ends early when the caller's `stop` function says so.
//!
//! Structs are non-exhaustive so that later releases can add fields. Start from `default()` or
//! `new` and set what you need.
#![warn(missing_docs)]

mod baseline;
mod checker;
mod evictions;
mod explain;
mod model;
mod outcome;
mod planner;
mod prose;
mod validate;

pub use checker::{Violation, ViolationKind, check};
pub use explain::*;
pub use outcome::*;
pub use spotwright_core::{
    Attachments, Bytes, CapacityType, Commitment, Coverage, Dimension, Discount, Elasticity, Error,
    Gpu, Hardware, HostPort, InstanceType, Kubelet, Labels, LateLabels, Limits, MAX_PODS,
    MAX_WORKLOADS, Market, Millicores, NodeClass, NodeOverlay, NodePool, NodeSelector, Objective,
    Offering, Operator, Overhead, Pod, PodAffinity, PodSelector, Policy, Preference,
    PreferredNodes, PriceChange, Rate, Request, Requirement, Reservation, Resources, RunningNode,
    Score, Scores, Source, SpeedScale, Speeds, Spread, Taint, TaintEffect, Threshold, Toleration,
    UsdPerHour, Workload, Zone, ZoneId, label,
};
use spotwright_solver::Effort;
pub use spotwright_solver::{Phase, Step};

use self::planner::Planner;

/// Finds the best node mix for `request`. Once `stop` returns true, the best plan so far is returned with its gap.
///
/// ```
/// use spotwright_optimizer::*;
///
/// let mut zone = Zone::default();
/// zone.id = ZoneId("zone-1".into());
/// let mut large = InstanceType::default();
/// (large.name, large.arch) = ("large".into(), "amd64".into());
/// large.kubelet.capacity = Resources::new(Millicores::from_vcpus(4), Bytes::from_gib(16));
/// large.offerings.push(Offering::new(zone.id.clone(), CapacityType::Spot, UsdPerHour(0.05)));
/// let mut market = Market::default();
/// (market.zones, market.instance_types) = (vec![zone], vec![large]);
///
/// let mut request = Request::default();
/// let pod = Resources::new(Millicores(1500), Bytes::from_gib(1));
/// request.workloads.push(Workload::new("default/Deployment/web", 6, pod));
///
/// let plan = plan(&market, &request, &|| false)?;
/// assert_eq!((plan.totals.nodes, plan.gap), (3, 0.0));
/// # Ok::<(), Error>(())
/// ```
pub fn plan(market: &Market, request: &Request, stop: &dyn Fn() -> bool) -> Result<Plan, Error> {
    Ok(Planner::new(market, request, &Effort::new(stop))?.plan(None, None)?.0)
}

/// As [`plan`], with work counted as it was for `original`, so that the two objective values can be compared.
fn plan_variant(
    market: &Market,
    request: &Request,
    original: &Plan,
    stop: &dyn Fn() -> bool,
) -> Result<Plan, Error> {
    let scales = Some(original.scales).filter(|scales| *scales != model::Scales::default());
    Ok(Planner::new(market, request, &Effort::new(stop))?.plan(scales, None)?.0)
}

/// As [`plan`], but it keeps the nodes of an `earlier` plan and the pods on them, as far as they still fit the request.
///
/// A fresh plan is returned only where it is better by more than the earlier plan's gap, so that what differs
/// between the two plans is the request's doing and not the search's. Of `earlier`, it reads the objective, the
/// gap, `on_running_nodes`, and each node group's type, zone, capacity type, NodePool, commitment, count and pods.
pub fn plan_from(
    market: &Market,
    request: &Request,
    earlier: &Plan,
    stop: &dyn Fn() -> bool,
) -> Result<Plan, Error> {
    Ok(Planner::new(market, request, &Effort::new(stop))?.plan(None, Some(earlier))?.0)
}

/// Runs `request` through every [`Strategy`], Spotwright's first.
pub fn compare(
    market: &Market,
    request: &Request,
    stop: &dyn Fn() -> bool,
) -> Result<Vec<Comparison>, Error> {
    let effort = Effort::new(stop);
    let planner = Planner::new(market, request, &effort)?;
    let (ours, relaxations) = planner.plan(None, None)?;
    let others = baseline::BASELINES.map(|strategy| baseline::run(planner, strategy, &relaxations));
    [Ok(Comparison::of(Strategy::Spotwright, ours))].into_iter().chain(others).collect()
}

/// Runs `request` through one [`Strategy`].
pub fn plan_with(
    market: &Market,
    request: &Request,
    strategy: Strategy,
    stop: &dyn Fn() -> bool,
) -> Result<Comparison, Error> {
    if strategy == Strategy::Spotwright {
        return Ok(Comparison::of(strategy, plan(market, request, stop)?));
    }
    let effort = Effort::new(stop);
    let planner = Planner::new(market, request, &effort)?;
    baseline::run(planner, strategy, &planner.relaxations()?)
}

/// A low estimate of what Karpenter alone pays for the pods of `request`, however they arrived.
///
/// `None` where the model of Karpenter gives up, or prices are not those of the bill.
pub fn least_karpenter_cost(
    market: &Market,
    request: &Request,
    stop: &dyn Fn() -> bool,
) -> Result<Option<UsdPerHour>, Error> {
    let effort = Effort::new(stop);
    let planner = Planner::new(market, request, &effort)?;
    baseline::karpenter::least_cost(planner, &planner.relaxations()?)
}

/// The nodes that the model of Karpenter launches in one run, which draws its ties from `seed`.
pub fn karpenter_launches(
    market: &Market,
    request: Request,
    seed: u64,
) -> Result<Vec<NodeGroup>, Error> {
    baseline::karpenter::launches(market, request, seed)
}

/// One empty node of each kind that Karpenter could launch from the NodePools of `request`.
pub fn launchable(market: &Market, request: &Request) -> Result<Vec<NodeGroup>, Error> {
    baseline::karpenter::launchable(Planner::new(market, request, &Effort::new(&|| false))?)
}
