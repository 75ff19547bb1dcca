//! Each pod's CPU and memory use, from cAdvisor's metrics.

use spotwright_control::risk::Uses;
use spotwright_control::risk::features::Use;

use crate::prometheus::promql::CONTAINERS;
use crate::prometheus::{Error, Prometheus};

/// Prometheus is asked for the past too, so that a new leader's features are like the old one's.
pub(super) async fn read(prometheus: &Prometheus) -> Result<Uses, Error> {
    let cpu = format!("container_cpu_usage_seconds_total{{{CONTAINERS}}}[5m]");
    let memory = format!("container_memory_working_set_bytes{{{CONTAINERS}}}");
    // A rate over the whole hour would count the time before a young pod began as idle.
    let cores = [
        format!("rate({cpu})"),
        format!("rate({cpu} offset 5m)"),
        format!("avg_over_time(rate({cpu})[1h:5m])"),
    ];
    let bytes =
        [memory.clone(), format!("{memory} offset 5m"), format!("avg_over_time({memory}[1h])")];
    let mut uses = Uses::new();
    for (resource, queries) in [cores, bytes.map(|b| format!("{b} / 2^30"))].iter().enumerate() {
        for (when, query) in queries.iter().enumerate() {
            // A container has several series after a restart, or if two jobs scrape its kubelet.
            let query =
                format!("sum by (namespace, pod) (max by (namespace, pod, container) ({query}))");
            for (pod, value) in prometheus.values_by(&["namespace", "pod"], &query).await? {
                let Use { now, before, mean } =
                    &mut uses.entry(pod.join("/")).or_default()[resource];
                *[now, before, mean][when] = Some(value).filter(|value| *value >= 0.0);
            }
        }
    }
    Ok(uses)
}
