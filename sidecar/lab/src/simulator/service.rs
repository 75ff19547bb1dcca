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
use super::models::service::{self, Model};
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
}

pub(super) enum Pods {
    /// Of this workload.
    InCluster(Arc<str>),
    Alone(Deployment),
}

/// A PredictiveScaler. Beside an HPA, it only holds a floor.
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
    /// Under an HPA, or else under a scaler with this method. It starts with the replicas that the first step needs.
    pub fn alone(
        trace: &'a Trace,
        model: &Model,
        target_percent: f64,
        method: Option<Method>,
    ) -> Self {
        let (capacity, target_cpu) = (model.capacity_for(trace), target_percent / 100.0);
        let load = trace.values.iter().flatten().next().map_or(0.0, |first| first / capacity);
        let replicas = model.limit((load / target_cpu).ceil() as u32);
        Self {
            pods: Pods::Alone(Deployment::new(model, replicas)),
            trace,
            offset: Duration::ZERO,
            capacity,
            load,
            vcpus: 1.0,
            model: model.clone(),
            queue: Queue::new(model),
            hpa: method.is_none().then(|| Hpa::new(target_percent, replicas)),
            predictive: method.map(|method| Predictive::new(method, model, target_cpu)),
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
        let (elapsed, tick) = (cluster.elapsed().as_secs_f64(), TICK.as_secs_f64());
        let from = (elapsed + self.offset.as_secs_f64()) % self.trace.seconds();
        // A service alone goes by its trace's clock, on which this tick ends a tick later.
        let (group, replicas, (pods, speed), seconds) = match &self.pods {
            Pods::InCluster(workload) => {
                let Some(group) = cluster.groups.get(workload) else { return };
                (
                    Some(group),
                    group.replicas.len() as u32,
                    ready(group, cluster.now - TICK),
                    elapsed,
                )
            }
            Pods::Alone(own) => (None, own.replicas(), (own.ready_by(from), 1.0), from + tick),
        };
        let cpu = self.serve(from, pods, speed, latencies);
        let metrics = cpu.map(|cpu| Metrics { cpu, pods });
        let by_hpa =
            self.hpa.as_mut().map(|hpa| hpa.decide(seconds, replicas, metrics, &self.model));
        let (mut wanted, mut reserved) = (by_hpa, 0);

        if let Some(Predictive { scaler, settings, floor, window }) = &mut self.predictive {
            window.time += TICK;
            if window.time >= settings.interval {
                let Window { steps, load, busy_pods, .. } = std::mem::take(window);
                let mean =
                    |sum: f64| if steps > 0.0 { Ok(sum / steps) } else { Err(Unusable::Gap) };
                let (now, ready_replicas) = match &self.pods {
                    Pods::InCluster(_) => {
                        (cluster.now, group.map_or(0, |own| ready(own, cluster.now).0))
                    }
                    Pods::Alone(own) => (self.trace.after(seconds), own.ready_by(seconds)),
                };
                let seen = Observation {
                    requests: mean(load / self.model.service_time.as_secs_f64()),
                    busy_pods: mean(busy_pods),
                    replicas,
                    ready_replicas,
                    node_speed: speed,
                    planned_node_speed: None,
                };
                let decision = scaler.decide(&seen, now, settings);
                if let (Pods::InCluster(workload), Some(by_hpa)) = (&self.pods, by_hpa) {
                    match Expectation::of(&decision, settings, false, now) {
                        Some(own) => expected.insert(workload.clone(), own),
                        None => expected.remove(workload),
                    };
                    *floor = Floor::after(*floor, &decision, settings, now);
                    wanted = Some(floor.map_or(by_hpa, |floor| by_hpa.max(floor.replicas)));
                } else {
                    let is_ahead = self.model.nodes_ahead && settings.method == Method::Spotwright;
                    (wanted, reserved) = (
                        Some(decision.replicas),
                        if is_ahead { decision.replicas_ahead } else { 0 },
                    );
                }
            }
            wanted =
                wanted.map(|to| floor.map_or(to, |floor| floor.admit(replicas, to, cluster.now)));
        }
        match (&mut self.pods, wanted) {
            (Pods::InCluster(workload), Some(to)) if to != replicas => cluster.scale(workload, to),
            (Pods::Alone(own), Some(to)) => own.scale(seconds, to, reserved),
            _ => {}
        }
    }

    /// The tick that begins `from` seconds into the trace. Returns a ready pod's mean CPU, unless it is all a gap.
    fn serve(
        &mut self,
        from: f64,
        mut pods: u32,
        speed: f64,
        latencies: &mut Latencies,
    ) -> Option<f64> {
        let (mut steps, mut cpu) = (0.0, 0.0);
        for step in 0..(TICK.as_secs_f64() / service::TICK) as u32 {
            let from = from + f64::from(step) * service::TICK;
            let recorded = self.trace.mean_between(from, from + service::TICK);
            self.load = recorded.map_or(self.load, |value| value / self.capacity);
            if let Pods::Alone(own) = &mut self.pods {
                pods = own.ready_by(from);
                own.pass(recorded.map_or(0.0, |_| service::TICK));
            }
            let mut served = self.queue.serve(self.load / speed, pods);
            if recorded.is_none() {
                continue;
            } else if pods == 0 {
                served.refused_share = 1.0;
            }
            latencies.record(self.load * self.vcpus, &served);
            (steps, cpu) = (steps + 1.0, cpu + served.cpu);
            if let Some(Predictive { window, .. }) = &mut self.predictive {
                window.steps += 1.0;
                window.load += self.load;
                window.busy_pods += served.cpu * f64::from(pods);
            }
        }
        (steps > 0.0).then(|| cpu / steps)
    }
}

impl Predictive {
    /// The pod's capacity is left out: the scaler must learn it, as in a cluster.
    fn new(method: Method, model: &Model, target_cpu: f64) -> Self {
        let Model { min_replicas, max_replicas, pod_startup, node_startup, .. } = *model;
        let settings = Settings {
            method,
            min_replicas,
            max_replicas,
            target_cpu,
            pod_startup,
            node_startup,
            ..Settings::default()
        };
        Self { scaler: Scaler::default(), settings, floor: None, window: Window::default() }
    }
}
