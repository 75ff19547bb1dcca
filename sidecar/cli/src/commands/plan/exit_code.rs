//! The exit code of a plan that was made.

use spotwright_optimizer::UsdPerHour;
use spotwright_proto::v1::PlanResponse;
use spotwright_server::failure::Failure;
use spotwright_server::query::figures::{hourly, monthly, quantity, unplaced_pods};

use crate::report::rise;

/// An incomplete plan comes first, since its cost does not compare with a baseline's.
pub fn check(
    plan: &PlanResponse,
    allowed_percent: Option<f64>,
    allowed_monthly_usd: Option<f64>,
) -> Result<(), Failure> {
    if let Some(first) = plan.unplaced.first() {
        let others = if plan.unplaced.len() > 1 { ", among others" } else { "" };
        return Err(Failure::Incomplete(format!(
            "no place for {}: {}{others}: {}",
            quantity(unplaced_pods(plan), "pod"),
            first.workload,
            first.reason
        )));
    }
    if plan.over_budget {
        return Err(Failure::Incomplete(format!(
            "even the cheapest complete plan, at {} an hour, is over budget",
            hourly(plan.hourly_cost_usd)
        )));
    }
    if allowed_percent.or(allowed_monthly_usd).is_none() {
        return Ok(());
    }
    let change = plan.change.as_ref();
    let change = change.ok_or_else(|| Failure::failed("the reply holds no change to judge"))?;
    // A rise of exactly the allowance passes, however the sums were rounded.
    let before = change.repriced_hourly_cost_usd;
    let counted = change.counted_hourly_increase_usd - before * 1e-9;
    if let Some(percent) = allowed_percent.filter(|percent| counted > before * percent / 100.0) {
        return Err(Failure::CostIncrease(format!(
            "the cost is {} above the baseline's, and --fail-on-increase allows {percent}%",
            rise(change)
        )));
    }
    if let Some(usd) = allowed_monthly_usd.filter(|usd| UsdPerHour(counted).monthly() > *usd) {
        return Err(Failure::CostIncrease(format!(
            "the cost is {} a month above the baseline's, and --fail-on-increase-usd allows ${usd}",
            monthly(change.counted_hourly_increase_usd)
        )));
    }
    Ok(())
}
