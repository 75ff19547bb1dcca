//! Where forecast replicas would go, and which need a new node.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Owner, StateNode, Topology};
use spotwright_core::fit::TopologyRule;

use super::headroom::is_unused;
use crate::nodes::ResolvedPolicy;
use crate::nodes::context::ReconcileContext;
use crate::nodes::planner::Pods;
use crate::{Expectation, Expectations};

/// Keeps one wild forecast from slowing the rounds in which real pods are served.
const MOST_PER_WORKLOAD: usize = 500;

/// One workload's forecast pods that may need a node.
#[derive(Debug)]
pub struct Shortfall {
    pub workload: Arc<str>,
    pub expectation: Expectation,
    pub pods: Pods,
}

#[derive(Debug, Default)]
pub struct ForecastPods {
    /// By node name.
    pub nominated: BTreeMap<String, Pods>,
    pub shortfalls: Vec<Shortfall>,
}

impl ForecastPods {
    /// Gives forecast pods the free resources of `fleet`, those of headroom nodes last.
    pub fn nominate(
        context: &ReconcileContext,
        fleet: &[StateNode],
        expected: &Expectations,
    ) -> Self {
        let mut forecast_pods = Self::default();
        if expected.is_empty() {
            return forecast_pods;
        }
        let mut live: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pod in context.cluster.pods.iter().filter(|pod| !pod.terminating) {
            if expected.get(&pod.workload).is_some_and(|e| e.expires > context.now) {
                live.entry(&pod.workload).or_default().push(pod);
            }
        }
        let mut nodes = Vec::from_iter(fleet);
        nodes.sort_by_key(|node| is_unused(node));
        let mut bins: Vec<_> = nodes.iter().map(|node| node.bin()).collect();

        // Forecasts that are only observed take nothing from those that are acted on.
        let acted_on = expected.iter().filter(|(_, e)| !e.observing);
        for (workload, expectation) in acted_on.chain(expected.iter().filter(|(_, e)| e.observing))
        {
            let Some(live) = live.get(workload) else { continue };
            let (all, mut pods) =
                (forecast_replicas(live, expectation.replicas, context.cluster), Pods::new());
            let has_rules = |pod: &Arc<LivePod>| TopologyRule::all_of(&pod.shape).next().is_some();
            let topology = if all.first().is_some_and(has_rules) {
                Topology::Checked
            } else {
                Topology::Trusted
            };
            for (pod, bin) in context.cluster.first_fit(&all, &mut bins, topology) {
                match bin.and_then(|bin| nodes.get(bin)) {
                    Some(_) if expectation.observing => {}
                    Some(on) => {
                        forecast_pods.nominated.entry(on.name.clone()).or_default().push(pod)
                    }
                    None => pods.push(pod),
                }
            }
            if !pods.is_empty() {
                let (workload, expectation) = (workload.clone(), *expectation);
                forecast_pods.shortfalls.push(Shortfall { workload, expectation, pods });
            }
        }
        forecast_pods
    }

    /// The policy's nodes whose room forecast pods need, so that Karpenter is not to remove them.
    pub fn kept<'a>(&self, resolved: &ResolvedPolicy, fleet: &'a [StateNode]) -> Vec<&'a str> {
        let needed = fleet.iter().filter(|node| self.nominated.contains_key(&node.name));
        needed.filter(|node| resolved.policy.covers(node)).map(|node| &*node.name).collect()
    }

    /// `fleet` with the forecast pods nominated for its nodes.
    pub fn occupy(&self, fleet: &[StateNode]) -> Vec<StateNode> {
        let mut fleet = fleet.to_vec();
        for node in &mut fleet {
            node.nominated.extend(self.nominated.get(&node.name).into_iter().flatten().cloned());
        }
        fleet
    }
}

fn forecast_replicas(live: &[&Arc<LivePod>], replicas: u32, cluster: &ClusterSnapshot) -> Pods {
    let newest = live.iter().max_by_key(|pod| pod.created);
    let Some(model) = newest.filter(|pod| pod.owner == Owner::Controller && pod.understood) else {
        return Vec::new();
    };
    let model = &cluster.successor(model);
    let forecast_pod = |number| {
        let name = format!("{}#forecast-{number}", model.workload);
        let uid = name.as_str().into();
        Arc::new(LivePod { name, uid, node: None, ..LivePod::clone(model) })
    };
    (live.len()..replicas as usize).take(MOST_PER_WORKLOAD).map(forecast_pod).collect()
}
