//! Refuses values that no plan could honour, before any arithmetic meets them.

use std::collections::HashSet;
use std::fmt::Display;

use crate::{
    Coverage, Error, MAX_PODS, Market, NodePool, Objective, Policy, PriceChange, Rate, Request,
    Scores, Threshold, UsdPerHour, Workload,
};

/// The least and the most that a figure may be, and what to write instead.
struct Range(f64, f64, &'static str);

// Wide enough for any real figure, and narrow enough that sums and ratios stay finite.
const LARGEST: f64 = 1e12;
const PRICE: Range = Range(1e-9, 1e9, "a price is above 0");
const SCORE: Range = Range(1e-9, 1e15, "a score is above 0; leave out an unknown one");
const DOLLARS: Range = Range(0.0, LARGEST, "write dollars an hour, from 0 up");
const NODE_COST: Range = Range(0.0, PRICE.1, DOLLARS.2);
const PREMIUM: Range = Range(0.0, LARGEST, "it cannot be negative");
const WEIGHT: Range = Range(0.0, LARGEST, "write a number from 0 up");
const FINITE: Range = Range(0.0, LARGEST, "write a finite number");
const SHARE: Range = Range(0.0, 1.0, "write a share from 0% to 100%");
const POOL_SHARE: Range = Range(f64::MIN_POSITIVE, 1.0, "write a share above 0, up to 1");
const DISCOUNT: Range = Range(0.0, 0.999_999, "a discount is at least 0% and under 100%");
const RISK: Range = Range(0.0, 1.0, "a risk is from 0 to 1");

impl Range {
    fn check(self, value: impl Into<Option<f64>>, field: impl Display) -> Result<(), Error> {
        let Self(least, most, advice) = self;
        let Some(value) = value.into().filter(|value| !(least..=most).contains(value)) else {
            return Ok(());
        };
        refuse(field, format!("{value} is out of range; {advice}"))
    }
}

pub(crate) fn validate(market: &Market, request: &Request) -> Result<(), Error> {
    policy(&request.policy)?;
    demand(request)?;
    offerings(market)
}

fn refuse(field: impl Display, problem: impl Into<String>) -> Result<(), Error> {
    Err(Error::invalid(field.to_string(), problem))
}

fn unique<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let Some(name) = names.find(|name| !seen.insert(*name)) else { return Ok(()) };
    refuse(format!("{what} {name}"), "appears twice; give each its own name")
}

fn policy(policy: &Policy) -> Result<(), Error> {
    let budget = policy.budget.map(|budget| budget.0);
    DOLLARS.check(budget, "budget")?;
    if policy.objective == Objective::Work && budget.or(policy.max_premium).is_none() {
        let problem = "\"work\" needs a budget, or it would buy the fastest nodes at any price";
        return refuse("objective", problem);
    }
    PREMIUM.check(policy.max_premium, "max-premium")?;
    WEIGHT.check(policy.availability_weight, "availability-weight")?;
    let share = Some(policy.max_pool_share).filter(|share| *share != Policy::DEFAULT_POOL_SHARE);
    POOL_SHARE.check(share, "max-pool-share")?;
    NODE_COST.check(policy.move_cost.0, "the cost of a move")?;
    NODE_COST.check(policy.node_cost.0, "node-cost")?;
    if policy.capacity_types.is_empty() {
        return refuse("capacity-type", "none is allowed; choose spot, on-demand or both");
    }
    if policy.architectures.is_empty() {
        return refuse("arch", "none is allowed; choose amd64, arm64 or both");
    }
    for (namespace, budget) in &policy.namespace_budgets {
        DOLLARS.check(budget.0, format_args!("budget of namespace {namespace}"))?;
    }
    for (at, discount) in policy.discounts.iter().enumerate() {
        rate(discount.rate, format_args!("discount {}", at + 1))?;
    }
    for overlay in &policy.overlays {
        use PriceChange::{Add, Scale, Set};
        if let Some(Set(UsdPerHour(figure)) | Add(UsdPerHour(figure)) | Scale(figure)) =
            overlay.price
        {
            FINITE.check(figure.abs(), format_args!("price of NodeOverlay {}", overlay.name))?;
        }
    }
    for commitment in &policy.commitments {
        let field = format!("commitment {}", commitment.name);
        rate(commitment.rate, &field)?;
        if let Coverage::Spend(spend) = commitment.covers {
            DOLLARS.check(spend.0, field)?;
        }
    }
    unique("commitment", policy.commitments.iter().map(|commitment| &commitment.name))
}

fn rate(rate: Rate, field: impl Display) -> Result<(), Error> {
    match rate {
        Rate::Off(share) => DISCOUNT.check(share, field),
        Rate::Price(price) => PRICE.check(price.0, field),
        _ => Ok(()),
    }
}

fn demand(request: &Request) -> Result<(), Error> {
    let pods = Workload::total(&request.workloads);
    if pods > MAX_PODS {
        return refuse(
            "pods",
            format!("{pods} is over the limit of {MAX_PODS}; plan them in parts"),
        );
    }
    unique("workload", request.workloads.iter().map(|workload| &workload.id))?;
    unique("NodePool", request.node_pools.iter().map(|pool| &pool.name))?;
    unique("node", request.running_nodes.iter().map(|node| &node.name))?;
    for Workload { id, pod, .. } in &request.workloads {
        SHARE.check(pod.hardware.max_interruption, format_args!("{id}: max-interruption"))?;
        SHARE.check(pod.hardware.max_spot_share, format_args!("{id}: max-spot-share"))?;
        if pod.spread.iter().any(|spread| spread.max_skew == 0) {
            return refuse(format!("{id}: maxSkew"), "0 is out of range; write 1 or more");
        }
    }
    for NodePool { name, node_class, .. } in &request.node_pools {
        for threshold in [node_class.eviction_memory, node_class.eviction_storage] {
            if let Some(Threshold::Share(share)) = threshold {
                SHARE.check(share, format_args!("NodePool {name}: evictionHard"))?;
            }
        }
    }
    Ok(())
}

fn offerings(market: &Market) -> Result<(), Error> {
    scores(&market.reference, "reference")?;
    unique("zone", market.zones.iter().map(|zone| &zone.id.0))?;
    for instance_type in &market.instance_types {
        let name = &instance_type.name;
        scores(&instance_type.scores, name)?;
        for offering in &instance_type.offerings {
            PRICE.check(offering.price.0, format_args!("price of {name} in {}", offering.zone))?;
            RISK.check(offering.risk, format_args!("risk of {name} in {}", offering.zone))?;
        }
    }
    Ok(())
}

fn scores(scores: &Scores, of: &str) -> Result<(), Error> {
    let Scores { cpu, memory_bandwidth, network, disk, gpu, custom, .. } = scores;
    let mut all =
        [cpu, memory_bandwidth, network, disk, gpu].into_iter().flatten().chain(custom.values());
    all.try_for_each(|score| SCORE.check(score.value, format_args!("score of {of}")))
}
