//! A cluster in which every workload starts on the node `bad`, beside an empty node `good`.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{
    deployment, disruption_budget, has_condition, hpa, name, node, node_pool, predictive_scaler,
    spot_policy,
};
use spotwright_tests::cluster::{Api, Chart, ControlPlane, Karpenter, Prometheus, wait_until};
use spotwright_tests::{Server, merged, read_text, small_offers};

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

pub struct Environment {
    pub cluster: ControlPlane,
    pub api: Api,
    prometheus: Prometheus,
}

impl Environment {
    pub fn new() -> Self {
        let prometheus = Prometheus::start();
        let cluster = ControlPlane::start_with_nodes();
        Karpenter::install_crds(&cluster);
        let env = Self { api: cluster.api().clone(), cluster, prometheus };
        env.add_node("bad", "euw1-az1", 16);
        env.add_workloads();
        env.add_node("good", "euw1-az2", 8);

        let (pod, began) = (name(&env.api.pods_of("slowed")[0]).to_owned(), Instant::now());
        env.prometheus.export_with(move || {
            let labels = format!(r#"{{namespace="default",pod="{pod}",container="slowed"}}"#);
            let seconds = began.elapsed().as_secs_f64();
            format!("container_cpu_usage_seconds_total{labels} {seconds}\ncontainer_memory_working_set_bytes{labels} 536870912")
        });
        env.prometheus.wait_for_scrape();
        env.prometheus.wait_for_scrape();
        env
    }

    fn add_node(&self, name: &str, zone: &str, cpu: u32) {
        let labels = json!({
            "node.kubernetes.io/instance-type": "c7a.xlarge",
            "topology.kubernetes.io/zone": zone,
            "topology.k8s.aws/zone-id": zone,
            "karpenter.sh/capacity-type": "spot",
        });
        let labelled = json!({"metadata": {"labels": labels}});
        self.api.create(Api::NODES, merged(node(name, cpu, 32, 110), labelled));
        wait_until("the node to be ready", || self.api.holds(Api::NODES, name, "Ready"));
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
        self.api.create(Api::DISRUPTION_BUDGETS, disruption_budget("budgeted", 2));
        let pods: u32 = WORKLOADS.iter().map(|(_, replicas, _)| replicas).sum();
        let ready = || self.api.count(Api::PODS, |pod| has_condition(pod, "Ready", "True"));
        wait_until("the pods to be ready", || ready() == pods as usize);
        // A kubelet that can resize reports each container's resources. kwok does not.
        for app in ["slowed", "bystander"] {
            self.set_container_status(app, json!({"resources": {"limits": {"cpu": "2"}}}));
        }
    }

    /// Both autoscalers, which nothing runs, and a policy that only plans.
    pub fn add_custom_objects(&self) {
        let autoscaler =
            |target| merged(hpa("hpa", target, 5), json!({"spec": {"minReplicas": 1}}));
        self.api.create(Api::HPAS, autoscaler("beside-hpa"));
        let spec = autoscaler("beside-scaler")["spec"].take();
        self.api.create(Api::PREDICTIVE_SCALERS, predictive_scaler("scaler", spec));
        // Hashed and marked ready as by Karpenter, which does not run here.
        let mut pool = node_pool("default", json!([]));
        pool["metadata"]["annotations"] =
            json!({"karpenter.sh/nodepool-hash": "1", "karpenter.sh/nodepool-hash-version": "v3"});
        self.api.create(Api::NODE_POOLS, pool);
        self.api.set_node_pool_ready();
        self.api
            .create(Api::SPOT_POLICIES, spot_policy("default", json!({"nodePools": ["default"]})));
    }

    pub fn set_container_status(&self, app: &str, fields: Value) {
        let pod = self.api.pods_of(app).remove(0);
        let mut status = pod["status"]["containerStatuses"][0].clone();
        status.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.api.set_status(Api::PODS, name(&pod), json!({"containerStatuses": [status]}));
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.cluster.directory().join(name)
    }

    /// A model that gives pods on `bad` these log odds of failing, and that predicts CPU demand.
    pub fn set_model(&self, log_odds: f64) {
        let mut model: Value =
            serde_json::from_str(&read_text("sidecar/controllers/fixtures/model-v1.json")).unwrap();
        model["features"][0] = json!("node_cpu_cores");
        let trees = json!([[[0, 12.0, true], -5.0, log_odds]]);
        model["predictors"][0]["forest"] = json!({"link": "logistic", "base": 0.0, "trees": trees});
        fs::write(self.file("model.json"), model.to_string()).unwrap();
    }

    pub fn install(&self, mode: &str) {
        Chart::install(&self.cluster, &["risk.enabled=true", &format!("risk.mode={mode}")]);
    }

    pub fn replica(&self, mode: &str) -> Server {
        self.cluster.serve_with("spotwright-0", |serve| {
            serve.args(["--risk", mode, "--risk-interval=1s", &self.prometheus.flag()]);
            serve.arg("--market").arg(small_offers());
            serve.arg("--risk-model").arg(self.file("model.json"));
            serve.arg("--risk-records").arg(self.file("records"))
        })
    }
}
