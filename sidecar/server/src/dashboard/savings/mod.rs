//! What the cluster's nodes cost over time, against a model of Karpenter. Kept in memory, and bounded.

mod baseline;
mod series;

use std::collections::VecDeque;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use spotwright_controllers::state::SharedState;
use tokio::sync::Mutex;

use self::baseline::{Baseline, Rates};
use self::series::Series;
use super::Dashboard;
use super::plans::PlanRecord;
use crate::shared::Shared;

const MOST_PLANS: usize = 100;

#[derive(Clone, Default)]
pub struct Savings(Arc<Mutex<History>>);

#[derive(Default)]
struct History {
    /// Newest first.
    plans: VecDeque<PlanRecord>,
    series: Series,
    /// `None` while there is no fleet view.
    now: Option<Rates>,
}

impl Savings {
    /// Follows the shared state until the process stops.
    pub fn follow(shared: &Shared) -> Self {
        let savings = Self::default();
        let (own, state) = (savings.clone(), shared.state.clone());
        shared.spawn_until_shutdown(async move {
            tokio::join!(own.follow_plans(&state), own.follow_views(&state));
        });
        savings
    }

    async fn follow_plans(&self, state: &SharedState) {
        let mut posted = state.plan.subscribe();
        while posted.changed().await.is_ok() {
            let Some(plan) = posted.borrow_and_update().clone() else { continue };
            let plans = &mut self.0.lock().await.plans;
            plans.push_front(plan.as_ref().into());
            plans.truncate(MOST_PLANS);
        }
    }

    async fn follow_views(&self, state: &SharedState) {
        let mut views = state.view.subscribe();
        let (mut demands, mut baseline) = (Arc::default(), Baseline::default());
        while views.changed().await.is_ok() {
            let view = views.borrow_and_update().clone();
            if let Some(view) = view.as_ref().filter(|s| !Arc::ptr_eq(&s.demands, &demands)) {
                demands = view.demands.clone();
                let own = demands.clone();
                let modelled = tokio::task::spawn_blocking(move || Baseline::model(&own));
                baseline = modelled.await.unwrap_or_default();
            }
            let History { series, now, .. } = &mut *self.0.lock().await;
            *now = view.map(|view| {
                let rates = baseline.rates(&view);
                series.add(view.at, rates.cost, rates.modelled_cost);
                rates
            });
        }
    }
}

pub async fn report(State(dashboard): State<Dashboard>) -> Json<Value> {
    let Savings(history) = dashboard.savings.unwrap_or_default();
    let History { plans, series: Series { width, buckets, .. }, now } = &*history.lock().await;
    Json(json!({"now": now, "bucketSeconds": width, "buckets": buckets, "plans": plans}))
}
