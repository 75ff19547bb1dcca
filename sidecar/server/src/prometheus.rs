//! The Prometheus that the agents and an audit read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use spotwright_controllers::prometheus::{Error, Prometheus};
use spotwright_proto::v1::ContainerUsage;

use crate::failure::Failure;

/// Flags of `serve`, `audit` and `speed`.
#[derive(Debug, clap::Args)]
#[group(id = "prometheus")]
pub struct Args {
    /// The Prometheus to read usage from, such as http://prometheus.monitoring:9090
    #[arg(long, value_name = "URL")]
    prometheus_url: Option<String>,
    /// A file with a bearer token for Prometheus, read again for each query
    #[arg(long, value_name = "FILE", requires = "prometheus_url")]
    prometheus_token_file: Option<PathBuf>,
}

impl Args {
    /// With `--prometheus-url`, a client that has made no request yet.
    pub fn client(&self) -> Result<Option<Prometheus>, Failure> {
        let Some(url) = &self.prometheus_url else { return Ok(None) };
        let client = Prometheus::new(url, self.prometheus_token_file.clone());
        client.map(Some).map_err(|error| match error {
            Error::Token { .. } => Failure::input(format!("--prometheus-token-file: {error}")),
            _ => Failure::input(format!("--prometheus-url: {error}")),
        })
    }
}

/// What each container has used over the last week, which covers a weekly cycle.
pub async fn usage(prometheus: &Prometheus) -> Result<Vec<ContainerUsage>, Failure> {
    /// A week of every container is a heavy query. This is Prometheus's own default limit.
    const TIMEOUT: Duration = Duration::from_mins(2);
    // cAdvisor also reports each pod's own cgroup and its sandbox.
    const CONTAINERS: &str = r#"{container!="",container!="POD"}"#;
    let cpu = format!("container_cpu_usage_seconds_total{CONTAINERS}");
    let memory = format!("container_memory_working_set_bytes{CONTAINERS}");
    let queries = [
        format!("1000 * quantile_over_time(0.95, rate({cpu}[10m])[7d:5m])"),
        format!("max_over_time({memory}[7d])"),
        format!("time() - min_over_time(timestamp({memory})[7d:5m])"),
    ];
    let (prometheus, mut all) = (prometheus.with_timeout(TIMEOUT), BTreeMap::<_, [f64; 3]>::new());
    for (at, query) in queries.into_iter().enumerate() {
        let reply =
            prometheus.query(&format!("max by (namespace, pod, container) ({query})")).await;
        for series in
            reply.map_err(|error| Failure::failed(format!("--prometheus-url: {error}")))?
        {
            let key = ["namespace", "pod", "container"]
                .map(|name| series.label(name).unwrap_or_default().to_owned());
            all.entry(key).or_default()[at] = series.value().unwrap_or(0.0);
        }
    }
    let usage = all.into_iter().map(
        |([namespace, pod, container], [cpu_p95_millis, memory_peak_bytes, age_seconds])| {
            ContainerUsage {
                namespace,
                pod,
                container,
                cpu_p95_millis,
                memory_peak_bytes,
                age_seconds,
            }
        },
    );
    Ok(usage.collect())
}
