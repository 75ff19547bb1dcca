//! What the controller's fleet view and last plan say about each workload's nodes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use spotwright_control::nodes::view::{FleetView, PostedPlan};
use spotwright_core::time::since;

use crate::state::SharedState;

/// The survey is gone through this often at most, however many scalers ask.
const REFRESH: Duration = Duration::from_secs(2);
/// An older plan says little about what would be bought now.
const PLAN_AGE: Duration = Duration::from_mins(15);
/// Boot times are taken from this many of the newest nodes.
const BOOTS: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Nodes {
    workloads: HashMap<Arc<str>, Means>,
    /// The median time from a claim to its initialized node.
    boot: Option<Duration>,
}

/// Over a workload's pods. Speeds are CPU scores over that of the market's reference type.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Means {
    /// In vCPUs, with injected sidecars and resizes.
    pub cpu_request: Mean,
    pub speed: Mean,
    pub planned_speed: Mean,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: Option<f64>, weight: f64) {
        if let Some(value) = value {
            (self.sum, self.weight) = (self.sum + value * weight, self.weight + weight);
        }
    }

    pub fn get(self) -> Option<f64> {
        Some(self.sum / self.weight).filter(|mean| mean.is_normal())
    }
}

impl Nodes {
    fn new(view: &FleetView, plan: Option<&PostedPlan>) -> Self {
        let speed = |score: Option<f64>| Some(score? / view.reference_cpu_score?);
        let mut workloads = HashMap::<Arc<str>, Means>::new();
        for node in &view.nodes {
            for pod in node.pods.iter().filter(|pod| !pod.terminating) {
                let means = workloads.entry(pod.workload.clone()).or_default();
                means.cpu_request.add(Some(pod.shape.requests.cpu.vcpus()), 1.0);
                means.speed.add(speed(node.cpu_score), 1.0);
            }
        }
        let is_real = |posted: &&PostedPlan| matches!(posted.outcome, "Claimed" | "LaunchedAhead");
        if let Some(posted) = plan.filter(is_real).filter(|p| since(p.at, view.at) < PLAN_AGE) {
            for group in &posted.plan.nodes {
                let score =
                    posted.market.instance_type(&group.instance_type).and_then(|t| t.scores.cpu);
                for placed in &group.pods {
                    // A workload with pods of several shapes has a number after its name.
                    let workload = placed.workload.split('#').next().unwrap_or_default();
                    let pods = f64::from(group.count) * f64::from(placed.count);
                    if let Some(means) = workloads.get_mut(workload) {
                        means.planned_speed.add(speed(score.map(|score| score.value)), pods);
                    }
                }
            }
        }

        let mut starts: Vec<_> =
            view.nodes.iter().filter_map(|n| n.created.zip(n.initialized)).collect();
        starts.sort_unstable();
        let mut boots: Vec<_> =
            starts.iter().rev().take(BOOTS).map(|(a, b)| since(*a, *b)).collect();
        boots.sort_unstable();
        Self { workloads, boot: boots.get(boots.len() / 2).copied() }
    }

    /// The seconds to plan with, given those `in_use`.
    ///
    /// They follow only a large change, since a forecast for another horizon has to be learned anew.
    pub fn startup_seconds(&self, in_use: Option<i64>) -> Option<i64> {
        let Some(measured) = self.boot.and_then(|boot| i64::try_from(boot.as_secs()).ok()) else {
            return in_use;
        };
        let is_close =
            |in_use: &i64| (in_use / 2..=in_use.saturating_add(in_use / 2)).contains(&measured);
        in_use.filter(is_close).or(Some(measured))
    }

    pub fn of(&self, workload: &str) -> Means {
        self.workloads.get(workload).copied().unwrap_or_default()
    }
}

/// The latest [`Nodes`], worked out when someone asks.
#[derive(Default)]
pub(crate) struct NodesCache(Mutex<Option<(Instant, Arc<Nodes>)>>);

impl NodesCache {
    /// Empty in a cluster that the controller cannot read, such as one without Karpenter.
    pub fn get(&self, state: &SharedState) -> Arc<Nodes> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.as_ref().is_none_or(|(at, _)| at.elapsed() >= REFRESH) {
            let (view, plan) = (state.view.borrow().clone(), state.plan.borrow().clone());
            *known = view.map(|view| (Instant::now(), Nodes::new(&view, plan.as_deref()).into()));
        }
        known.as_ref().map(|(_, nodes)| nodes.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use spotwright_control::nodes::view::{NodeView, PodView};
    use spotwright_optimizer::{Millicores, Pod};

    use super::*;

    fn node(score: Option<f64>, pods: usize, boot: u64) -> NodeView {
        let mut shape = Pod::default();
        shape.requests.cpu = Millicores(600);
        let pod = PodView {
            name: "web".into(),
            uid: "web".into(),
            workload: "default/Deployment/web".into(),
            successor: None,
            shape: shape.into(),
            created: None,
            terminating: false,
            movable: true,
        };
        let created = DateTime::UNIX_EPOCH;
        let (created, initialized) = (Some(created), Some(created + Duration::from_secs(boot)));
        NodeView {
            cpu_score: score,
            pods: vec![pod; pods],
            created,
            initialized,
            ..Default::default()
        }
    }

    #[test]
    fn speed_is_the_mean_over_pods_on_scored_nodes_and_boot_time_the_median() {
        let nodes = vec![node(Some(200.0), 3, 40), node(Some(100.0), 1, 900), node(None, 5, 50)];
        let view = FleetView { nodes, reference_cpu_score: Some(100.0), ..FleetView::default() };
        let nodes = Nodes::new(&view, None);
        let means = nodes.of("default/Deployment/web");
        assert_eq!((means.speed.get(), means.planned_speed.get()), (Some(1.75), None));
        assert!((means.cpu_request.get().unwrap() - 0.6).abs() < 1e-9);
        assert_eq!(nodes.startup_seconds(None), Some(50));
    }

    #[test]
    fn the_boot_time_in_use_outlasts_small_changes_and_the_loss_of_all_nodes() {
        let nodes = Nodes { boot: Some(Duration::from_secs(50)), ..Nodes::default() };
        let followed = [20, 40, 70, 200].map(|in_use| nodes.startup_seconds(Some(in_use)).unwrap());
        assert_eq!(followed, [50, 40, 70, 50]);
        assert_eq!(Nodes::default().startup_seconds(Some(40)), Some(40));
    }
}
