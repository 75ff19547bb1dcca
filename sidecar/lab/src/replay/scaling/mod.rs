//! Autoscalers and forecasters over a recorded trace of requests. Latencies come from a [`Model`], not from a cluster.

mod backtest;
mod deployment;
mod simulation;

use serde::Serialize;
use spotwright_control::forecast::Method;

pub use self::backtest::{Backtest, MeanError, backtest};
pub use self::simulation::Outcome;
use self::simulation::{Strategy, simulate};
use crate::simulator::models::Trace;
use crate::simulator::models::service::Model;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// `hpa`, `lare` and `spotwright`, at the same CPU target.
    pub strategies: [Outcome; 3],
    /// The HPA at the highest target with which it uses at least `spotwright`'s replica-minutes.
    pub tuned_hpa: Outcome,
}

pub fn compare(trace: &Trace, model: &Model, target_percent: f64) -> Comparison {
    let strategies = [
        Strategy::Hpa,
        Strategy::Predictive(Method::Lare),
        Strategy::Predictive(Method::Spotwright),
    ]
    .map(|strategy| simulate(trace, model, strategy, target_percent));
    let [.., spotwright] = &strategies;
    let tuned_hpa = tuned_hpa(trace, model, spotwright.replica_minutes);
    Comparison { strategies, tuned_hpa }
}

/// Bisects on the target, in tenths of a percent. Rounding gives the HPA the extra replicas.
fn tuned_hpa(trace: &Trace, model: &Model, replica_minutes: f64) -> Outcome {
    let (mut low, mut high) = (0, 1001);
    let mut best = None;
    while high - low > 1 {
        let target = u32::midpoint(low, high);
        let outcome = simulate(trace, model, Strategy::Hpa, f64::from(target) / 10.0);
        if outcome.replica_minutes >= replica_minutes {
            (low, best) = (target, Some(outcome));
        } else {
            high = target;
        }
    }
    best.unwrap_or_else(|| simulate(trace, model, Strategy::Hpa, 0.1))
}
