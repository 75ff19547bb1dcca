//! One workload that serves requests, under its autoscalers.
//!
//! Load is counted in pods on nodes of speed 1. Requests are spread evenly, so the pods' speeds count by their harmonic mean.

use std::sync::Arc;

use spotwright_control::scaling::{Floor, Observation, Scaler, Settings};
use spotwright_control::{Expectation, Expectations};
use spotwright_core::time::Time;

use super::cluster::{Cluster, Group, START};
use super::models::hpa::{Hpa, Metrics};
use super::models::latency::Latencies;
use super::models::queue::{self, Queue};
use super::models::service::{self, Model};
use super::{TICK, Traffic};

/// Kubernetes's default, for an autoscaler that has no target for CPU.
const TARGET_PERCENT: u32 = 80;

pub(super) struct Service<'a> {
    workload: Arc<str>,
    traffic: &'a Traffic,
    /// The load for each unit of the trace.
    scale: f64,
    load: f64,
    /// Of one pod.
    vcpus: f64,
    model: Model,
    queue: Queue,
    hpa: Hpa,
    predictive: Option<Predictive>,
}

/// A PredictiveScaler beside the autoscaler.
struct Predictive {
    scaler: Scaler,
    settings: Settings,
    floor: Option<Floor>,
    /// Of each tick since its last decision: the load, and the pods' CPU.
    window: Vec<[f64; 2]>,
}

/// The pods that were ready at `time`, and their speed.
fn ready(group: &Group, time: Time) -> (u32, f64) {
    let ready = group.replicas.iter().filter_map(|own| own.running).filter(|(at, _)| *at <= time);
    let (pods, slowness) =
        ready.fold((0, 0.0), |(pods, sum), (_, speed)| (pods + 1, sum + speed.recip()));
    (pods, if pods > 0 { f64::from(pods) / slowness } else { 1.0 })
}

impl<'a> Service<'a> {
    pub fn new(
        workload: Arc<str>,
        group: &Group,
        traffic: &'a Traffic,
        model: &Model,
        forecasts: bool,
    ) -> Self {
        let Traffic { trace, range, .. } = traffic;
        let (replicas, percent) =
            (group.replicas.len() as u32, range.cpu_target.unwrap_or(TARGET_PERCENT).clamp(1, 90));
        let target_cpu = f64::from(percent) / 100.0;
        let load = f64::from(replicas) * target_cpu * ready(group, START).1;
        let mean = trace.mean_between(0.0, trace.seconds()).filter(|mean| *mean > 0.0);
        let model = Model { min_replicas: range.least, max_replicas: range.most, ..model.clone() };
        let settings = Settings {
            min_replicas: range.least,
            max_replicas: range.most,
            target_cpu,
            pod_startup: model.pod_startup,
            node_startup: model.node_startup,
            ..Settings::default()
        };
        Self {
            workload,
            traffic,
            scale: mean.map_or(0.0, |mean| load / mean),
            load,
            vcpus: group
                .replicas
                .first()
                .map_or(0.0, |own| own.pod.shape.planned_requests().cpu.vcpus()),
            queue: Queue::new(&model),
            hpa: Hpa::new(percent.into(), replicas),
            predictive: forecasts.then(|| Predictive {
                scaler: Scaler::default(),
                settings,
                floor: None,
                window: Vec::new(),
            }),
            model,
        }
    }

    /// Serves the tick that has just ended, and scales.
    pub fn advance(
        &mut self,
        cluster: &mut Cluster,
        latencies: &mut Latencies,
        expected: &mut Expectations,
    ) {
        let (Traffic { trace, offset, .. }, now) = (self.traffic, cluster.now);
        let Some(group) = cluster.groups.get(&self.workload) else { return };
        let from = (cluster.elapsed() + *offset).as_secs_f64() % trace.seconds();
        // In a gap the last load goes on.
        self.load = trace
            .mean_between(from, from + TICK.as_secs_f64())
            .map_or(self.load, |value| value * self.scale);
        let ((pods, speed), replicas) = (ready(group, now - TICK), group.replicas.len() as u32);
        let (steps, mut cpu) = (TICK.as_secs_f64() / service::TICK, 0.0);
        for _ in 0..steps as usize {
            let served = self.queue.serve(self.load / speed, pods);
            let refused_share = if pods == 0 { 1.0 } else { served.refused_share };
            latencies.record(self.load * self.vcpus, &queue::Service { refused_share, ..served });
            cpu += served.cpu / steps;
        }
        let mut wanted = self.hpa.decide(
            cluster.elapsed().as_secs_f64(),
            replicas,
            Some(Metrics { cpu, pods }),
            &self.model,
        );

        if let Some(Predictive { scaler, settings, floor, window }) = &mut self.predictive {
            window.push([self.load, cpu * f64::from(pods)]);
            if TICK * window.len() as u32 >= settings.interval {
                let mean = |of: usize| {
                    window.iter().map(|tick| tick[of]).sum::<f64>() / window.len() as f64
                };
                let seen = Observation {
                    requests: Ok(mean(0) / self.model.service_time.as_secs_f64()),
                    busy_pods: Ok(mean(1)),
                    replicas,
                    ready_replicas: ready(group, now).0,
                    node_speed: speed,
                    planned_node_speed: None,
                };
                let decision = scaler.decide(&seen, now, settings);
                match Expectation::of(&decision, settings, false, now) {
                    Some(own) => expected.insert(self.workload.clone(), own),
                    None => expected.remove(&self.workload),
                };
                *floor = Floor::after(*floor, &decision, settings, now);
                wanted = floor.map_or(wanted, |floor| wanted.max(floor.replicas));
                window.clear();
            }
            wanted = floor.map_or(wanted, |floor| floor.admit(replicas, wanted, now));
        }
        if wanted != replicas {
            cluster.scale(&self.workload, wanted);
        }
    }
}
