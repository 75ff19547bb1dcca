//! Two replicas, each behind a real kube-scheduler, reading a real Prometheus.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_optimizer::label;
use spotwright_tests::cluster::loads::{Loads, node_at};
use spotwright_tests::cluster::objects::requirement;
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, PATIENCE, Process, Prometheus, free_port, wait_for,
    wait_until,
};
use spotwright_tests::{Json, Server, flag};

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

pub struct Environment {
    /// It leads and acts. The chart's scheduler, `spotwright`, sends it names over TLS.
    pub acting: Server,
    pub acting_port: u16,
    /// It has the default modes. `default-scheduler` sends it whole nodes, and cannot go on without it.
    pub observing: Server,
    pub certificates: PathBuf,
    _scheduler: Process,
    pub loads: Loads,
    pub prometheus: Prometheus,
    pub cluster: ControlPlane,
}

impl Environment {
    pub fn start() -> Self {
        let prometheus = Prometheus::scraping_every(Duration::from_secs(1));
        let loads = Loads::exported_to(&prometheus);
        let mut cluster = ControlPlane::start();
        Karpenter::install_crds(&cluster);
        for (name, cores, address, cpu) in NODES {
            cluster.api().create(Api::NODES, node_at(address, name, cores));
            loads.set_node(address, cpu, 0.0);
        }
        loads.set_osd(0, "steady", 0.002);
        loads.set_osd(1, "slow-osd", 0.2);
        let values = "placement.extender=act,placement.resize=act,placement.scheduler.enabled=true";
        Chart::install(&cluster, &[values, &format!("prometheus.url={}", prometheus.url())]);
        cluster.api().create_referee_rules(json!({"dwell": "1s"}));
        let certificates = unpack_certificates(&cluster);

        let replica = |name: &str, flags: &[&str]| {
            let port = free_port();
            let replica = cluster.serve_with(name, |serve| {
                serve.args(["--placement-interval=2s", "--shrink-after=3s"]).args(flags);
                serve.args([prometheus.flag(), format!("--extender=127.0.0.1:{port}")])
            });
            (replica, port)
        };
        let tls = flag("extender-tls", &certificates);
        let (acting, acting_port) = replica("acting", &["--placement=act", "--resize=act", &tls]);
        wait_until("a leader", || acting.leads());
        let (observing, port) = replica("observing", &["--placement", "--resize"]);
        // Five minutes of this climb add 90 points.
        loads.set_node(HEATING, 0.05, 0.003);

        let _scheduler =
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
            _scheduler,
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
        self.cluster.api().set_status(Api::PODS, name, status);
    }

    pub fn pause(&self, paused: bool) {
        self.cluster.api().set_paused(paused);
        wait_until("the switch", || {
            self.acting.metric("spotwright_paused", "") == f64::from(paused)
        });
    }
}

/// For the chart's scheduler, and only these nodes.
pub fn pod(nodes: &[&str]) -> Value {
    let rule = requirement(label::HOSTNAME, "In", nodes);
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
    let config = config["data"]["config.yaml"].text();
    let config = config.replace(&format!("{HOST}:8481"), &format!("127.0.0.1:{port}"));
    let mut config: Value =
        serde_saphyr::from_str(&config.replace("/etc/spotwright/extender", certificates)).unwrap();
    let kubeconfig = cluster.kubeconfig_of(Chart::NAMESPACE, "spotwright-scheduler");
    config["clientConnection"] = json!({"kubeconfig": kubeconfig});
    fs::write(cluster.directory().join("second.json"), config.to_string()).unwrap();
    let deployment = cluster.api().get(Api::CHART_DEPLOYMENTS, "spotwright-scheduler");
    let words = deployment["spec"]["template"]["spec"]["containers"][0]["command"].as_array();
    let mut command = cluster.command("kube-scheduler");
    command.args(words.unwrap().iter().skip(1).map(|word| word.text()));
    command.args(["--config=second.json", "--secure-port=0"]);
    Process::spawn(&mut command, &cluster.directory().join("second-scheduler.log"))
}
