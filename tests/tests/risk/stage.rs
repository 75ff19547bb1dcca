//! A cluster in which every workload starts on the node `bad`, beside an empty node `good`.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{
    deployment, has_condition, name, node_pool, predictive_scaler, spot_policy,
};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, Prometheus, Spotwright, wait_until,
};
use spotwright_tests::repository;

pub const HPAS: &str = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers";

/// Each Deployment, its replicas, and the action that it allows.
const WORKLOADS: [(&str, u32, &str); 9] = [
    ("plain", 1, "replicate"),
    ("edited", 1, "replicate"),
    ("beside-hpa", 1, "replicate"),
    ("beside-scaler", 1, "replicate"),
    ("moved", 2, "migrate"),
    ("budgeted", 2, "migrate"),
    ("pinned", 2, "migrate"),
    ("slowed", 1, "throttle"),
    ("bystander", 2, ""),
];

pub struct Stage {
    pub cluster: ControlPlane,
    pub api: Api,
    prometheus: Prometheus,
}

impl Stage {
    pub fn new() -> Self {
        let prometheus = Prometheus::start();
        let cluster = ControlPlane::start_with_nodes();
        Karpenter::install_crds(&cluster);
        let stage = Self { api: cluster.api().clone(), cluster, prometheus };
        stage.add_node("bad", "euw1-az1", "16");
        stage.add_workloads();
        stage.add_node("good", "euw1-az2", "8");

        let (pod, began) = (name(&stage.pods("slowed")[0]).to_owned(), Instant::now());
        stage.prometheus.export_with(move || {
            let labels = format!(r#"{{namespace="default",pod="{pod}",container="slowed"}}"#);
            let seconds = began.elapsed().as_secs_f64();
            format!("container_cpu_usage_seconds_total{labels} {seconds}\ncontainer_memory_working_set_bytes{labels} 536870912")
        });
        stage.prometheus.wait_for_scrape();
        stage.prometheus.wait_for_scrape();
        stage
    }

    fn add_node(&self, name: &str, zone: &str, cpu: &str) {
        let labels = json!({
            "node.kubernetes.io/instance-type": "c7a.xlarge",
            "topology.kubernetes.io/zone": zone,
            "topology.k8s.aws/zone-id": zone,
            "karpenter.sh/capacity-type": "spot",
        });
        let room = json!({"cpu": cpu, "memory": "32Gi", "pods": "110"});
        let status = json!({"capacity": room, "allocatable": room});
        self.api.create(
            Api::NODES,
            json!({"metadata": {"name": name, "labels": labels}, "status": status}),
        );
        wait_until("the node to be ready", || {
            has_condition(&self.api.get(Api::NODES, name), "Ready", "True")
        });
    }

    fn add_workloads(&self) {
        let deployments = WORKLOADS.map(|(name, replicas, action)| {
            let mut deployment = deployment(name, replicas, "100m", "64Mi");
            let template = &mut deployment["spec"]["template"];
            let pinned = (name == "pinned").to_string();
            template["metadata"]["annotations"] =
                json!({"risk.spotwright.io/actions": action, "karpenter.sh/do-not-disrupt": pinned});
            template["spec"]["containers"][0]["resources"]["limits"] = json!({"cpu": "2"});
            deployment
        });
        self.api.create_all(Api::DEPLOYMENTS, deployments);
        let budget = json!({"minAvailable": 2, "selector": {"matchLabels": {"app": "budgeted"}}});
        self.api.create(
            Api::DISRUPTION_BUDGETS,
            json!({"metadata": {"name": "budgeted"}, "spec": budget}),
        );
        wait_until("the pods to be ready", || {
            let ready =
                self.api.list(Api::PODS).into_iter().filter(|p| has_condition(p, "Ready", "True"));
            ready.count() as u32 == WORKLOADS.iter().map(|(_, replicas, _)| replicas).sum::<u32>()
        });
        // A kubelet that can resize reports each container's resources. kwok does not.
        for app in ["slowed", "bystander"] {
            self.set_container_status(app, json!({"resources": {"limits": {"cpu": "2"}}}));
        }
    }

    /// Both autoscalers, which nothing runs, and a policy that only plans.
    pub fn add_custom_objects(&self) {
        let spec = |name| {
            let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
            json!({"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 5})
        };
        self.api.create(HPAS, json!({"metadata": {"name": "hpa"}, "spec": spec("beside-hpa")}));
        self.api
            .create(Api::PREDICTIVE_SCALERS, predictive_scaler("scaler", spec("beside-scaler")));
        // Hashed and marked ready as by Karpenter, which does not run here.
        let mut pool = node_pool("default", json!([]));
        pool["metadata"]["annotations"] =
            json!({"karpenter.sh/nodepool-hash": "1", "karpenter.sh/nodepool-hash-version": "v3"});
        self.api.create(Api::NODE_POOLS, pool);
        let ready = json!({
            "type": "Ready",
            "status": "True",
            "reason": "Ready",
            "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        self.set_status("nodepool", "default", json!({"conditions": [ready]}));
        self.api
            .create(Api::SPOT_POLICIES, spot_policy("default", json!({"nodePools": ["default"]})));
    }

    pub fn set_container_status(&self, app: &str, fields: Value) {
        let pod = self.pods(app).remove(0);
        let mut status = pod["status"]["containerStatuses"][0].clone();
        status.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.set_status("pod", name(&pod), json!({"containerStatuses": [status]}));
    }

    fn set_status(&self, kind: &str, name: &str, status: Value) {
        let mut kubectl = self.cluster.kubectl();
        kubectl.args(["patch", kind, name, "--subresource=status", "--type=merge", "--patch"]);
        assert!(kubectl.arg(json!({"status": status}).to_string()).status().unwrap().success());
    }

    pub fn pods(&self, app: &str) -> Vec<Value> {
        let all = self.api.list(Api::PODS).into_iter();
        all.filter(|pod| pod["metadata"]["labels"]["app"] == app).collect()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.cluster.directory().join(name)
    }

    /// A model that gives pods on `bad` these log odds of failing, and that predicts CPU demand.
    pub fn set_model(&self, log_odds: f64) {
        let fixture = repository().join("sidecar/controllers/fixtures/model-v1.json");
        let mut model: Value = serde_json::from_slice(&fs::read(fixture).unwrap()).unwrap();
        model["features"][0] = json!("node_cpu_cores");
        let trees = json!([[[0, 12.0, true], -5.0, log_odds]]);
        model["predictors"][0]["forest"] = json!({"link": "logistic", "base": 0.0, "trees": trees});
        fs::write(self.file("model.json"), model.to_string()).unwrap();
    }

    pub fn install(&self, mode: &str) -> Chart {
        Chart::install(&self.cluster, &["risk.enabled=true", &format!("risk.mode={mode}")])
    }

    pub fn replica(&self, chart: &Chart, mode: &str) -> Spotwright {
        Spotwright::start(&self.cluster, chart, "spotwright-0", |serve| {
            serve.arg("--market").arg(repository().join("tests/tests/controller/offers.csv"));
            serve.args([
                "--risk",
                mode,
                "--risk-interval=1s",
                "--prometheus-url",
                &self.prometheus.url(),
            ]);
            serve.arg("--risk-model").arg(self.file("model.json"));
            serve.arg("--risk-records").arg(self.file("records"));
        })
    }
}
