//! The cluster's nodes, by pool.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use spotwright_control::nodes::view::FleetView;
use spotwright_core::OfferingKey;

use super::Dashboard;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    pools: Vec<Pool>,
    /// Nodes whose labels name no offering.
    other_nodes: usize,
    pods: usize,
    waiting_pods: usize,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Pool {
    #[serde(flatten)]
    offering: Option<OfferingKey>,
    nodes: usize,
    claimed_by_spotwright: usize,
    pods: usize,
    /// Of all its nodes. `None` when the market has no price.
    hourly_cost_usd: Option<f64>,
    risk: Option<f64>,
}

/// `null` where there is no fleet view.
pub async fn fleet(State(dashboard): State<Dashboard>) -> Json<Option<Fleet>> {
    let view = dashboard.shared.state.view.borrow().clone();
    Json(view.as_deref().map(by_pool))
}

fn by_pool(view: &FleetView) -> Fleet {
    let mut fleet = Fleet { waiting_pods: view.waiting_pods, ..Fleet::default() };
    let mut pools = BTreeMap::<&OfferingKey, Pool>::new();
    for node in &view.nodes {
        fleet.pods += node.pods.len();
        let Some(key) = &node.pool else {
            fleet.other_nodes += 1;
            continue;
        };
        let pool = pools.entry(key).or_insert_with(|| Pool {
            offering: Some(key.clone()),
            risk: node.monthly_risk,
            ..Pool::default()
        });
        pool.nodes += 1;
        pool.claimed_by_spotwright += usize::from(node.claimed_by_spotwright);
        pool.pods += node.pods.len();
        if let Some(price) = node.price {
            *pool.hourly_cost_usd.get_or_insert(0.0) += price.0;
        }
    }
    Fleet { pools: pools.into_values().collect(), ..fleet }
}
