//! Joins the controller's fleet view, the pods' statuses and Prometheus into each pod's features and risk.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_core::fit::feasible;
use spotwright_optimizer::{Bytes, CapacityType};

use super::{Scorer, Sight, Uses, WatchedPod};
use crate::nodes::view::{FleetView, NodeView, PodView};
use crate::risk::features::{NodeFacts, PodFacts, Use};
use crate::risk::{Sighting, features};

const LATELY: TimeDelta = TimeDelta::hours(1);
const MOST_FAILURES: usize = 20_000;

/// A pod's workload and node.
type Home = (Arc<str>, Option<String>);

/// What one round leaves for the next.
#[derive(Default)]
pub struct Memory {
    /// By UID. A pod that has failed may be gone from the fleet view by the time that is known.
    homes: HashMap<Arc<str>, Home>,
    failures: VecDeque<(DateTime<Utc>, Home)>,
}

pub struct AssessedPod {
    pub view: PodView,
    pub watched: Arc<WatchedPod>,
    /// Its place in the fleet view.
    node: usize,
    pub facts: PodFacts,
    /// `None` unless it runs and is staying.
    features: Option<Vec<f32>>,
    pub risk: Option<f64>,
    /// Cores and GiB.
    pub demand: [Option<f64>; 2],
}

pub struct Assessment {
    pub at: DateTime<Utc>,
    pub pods: Vec<AssessedPod>,
    view: Arc<FleetView>,
    pub nodes: Vec<NodeFacts>,
    scorer: Option<Arc<Scorer>>,
}

impl Assessment {
    /// `uses` is `None` if Prometheus gave no answer.
    pub fn new(
        view: Arc<FleetView>,
        sight: Sight,
        uses: Option<Uses>,
        scorer: Option<Arc<Scorer>>,
        memory: &mut Memory,
    ) -> Self {
        let now = sight.at;
        memory.update(&view, &sight);
        // Without the use that a model was trained on, its answers would mean nothing.
        let blind = scorer.as_ref().is_some_and(|s| s.needs_use)
            && uses.as_ref().is_none_or(Uses::is_empty);
        let uses = uses.unwrap_or_default();
        let use_of = |pod: &PodView| {
            uses.get(&(pod.shape.namespace.clone(), pod.name.clone())).copied().unwrap_or_default()
        };
        let age = |created: Option<DateTime<Utc>>| {
            created.map(|at| (now - at).num_seconds().max(0) as f64)
        };

        let mut workloads = HashMap::<&str, PodFacts>::new();
        for pod in view.nodes.iter().flat_map(|node| &node.pods) {
            let facts = workloads.entry(&pod.workload).or_default();
            facts.workload_pods += 1;
            facts.workload_new_pods += u32::from(pod.created.is_some_and(|at| now - at < LATELY));
        }
        let mut node_failures = HashMap::<_, u32>::new();
        for (_, (workload, node)) in &memory.failures {
            workloads.entry(workload).or_default().workload_failures += 1;
            *node_failures.entry(node).or_default() += 1;
        }
        let nodes = view.nodes.iter().map(|node| NodeFacts {
            age_seconds: age(node.created),
            failures: node_failures.get(&node.name).copied().unwrap_or(0),
            ..node_facts(node, use_of)
        });
        let (nodes, pods) = (nodes.collect(), Vec::new());
        let mut assessment = Self { at: now, pods, view: view.clone(), nodes, scorer };

        for (at, node) in view.nodes.iter().enumerate() {
            for pod in &node.pods {
                let watched = sight.pods.get(&pod.uid).cloned().unwrap_or_default();
                let [cpu, memory] = use_of(pod);
                let facts = PodFacts {
                    priority: pod.shape.priority,
                    cpu_request: pod.shape.requests.cpu.vcpus(),
                    memory_request: pod.shape.requests.memory.gib(),
                    memory_limit: watched.memory_limit.map(Bytes::gib),
                    age_seconds: age(pod.created),
                    restarts: watched.restarts,
                    cpu,
                    memory,
                    ..workloads.get(&*pod.workload).cloned().unwrap_or_default()
                };
                let stays = watched.running && !watched.lost && !pod.terminating && !node.leaving;
                let features = stays.then(|| features::values(&facts, &assessment.nodes[at]));
                let known = features.as_deref().filter(|_| !blind);
                let demand = known.zip(assessment.scorer.as_ref()).map(|(features, scorer)| {
                    scorer.demand.each_ref().map(|predict| predict.as_ref()?(features))
                });
                assessment.pods.push(AssessedPod {
                    risk: known.and_then(|features| assessment.risk(features, node)),
                    demand: demand.unwrap_or_default(),
                    view: pod.clone(),
                    watched,
                    node: at,
                    facts,
                    features,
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
        match self
            .scorer
            .as_ref()
            .and_then(|scorer| Some((&scorer.failure.as_ref()?.1, &scorer.origin)))
        {
            Some((target, origin)) => format!("{target}, by a model trained on {origin}"),
            None => "interruption within a month, as published and learned".into(),
        }
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.view.nodes.iter().any(|node| node.name.as_deref() == Some(name))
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
        let mut bins: Vec<_> = self.view.nodes.iter().map(NodeView::bin).collect();
        // The pod that is evicted no longer counts against its successor's rules.
        let own = self.node_of(pod);
        let mut left = NodeView { open: false, ..own.clone() };
        left.pods.retain(|other| other.uid != pod.view.uid);
        bins[pod.node] = left.bin();
        let fits = pod.view.successor.as_ref().map(|shape| feasible(shape, &bins));
        let nodes = self.view.nodes.iter().zip(&self.nodes).zip(fits.unwrap_or_default());
        let mut fitting: Vec<_> = nodes.filter(|(_, fits)| *fits).map(|(node, _)| node).collect();
        let order =
            |facts: &NodeFacts| f64::from(facts.failures) + facts.monthly_risk.unwrap_or(0.0);
        fitting.sort_by(|a, b| order(a.1).total_cmp(&order(b.1)));
        fitting.into_iter().take(MOST_TRIED).filter_map(move |(node, facts)| {
            let risk = self.risk(&features::values(&pod.facts, facts), node)?;
            node.name.as_deref().filter(|_| risk < limit)
        })
    }

    pub fn sightings(&self) -> Vec<Sighting<'_>> {
        let pods = self.pods.iter();
        pods.filter_map(|pod| {
            Some(Sighting {
                uid: &pod.view.uid,
                workload: &pod.view.workload,
                features: pod.features.as_ref()?,
                uses: [pod.facts.cpu.now, pod.facts.memory.now],
            })
        })
        .collect()
    }
}

fn node_facts(node: &NodeView, use_of: impl Fn(&PodView) -> [Use; 2]) -> NodeFacts {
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

impl Memory {
    fn update(&mut self, view: &FleetView, sight: &Sight) {
        let homes = view.nodes.iter().flat_map(|node| {
            node.pods.iter().map(|pod| (pod.uid.clone(), (pod.workload.clone(), node.name.clone())))
        });
        let earlier = std::mem::replace(&mut self.homes, homes.collect());
        for (uid, at) in &sight.failures {
            let home = self.homes.get(uid).or(earlier.get(uid));
            self.failures.extend(home.map(|home| (*at, home.clone())));
        }
        self.failures.retain(|(at, _)| sight.at - *at < LATELY);
        self.failures.drain(..self.failures.len().saturating_sub(MOST_FAILURES));
    }
}
