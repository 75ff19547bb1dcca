//! How many pods each workload wants, and when Jobs come and end.

use std::sync::Arc;
use std::time::Duration;

use spotwright_control::Expectations;
use spotwright_optimizer::Workload;

use super::cluster::Cluster;
use super::models::latency::Latencies;
use super::service::Service;
use super::{Demand, Job, Scenario, TICK};

/// A Job saves its progress after this much work, and loses the rest when its pod restarts.
const CHECKPOINT: Duration = Duration::from_mins(15);

struct RunningJob {
    workload: Arc<str>,
    /// The uid of its pod.
    pod: Arc<str>,
    /// Seconds at speed 1.
    done: f64,
    work: f64,
}

pub(super) struct Workloads<'a> {
    scenario: &'a Scenario,
    pub services: Vec<Service<'a>>,
    arriving: &'a [Job],
    jobs: Vec<RunningJob>,
    pub latencies: Latencies,
    pub expected: Expectations,
}

impl<'a> Workloads<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            services: Vec::new(),
            arriving: &scenario.jobs,
            jobs: Vec::new(),
            latencies: Latencies::new(&scenario.model),
            expected: Expectations::new(),
        }
    }

    /// Makes a service of each of the cluster's workloads that the scenario has traffic for.
    pub fn serve_traffic(&mut self, cluster: &Cluster, forecasts: bool) {
        let Scenario { demands, model, .. } = self.scenario;
        for (id, group) in &cluster.groups {
            if let Some(Demand::Traffic(traffic)) = demands.get(&**id) {
                self.services.push(Service::in_cluster(
                    id.clone(),
                    group,
                    traffic,
                    model,
                    forecasts,
                ));
            }
        }
    }

    pub fn advance(&mut self, cluster: &mut Cluster) {
        let elapsed = cluster.elapsed();
        for (id, demand) in &self.scenario.demands {
            if let Demand::Steps(steps) = demand
                && let Some((_, replicas)) = steps.iter().rfind(|(from, _)| *from <= elapsed)
            {
                cluster.scale(id, *replicas);
            }
        }
        for service in &mut self.services {
            service.advance(cluster, &mut self.latencies, &mut self.expected);
        }
        self.jobs.retain_mut(|job| job.advance(cluster));

        let arrived;
        (arrived, self.arriving) =
            self.arriving.split_at(self.arriving.partition_point(|job| job.start <= elapsed));
        for job in arrived {
            let workload = Workload::new(
                format!("default/Job/{}", cluster.next_id()),
                1,
                job.requests.clone(),
            );
            cluster.create(&workload);
            let (workload, work) = (workload.id.into(), job.duration.as_secs_f64());
            self.jobs.push(RunningJob { workload, pod: "".into(), done: 0.0, work });
        }
    }

    pub fn slo_attainment(&self) -> f64 {
        self.latencies.share_within(self.scenario.model.slo.as_secs_f64())
    }
}

impl RunningJob {
    /// Says whether it goes on.
    fn advance(&mut self, cluster: &mut Cluster) -> bool {
        let Some(replica) =
            cluster.groups.get(&self.workload).and_then(|group| group.replicas.first())
        else {
            return false;
        };
        if replica.pod.uid != self.pod {
            self.pod = replica.pod.uid.clone();
            self.done -= self.done % CHECKPOINT.as_secs_f64();
        }
        if let Some((_, speed)) = replica.running.filter(|(ready, _)| *ready < cluster.now) {
            self.done += speed * TICK.as_secs_f64();
        }
        if self.done >= self.work {
            cluster.scale(&self.workload, 0);
            cluster.groups.remove(&self.workload);
        }
        self.done < self.work
    }
}
