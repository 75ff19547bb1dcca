//! One workload that serves requests, under its autoscalers.
//!
//! Load is counted in pods on nodes of speed 1. Requests are spread evenly, so the pods' speeds count by their harmonic mean.
//! In a gap of the trace the last load goes on, unseen by the autoscalers and left out of the figures.

use std::sync::Arc;
use std::time::Duration;

use spotwright_control::scaling::{Floor, Method, Observation, Scaler, Settings, Unusable};
use spotwright_control::{Expectation, Expectations};
use spotwright_core::time::Time;

use super::cluster::{Cluster, Group, START};
use super::models::Trace;
use super::models::deployment::Deployment;
use super::models::hpa::{Hpa, Metrics};
use super::models::latency::Latencies;
use super::models::queue::Queue;
use super::models::service::{Model, STEP};
use super::{TICK, Traffic};

/// Kubernetes's default, for an autoscaler that has no target for CPU.
const TARGET_PERCENT: u32 = 80;

pub(super) struct Service<'a> {
    pub pods: Pods,
    trace: &'a Trace,
    offset: Duration,
    /// The value in the trace that is a load of 1.
    capacity: f64,
    load: f64,
    /// Of one pod. Its requests weigh that much beside other services'.
    vcpus: f64,
    model: Model,
    queue: Queue,
    hpa: Option<Hpa>,
    predictive: Option<Predictive>,
    /// The pods that a service alone keeps nodes for.
    reserved: u32,
}

pub(super) enum Pods {
    /// Of this workload.
    InCluster(Arc<str>),
    Alone(Deployment),
}

/// A PredictiveScaler. Beside an HPA, it only holds a floor.
#[derive(Default)]
struct Predictive {
    scaler: Scaler,
    settings: Settings,
    floor: Option<Floor>,
    window: Window,
}

/// The time since its last decision, and sums over the steps of that which were recorded.
#[derive(Default)]
struct Window {
    time: Duration,
    steps: f64,
    load: f64,
    busy_pods: f64,
}

/// The pods that were ready at `time`, and their speed.
fn ready(group: &Group, time: Time) -> (u32, f64) {
    let ready = group.replicas.iter().filter_map(|own| own.running).filter(|(at, _)| *at <= time);
    let (pods, slowness) =
        ready.fold((0, 0.0), |(pods, sum), (_, speed)| (pods + 1, sum + speed.recip()));
    (pods, if pods > 0 { f64::from(pods) / slowness } else { 1.0 })
}

impl<'a> Service<'a> {
    /// At a CPU target, under a scaler with this method or else an HPA. It starts with the replicas that the first step needs.
    pub fn alone(trace: &'a Trace, model: &Model, percent: f64, method: Option<Method>) -> Self {
        let (capacity, target_cpu) = (model.capacity_for(trace), percent / 100.0);
        let load = trace.values.iter().flatten().next().map_or(0.0, |first| first / capacity);
        let replicas = model.limit((load / target_cpu).ceil() as u32);
        // The pod's capacity is left out: the scaler must learn it, as in a cluster.
        let Model { min_replicas, max_replicas, pod_startup, node_startup, .. } = *model;
        let settings = Settings { target_cpu, pod_startup, node_startup, ..Settings::default() };
        let predictive = method.map(|method| Predictive {
            settings: Settings { method, min_replicas, max_replicas, ..settings },
            ..Predictive::default()
        });
        Self {
            pods: Pods::Alone(Deployment::new(model, replicas)),
            trace,
            offset: Duration::ZERO,
            capacity,
            load,
            vcpus: 1.0,
            model: model.clone(),
            queue: Queue::new(model),
            hpa: method.is_none().then(|| Hpa::new(percent, replicas)),
            predictive,
            reserved: 0,
        }
    }

    /// Under an HPA, and with `forecasts` a scaler beside it.
    pub fn in_cluster(
        workload: Arc<str>,
        group: &Group,
        traffic: &'a Traffic,
        model: &Model,
        forecasts: bool,
    ) -> Self {
        let Traffic { trace, offset, range } = traffic;
        let percent = f64::from(range.cpu_target.unwrap_or(TARGET_PERCENT).clamp(1, 90));
        let replicas = group.replicas.len() as u32;
        let load = f64::from(replicas) * (percent / 100.0) * ready(group, START).1;
        let mean = trace.mean_between(0.0, trace.seconds()).filter(|mean| *mean > 0.0);
        let model = Model { min_replicas: range.least, max_replicas: range.most, ..model.clone() };
        let first = group.replicas.first();
        Self {
            pods: Pods::InCluster(workload),
            offset: *offset,
            capacity: mean.map_or(f64::INFINITY, |mean| mean / load),
            load,
            vcpus: first.map_or(0.0, |own| own.pod.shape.planned_requests().cpu.vcpus()),
            hpa: Some(Hpa::new(percent, replicas)),
            ..Self::alone(trace, &model, percent, forecasts.then(Method::default))
        }
    }

    /// Serves the tick that has just ended, and scales.
    pub fn advance(
        &mut self,
        cluster: &mut Cluster,
        latencies: &mut Latencies,
        expected: &mut Expectations,
    ) {
        let seconds = (cluster.elapsed() + TICK).as_secs_f64();
        let (replicas, (pods, speed)) = self.pods.before(cluster, TICK);
        let metrics = self.serve(cluster, pods, speed, latencies).map(|cpu| Metrics { cpu, pods });
        let decide = |hpa: &mut Hpa| hpa.decide(seconds, replicas, metrics, &self.model);
        let mut wanted = self.hpa.as_mut().map_or(replicas, decide);

        if let Some(Predictive { scaler, settings, floor, window }) = &mut self.predictive {
            window.time += TICK;
            if window.time >= settings.interval {
                let Window { steps, load, busy_pods, .. } = std::mem::take(window);
                let mean = |sum: f64| (steps > 0.0).then(|| sum / steps).ok_or(Unusable::Gap);
                let seen = Observation {
                    requests: mean(load / self.model.service_time.as_secs_f64()),
                    busy_pods: mean(busy_pods),
                    replicas,
                    ready_replicas: self.pods.before(cluster, Duration::ZERO).1.0,
                    node_speed: speed,
                    planned_node_speed: None,
                };
                if let Pods::InCluster(workload) = &self.pods {
                    let decision = scaler.decide(&seen, cluster.now, settings);
                    match Expectation::of(&decision, settings, false, cluster.now) {
                        Some(own) => expected.insert(workload.clone(), own),
                        None => expected.remove(workload),
                    };
                    *floor = Floor::after(*floor, &decision, settings, cluster.now);
                    wanted = floor.map_or(wanted, |floor| wanted.max(floor.replicas));
                } else {
                    let decision = scaler.decide(&seen, self.trace.after(seconds), settings);
                    let is_ahead = self.model.nodes_ahead && settings.method == Method::Spotwright;
                    self.reserved = if is_ahead { decision.replicas_ahead } else { 0 };
                    wanted = decision.replicas;
                }
            }
            wanted = floor.map_or(wanted, |floor| floor.admit(replicas, wanted, cluster.now));
        }
        match &mut self.pods {
            Pods::InCluster(_) if wanted == replicas => {}
            Pods::InCluster(workload) => cluster.scale(workload, wanted),
            Pods::Alone(own) => own.scale(seconds, wanted, self.reserved),
        }
    }

    /// Returns a ready pod's mean CPU, unless the whole tick is a gap.
    fn serve(
        &mut self,
        cluster: &Cluster,
        mut pods: u32,
        speed: f64,
        all: &mut Latencies,
    ) -> Option<f64> {
        let start = (cluster.elapsed() + self.offset).as_secs_f64() % self.trace.seconds();
        let (mut steps, mut cpu) = (0.0, 0.0);
        for step in 0..(TICK.as_secs_f64() / STEP) as u32 {
            let from = start + f64::from(step) * STEP;
            let recorded = self.trace.mean_between(from, from + STEP);
            self.load = recorded.map_or(self.load, |value| value / self.capacity);
            if let Pods::Alone(own) = &mut self.pods {
                pods = own.ready_by(from);
                own.pass(recorded.map_or(0.0, |_| STEP));
            }
            let mut served = self.queue.serve(self.load / speed, pods);
            if recorded.is_some() {
                served.refused_share = if pods == 0 { 1.0 } else { served.refused_share };
                all.record(self.load * self.vcpus, &served);
                (steps, cpu) = (steps + 1.0, cpu + served.cpu);
                if let Some(Predictive { window, .. }) = &mut self.predictive {
                    (window.steps, window.load) = (window.steps + 1.0, window.load + self.load);
                    window.busy_pods += served.cpu * f64::from(pods);
                }
            }
        }
        (steps > 0.0).then(|| cpu / steps)
    }
}

impl Pods {
    /// How many they are, then those that were ready so long before the tick's end, and their speed.
    fn before(&self, cluster: &Cluster, ago: Duration) -> (u32, (u32, f64)) {
        match self {
            Self::InCluster(workload) => {
                let group = &cluster.groups[workload];
                (group.replicas.len() as u32, ready(group, cluster.now - ago))
            }
            Self::Alone(own) => {
                let seconds = (cluster.elapsed() + TICK - ago).as_secs_f64();
                (own.replicas(), (own.ready_by(seconds), 1.0))
            }
        }
    }
}
