//! Made-up loads, under the names and labels of node-exporter, cAdvisor and Ceph's exporter.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde_json::{Value, json};

use super::{Prometheus, objects};

const MIB: f64 = 1024.0 * 1024.0;

/// Series that a Prometheus scrapes. Clones refer to the same ones.
#[derive(Clone, Default)]
pub struct Loads(Arc<Mutex<BTreeMap<String, Series>>>);

#[derive(Default)]
struct Series {
    value: f64,
    /// Per second.
    rate: f64,
    /// Of the rate, per second.
    rise: f64,
}

/// A Node with four GiB for each core, as its kubelet would report it.
pub fn node_at(address: &str, name: &str, cores: u32) -> Value {
    let mut node = objects::node(name, cores, cores * 4, 110);
    node["metadata"]["labels"] = json!({"kubernetes.io/hostname": name});
    node["status"]["addresses"] = json!([{"type": "InternalIP", "address": address}]);
    node
}

impl Loads {
    /// Has `prometheus` scrape them from now on.
    pub fn exported_to(prometheus: &Prometheus) -> Self {
        let (loads, mut last) = (Self::default(), Instant::now());
        let exported = loads.clone();
        prometheus.export_with(move || {
            let now = Instant::now();
            let seconds = (now - std::mem::replace(&mut last, now)).as_secs_f64();
            let mut page = String::new();
            for (name, series) in exported.series().iter_mut() {
                series.value += series.rate * seconds;
                series.rate = (series.rate + series.rise * seconds).max(0.0);
                let _ = writeln!(page, "{name} {}", series.value);
            }
            page
        });
        loads
    }

    /// The node at `address` uses the share `cpu`, which grows by `rise` each second, and a fifth of its memory.
    pub fn set_node(&self, address: &str, cpu: f64, rise: f64) {
        let instance = format!(r#"instance="{address}:9100""#);
        let seconds =
            |mode| format!(r#"node_cpu_seconds_total{{{instance},cpu="0",mode="{mode}"}}"#);
        self.count(seconds("user"), cpu, rise);
        self.count(seconds("idle"), 1.0 - cpu, -rise);
        let disk = format!(r#"node_disk_io_time_seconds_total{{{instance},device="sda"}}"#);
        self.count(disk, 0.1, 0.0);
        self.gauge(format!("node_memory_MemTotal_bytes{{{instance}}}"), 5e9);
        self.gauge(format!("node_memory_MemAvailable_bytes{{{instance}}}"), 4e9);
    }

    /// The container `main` of a pod in the namespace `default`.
    pub fn set_pod(&self, pod: &str, cores: f64, mib: f64) {
        // cAdvisor also reports the pod's own cgroup, with no container.
        for container in ["main", ""] {
            let labels = format!(r#"{{namespace="default",pod="{pod}",container="{container}"}}"#);
            self.count(format!("container_cpu_usage_seconds_total{labels}"), cores, 0.0);
            self.gauge(format!("container_memory_working_set_bytes{labels}"), mib * MIB);
        }
    }

    /// That container reads nothing, and writes this much a second.
    pub fn set_pod_writes(&self, pod: &str, bytes: f64) {
        let labels =
            format!(r#"{{namespace="default",pod="{pod}",container="main",device="/dev/rbd0"}}"#);
        self.count(format!("container_fs_reads_bytes_total{labels}"), 0.0, 0.0);
        self.count(format!("container_fs_writes_bytes_total{labels}"), bytes, 0.0);
    }

    /// A half-full OSD that takes 20 writes a second, each of `latency` seconds.
    pub fn set_osd(&self, id: u32, host: &str, latency: f64) {
        let daemon = format!(r#"ceph_daemon="osd.{id}""#);
        let disk = format!(r#"device_class="hdd",hostname="{host}""#);
        self.gauge(format!("ceph_osd_metadata{{{daemon},{disk}}}"), 1.0);
        for (name, rate) in [
            ("r_latency_sum", 0.0),
            ("r_latency_count", 0.0),
            ("w_latency_sum", 20.0 * latency),
            ("w_latency_count", 20.0),
        ] {
            self.count(format!("ceph_osd_op_{name}{{{daemon}}}"), rate, 0.0);
        }
        for (name, value) in [
            ("apply_latency_ms", 2.0),
            ("commit_latency_ms", 2.0),
            ("stat_bytes", 2e9),
            ("stat_bytes_used", 1e9),
        ] {
            self.gauge(format!("ceph_osd_{name}{{{daemon}}}"), value);
        }
    }

    fn count(&self, name: String, rate: f64, rise: f64) {
        let mut all = self.series();
        let series = all.entry(name).or_default();
        (series.rate, series.rise) = (rate, rise);
    }

    fn gauge(&self, name: String, value: f64) {
        self.series().insert(name, Series { value, ..Series::default() });
    }

    fn series(&self) -> MutexGuard<'_, BTreeMap<String, Series>> {
        self.0.lock().expect("no scrape has panicked")
    }
}
