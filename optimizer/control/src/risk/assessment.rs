//! Joins the node controller's view of the fleet, recent failures and measured use into each pod's features and risk.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::TimeDelta;
use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, StateNode};
use spotwright_core::fit::Bins;
use spotwright_core::time::Time;
use spotwright_core::{Bytes, CapacityType};

use super::features::{self, NodeFacts, PodFacts, Use};
use super::{FailureLog, Sighting};
use crate::nodes::view::{FleetView, NodeView};

/// The age under which a pod counts towards its workload's churn.
const NEW: TimeDelta = TimeDelta::hours(1);

/// CPU and memory, by `namespace/name` of the pod.
pub type Uses = HashMap<String, [Use; 2]>;

/// From a pod's features, in the order of [`features::names`].
pub type Predict = Box<dyn Fn(&[f32]) -> Option<f64> + Send + Sync>;

/// A trained model, ready to use.
pub struct Scorer {
    /// The risk of failure, with what that is a risk of.
    pub failure: Option<(Predict, String)>,
    /// Cores and GiB.
    pub demand: [Option<Predict>; 2],
    /// Whether it reads measured use.
    pub needs_use: bool,
    /// What it was trained on.
    pub origin: String,
}

pub struct AssessedPod {
    pub live: Arc<LivePod>,
    /// Its node's index in the fleet view.
    node: usize,
    pub facts: PodFacts,
    /// `None` unless it runs and is staying.
    features: Option<Vec<f32>>,
    pub risk: Option<f64>,
    /// Cores and GiB.
    pub demand: [Option<f64>; 2],
}

pub struct Assessment {
    pub at: Time,
    pub pods: Vec<AssessedPod>,
    pub nodes: Vec<NodeFacts>,
    pub(super) cluster: ClusterSnapshot,
    view: Arc<FleetView>,
    scorer: Option<Arc<Scorer>>,
}

impl Assessment {
    /// `cluster` may be newer than `view`, and has the last word on pods. `uses` is empty if Prometheus gave no answer.
    pub fn new(
        view: Arc<FleetView>,
        cluster: ClusterSnapshot,
        failures: &FailureLog,
        uses: &Uses,
        scorer: Option<Arc<Scorer>>,
        now: Time,
    ) -> Self {
        // Without the use that a model was trained on, its answers would mean nothing.
        let blind = scorer.as_ref().is_some_and(|s| s.needs_use) && uses.is_empty();
        let use_of = |pod: &LivePod| uses.get(&pod.key()).copied().unwrap_or_default();
        let age = |created: Option<Time>| created.map(|at| (now - at).num_seconds().max(0) as f64);

        let mut workloads = HashMap::<&str, PodFacts>::new();
        for pod in view.nodes.iter().flat_map(|node| &node.pods) {
            let facts = workloads.entry(&pod.workload).or_default();
            facts.workload_pods += 1;
            facts.workload_new_pods += u32::from(pod.created.is_some_and(|at| now - at < NEW));
        }
        let mut by_node = HashMap::<_, u32>::new();
        for failure in failures.recent(now) {
            *by_node.entry(Some(failure.node.as_str())).or_default() += 1;
            workloads.entry(&failure.workload).or_default().workload_failures += 1;
        }
        let nodes = view.nodes.iter().map(|node| NodeFacts {
            age_seconds: age(node.created()),
            failures: by_node.get(&node.node_name()).copied().unwrap_or(0),
            ..node_facts(node, use_of)
        });
        let (nodes, pods) = (nodes.collect(), Vec::new());
        let mut assessment = Self { at: now, pods, nodes, cluster, view: view.clone(), scorer };

        for (at, node) in view.nodes.iter().enumerate() {
            for seen in &node.pods {
                let current = assessment.cluster.pods.get(&seen.key());
                let Some(pod) = current.filter(|pod| pod.uid == seen.uid).cloned() else {
                    continue;
                };
                let [cpu, memory] = use_of(&pod);
                let facts = PodFacts {
                    priority: pod.shape.priority,
                    cpu_request: pod.shape.requests.cpu.vcpus(),
                    memory_request: pod.shape.requests.memory.gib(),
                    memory_limit: pod.memory_limit.map(Bytes::gib),
                    age_seconds: age(pod.created),
                    restarts: pod.status.restarts,
                    cpu,
                    memory,
                    ..workloads.get(&*pod.workload).cloned().unwrap_or_default()
                };
                let leaves =
                    failures.is_lost(&pod) || pod.terminating || node.phase == Phase::Deleting;
                let features = (pod.status.running && !leaves)
                    .then(|| features::values(&facts, &assessment.nodes[at]));
                let known = features.as_deref().filter(|_| !blind);
                let demand = known.zip(assessment.scorer.as_ref()).map(|(features, scorer)| {
                    scorer.demand.each_ref().map(|predict| predict.as_ref()?(features))
                });
                let risk = known.and_then(|features| assessment.risk(features, node));
                let demand = demand.unwrap_or_default();
                assessment.pods.push(AssessedPod {
                    live: pod,
                    node: at,
                    facts,
                    features,
                    risk,
                    demand,
                });
            }
        }
        assessment
    }

    fn risk(&self, features: &[f32], node: &NodeView) -> Option<f64> {
        match self.scorer.as_ref().and_then(|scorer| scorer.failure.as_ref()) {
            Some((predict, _)) => predict(features),
            None => node.monthly_risk,
        }
    }

    pub fn is_modelled(&self) -> bool {
        self.scorer.as_ref().is_some_and(|scorer| scorer.failure.is_some())
    }

    /// What the risks are of, for the decision log.
    pub fn basis(&self) -> String {
        match self.scorer.as_deref() {
            Some(Scorer { failure: Some((_, target)), origin, .. }) => {
                format!("{target}, by a model trained on {origin}")
            }
            _ => "interruption within a month, as published and learned".into(),
        }
    }

    pub fn node_of(&self, pod: &AssessedPod) -> &NodeView {
        &self.view.nodes[pod.node]
    }

    /// Other nodes where the pod fits, and on which its risk would be under `limit`.
    pub fn safer_nodes<'a>(
        &'a self,
        pod: &'a AssessedPod,
        limit: f64,
    ) -> impl Iterator<Item = &'a str> {
        /// Each takes a prediction.
        const MOST_TRIED: usize = 50;
        let mut bins: Vec<_> = self.view.nodes.iter().map(|node| node.bin()).collect();
        for (bin, node) in bins.iter_mut().zip(&self.view.nodes) {
            bin.is_open = node.phase == Phase::Initialized;
        }
        // The pod that is evicted no longer counts against its successor's rules.
        let mut left = StateNode { phase: Phase::Unschedulable, ..self.node_of(pod).state.clone() };
        left.pods.retain(|other| other.uid != pod.live.uid);
        bins[pod.node] = left.bin();
        let successor = self.cluster.constraints(&self.cluster.successor(&pod.live));
        let fitting = successor.into_iter().flat_map(|shape| Bins::new(&mut bins).feasible(&shape));
        let mut fitting = Vec::from_iter(fitting.map(|at| (&self.view.nodes[at], &self.nodes[at])));
        let order =
            |facts: &NodeFacts| f64::from(facts.failures) + facts.monthly_risk.unwrap_or(0.0);
        fitting.sort_by(|a, b| order(a.1).total_cmp(&order(b.1)));
        fitting.into_iter().take(MOST_TRIED).filter_map(move |(node, facts)| {
            let risk = self.risk(&features::values(&pod.facts, facts), node)?;
            node.node_name().filter(|_| risk < limit)
        })
    }

    pub fn sightings(&self) -> Vec<Sighting<'_>> {
        let pods = self.pods.iter();
        pods.filter_map(|pod| {
            Some(Sighting {
                uid: &pod.live.uid,
                workload: &pod.live.workload,
                features: pod.features.as_ref()?,
                uses: [pod.facts.cpu.now, pod.facts.memory.now],
            })
        })
        .collect()
    }
}

fn node_facts(node: &NodeView, use_of: impl Fn(&LivePod) -> [Use; 2]) -> NodeFacts {
    let pods = || node.pods.iter();
    let used =
        |resource: usize| pods().filter_map(|pod| use_of(pod)[resource].now).reduce(|a, b| a + b);
    NodeFacts {
        spot: node.pool.as_ref().map(|pool| pool.capacity_type == CapacityType::Spot),
        monthly_risk: node.monthly_risk,
        cpu: node.allocatable.cpu.vcpus(),
        memory: node.allocatable.memory.gib(),
        pods: node.pods.len() as u32,
        cpu_requested: pods().map(|pod| pod.shape.requests.cpu.vcpus()).sum(),
        memory_requested: pods().map(|pod| pod.shape.requests.memory.gib()).sum(),
        cpu_used: used(0),
        memory_used: used(1),
        ..NodeFacts::default()
    }
}
