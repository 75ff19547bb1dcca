//! One strategy over one trace.

use serde::Serialize;
use spotwright_control::scaling::{Method, Observation, Scaler, Settings, Unusable};

use super::deployment::Deployment;
use crate::simulator::models::Trace;
use crate::simulator::models::hpa::{self, Hpa, Metrics};
use crate::simulator::models::latency::Latencies;
use crate::simulator::models::queue::Queue;
use crate::simulator::models::service::{Model, TICK};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    Hpa,
    Predictive(Method),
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
    /// Pods count from their creation, ready or not.
    pub replica_minutes: f64,
    /// Nodes count from their launch.
    pub node_minutes: f64,
    /// How often the number of replicas changed.
    pub scalings: u32,
}

/// Starts with the replicas that the first step needs at the target.
pub(super) fn simulate(
    trace: &Trace,
    model: &Model,
    strategy: Strategy,
    target_percent: f64,
) -> Outcome {
    let capacity = model.capacity_for(trace);
    let target_cpu = target_percent / 100.0;
    let mut load = trace.values.iter().flatten().next().map_or(0.0, |first| first / capacity);
    let replicas = model.limit((load / target_cpu).ceil() as u32);
    let mut deployment = Deployment::new(model, replicas);
    let mut controller = Controller::new(strategy, model, target_percent, replicas);
    let mut queue = Queue::new(model);
    let mut latencies = Latencies::new(model);
    let mut window = Window::default();
    let (mut replica_minutes, mut node_minutes, mut scalings) = (0.0, 0.0, 0);
    let period = controller.period();

    for tick in 0..(trace.seconds() / TICK).ceil() as u64 {
        let (from, to) = (tick as f64 * TICK, (tick + 1) as f64 * TICK);
        let recorded = trace.mean_between(from, to);
        // In a gap the last load goes on, unseen by the controller and left out of the figures.
        load = recorded.map_or(load, |value| value / capacity);
        let ready = deployment.ready_by(from);
        let service = queue.serve(load, ready);
        window.ticks += 1.0;
        if recorded.is_some() {
            window.recorded += 1.0;
            window.load += load;
            window.cpu += service.cpu;
            window.busy_pods += service.cpu * f64::from(ready);
            latencies.record(load, &service);
            replica_minutes += f64::from(deployment.replicas()) * TICK / 60.0;
            node_minutes += f64::from(deployment.nodes()) * TICK / 60.0;
        }
        if window.ticks * TICK >= period {
            let (replicas, reserved) = controller.decide(to, &window, &deployment, trace, model);
            scalings += u32::from(replicas != deployment.replicas());
            deployment.scale(to, replicas, reserved);
            window = Window::default();
        }
    }
    Outcome {
        name: match strategy {
            Strategy::Hpa => "hpa",
            Strategy::Predictive(method) => method.name(),
        },
        target_cpu_percent: target_percent,
        mean_latency_ms: latencies.mean() * 1000.0,
        p95_latency_ms: latencies.quantile(0.95) * 1000.0,
        slo_attainment: latencies.share_within(model.slo.as_secs_f64()),
        replica_minutes,
        node_minutes,
        scalings,
    }
}

/// Sums over the ticks since the last decision.
#[derive(Default)]
struct Window {
    ticks: f64,
    recorded: f64,
    load: f64,
    cpu: f64,
    busy_pods: f64,
}

impl Window {
    fn mean(&self, sum: f64) -> Option<f64> {
        (self.recorded > 0.0).then(|| sum / self.recorded)
    }
}

enum Controller {
    Hpa(Hpa),
    Predictive { scaler: Box<Scaler>, settings: Settings },
}

impl Controller {
    fn new(strategy: Strategy, model: &Model, target_percent: f64, replicas: u32) -> Self {
        let Strategy::Predictive(method) = strategy else {
            return Self::Hpa(Hpa::new(target_percent, replicas));
        };
        // The pod's capacity is left out: the scaler must learn it, as in a cluster.
        let settings = Settings {
            method,
            min_replicas: model.min_replicas,
            max_replicas: model.max_replicas,
            target_cpu: target_percent / 100.0,
            pod_startup: model.pod_startup,
            node_startup: model.node_startup,
            ..Settings::default()
        };
        Self::Predictive { scaler: Box::default(), settings }
    }

    fn period(&self) -> f64 {
        match self {
            Self::Hpa(_) => hpa::PERIOD,
            Self::Predictive { settings, .. } => settings.interval.as_secs_f64(),
        }
    }

    /// The replicas, and the pods to keep nodes for.
    fn decide(
        &mut self,
        now: f64,
        window: &Window,
        deployment: &Deployment,
        trace: &Trace,
        model: &Model,
    ) -> (u32, u32) {
        match self {
            Self::Hpa(hpa) => {
                let pods = deployment.ready_by(now - hpa::PERIOD);
                let metrics = window.mean(window.cpu).map(|cpu| Metrics { cpu, pods });
                (hpa.decide(now, deployment.replicas(), metrics, model), 0)
            }
            Self::Predictive { scaler, settings } => {
                let rate = window.mean(window.load / model.service_time.as_secs_f64());
                let seen = Observation {
                    requests: rate.ok_or(Unusable::Gap),
                    busy_pods: window.mean(window.busy_pods).ok_or(Unusable::Gap),
                    replicas: deployment.replicas(),
                    ready_replicas: deployment.ready_by(now),
                    node_speed: 1.0,
                    planned_node_speed: None,
                };
                let decision = scaler.decide(&seen, trace.after(now), settings);
                let nodes_ahead = model.nodes_ahead && settings.method == Method::Spotwright;
                (decision.replicas, if nodes_ahead { decision.replicas_ahead } else { 0 })
            }
        }
    }
}
