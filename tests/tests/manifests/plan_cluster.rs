//! `plan --cluster` against a real API server.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use spotwright_optimizer::{CapacityType, label};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter, objects, wait_until};
use spotwright_tests::{Json, Run, spotwright, temporary_file};

/// More than one page.
const WEB_PODS: usize = 520;

fn plan(kubeconfig: &Path) -> Command {
    let mut plan = spotwright();
    plan.env("KUBECONFIG", kubeconfig).words("plan --cluster -o json");
    plan
}

/// The kubeconfig of a user who may do nothing but list `resources`.
fn lister(cluster: &ControlPlane, name: &str, resources: &[&str]) -> PathBuf {
    let (api, rbac) = (cluster.api(), "/apis/rbac.authorization.k8s.io/v1");
    let metadata = json!({"name": name});
    api.create("/api/v1/namespaces/default/serviceaccounts", json!({"metadata": metadata}));
    let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]);
    api.create(&format!("{rbac}/clusterroles"), json!({"metadata": metadata, "rules": rules}));
    api.create(&format!("{rbac}/clusterrolebindings"), json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
    }));
    let kubeconfig = cluster.kubeconfig_of("default", name);
    let may_list =
        || cluster.kubectl("auth can-i list pods").env("KUBECONFIG", &kubeconfig).run().succeeded();
    wait_until("the role to take effect", may_list);
    kubeconfig
}

fn populate(api: &Api) {
    let node = |name: &str, more: Value| {
        let mut labels = json!({label::INSTANCE_TYPE: "m5.8xlarge", label::ZONE: "us-east-1a", label::CAPACITY_TYPE: "on-demand"});
        labels.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"metadata": {"name": name, "labels": labels}, "status": {"capacity": {"cpu": 32, "memory": "120Gi", "pods": 234}}})
    };
    api.create_all(Api::NODES, (0..3).map(|i| node(&format!("worker-{i}"), json!({}))));
    let mut control = node("control", json!({"node-role.kubernetes.io/control-plane": ""}));
    control["spec"]["taints"] =
        json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
    api.create(Api::NODES, control);

    let template = objects::deployment("web", 1, "100m", "64Mi")["spec"]["template"].take();
    let pod = |name: String, node: Option<String>| {
        let mut pod = template.clone();
        pod["metadata"]["name"] = json!(name);
        pod["spec"]["nodeName"] = json!(node);
        pod
    };
    api.create_all(Api::PODS, (0..WEB_PODS).map(|i| {
        let mut pod = pod(format!("web-abc-{i}"), (i > 0).then(|| format!("worker-{}", i % 3)));
        pod["metadata"]["labels"]["pod-template-hash"] = json!("abc");
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "1"}]);
        pod
    }));
    api.create(Api::HPAS, objects::hpa("web", "web", 900));
    api.create(Api::PODS, pod("stays".into(), Some("control".into())));

    let mut database = pod("database".into(), Some("worker-0".into()));
    database["metadata"]["annotations"] = json!({"spotwright.io/prefer": "speed"});
    database["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    api.create(Api::PODS, database);
    let in_zone = json!({"matchExpressions": [{"key": label::ZONE, "operator": "In", "values": ["us-east-1b"]}]});
    api.create("/api/v1/persistentvolumes", json!({"metadata": {"name": "disk"}, "spec": {
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"},
        "claimRef": {"namespace": "default", "name": "data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
    }}));
}

/// Every pod's and node's version, which any write would change.
fn versions(api: &Api) -> Vec<Value> {
    let all = [Api::PODS, Api::NODES].into_iter().flat_map(|collection| api.list(collection));
    all.map(|object| object["metadata"]["resourceVersion"].clone()).collect()
}

fn warns(plan: &Value, words: &str) -> bool {
    plan["warnings"].items().iter().any(|warning| warning.text().contains(words))
}

#[test]
fn plans_a_clusters_movable_pods_and_only_reads() {
    let mut cluster = ControlPlane::start();
    populate(cluster.api());
    let (reader, before) = (lister(&cluster, "reader", &["*"]), versions(cluster.api()));

    // Without Karpenter's CRDs. An administrator, who could write, gets the same plan and changes nothing.
    let first = plan(&reader).json();
    assert_eq!(plan(&cluster.kubeconfig()).json()["demand"], first["demand"]);
    assert_eq!(versions(cluster.api()), before);
    assert_eq!(first["demand"]["pods"], WEB_PODS + 1);
    assert!(warns(&first, "Node/control: kept as it is"));
    assert!(warns(&first, "\"speed\" is not a dimension"));
    assert!(!warns(&first, "may not list") && !warns(&first, "HPA"));
    let is_web = |share: &&Value| share["workload"] == "default/Deployment/web";
    let web = first["workloadCosts"].items().iter().find(is_web).unwrap();
    assert_eq!(web["elastic"], "cpu-autoscaler");

    let market = spotwright_benchmarks_data::market();
    let offerings = &market.instance_type("m5.8xlarge").unwrap().offerings;
    let listed = offerings.iter().find(|o| o.capacity_type == CapacityType::OnDemand).unwrap();
    let today = first["current"]["hourlyCostUsd"].number();
    assert!((today - 3.0 * listed.price.0).abs() < 1e-6);
    assert!(first["hourlyCostUsd"].number() < today);
    let holds_database = |node: &&Value| {
        node["pods"].items().iter().any(|p| p["workload"] == "default/Pod/database")
    };
    let zone = market.zones.iter().find(|zone| zone.name == "us-east-1b").unwrap();
    assert_eq!(first["nodes"].items().iter().find(holds_database).unwrap()["zone"], zone.id.0);

    Karpenter::install_crds(&cluster);
    let only_c6i =
        json!([{"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": ["c6i"]}]);
    cluster.api().create(Api::NODE_POOLS, objects::node_pool("default", only_c6i));
    let pooled = plan(&reader).json();
    let types: Vec<_> =
        pooled["nodes"].items().iter().map(|node| node["instanceType"].text()).collect();
    assert!(!types.is_empty() && types.iter().all(|name| name.starts_with("c6i.")), "{types:?}");

    let narrow = lister(&cluster, "narrow", &["pods", "nodes", "daemonsets"]);
    assert!(warns(&plan(&narrow).json(), "planned without nodepools,"));
    plan(&lister(&cluster, "pods-only", &["pods"])).fails(1, "nodes is forbidden");

    cluster.stop_api_server();
    plan(&reader).fails(1, "cannot list pods at https://127.0.0.1:");
}

#[test]
fn without_a_context_it_says_how_to_choose_one() {
    let empty = temporary_file("apiVersion: v1\nkind: Config\n");
    plan(empty.path()).refuses("kubectl config use-context");
}
