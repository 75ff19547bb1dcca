//! Two replicas, each behind a real kube-scheduler, reading a real Prometheus.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::loads::{Loads, node};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Process, Prometheus, Spotwright, free_port, wait_for, wait_until,
};

pub const PATIENCE: Duration = Duration::from_mins(3);
pub const HOST: &str = "spotwright-extender.spotwright.svc";
const HEATING: &str = "10.0.0.1";
/// Name, cores, address and CPU load. On its own, the scheduler prefers the larger node.
const NODES: [(&str, u32, &str, f64); 5] = [
    ("heating", 64, HEATING, 0.05),
    ("steady", 16, "10.0.0.2", 0.65),
    ("slow-osd", 64, "10.0.0.3", 0.1),
    ("twin-a", 8, "10.0.0.4", 0.1),
    ("twin-b", 8, "10.0.0.5", 0.15),
];

pub struct Stage {
    /// It leads and acts. The chart's scheduler, `spotwright`, sends it names over TLS.
    pub acting: Spotwright,
    pub acting_port: u16,
    /// It has the default modes. `default-scheduler` sends it whole nodes, and cannot go on without it.
    pub observing: Spotwright,
    pub certificates: PathBuf,
    _scheduler: Process,
    pub loads: Loads,
    pub prometheus: Prometheus,
    pub cluster: ControlPlane,
}

impl Stage {
    pub fn start() -> Self {
        let prometheus = Prometheus::scraping_every(Duration::from_secs(1));
        let loads = Loads::exported_to(&prometheus);
        let mut cluster = ControlPlane::start();
        for (name, cores, address, cpu) in NODES {
            cluster.api().create(Api::NODES, node(name, cores, address));
            loads.set_node(address, cpu, 0.0);
        }
        loads.set_osd(0, "steady", 0.002);
        loads.set_osd(1, "slow-osd", 0.2);
        let values = "placement.extender=act,placement.resize=act,placement.scheduler.enabled=true";
        let chart =
            Chart::install(&cluster, &[values, &format!("prometheus.url={}", prometheus.url())]);
        let rules = json!({"metadata": {"name": "spotwright-referee"}, "data": {"dwell": "1s"}});
        cluster.api().create(Api::CONFIG_MAPS, rules);
        let certificates = unpack_certificates(&cluster);

        let replica = |name: &str, flags: &[&str]| {
            let port = free_port();
            let replica = Spotwright::start(&cluster, &chart, name, |serve| {
                serve.args(["--placement-interval=2s", "--shrink-after=3s"]).args(flags);
                serve.arg(format!("--prometheus-url={}", prometheus.url()));
                serve.arg(format!("--extender=127.0.0.1:{port}"));
            });
            (replica, port)
        };
        let tls = format!("--extender-tls={}", certificates.display());
        let (acting, acting_port) = replica("acting", &["--placement=act", "--resize=act", &tls]);
        wait_until("a leader", || acting.metric("spotwright_controller_leader", "") == 1.0);
        let (observing, port) = replica("observing", &["--placement", "--resize"]);
        // Five minutes of this climb add 90 points.
        loads.set_node(HEATING, 0.05, 0.003);

        let scheduler =
            charts_scheduler(&cluster, acting_port, &certificates.display().to_string());
        cluster.start_scheduler(Some(json!({"extenders": [{
            "urlPrefix": format!("http://127.0.0.1:{port}"),
            "filterVerb": "filter",
            "prioritizeVerb": "prioritize",
            "weight": 1,
        }]})));
        Self {
            acting,
            acting_port,
            observing,
            certificates,
            _scheduler: scheduler,
            loads,
            prometheus,
            cluster,
        }
    }

    /// Where a copy of `pod` is bound. It is then deleted.
    pub fn place(&self, pod: &Value) -> String {
        self.place_all(pod, 1).remove(0)
    }

    pub fn place_all(&self, pod: &Value, copies: usize) -> Vec<String> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let api = self.cluster.api();
        let name = || format!("probe-{}", MADE.fetch_add(1, Ordering::Relaxed));
        let names: Vec<_> = std::iter::repeat_with(name).take(copies).collect();
        api.create_all(Api::PODS, names.iter().map(|name| named(pod.clone(), name)));
        let node = |name: &String| {
            wait_for("a binding", PATIENCE, || {
                api.get(Api::PODS, name)["spec"]["nodeName"].as_str().map(String::from)
            })
        };
        let nodes = names.iter().map(node).collect();
        names.iter().for_each(|name| api.delete(Api::PODS, name));
        nodes
    }

    /// Creates `pod` on the node `steady`, and reports it running as a kubelet would.
    pub fn run(&self, name: &str, mut pod: Value) {
        pod["spec"]["nodeName"] = json!("steady");
        let status = json!({"phase": "Running", "containerStatuses": [{
            "name": "main",
            "image": "pause",
            "ready": true,
            "state": {"running": {}},
            "resources": pod["spec"]["containers"][0]["resources"],
        }]});
        self.cluster.api().create(Api::PODS, named(pod, name));
        self.cluster.api().patch(
            &format!("{}/{name}", Api::PODS),
            "status",
            json!({"status": status}),
        );
    }

    pub fn pause(&self, paused: bool) {
        let rules = json!({"data": {"paused": paused.to_string()}});
        self.cluster.api().patch(Api::CONFIG_MAPS, "spotwright-referee", rules);
        wait_until("the switch", || {
            self.acting.metric("spotwright_paused", "") == f64::from(paused)
        });
    }
}

/// For the chart's scheduler, and only these nodes.
pub fn pod(nodes: &[&str]) -> Value {
    let rule = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": nodes});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
    let size = json!({"cpu": "500m", "memory": "1Gi"});
    json!({"spec": {
        "schedulerName": "spotwright",
        "terminationGracePeriodSeconds": 0,
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}},
        "containers": [{"name": "main", "image": "pause", "resources": {"requests": size, "limits": size}}],
    }})
}

fn named(mut pod: Value, name: &str) -> Value {
    pod["metadata"]["name"] = json!(name);
    pod
}

/// The chart's Secret, as a pod would mount it.
fn unpack_certificates(cluster: &ControlPlane) -> PathBuf {
    let folder = cluster.directory().join("extender");
    fs::create_dir(&folder).unwrap();
    let secrets = format!("/api/v1/namespaces/{}/secrets", Chart::NAMESPACE);
    let secret = cluster.api().get(&secrets, "spotwright-extender");
    let secret: k8s_openapi::api::core::v1::Secret = serde_json::from_value(secret).unwrap();
    for (name, content) in secret.data.unwrap() {
        fs::write(folder.join(name), content.0).unwrap();
    }
    folder
}

/// With the chart's own configuration, flags and ServiceAccount. Only addresses and paths differ.
fn charts_scheduler(cluster: &ControlPlane, port: u16, certificates: &str) -> Process {
    let config = cluster.api().get(Api::CONFIG_MAPS, "spotwright-scheduler");
    let config = config["data"]["config.yaml"].as_str().unwrap();
    let config = config.replace(&format!("{HOST}:8481"), &format!("127.0.0.1:{port}"));
    let mut config: Value =
        serde_saphyr::from_str(&config.replace("/etc/spotwright/extender", certificates)).unwrap();
    let kubeconfig = cluster.kubeconfig_of(Chart::NAMESPACE, "spotwright-scheduler");
    config["clientConnection"] = json!({"kubeconfig": kubeconfig});
    fs::write(cluster.directory().join("second.json"), config.to_string()).unwrap();
    let deployments = format!("/apis/apps/v1/namespaces/{}/deployments", Chart::NAMESPACE);
    let deployment = cluster.api().get(&deployments, "spotwright-scheduler");
    let words = deployment["spec"]["template"]["spec"]["containers"][0]["command"].as_array();
    let mut command = cluster.command("kube-scheduler");
    command.args(words.unwrap().iter().skip(1).map(|word| word.as_str().unwrap()));
    command.args(["--config=second.json", "--secure-port=0"]);
    Process::spawn(&mut command, &cluster.directory().join("second-scheduler.log"))
}
