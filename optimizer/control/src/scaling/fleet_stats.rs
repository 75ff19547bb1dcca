//! What the controller's fleet view and last plan say about each workload's nodes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spotwright_core::time::since;
use spotwright_core::{InstanceType, Market, SpeedScale, label};

use crate::mean::Mean;
use crate::nodes::view::{FleetView, NodeView, PostedPlan};

/// An older plan says little about what would be bought now.
const PLAN_AGE: Duration = Duration::from_mins(15);
/// Boot times are taken from this many of the newest nodes.
const BOOTS: usize = 20;

#[derive(Debug, Default)]
pub struct FleetStats {
    workloads: HashMap<Arc<str>, WorkloadStats<Mean>>,
    /// The median time from a claim to its initialized node.
    boot: Option<Duration>,
}

/// Means over a workload's pods. Speeds are CPU scores over that of the market's reference type,
/// with the ratios of the workload's `spotwright.io/speed`.
#[derive(Debug, Clone, Copy, Default)]
pub struct WorkloadStats<T = Option<f64>> {
    /// In vCPUs, with injected sidecars and resizes.
    pub cpu_request: T,
    pub speed: T,
    pub planned_speed: T,
}

impl FleetStats {
    /// Measured speeds count only with a `market`.
    pub fn new(view: &FleetView, plan: Option<&PostedPlan>, market: Option<&Market>) -> Self {
        let speed = |score: Option<f64>| Some(score? / view.reference_cpu_score?);
        let measured = |scale: Option<&SpeedScale>, sold: Option<&InstanceType>| {
            Some(scale?.score(&sold?.family, sold?.scores.cpu?).value)
        };
        let mut scales = HashMap::<&str, Option<SpeedScale>>::new();
        let mut workloads = HashMap::<Arc<str>, WorkloadStats<Mean>>::new();
        for node in &view.nodes {
            let sold = || market?.instance_type(node.labels.get(label::INSTANCE_TYPE)?);
            for pod in node.pods.iter().filter(|pod| !pod.terminating) {
                let score = pod.shape.hardware.speed.as_ref().and_then(|speeds| {
                    let scale = || speeds.on(market?, view.reference_cpu_score?, |own| own.cpu);
                    measured(scales.entry(&pod.workload).or_insert_with(scale).as_ref(), sold())
                });
                let stats = workloads.entry(pod.workload.clone()).or_default();
                stats.cpu_request.add(pod.shape.requests.cpu.vcpus());
                stats.speed.extend(speed(score.or(node.cpu_score)));
            }
        }
        let was_launched =
            |posted: &&PostedPlan| matches!(posted.outcome, "Claimed" | "LaunchedAhead");
        if let Some(posted) = plan.filter(was_launched).filter(|p| since(p.at, view.at) < PLAN_AGE)
        {
            for group in &posted.plan.nodes {
                let sold = posted.market.instance_type(&group.instance_type);
                let score = sold.and_then(|sold| sold.scores.cpu).map(|score| score.value);
                for placed in &group.pods {
                    // A workload with pods of several shapes has a number after its name.
                    let workload = placed.workload.split('#').next().unwrap_or_default();
                    let scale = scales.get(workload).and_then(Option::as_ref);
                    let speed = speed(measured(scale, sold).or(score));
                    let pods = f64::from(group.count) * f64::from(placed.count);
                    if let (Some(stats), Some(speed)) = (workloads.get_mut(workload), speed) {
                        stats.planned_speed.add_weighted(speed, pods);
                    }
                }
            }
        }

        let start = |node: &NodeView| node.created().zip(node.claim.as_ref()?.initialized);
        let newest = view.nodes.iter().filter_map(start).k_largest(BOOTS);
        let boots: Vec<_> = newest.map(|(claimed, ready)| since(claimed, ready)).sorted().collect();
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

    pub fn of(&self, workload: &str) -> WorkloadStats {
        let means = self.workloads.get(workload).copied().unwrap_or_default();
        let [cpu_request, speed, planned_speed] =
            [means.cpu_request, means.speed, means.planned_speed]
                .map(|mean| mean.get().filter(|mean| mean.is_normal()));
        WorkloadStats { cpu_request, speed, planned_speed }
    }
}

#[cfg(test)]
mod tests {
    use spotwright_core::cluster::{Claim, LivePod, StateNode};
    use spotwright_core::time::Time;
    use spotwright_core::{Millicores, Pod, Score};

    use super::*;

    fn node(cpu_score: Option<f64>, pods: usize, boot: u64) -> NodeView {
        let mut shape = Pod::default();
        shape.requests.cpu = Millicores(600);
        let (workload, shape) = ("default/Deployment/web".into(), shape.into());
        let pod = Arc::new(LivePod { workload, shape, ..LivePod::default() });
        let pods = vec![pod; pods];
        let initialized = Some(Time::UNIX_EPOCH + Duration::from_secs(boot));
        let claim = Some(Arc::new(Claim { initialized, ..Claim::default() }));
        let state = StateNode { claim, pods, ..StateNode::default() };
        NodeView { state, cpu_score, ..NodeView::default() }
    }

    #[test]
    fn speed_is_the_mean_over_pods_on_scored_nodes_and_boot_time_the_median() {
        let nodes = vec![node(Some(200.0), 3, 40), node(Some(100.0), 1, 900), node(None, 5, 50)];
        let view = FleetView { nodes, reference_cpu_score: Some(100.0), ..FleetView::default() };
        let nodes = FleetStats::new(&view, None, None);
        let means = nodes.of("default/Deployment/web");
        assert_eq!((means.speed, means.planned_speed), (Some(1.75), None));
        assert!((means.cpu_request.unwrap() - 0.6).abs() < 1e-9);
        assert_eq!(nodes.startup_seconds(None), Some(50));
    }

    #[test]
    fn measured_speeds_replace_the_scores_ratio() {
        let mut market = Market::default();
        market.instance_types.extend([("m6i", 100.0), ("c7a", 200.0)].map(|(family, score)| {
            let mut sold = InstanceType::default();
            (sold.name, sold.family) = (format!("{family}.large"), family.into());
            sold.scores.cpu = Some(Score::measured(score));
            sold
        }));
        let mut fast = node(Some(200.0), 1, 40);
        Arc::make_mut(&mut fast.state.labels)
            .insert(label::INSTANCE_TYPE.into(), "c7a.large".into());
        let shape = &mut Arc::make_mut(&mut fast.state.pods[0]).shape;
        Arc::make_mut(shape).hardware.speed = "m6i=1,c7a=1.2".parse().ok();
        let (nodes, reference_cpu_score) = (vec![fast], Some(100.0));
        let view = FleetView { nodes, reference_cpu_score, ..FleetView::default() };
        let stats = FleetStats::new(&view, None, Some(&market)).of("default/Deployment/web");
        assert!((stats.speed.unwrap() - 1.2).abs() < 0.01, "{stats:?}");
    }

    #[test]
    fn the_boot_time_in_use_outlasts_small_changes_and_the_loss_of_all_nodes() {
        let nodes = FleetStats { boot: Some(Duration::from_secs(50)), ..FleetStats::default() };
        let followed = [20, 40, 70, 200].map(|in_use| nodes.startup_seconds(Some(in_use)).unwrap());
        assert_eq!(followed, [50, 40, 70, 50]);
        assert_eq!(FleetStats::default().startup_seconds(Some(40)), Some(40));
    }
}
