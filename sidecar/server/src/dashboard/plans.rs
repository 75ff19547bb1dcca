//! The controller's last plan, and plans for pasted manifests. Every search runs in the server's lanes.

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
    posted: Option<Posted>,
}

#[derive(Serialize)]
struct Posted {
    at: DateTime<Utc>,
    policy: String,
    outcome: &'static str,
    summary: String,
    gain: Option<f64>,
}

/// What to find out about a plan, beyond the plan itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Asked {
    explain: bool,
    why_not: Vec<String>,
}

/// `null` before the first plan.
pub async fn posted(State(dashboard): State<Dashboard>) -> Result<Json<Option<View>>, Problem> {
    let posted = dashboard.shared.state.plan.borrow().clone();
    let view = posted.map(|posted| view(&posted, Asked::default(), &|| true));
    Ok(Json(view.transpose()?))
}

/// The last plan again, with answers that take searches of their own.
pub async fn review(
    State(dashboard): State<Dashboard>,
    Json(asked): Json<Asked>,
) -> Result<Json<View>, Problem> {
    let posted = dashboard.shared.state.plan.borrow().clone();
    let posted =
        posted.ok_or_else(|| Problem(StatusCode::NOT_FOUND, "there is no plan yet".into()))?;
    Ok(Json(dashboard.solving.run_large(move |stop| view(&posted, asked, stop)).await??))
}

fn view(posted: &PostedPlan, asked: Asked, stop: Stop) -> Result<View, Failure> {
    let PostedPlan { at, outcome, gain, market, request, plan, .. } = posted;
    let question = Question::about(request.clone(), asked.explain, asked.why_not)?;
    let plan = query::review(market, &question, plan, stop)?;
    let (policy, summary) = (posted.policy.clone(), posted.summary.clone());
    Ok(View {
        facts: summary::facts(&plan),
        plan,
        karpenter_model: None,
        posted: Some(Posted { at: *at, policy, outcome, summary, gain: *gain }),
    })
}

pub async fn what_if(
    State(Dashboard { solving, .. }): State<Dashboard>,
    Json(request): Json<PlanRequest>,
) -> Result<Json<View>, Problem> {
    let accepted = solving.accept(request, false).await?;
    // Not `solve`: idle curiosity must not spend the quota of placement scores.
    let answer = solving.search(&solving.markets()?, &accepted, None, beside_karpenter).await?;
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
