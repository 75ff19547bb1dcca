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
pub async fn status(
    State(Dashboard { shared, savings, prices, .. }): State<Dashboard>,
) -> Json<Value> {
    let state = &shared.state;
    let (leader, paused) = (*state.leader.borrow(), state.referee.rules().paused);
    let view = state.view.borrow().clone();
    // A replica that has lost the Lease still holds its last plan.
    let planned_at = state.plan.borrow().as_ref().filter(|_| leader).map(|plan| plan.at);
    let markets = shared.markets.borrow().clone();
    let region = shared.regions.first().or(markets.keys().next());
    let market = region.and_then(|region| markets::choose(&markets, Some(region)).ok());
    let mut prices = prices.of(&markets);
    for (own, market) in prices.iter_mut().zip(markets.values()) {
        let nodes = view.iter().flat_map(|view| &view.nodes);
        own.zones = market.zones_named(nodes.filter_map(|node| market.zone_in(&node.labels)));
    }
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "now": Utc::now(),
        "cluster": savings.is_some(),
        "leader": leader,
        "paused": paused,
        "surveyedAt": view.map(|view| view.at),
        "plannedAt": planned_at,
        "region": market.map(|market| &market.region),
        "prices": prices,
        "dumpCommand": query::audit::DUMP_COMMAND,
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
