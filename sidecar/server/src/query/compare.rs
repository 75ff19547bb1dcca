//! One question through every strategy, in the best of the regions.

use std::time::{Duration, Instant};

use itertools::Itertools;
use spotwright_optimizer::{Comparison, Market, Plan, Strategy};
use spotwright_proto::v1;

use super::merit::merit;
use super::{Answer, Question, Stop, full_reply, plan_from_baseline, reply};
use crate::failure::Failure;
use crate::markets;
use crate::shared::Markets;

/// Runs every strategy, after ranking the regions if there are several.
pub fn compare(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Answer<v1::CompareResponse>, Failure> {
    let started = Instant::now();
    let mut warnings = Vec::new();
    let (market, regions) = match candidates(markets, question)?.as_slice() {
        [only] => (*only, Vec::new()),
        several => rank(several, question, stop, &mut warnings)?,
    };
    let from_baseline = plan_from_baseline(market, question, stop)?;
    let mut comparisons = run_strategies(market, question, stop)?;
    let solve_time = started.elapsed();

    let ours =
        comparisons.iter_mut().find(|comparison| comparison.strategy == Strategy::Spotwright);
    let missing = || Failure::failed("internal error, please report it: no plan was compared");
    let ours = ours.ok_or_else(missing)?;
    if let Some(plan) = from_baseline {
        ours.plan = plan;
    }
    let plan = ours.plan.clone();
    let own = full_reply(market, question, &plan, solve_time, stop)?;
    let strategies = comparisons.iter().map(|comparison| {
        let Comparison { strategy, plan, within_caps, .. } = comparison;
        let message = match strategy {
            Strategy::Spotwright => own.clone(),
            _ => reply::plan(market, plan, solve_time),
        };
        v1::Strategy {
            name: strategy.as_str().into(),
            description: description(*strategy).into(),
            hourly_cost_usd: message.hourly_cost_usd,
            work_per_dollar: message.work_per_dollar,
            objective_value: message.objective_value,
            unused_commitment_usd: message.unused_commitment_usd,
            pod_interruption_share: plan.totals.pod_interruption_share,
            unplaced_pods: reply::unplaced_pods(plan),
            within_caps: *within_caps,
            uncertain: !comparison.is_reliable(),
            plan: Some(message),
        }
    });
    let reply = v1::CompareResponse {
        strategies: strategies.collect(),
        regions,
        solve_seconds: solve_time.as_secs_f64(),
        market: own.market,
        demand: own.demand,
        warnings: [own.warnings, warnings].concat(),
    };
    Ok(Answer { reply, region: market.region.clone(), plan })
}

fn run_strategies(
    market: &Market,
    question: &Question,
    stop: Stop,
) -> Result<Vec<Comparison>, Failure> {
    let Question { request, timeout, .. } = question;
    let out_of_time = stop.within(*timeout)?;
    let mut comparisons = spotwright_optimizer::compare(market, request, &out_of_time)?;
    // Our own search went first. A rival must not look worse for the time that it was left.
    if out_of_time() && !stop.is_due() {
        // All face the same caps, also where ours had to relax the assumed ones.
        let mut request = request.clone();
        if let Some(ours) = comparisons.iter().find(|c| c.strategy == Strategy::Spotwright) {
            request.policy.unknown_cap = ours.plan.unknown_cap;
        }
        for rival in comparisons.iter_mut().filter(|c| c.strategy != Strategy::Spotwright) {
            let stop = stop.within(*timeout)?;
            *rival = spotwright_optimizer::plan_with(market, &request, rival.strategy, &stop)?;
        }
    }
    Ok(comparisons)
}

fn candidates<'a>(markets: &'a Markets, question: &Question) -> Result<Vec<&'a Market>, Failure> {
    let mut names: Vec<_> = question.region.iter().chain(&question.rank_regions).collect();
    if names.is_empty() {
        names.extend(markets.keys());
    }
    let chosen = names.iter().map(|name| markets::choose(markets, Some(name)).map(AsRef::as_ref));
    let mut chosen = chosen.collect::<Result<Vec<&Market>, _>>()?;
    chosen.sort_by_key(|market| &market.region);
    chosen.dedup_by_key(|market| &market.region);
    Ok(chosen)
}

/// The best market, and every region from best to worst.
fn rank<'a>(
    markets: &[&'a Market],
    question: &Question,
    stop: Stop,
    warnings: &mut Vec<String>,
) -> Result<(&'a Market, Vec<v1::RegionRank>), Failure> {
    let mut planned: Vec<(&Market, Plan, Duration)> = Vec::new();
    for market in markets {
        let started = Instant::now();
        let stop = stop.within(question.timeout)?;
        let plan = spotwright_optimizer::plan(market, &question.request, &stop)?;
        planned.push((market, plan, started.elapsed()));
    }
    let same_scale = markets.iter().map(|m| (&m.cpu_benchmark, &m.gpu_benchmark)).all_equal();
    if !same_scale {
        warnings.push("the regions' scores are on different scales, so cost ranks them".into());
    }
    // A region that leaves pods out would otherwise win by buying less.
    let faults = |plan: &Plan| (reply::unplaced_pods(plan), plan.over_budget);
    let plans = planned.iter().map(|(_, plan, _)| plan);
    let base = plans.min_by_key(|plan| faults(plan)).cloned().unwrap_or_default();
    let merit = |plan: &Plan| match same_scale {
        true => merit(&question.request, plan, &base),
        false => -plan.totals.bill().0,
    };
    planned.sort_by(|(_, a, _), (_, b, _)| {
        faults(a).cmp(&faults(b)).then(merit(b).total_cmp(&merit(a)))
    });

    let ranks = planned.iter().map(|(market, plan, solve_time)| {
        let message = reply::plan(market, plan, *solve_time);
        v1::RegionRank {
            region: market.region.clone(),
            hourly_cost_usd: message.hourly_cost_usd,
            work_per_dollar: message.work_per_dollar,
            objective_value: message.objective_value,
            unused_commitment_usd: message.unused_commitment_usd,
            unplaced_pods: reply::unplaced_pods(plan),
            plan: Some(message),
        }
    });
    let (best, ..) = planned.first().ok_or_else(|| Failure::input("the market has no region"))?;
    Ok((best, ranks.collect()))
}

fn description(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Spotwright => "the best mix for the objective",
        Strategy::Paper => "the KubePACS paper's method, one pod shape at a time",
        Strategy::Cheapest => {
            "the cheapest mix within the caps: the most that SpotKube's cost search could reach"
        }
        Strategy::PriceOnly => "the cheapest mix, ignoring caps",
        Strategy::SpotVerseNode => "SpotVerse: one well-scored pool, cheapest per node",
        Strategy::SpotVersePod => "SpotVerse: one well-scored pool, cheapest per pod",
        Strategy::KarpenterModel => "Karpenter's first fit onto few nodes, modelled pod by pod",
        _ => "",
    }
}
