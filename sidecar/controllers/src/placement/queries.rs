//! What we ask Prometheus: node-exporter for nodes, cAdvisor for pods, and Ceph's own exporter.
//!
//! Every selector has a range, so a target that is no longer scraped drops out within one window.
//! Each `max` also folds the copies of a series that is scraped twice.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use itertools::Itertools;
use spotwright_control::placement::{Load, NodeReading, Osd, OsdReading};

use crate::prometheus::promql::{CONTAINERS, quoted, regex_literal};
use crate::prometheus::{Error, Prometheus, Values};

/// The labels that may name a node, the surest first.
const NODE: &[&str] = &["node", "kubernetes_node", "instance"];
const POD: &[&str] = &["namespace", "pod"];
const CONTAINER: &[&str] = &["namespace", "pod", "container"];
/// Two Rook clusters each have an `osd.0`.
const OSD: &[&str] = &["namespace", "ceph_daemon"];

pub(crate) struct Queries {
    prometheus: Prometheus,
    /// A PromQL range, with its brackets.
    range: String,
}

impl Queries {
    pub fn new(prometheus: Prometheus, window: Duration) -> Self {
        Self { prometheus, range: format!("[{}ms]", window.as_millis()) }
    }

    /// Storage is the share of time that the busiest disk works.
    pub async fn nodes(&self) -> Result<Vec<NodeReading>, Error> {
        let (range, by) = (&self.range, NODE.join(","));
        // As a ratio, since the idle rate alone is too low on a node younger than the range.
        let seconds = |modes| format!("sum by ({by}) (rate(node_cpu_seconds_total{modes}{range}))");
        let cpu = format!("1 - {} / {}", seconds(r#"{mode=~"idle|iowait"}"#), seconds(""));
        let mean = |name| format!("avg_over_time(node_memory_{name}_bytes{range})");
        let memory = format!("1 - {} / {}", mean("MemAvailable"), mean("MemTotal"));
        let storage = format!("rate(node_disk_io_time_seconds_total{range})");
        let loads = self.loads(NODE, [cpu, memory, storage]).await?;
        let reading = |(labels, shares): (Vec<String>, Load)| NodeReading {
            names: labels.iter().filter(|name| !name.is_empty()).map(|name| host(name)).collect(),
            shares: shares.zip(Load::all(1.0), f64::min),
        };
        Ok(loads.map(reading).collect())
    }

    /// By `namespace/name`.
    pub async fn pods(&self) -> Result<HashMap<String, Load>, Error> {
        let series = format!("{{{CONTAINERS}}}{}", self.range);
        let sum = |of: String| {
            format!("sum by (namespace,pod) (max by (namespace,pod,container,device) ({of}))")
        };
        let rate = |name| format!("rate(container_{name}_total{series})");
        let cpu = sum(rate("cpu_usage_seconds"));
        let memory = sum(format!("avg_over_time(container_memory_working_set_bytes{series})"));
        let storage = sum(format!("{} + {}", rate("fs_reads_bytes"), rate("fs_writes_bytes")));
        let loads = self.loads(POD, [cpu, memory, storage]).await?;
        Ok(loads.map(|(labels, load)| (labels.join("/"), load)).collect())
    }

    /// Mean millicores and peak bytes, each by `namespace/pod/container`.
    pub async fn containers(
        &self,
        namespaces: BTreeSet<&str>,
    ) -> Result<[HashMap<String, f64>; 2], Error> {
        let pattern = namespaces.into_iter().map(regex_literal).join("|");
        let series = format!("{{namespace=~{},{CONTAINERS}}}{}", quoted(&pattern), self.range);
        let cpu = format!("1000 * rate(container_cpu_usage_seconds_total{series})");
        let memory = format!("max_over_time(container_memory_working_set_bytes{series})");
        let (cpu, memory) =
            tokio::try_join!(self.max(CONTAINER, cpu), self.max(CONTAINER, memory))?;
        let by_path = |values: Values| values.into_iter().map(|(k, v)| (k.join("/"), v)).collect();
        Ok([cpu, memory].map(by_path))
    }

    /// One query, and no OSD, in a cluster without Ceph.
    pub async fn osds(&self) -> Result<Vec<Osd>, Error> {
        let range = &self.range;
        let last = |name| format!("last_over_time(ceph_osd_{name}{range})");
        let hosts = self.max(&["namespace", "ceph_daemon", "hostname"], last("metadata")).await?;
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let operations = |part| {
            let rate = |kind| format!("rate(ceph_osd_op_{kind}_latency_{part}{range})");
            self.max(OSD, format!("{} + {}", rate("r"), rate("w")))
        };
        let latency =
            |of| self.max(OSD, format!("avg_over_time(ceph_osd_{of}_latency_ms{range}) / 1000"));
        let (in_flight, rates, apply, commit, fill) = tokio::try_join!(
            operations("sum"),
            operations("count"),
            latency("apply"),
            latency("commit"),
            self.max(OSD, format!("{} / {}", last("stat_bytes_used"), last("stat_bytes"))),
        )?;
        let osd = |mut labels: Vec<String>| {
            let host = labels.pop()?.to_ascii_lowercase();
            let of = |values: &Values| values.get(&labels).copied();
            let reading = OsdReading {
                in_flight: of(&in_flight),
                operations_per_second: of(&rates),
                store_latency_seconds: of(&apply).into_iter().chain(of(&commit)).reduce(f64::max),
                fill: of(&fill),
            };
            Some(Osd { id: labels.join("/"), host, reading })
        };
        Ok(hosts.into_keys().filter_map(osd).collect())
    }

    /// Whatever has both CPU and memory. Missing storage is none.
    async fn loads(
        &self,
        by: &[&str],
        [cpu, memory, storage]: [String; 3],
    ) -> Result<impl Iterator<Item = (Vec<String>, Load)> + use<>, Error> {
        let (cpu, memory, storage) =
            tokio::try_join!(self.max(by, cpu), self.max(by, memory), self.max(by, storage))?;
        Ok(cpu.into_iter().filter_map(move |(labels, cpu)| {
            let storage = storage.get(&labels).copied().unwrap_or(0.0);
            let load = Load { cpu, memory: *memory.get(&labels)?, storage };
            Some((labels, load.max(Load::ZERO)))
        }))
    }

    async fn max(&self, by: &[&str], expression: String) -> Result<Values, Error> {
        let query = format!("max by ({}) ({expression})", by.join(","));
        self.prometheus.values_by(by, &query).await
    }
}

/// A name or an address, without its port.
fn host(instance: &str) -> String {
    let host = match instance.rsplit_once(':') {
        Some((host, _)) if host.ends_with(']') || !host.contains(':') => host,
        _ => instance,
    };
    host.trim_matches(['[', ']']).to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_instance_loses_its_port() {
        let hosts = ["10.0.0.1:9100", "[fd00::1]:9100", "fd00::1", "Node-1"].map(super::host);
        assert_eq!(hosts, ["10.0.0.1", "fd00::1", "fd00::1", "node-1"]);
    }
}
