//! From a request message to a reply message, with no I/O.
//!
//! The terminal and the gRPC service both come through here, which is why they agree.

pub mod audit;
mod baseline;
mod compare;
mod current_nodes;
mod explanation;
pub mod figures;
mod karpenter;
mod market;
mod market_change;
mod merit;
mod overrides;
mod question;
pub mod region;
mod reply;
mod settings;
mod stop;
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
pub use self::region::named as input_region;
pub use self::stop::Stop;
use crate::failure::Failure;
use crate::markets;
use crate::shared::Markets;

/// A reply, with the plan that it was made from.
pub struct Answer<T> {
    pub reply: T,
    pub region: String,
    pub plan: Plan,
}

/// A way to answer a question: [`plan`], [`compare`] or [`audit::audit`].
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
    let plan = match plan_from_baseline(market, question, stop)? {
        Some(plan) => plan,
        None => {
            spotwright_optimizer::plan(market, &question.request, &stop.within(question.timeout)?)?
        }
    };
    let reply = full_reply(market, question, &plan, started.elapsed(), stop)?;
    Ok(Answer { reply, region: market.region.clone(), plan })
}

/// The plan that starts from the question's baseline, if it has one that can be started from.
fn plan_from_baseline(
    market: &Market,
    question: &Question,
    stop: Stop,
) -> Result<Option<Plan>, Failure> {
    let Some(baseline) = &question.baseline else { return Ok(None) };
    baseline.check_region(market)?;
    let Some(earlier) = baseline.starting_point() else { return Ok(None) };
    let stop = stop.within(question.timeout)?;
    Ok(Some(spotwright_optimizer::plan_from(market, &question.request, earlier, &stop)?))
}

/// What the model of Karpenter would buy. `None` if time ran out or its cost is in doubt.
pub(crate) fn karpenter_model(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Option<PlanResponse>, Failure> {
    let market = markets::choose(markets, question.region.as_deref())?;
    let (started, stop) = (Instant::now(), stop.within(question.timeout)?);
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
    reply.workloads = request.workloads.iter().map(reply::workload_demand).collect();
    let mut warnings = Vec::from_iter(region::mismatch(market, question));
    warnings.extend([&question.warnings[..], &market.notes, &plan.warnings].concat());
    warnings.extend(overrides::of_flags(market, question, plan));

    for name in &question.why_not {
        let answer =
            spotwright_optimizer::why_not(market, request, plan, name, &stop.within(*timeout)?)?;
        reply.why_not.push(explanation::why_not(&answer));
    }
    if question.explain {
        let stop = stop.within(timeout.saturating_mul(EXPLAIN_TIMEOUTS))?;
        let answer = spotwright_optimizer::explain(market, request, plan, &stop)?;
        reply.explanation = Some(explanation::explanation(&answer));
    }
    if let Some(baseline) = &question.baseline {
        reply.change = Some(baseline.change(market, &request.policy, &reply, &mut warnings));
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

#[cfg(test)]
mod tests {
    use spotwright_proto::v1::{PlanRequest, Workload};

    use super::*;

    #[test]
    fn nothing_is_searched_for_a_caller_that_has_left() {
        let markets = markets::load(None, &[]).unwrap();
        let market = markets::choose(&markets, None).unwrap();
        let question = |message| {
            let workloads = vec![Workload { count: 1, cpu_millis: 100, ..Default::default() }];
            Question::parse(PlanRequest { workloads, ..message }, None).unwrap()
        };
        let (plain, left) = (PlanRequest::default, Stop { abandoned: &|| true, ..Stop::NEVER });
        assert!(plan(&markets, &question(plain()), left).is_err());
        assert!(compare(&markets, &question(plain()), left).is_err());

        let found = plan(&markets, &question(plain()), Stop::NEVER).unwrap().plan;
        let reply = |message| full_reply(market, &question(message), &found, Duration::ZERO, left);
        assert!(reply(plain()).is_ok());
        assert!(reply(PlanRequest { explain: true, ..plain() }).is_err());
        assert!(reply(PlanRequest { why_not: vec!["m5.large".into()], ..plain() }).is_err());
    }
}
