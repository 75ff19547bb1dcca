//! Each pod's CPU and memory use, from cAdvisor's metrics.

use spotwright_control::risk::Uses;
use spotwright_control::risk::features::Use;

use crate::prometheus::{Error, Prometheus};

const CPU: &str = r#"container_cpu_usage_seconds_total{container!="",container!="POD"}"#;
const MEMORY: &str = r#"container_memory_working_set_bytes{container!="",container!="POD"}"#;

/// Prometheus is asked for the past too, so that a new leader's features are like the old one's.
pub(super) async fn read(prometheus: &Prometheus) -> Result<Uses, Error> {
    let cores = [format!("rate({CPU}[5m])"), format!("rate({CPU}[5m] offset 5m)"), hourly_cpu()];
    let bytes =
        [MEMORY.into(), format!("{MEMORY} offset 5m"), format!("avg_over_time({MEMORY}[1h])")];
    let mut uses = Uses::new();
    for (resource, queries) in
        [cores, bytes.map(|bytes| format!("{bytes} / 2^30"))].iter().enumerate()
    {
        for (when, query) in queries.iter().enumerate() {
            // A container has several series after a restart, or if two jobs scrape its kubelet.
            let query =
                format!("sum by (namespace, pod) (max by (namespace, pod, container) ({query}))");
            for series in prometheus.query(&query).await? {
                let Some((namespace, pod)) = series.label("namespace").zip(series.label("pod"))
                else {
                    continue;
                };
                let Use { now, before, mean } =
                    &mut uses.entry((namespace.into(), pod.into())).or_default()[resource];
                *[now, before, mean][when] = series.value().filter(|value| *value >= 0.0);
            }
        }
    }
    Ok(uses)
}

/// A rate over the whole hour would count the time before a young pod began as idle.
fn hourly_cpu() -> String {
    format!("avg_over_time(rate({CPU}[5m])[1h:5m])")
}
