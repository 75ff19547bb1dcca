//! The controller's last plan, and plans for pasted manifests. Every search runs in the server's lanes.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_control::nodes::view::PostedPlan;
use spotwright_optimizer::reprice;
use spotwright_proto::v1::{PlanRequest, PlanResponse};

use super::kept::{Kept, Subject};
use super::prices::Prices;
use super::{Dashboard, Problem};
use crate::failure::Failure;
use crate::markets;
use crate::query::{self, Answer, Question, Stop, summary};
use crate::server::Ask;
use crate::shared::Markets;

/// A plan of the controller's, in a line.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    at: DateTime<Utc>,
    policy: String,
    outcome: &'static str,
    summary: String,
    /// Those that have a place.
    pods: u64,
    nodes: u64,
    hourly_cost_usd: f64,
    hourly_saving_usd: Option<f64>,
    gain: Option<f64>,
}

impl From<&PostedPlan> for PlanRecord {
    fn from(posted: &PostedPlan) -> Self {
        let unplaced = posted.plan.unplaced.iter().map(|pods| u64::from(pods.count)).sum();
        Self {
            at: posted.at,
            policy: posted.policy.clone(),
            outcome: posted.outcome,
            summary: posted.summary.clone(),
            pods: posted.plan.demand.pods.saturating_sub(unplaced),
            nodes: posted.plan.totals.nodes,
            hourly_cost_usd: posted.plan.totals.cost.0,
            hourly_saving_usd: posted.saving,
            gain: posted.gain,
        }
    }
}

/// The last plan, or `null` before the first.
pub async fn posted(State(dashboard): State<Dashboard>) -> Result<Json<Value>, Problem> {
    let Dashboard { shared, answers, .. } = dashboard;
    let Some(posted) = shared.state.plan.borrow().clone() else { return Ok(Json(Value::Null)) };
    let is_it =
        |kept: &Kept| matches!(&kept.subject, Subject::Posted(own) if Arc::ptr_eq(own, &posted));
    let kept = match answers.find(is_it) {
        Some(kept) => kept,
        None => {
            let plan = about_posted(&posted, &Analyses::default(), Stop::NEVER)?;
            let view = json!({
                "facts": summary::facts(&plan),
                "plan": plan,
                "posted": PlanRecord::from(&*posted),
                "prices": Prices::of(&posted.market),
            });
            answers.keep(view, Subject::Posted(posted.clone()))
        }
    };
    let mut view = kept.view();
    let market = shared.markets.borrow().get(&posted.market.region).cloned();
    let repriced =
        market.map(|market| reprice(&market, &posted.request.policy, &posted.plan.nodes));
    view["hourlyCostNowUsd"] = json!(repriced.map(|repriced| repriced.cost.0));
    Ok(Json(view))
}

#[derive(Deserialize)]
pub struct WhatIf {
    request: PlanRequest,
    /// Whatever else the page needs to show the same again.
    #[serde(default)]
    context: Value,
}

pub async fn what_if(
    State(Dashboard { solvers, answers, .. }): State<Dashboard>,
    Json(WhatIf { request, context }): Json<WhatIf>,
) -> Result<Json<Value>, Problem> {
    let (accepted, markets) =
        (solvers.accept(request.clone(), Ask::Plan).await?, solvers.markets()?);
    // Its pools are not recorded, since a what-if must not spend the quota of placement scores.
    let Answer { reply: (reply, model), region, plan } =
        solvers.solve(&markets, &accepted, None, beside_karpenter).await?;
    let market = markets::choose(&markets, Some(&region))?.clone();
    let view = json!({
        "facts": summary::facts(&reply),
        "plan": reply,
        "karpenterModel": model,
        "prices": Prices::of(&market),
        "context": context,
    });
    Ok(Json(answers.keep(view, Subject::WhatIf { request, market, plan }).view()))
}

/// The plan, and what the model of Karpenter would buy.
fn beside_karpenter(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Answer<(PlanResponse, Option<PlanResponse>)>, Failure> {
    let Answer { reply, region, plan } = query::plan(markets, question, stop)?;
    Ok(Answer { reply: (reply, query::karpenter_model(markets, question, stop)?), region, plan })
}

/// What to find out about a plan, beyond the plan itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Analyses {
    pub id: String,
    pub explain: bool,
    pub why_not: Vec<String>,
    #[serde(skip)]
    pub karpenter: bool,
}

pub async fn review(
    State(dashboard): State<Dashboard>,
    Json(analyses): Json<Analyses>,
) -> Result<Json<PlanResponse>, Problem> {
    Ok(Json(analyse(&dashboard, analyses).await?))
}

/// A kept plan with the answers. It is not searched for again, since a search that its timeout cuts may end elsewhere.
pub async fn analyse(dashboard: &Dashboard, asked: Analyses) -> Result<PlanResponse, Problem> {
    let (solvers, kept) = (&dashboard.solvers, dashboard.answers.get(&asked.id)?);
    let reply = match &kept.subject {
        Subject::Posted(posted) => {
            let posted = posted.clone();
            solvers.run_large(move |stop| about_posted(&posted, &asked, stop)).await?
        }
        Subject::WhatIf { request, market, plan } => {
            let Analyses { explain, why_not, karpenter, .. } = asked;
            let request = PlanRequest { explain, why_not, karpenter, ..request.clone() };
            let accepted = solvers.accept(request, Ask::Plan).await?;
            let (market, plan) = (market.clone(), plan.clone());
            let answer = move |stop: Stop| {
                query::full_reply(&market, &accepted.question, &plan, Duration::ZERO, stop)
            };
            solvers.run_large(answer).await?
        }
        Subject::Audit { .. } => Err(Failure::input("this is an audit, not a plan")),
    };
    Ok(reply?)
}

fn about_posted(
    posted: &PostedPlan,
    asked: &Analyses,
    stop: Stop,
) -> Result<PlanResponse, Failure> {
    let question = Question::about(posted.request.clone(), asked.explain, asked.why_not.clone())?;
    query::full_reply(&posted.market, &question, &posted.plan, Duration::ZERO, stop)
}
