//! Autoscalers over a recorded trace of requests, for one service in no cluster.

use std::time::Duration;

use serde::Serialize;
use spotwright_control::forecast::Method;
use spotwright_optimizer::Error;

use crate::simulator::models::Trace;
use crate::simulator::models::deployment::Totals;
use crate::simulator::models::service::Model;
use crate::simulator::service::{Pods, Service};
use crate::simulator::{Scenario, Simulation, TICK};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// `hpa`, `lare` and `spotwright`, at the same CPU target.
    pub strategies: [Outcome; 3],
    /// The HPA at the highest target with which it uses at least `spotwright`'s replica-minutes.
    pub tuned_hpa: Outcome,
}

/// How a strategy did, over the steps that were recorded.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: &'static str,
    pub target_cpu_percent: f64,
    pub mean_latency_ms: f64,
    pub p95_latency_ms: f64,
    /// The share of requests that were answered within the SLO.
    pub slo_attainment: f64,
    #[serde(flatten)]
    pub scaled: Totals,
}

pub fn compare(trace: &Trace, model: &Model, target_percent: f64) -> Result<Comparison, Error> {
    let length = Duration::from_secs_f64(trace.seconds());
    let scenario = Scenario { model: model.clone(), length, tick: TICK, ..Scenario::default() };
    // With no method, under an HPA.
    let run = |method: Option<Method>, target_cpu_percent| -> Result<Outcome, Error> {
        let mut simulation = Simulation::new(&scenario)?;
        let service = Service::alone(trace, model, target_cpu_percent, method);
        simulation.workloads.services.push(service);
        simulation.run(&|_| {})?;
        let workloads = &simulation.workloads;
        let Pods::Alone(pods) = &workloads.services[0].pods else { unreachable!("it is alone") };
        Ok(Outcome {
            name: method.map_or("hpa", Method::name),
            target_cpu_percent,
            mean_latency_ms: workloads.latencies.mean() * 1000.0,
            p95_latency_ms: workloads.latencies.quantile(0.95) * 1000.0,
            slo_attainment: workloads.slo_attainment(),
            scaled: pods.totals,
        })
    };
    let (hpa, lare) = (run(None, target_percent)?, run(Some(Method::Lare), target_percent)?);
    let spotwright = run(Some(Method::Spotwright), target_percent)?;
    // Bisects on the target, in tenths of a percent. Rounding gives the HPA the extra replicas.
    let (mut low, mut high, mut best) = (0, 1001, None);
    while high - low > 1 {
        let target = u32::midpoint(low, high);
        let outcome = run(None, f64::from(target) / 10.0)?;
        if outcome.scaled.replica_minutes >= spotwright.scaled.replica_minutes {
            (low, best) = (target, Some(outcome));
        } else {
            high = target;
        }
    }
    let tuned_hpa = best.map_or_else(|| run(None, 0.1), Ok)?;
    Ok(Comparison { strategies: [hpa, lare, spotwright], tuned_hpa })
}
