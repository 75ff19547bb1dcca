//! Refuses values that no plan could honour, before any arithmetic meets them.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::{
    Coverage, Error, MAX_PODS, Market, Objective, Policy, PriceChange, Rate, Request, Scores,
    Threshold, UsdPerHour,
};

/// Wide enough for any real figure, and narrow enough that sums and ratios stay finite.
const PRICES: RangeInclusive<f64> = 1e-9..=1e9;
const SCORES: RangeInclusive<f64> = 1e-9..=1e15;
const AMOUNTS: RangeInclusive<f64> = 0.0..=1e12;
const SHARES: RangeInclusive<f64> = 0.0..=1.0;

pub(crate) fn validate(market: &Market, request: &Request) -> Result<(), Error> {
    policy(&request.policy)?;
    demand(request)?;
    offerings(market)
}

fn within(
    value: f64,
    range: RangeInclusive<f64>,
    field: impl FnOnce() -> String,
    advice: &str,
) -> Result<(), Error> {
    if range.contains(&value) {
        Ok(())
    } else {
        Err(Error::invalid(field(), format!("{value} is out of range; {advice}")))
    }
}

fn unique<'a>(what: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => {
            Err(Error::invalid(format!("{what} {name}"), "appears twice; give each its own name"))
        }
        None => Ok(()),
    }
}

fn policy(policy: &Policy) -> Result<(), Error> {
    const DOLLARS: &str = "write dollars an hour, from 0 up";
    if let Some(budget) = policy.budget {
        within(budget.0, AMOUNTS, || "budget".into(), DOLLARS)?;
    }
    if policy.objective == Objective::Work
        && policy.budget.is_none()
        && policy.max_premium.is_none()
    {
        return Err(Error::invalid(
            "objective",
            "\"work\" needs a budget, or it would buy the fastest nodes at any price",
        ));
    }
    within(
        policy.max_premium.unwrap_or(0.0),
        AMOUNTS,
        || "max-premium".into(),
        "it cannot be negative",
    )?;
    within(
        policy.availability_weight,
        AMOUNTS,
        || "availability-weight".into(),
        "write a number from 0 up",
    )?;
    within(
        policy.max_pool_share,
        f64::MIN_POSITIVE..=1.0,
        || "max-pool-share".into(),
        "write a share above 0, up to 1",
    )?;
    within(policy.node_cost.0, 0.0..=*PRICES.end(), || "node-cost".into(), DOLLARS)?;
    if policy.capacity_types.is_empty() {
        return Err(Error::invalid(
            "capacity-type",
            "none is allowed; choose spot, on-demand or both",
        ));
    }
    if policy.architectures.is_empty() {
        return Err(Error::invalid("arch", "none is allowed; choose amd64, arm64 or both"));
    }
    for (namespace, budget) in &policy.namespace_budgets {
        within(budget.0, AMOUNTS, || format!("budget of namespace {namespace}"), DOLLARS)?;
    }
    for (at, discount) in policy.discounts.iter().enumerate() {
        rate(discount.rate, || format!("discount {}", at + 1))?;
    }
    for overlay in &policy.overlays {
        if let Some(
            PriceChange::Set(UsdPerHour(figure))
            | PriceChange::Add(UsdPerHour(figure))
            | PriceChange::Scale(figure),
        ) = overlay.price
        {
            let field = || format!("price of NodeOverlay {}", overlay.name);
            within(figure.abs(), AMOUNTS, field, "write a finite number")?;
        }
    }
    for commitment in &policy.commitments {
        let field = || format!("commitment {}", commitment.name);
        rate(commitment.rate, field)?;
        if let Coverage::Spend(spend) = commitment.covers {
            within(spend.0, AMOUNTS, field, DOLLARS)?;
        }
    }
    unique("commitment", policy.commitments.iter().map(|commitment| &commitment.name))
}

fn rate(rate: Rate, field: impl FnOnce() -> String) -> Result<(), Error> {
    match rate {
        Rate::Off(share) => {
            within(share, 0.0..=0.999_999, field, "a discount is at least 0% and under 100%")
        }
        Rate::Price(price) => within(price.0, PRICES, field, "a price is above 0"),
        _ => Ok(()),
    }
}

fn demand(request: &Request) -> Result<(), Error> {
    let pods: u64 = request.workloads.iter().map(|workload| u64::from(workload.count)).sum();
    if pods > MAX_PODS {
        return Err(Error::invalid(
            "pods",
            format!("{pods} is over the limit of {MAX_PODS}; plan them in parts"),
        ));
    }
    unique("workload", request.workloads.iter().map(|workload| &workload.id))?;
    unique("NodePool", request.node_pools.iter().map(|pool| &pool.name))?;
    unique("node", request.running_nodes.iter().map(|node| &node.name))?;
    for workload in &request.workloads {
        let hardware = &workload.pod.hardware;
        for (name, share) in [
            ("max-interruption", hardware.max_interruption),
            ("max-spot-share", hardware.max_spot_share),
        ] {
            within(
                share.unwrap_or(0.0),
                SHARES,
                || format!("{}: {name}", workload.id),
                "write a share from 0% to 100%",
            )?;
        }
        if workload.pod.spread.iter().any(|spread| spread.max_skew == 0) {
            return Err(Error::invalid(
                format!("{}: maxSkew", workload.id),
                "0 is out of range; write 1 or more",
            ));
        }
    }
    for pool in &request.node_pools {
        for threshold in [pool.node_class.eviction_memory, pool.node_class.eviction_storage] {
            if let Some(Threshold::Share(share)) = threshold {
                within(
                    share,
                    SHARES,
                    || format!("NodePool {}: evictionHard", pool.name),
                    "write a share from 0% to 100%",
                )?;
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
            let field = |what: &str| format!("{what} of {name} in {}", offering.zone);
            within(offering.price.0, PRICES, || field("price"), "a price is above 0")?;
            within(
                offering.risk.unwrap_or(0.0),
                SHARES,
                || field("risk"),
                "a risk is from 0 to 1",
            )?;
        }
    }
    Ok(())
}

fn scores(scores: &Scores, of: &str) -> Result<(), Error> {
    let built_in =
        [&scores.cpu, &scores.memory_bandwidth, &scores.network, &scores.disk, &scores.gpu];
    let mut all = built_in.into_iter().flatten().chain(scores.custom.values());
    all.try_for_each(|score| {
        within(
            score.value,
            SCORES,
            || format!("score of {of}"),
            "a score is above 0; leave out an unknown one",
        )
    })
}
