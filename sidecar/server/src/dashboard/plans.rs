//! The controller's last plan, and plans for pasted manifests. Every search runs in the server's lanes.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use spotwright_control::nodes::view::PostedPlan;
use spotwright_proto::v1::{PlanRequest, PlanResponse};

use super::{Dashboard, Problem};
use crate::failure::Failure;
use crate::query::{self, Answer, Question, Stop, summary};
use crate::server::Ask;
use crate::shared::Markets;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    plan: PlanResponse,
    /// The lines that the terminal prints under a plan.
    facts: Vec<(&'static str, String)>,
    /// Only for a what-if: the model of Karpenter on the same question.
    karpenter_model: Option<PlanResponse>,
    /// Only for the controller's plan.
    posted: Option<PlanRecord>,
}

/// A plan of the controller's, in a line.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    at: DateTime<Utc>,
    policy: String,
    outcome: &'static str,
    summary: String,
    pods: u64,
    nodes: u64,
    hourly_cost_usd: f64,
    hourly_saving_usd: Option<f64>,
    gain: Option<f64>,
}

impl From<&PostedPlan> for PlanRecord {
    fn from(posted: &PostedPlan) -> Self {
        Self {
            at: posted.at,
            policy: posted.policy.clone(),
            outcome: posted.outcome,
            summary: posted.summary.clone(),
            pods: posted.plan.demand.pods,
            nodes: posted.plan.totals.nodes,
            hourly_cost_usd: posted.plan.totals.cost.0,
            hourly_saving_usd: posted.saving,
            gain: posted.gain,
        }
    }
}

/// What to find out about a plan, beyond the plan itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Analyses {
    explain: bool,
    why_not: Vec<String>,
}

/// `null` before the first plan.
pub async fn posted(State(dashboard): State<Dashboard>) -> Result<Json<Option<View>>, Problem> {
    let posted = dashboard.shared.state.plan.borrow().clone();
    let view = posted.map(|posted| view(&posted, Analyses::default(), Stop::NEVER));
    Ok(Json(view.transpose()?))
}

/// The last plan again, with answers that take searches of their own.
pub async fn review(
    State(dashboard): State<Dashboard>,
    Json(analyses): Json<Analyses>,
) -> Result<Json<View>, Problem> {
    let posted = dashboard.shared.state.plan.borrow().clone();
    let posted =
        posted.ok_or_else(|| Problem(StatusCode::NOT_FOUND, "there is no plan yet".into()))?;
    Ok(Json(dashboard.solvers.run_large(move |stop| view(&posted, analyses, stop)).await??))
}

fn view(posted: &PostedPlan, analyses: Analyses, stop: Stop) -> Result<View, Failure> {
    let question = Question::about(posted.request.clone(), analyses.explain, analyses.why_not)?;
    let plan = query::full_reply(&posted.market, &question, &posted.plan, Duration::ZERO, stop)?;
    let (facts, posted) = (summary::facts(&plan), Some(posted.into()));
    Ok(View { plan, facts, karpenter_model: None, posted })
}

pub async fn what_if(
    State(Dashboard { solvers, .. }): State<Dashboard>,
    Json(request): Json<PlanRequest>,
) -> Result<Json<View>, Problem> {
    let accepted = solvers.accept(request, Ask::Plan).await?;
    // Its pools are not recorded, since a what-if must not spend the quota of placement scores.
    let answer = solvers.solve(&solvers.markets()?, &accepted, None, beside_karpenter).await?;
    Ok(Json(answer.reply))
}

fn beside_karpenter(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Answer<View>, Failure> {
    let Answer { reply, region, plan } = query::plan(markets, question, stop)?;
    let karpenter_model = query::karpenter_model(markets, question, stop)?;
    let view = View { facts: summary::facts(&reply), plan: reply, karpenter_model, posted: None };
    Ok(Answer { reply: view, region, plan })
}
