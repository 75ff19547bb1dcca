//! Where the cluster departs from annotations and budgets.
//!
//! They bind our plans, but neither Karpenter's own claims nor kube-scheduler read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_core::cluster::{LivePod, StateNode};
use spotwright_core::{Catalog, OfferingKey};
use spotwright_optimizer::{CapacityType, Market};

use crate::nodes::resolved_policy::ResolvedPolicy;
use crate::nodes::spend::{Spend, kept};

pub const RULES: [&str; 6] = [
    "budget",
    "namespace-budget",
    "max-interruption",
    "max-spot-share",
    "min-cpu-score",
    "min-gpu-memory",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    /// One of [`RULES`].
    pub rule: &'static str,
    /// The workload, the namespace or the policy.
    pub subject: String,
    /// A pod to attach the Event to.
    pub pod: Option<Arc<LivePod>>,
    pub message: String,
}

pub(super) fn of_budgets(resolved: &ResolvedPolicy, spend: &Spend) -> Vec<Breach> {
    let policy = &resolved.settings.plan;
    let whole =
        policy.budget.map(|budget| ("budget", "the NodePools".into(), spend.total, budget.0));
    let parts = policy.namespace_budgets.iter().map(|(namespace, budget)| {
        let spent = spend.by_namespace.get(namespace).copied().unwrap_or(0.0);
        ("namespace-budget", format!("namespace {namespace}"), spent, budget.0)
    });
    let over =
        whole.into_iter().chain(parts).filter(|(_, _, spent, budget)| *spent > budget + 1e-9);
    over.map(|(rule, subject, spent, budget)| Breach {
        rule,
        message: format!(
            "nodes for {subject} cost ${spent:.4} an hour, over the budget of ${budget}"
        ),
        subject,
        pod: None,
    })
    .collect()
}

/// One for each workload and rule.
pub(super) fn of_annotations(
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
    catalog: &Catalog,
) -> Vec<Breach> {
    let mut found = BTreeMap::new();
    let mut report = |rule, pod: &Arc<LivePod>, problem: String| {
        found.entry((rule, pod.workload.clone())).or_insert_with(|| Breach {
            rule,
            subject: pod.workload.to_string(),
            pod: Some(pod.clone()),
            message: format!("spotwright.io/{rule} is not met: {problem}"),
        });
    };
    let mut on_spot: BTreeMap<&str, (usize, &Arc<LivePod>)> = BTreeMap::new();
    for node in kept(resolved, fleet) {
        let Some(key) = &node.offering else { continue };
        for pod in node.pods.iter().filter(|pod| !pod.terminating) {
            for rule in broken_by(pod, key, catalog) {
                report(rule, pod, format!("the pod runs on {key}"));
            }
            if key.capacity_type == CapacityType::Spot
                && pod.shape.hardware.max_spot_share.is_some()
            {
                on_spot.entry(&pod.workload).or_insert((0, pod)).0 += 1;
            }
        }
    }
    for (workload, (spot, pod)) in on_spot {
        let pods = fleet.iter().flat_map(|node| node.all_pods());
        let all = pods.filter(|pod| &*pod.workload == workload && !pod.terminating).count();
        let most = pod.shape.hardware.max_spot_share.unwrap_or(1.0);
        if spot as f64 > most * all as f64 + 1e-9 {
            let problem = format!("{spot} of {all} pods of {workload} run on spot");
            report("max-spot-share", pod, problem);
        }
    }
    found.into_values().collect()
}

fn broken_by(pod: &LivePod, key: &OfferingKey, catalog: &Catalog) -> Vec<&'static str> {
    let wants = &pod.shape.hardware;
    let Some(instance_type) = catalog.instance_type(&key.instance_type) else { return Vec::new() };
    let risk = match key.capacity_type {
        CapacityType::Spot => catalog.offering(key).and_then(|offering| offering.risk),
        _ => Some(0.0),
    };
    let too_risky = wants.max_interruption.is_some_and(|most| risk.is_none_or(|risk| risk > most));
    let too_slow = wants.min_cpu_score.as_ref().is_some_and(|family| {
        let score =
            instance_type.scores.cpu.filter(|score| !score.inferred).map(|score| score.value);
        instance_type.family != *family && score < cpu_score(catalog.market, family)
    });
    let too_small = wants.min_gpu_memory > instance_type.gpu.as_ref().and_then(|gpu| gpu.memory);
    let rules = [
        ("max-interruption", too_risky),
        ("min-cpu-score", too_slow),
        ("min-gpu-memory", too_small),
    ];
    rules.into_iter().filter(|(_, broken)| *broken).map(|(rule, _)| rule).collect()
}

fn cpu_score(market: &Market, family: &str) -> Option<f64> {
    let types = market.instance_types.iter().filter(|instance_type| instance_type.family == family);
    types.filter_map(|instance_type| Some(instance_type.scores.cpu?.value)).reduce(f64::min)
}
