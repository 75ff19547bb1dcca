//! What this replica is, and the market that it holds.

use axum::Json;
use axum::extract::{Query, State};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use spotwright_proto::v1::GetMarketResponse;

use super::{Dashboard, Problem};
use crate::{markets, query};

/// Small, since every open page asks every few seconds.
pub async fn status(State(Dashboard { shared, savings, .. }): State<Dashboard>) -> Json<Value> {
    let state = &shared.state;
    let (leader, paused) = (*state.leader.borrow(), state.referee.rules().paused);
    let viewed_at = state.view.borrow().as_ref().map(|view| view.at);
    let planned_at = state.plan.borrow().as_ref().map(|plan| plan.at);
    let markets = shared.markets.borrow().clone();
    let region = shared.regions.first().or(markets.keys().next());
    let market = region.and_then(|region| markets::choose(&markets, Some(region)).ok());
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "now": Utc::now(),
        "cluster": savings.is_some(),
        "leader": leader,
        "paused": paused,
        "surveyedAt": viewed_at,
        "plannedAt": planned_at,
        "region": market.map(|market| &market.region),
        "estimated": market.is_some_and(|market| market.estimated()),
        "regions": markets.keys().collect::<Vec<_>>(),
    }))
}

#[derive(Deserialize)]
pub struct Choice {
    region: Option<String>,
}

pub async fn market(
    State(dashboard): State<Dashboard>,
    Query(Choice { region }): Query<Choice>,
) -> Result<Json<GetMarketResponse>, Problem> {
    let markets = dashboard.solvers.markets()?;
    Ok(Json(query::describe_market(&markets, region.as_deref(), Vec::new())?))
}
