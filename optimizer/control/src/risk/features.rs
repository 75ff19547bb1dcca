//! What a model may know about a pod in a cluster. Names and units are part of the records' format.

/// One resource's use: CPU in cores, memory in GiB.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Use {
    pub now: Option<f64>,
    /// Five minutes ago.
    pub before: Option<f64>,
    /// Over the last hour.
    pub mean: Option<f64>,
}

impl Use {
    pub fn change(self) -> Option<f64> {
        Some(change(self.before?, self.now?))
    }

    pub fn over_mean(self) -> Option<f64> {
        Some(change(self.mean?, self.now?))
    }
}

/// `(to − from) / (to + from)`: from −1 to 1 at any scale, so that small and large jobs teach alike.
pub fn change(from: f64, to: f64) -> f64 {
    if to + from > 0.0 { (to - from) / (to + from) } else { 0.0 }
}

/// The inverse of [`change`], within a factor of 19.
pub fn changed(from: f64, change: f64) -> f64 {
    let change = change.clamp(-0.9, 0.9);
    from * (1.0 + change) / (1.0 - change)
}

#[derive(Debug, Clone, Default)]
pub struct PodFacts {
    pub priority: i32,
    pub cpu_request: f64,
    pub memory_request: f64,
    pub memory_limit: Option<f64>,
    pub age_seconds: Option<f64>,
    pub restarts: u32,
    pub cpu: Use,
    pub memory: Use,
    pub workload_pods: u32,
    /// Those under an hour old.
    pub workload_new_pods: u32,
    /// In the last hour.
    pub workload_failures: u32,
}

/// Sums leave out the pods of DaemonSets.
#[derive(Debug, Clone, Default)]
pub struct NodeFacts {
    pub spot: Option<bool>,
    pub monthly_risk: Option<f64>,
    pub age_seconds: Option<f64>,
    pub cpu: f64,
    pub memory: f64,
    pub pods: u32,
    pub cpu_requested: f64,
    pub memory_requested: f64,
    pub cpu_used: Option<f64>,
    pub memory_used: Option<f64>,
    /// In the last hour.
    pub failures: u32,
}

type Feature = (&'static str, fn(&PodFacts, &NodeFacts) -> Option<f64>);

const FROM_KUBERNETES: [Feature; 18] = [
    ("priority", |pod, _| Some(pod.priority.into())),
    ("cpu_request_cores", |pod, _| Some(pod.cpu_request)),
    ("memory_request_gib", |pod, _| Some(pod.memory_request)),
    ("memory_limit_gib", |pod, _| pod.memory_limit),
    ("age_s", |pod, _| pod.age_seconds),
    ("restarts", |pod, _| Some(pod.restarts.into())),
    ("workload_pods", |pod, _| Some(pod.workload_pods.into())),
    ("workload_churn", |pod, _| share(pod.workload_new_pods.into(), pod.workload_pods.into())),
    ("workload_failures", |pod, _| Some(pod.workload_failures.into())),
    ("node_spot", |_, node| node.spot.map(f64::from)),
    ("node_monthly_risk", |_, node| node.monthly_risk),
    ("node_age_s", |_, node| node.age_seconds),
    ("node_cpu_cores", |_, node| Some(node.cpu)),
    ("node_memory_gib", |_, node| Some(node.memory)),
    ("node_pods", |_, node| Some(node.pods.into())),
    ("node_cpu_requested", |_, node| share(node.cpu_requested, node.cpu)),
    ("node_memory_requested", |_, node| share(node.memory_requested, node.memory)),
    ("node_failures", |_, node| Some(node.failures.into())),
];

const FROM_PROMETHEUS: [Feature; 10] = [
    ("cpu_use", |pod, _| pod.cpu.now),
    ("cpu_change", |pod, _| pod.cpu.change()),
    ("cpu_over_mean", |pod, _| pod.cpu.over_mean()),
    ("memory_use", |pod, _| pod.memory.now),
    ("memory_change", |pod, _| pod.memory.change()),
    ("memory_over_mean", |pod, _| pod.memory.over_mean()),
    ("cpu_of_request", |pod, _| share(pod.cpu.now?, pod.cpu_request)),
    ("memory_of_limit", |pod, _| share(pod.memory.now?, pod.memory_limit?)),
    ("node_cpu_used", |_, node| share(node.cpu_used?, node.cpu)),
    ("node_memory_used", |_, node| share(node.memory_used?, node.memory)),
];

fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

fn all() -> impl Iterator<Item = Feature> {
    FROM_KUBERNETES.into_iter().chain(FROM_PROMETHEUS)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|(name, _)| name)
}

/// Whether the feature at this place among [`names`] is measured use.
pub fn needs_prometheus(index: usize) -> bool {
    index >= FROM_KUBERNETES.len()
}

/// In the order of [`names`]. What is unknown is NaN.
pub fn values(pod: &PodFacts, node: &NodeFacts) -> Vec<f32> {
    let usable = |value: &f64| value.abs() <= 1e30;
    all().map(|(_, read)| read(pod, node).filter(usable).map_or(f32::NAN, |v| v as f32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_can_be_taken_back() {
        assert!((changed(2.0, change(2.0, 5.0)) - 5.0).abs() < 1e-12);
        assert_eq!(changed(0.0, change(0.0, 0.0)), 0.0);
    }

    #[test]
    fn what_is_unknown_is_missing_and_not_zero() {
        let memory = Use { now: Some(3.0), before: Some(1.0), mean: None };
        let pod = PodFacts { memory, memory_limit: Some(4.0), ..PodFacts::default() };
        let values = values(&pod, &NodeFacts::default());
        let value = |name| values[names().position(|other| other == name).unwrap()];
        assert_eq!((value("memory_of_limit"), value("memory_change")), (0.75, 0.5));
        assert!(
            ["memory_over_mean", "cpu_use", "node_cpu_requested"].iter().all(|n| value(n).is_nan())
        );
    }
}
