//! From a request message to a reply message, with no I/O.
//!
//! The terminal and the gRPC service both come through here, which is why they agree.

mod baseline;
mod compare;
mod current_nodes;
mod explanation;
pub mod figures;
mod karpenter;
mod market;
mod market_change;
mod overrides;
mod question;
mod region;
mod reply;
mod settings;
pub mod summary;
mod workloads;

use std::time::{Duration, Instant};

use itertools::Itertools;
use spotwright_optimizer::{Market, Plan};
use spotwright_proto::v1::{CompareResponse, PlanResponse};

pub use self::baseline::read_saved_plan;
pub use self::compare::compare;
pub(crate) use self::market::describe_market;
pub(crate) use self::market_change::is_significant;
pub use self::question::{DEFAULT_TIMEOUT, Question};
use crate::failure::Failure;
use crate::markets;
use crate::shared::Markets;

/// True once the caller can wait no longer. Each search also ends at the question's own timeout.
pub type Stop<'a> = &'a dyn Fn() -> bool;

/// A reply, with the plan that it was made from.
pub struct Answer<T> {
    pub reply: T,
    pub region: String,
    pub plan: Plan,
}

/// A way to answer a question: [`plan`] or [`compare`].
pub type Solver<T> = fn(&Markets, &Question, Stop) -> Result<Answer<T>, Failure>;

/// Finds the best mix.
pub fn plan(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Answer<PlanResponse>, Failure> {
    if !question.rank_regions.is_empty() {
        return Err(Failure::input("a plan is for one region; use compare to rank several"));
    }
    let market = markets::choose(markets, question.region.as_deref())?;
    let started = Instant::now();
    let plan =
        spotwright_optimizer::plan(market, &question.request, &within(question.timeout, stop))?;
    let reply = full_reply(market, question, &plan, started.elapsed(), stop)?;
    Ok(Answer { reply, region: market.region.clone(), plan })
}

/// What the model of Karpenter would buy. `None` if time ran out or its cost is in doubt.
pub(crate) fn karpenter_model(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Option<PlanResponse>, Failure> {
    let market = markets::choose(markets, question.region.as_deref())?;
    let (started, stop) = (Instant::now(), within(question.timeout, stop));
    let strategy = spotwright_optimizer::Strategy::KarpenterModel;
    let model = spotwright_optimizer::plan_with(market, &question.request, strategy, &stop)?;
    Ok((!stop() && model.is_reliable())
        .then(|| reply::plan(market, &model.plan, started.elapsed())))
}

/// Spotwright's own plan among the strategies.
pub fn own_plan(comparison: &CompareResponse) -> Option<&PlanResponse> {
    let ours = spotwright_optimizer::Strategy::Spotwright.as_str();
    comparison.strategies.iter().find(|strategy| strategy.name == ours)?.plan.as_ref()
}

/// The plan with whatever else the question asks about it.
pub(crate) fn full_reply(
    market: &Market,
    question: &Question,
    plan: &Plan,
    solve_time: Duration,
    stop: Stop,
) -> Result<PlanResponse, Failure> {
    /// An explanation takes a solve for each constraint and each point of the frontier.
    const EXPLAIN_TIMEOUTS: u32 = 5;
    let Question { request, timeout, .. } = question;
    let mut reply = reply::plan(market, plan, solve_time);
    let mut warnings = Vec::from_iter(region::mismatch(market, question));
    warnings.extend([&question.warnings[..], &market.notes, &plan.warnings].concat());
    warnings.extend(overrides::of_flags(market, question, plan));

    for name in &question.why_not {
        let answer =
            spotwright_optimizer::why_not(market, request, plan, name, &within(*timeout, stop))?;
        reply.why_not.push(explanation::why_not(&answer));
    }
    if question.explain {
        let stop = within(timeout.saturating_mul(EXPLAIN_TIMEOUTS), stop);
        let answer = spotwright_optimizer::explain(market, request, plan, &stop)?;
        reply.explanation = Some(explanation::explanation(&answer));
    }
    if let Some(baseline) = &question.baseline {
        reply.change = Some(baseline.change(market, &request.policy, plan, &mut warnings)?);
    }
    if question.karpenter {
        reply.karpenter_yaml =
            Some(karpenter::node_pools(market, question, plan, stop, &mut warnings)?);
    }
    if let Some(nodes) = &question.current_nodes {
        reply.current = Some(current_nodes::priced(market, request, nodes, &mut warnings));
    }
    reply.warnings = warnings.into_iter().unique().collect();
    Ok(reply)
}

/// Stops `time` from now, or when `outer` does.
fn within(time: Duration, outer: Stop<'_>) -> impl Fn() -> bool + '_ {
    let end = Instant::now().checked_add(time);
    move || outer() || end.is_some_and(|end| Instant::now() >= end)
}
