//! What the cluster's nodes cost over time, against a model of Karpenter. Kept in memory, and bounded.

mod attribution;
mod series;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::attribution::{Attribution, Rates};
use self::series::Series;
use super::Dashboard;
use crate::shared::Shared;

#[derive(Clone, Default)]
pub struct Savings(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    attribution: Attribution,
    series: Series,
    /// `None` while there is no survey.
    now: Option<Rates>,
}

impl Savings {
    /// Follows the board until the process stops.
    pub fn follow(shared: &Shared) -> Self {
        let savings = Self::default();
        let (mut plans, mut surveys) =
            (shared.board.plan.subscribe(), shared.board.survey.subscribe());
        let (ledger, shutdown) = (savings.0.clone(), shared.shutdown.clone());
        shared.tasks.spawn(async move {
            loop {
                // In this order, so that a plan is known before the first survey of its nodes.
                tokio::select! {
                    biased;
                    () = shutdown.cancelled() => return,
                    Ok(()) = plans.changed() => {
                        let Some(plan) = plans.borrow_and_update().clone() else { continue };
                        ledger.lock().await.attribution.planned(plan.as_ref().into());
                    }
                    Ok(()) = surveys.changed() => {
                        let survey = surveys.borrow_and_update().clone();
                        let Ledger { attribution, series, now } = &mut *ledger.lock().await;
                        *now = survey.map(|survey| {
                            let rates = attribution.rates(&survey);
                            series.add(survey.at, rates.cost, rates.modelled_cost);
                            rates
                        });
                    }
                }
            }
        });
        savings
    }
}

pub async fn report(State(dashboard): State<Dashboard>) -> Json<Value> {
    let Savings(ledger) = dashboard.savings.unwrap_or_default();
    let Ledger { attribution, series, now } = &*ledger.lock().await;
    Json(json!({
        "now": now,
        "bucketSeconds": series.width(),
        "buckets": series.buckets(),
        "plans": attribution.plans(),
    }))
}
