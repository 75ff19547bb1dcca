//! `--why-not` and `--explain` as messages.

use spotwright_optimizer::{Explanation, Variant, WhyNot};
use spotwright_proto::v1;

use super::reply::{count, totals};

pub fn why_not(answer: &WhyNot) -> v1::WhyNot {
    let workloads = answer.workloads.iter().map(|workload| v1::Eligibility {
        workload: workload.workload.clone(),
        excluded_by: workload.excluded_by.clone(),
    });
    v1::WhyNot {
        instance_type: answer.instance_type.clone(),
        nodes_in_plan: count(answer.nodes_in_plan),
        workloads: workloads.collect(),
        forced: answer.forced.as_ref().map(variant),
    }
}

pub fn explanation(answer: &Explanation) -> v1::Explanation {
    let binding = answer.binding.iter().map(|constraint| v1::Constraint {
        name: constraint.name.clone(),
        lifted: Some(variant(&constraint.lifted)),
    });
    let frontier = answer.frontier.iter().map(|point| v1::FrontierPoint {
        totals: Some(totals(&point.totals)),
        chosen: point.chosen,
    });
    v1::Explanation {
        binding: binding.collect(),
        slack: answer.slack.clone(),
        unexamined: answer.unexamined.clone(),
        frontier: frontier.collect(),
    }
}

fn variant(variant: &Variant) -> v1::Variant {
    v1::Variant {
        totals: Some(totals(&variant.totals)),
        over_budget: variant.over_budget,
        // A request holds at most ten million pods.
        placed_change: variant.placed_change.try_into().unwrap_or_default(),
        hourly_cost_change_usd: variant.cost_change.0,
        work_change: variant.work_change,
        work_per_dollar_change: variant.work_per_dollar_change,
        hourly_worth_usd: variant.worth.0,
        within_gaps: variant.within_gaps,
    }
}
