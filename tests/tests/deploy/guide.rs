//! Every command of `docs/guide.md`, as it prints them, on a cluster that real Karpenter has filled.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{amd64_spot, deployment, node_pool};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter, KarpenterSettings, wait_until};
use spotwright_tests::feeds::Feeds;
use spotwright_tests::{Json, Run, Server, bash, read_text, repository, spotwright_binary};

use crate::container::Sandbox;

const REGION: &str = "eu-central-1";

/// A node of no NodePool, such as Karpenter itself runs on.
fn system_node() -> Value {
    let room = json!({"cpu": "2", "memory": "4Gi", "pods": "29"});
    json!({
        "metadata": {"name": "system", "labels": {"kubernetes.io/hostname": "system"}},
        "spec": {"taints": [{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "allocatable": room},
    })
}

/// Leaves two pods on a large spot node, which Karpenter on its defaults never replaces.
fn waste_a_node(api: &Api) {
    api.create(Api::DEPLOYMENTS, deployment("web", 12, "1200m", "512Mi"));
    wait_until("the pods to exist", || api.list(Api::PODS).len() == 12);
    let mut pool = node_pool("default", amd64_spot());
    pool["spec"]["disruption"] = json!({"consolidateAfter": "0s"});
    api.create(Api::NODE_POOLS, pool);
    wait_until("Karpenter's node", || api.bound_pods() == 12);
    api.scale("web", 2);
    wait_until("the load to fall", || api.list(Api::PODS).len() == 2);
}

/// Does the kubelet's part for one of the chart's pods.
fn start_container(cluster: &ControlPlane, feeds: &Feeds) -> Server {
    let mut installed = cluster.api().get(Api::CHART_DEPLOYMENTS, "spotwright");
    let container = installed["spec"]["template"]["spec"]["containers"][0].take();
    let sandbox = Sandbox::new(&cluster.directory().join("pod"), &container["volumeMounts"], "");
    let mut serve = sandbox.command(&container, &cluster.kubeconfig_of("spotwright", "spotwright"));
    let (ports, log) =
        ([sandbox.http_port, sandbox.grpc_port], cluster.directory().join("pod.log"));
    // The chart leaves gRPC on its default port, which another test may hold.
    serve.envs(feeds.variables()).arg(format!("--listen=127.0.0.1:{}", sandbox.grpc_port));
    Server::on_ports(&mut serve, ports, &log)
}

#[test]
fn the_guide_leads_from_an_audit_to_a_saving_and_back_to_karpenter_alone() {
    let (cluster, feeds) = (ControlPlane::start_with_nodes(), Feeds::made_up());
    feeds.spotwright("market fetch --public --region").arg(REGION).succeeds();
    let karpenter = Karpenter::start(&cluster, &feeds.cached(REGION), KarpenterSettings::default());
    let api = cluster.api();
    api.create(Api::NODES, system_node());
    waste_a_node(api);

    symlink(repository().join("deploy"), cluster.directory().join("deploy")).unwrap();
    let guide = read_text("docs/guide.md");
    let mut blocks = guide.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut next_block = || {
        let script = blocks.next().expect("the guide has another step");
        let mut shell = bash(script, cluster.directory(), spotwright_binary().parent());
        shell.envs(feeds.variables()).env("KUBECONFIG", cluster.kubeconfig());
        let printed = shell.env("REPOSITORY", "registry.example/spotwright").succeeds();
        println!("{script}{printed}");
        printed
    };
    let status = || api.get(Api::SPOT_POLICIES, "default")["status"].take();
    let await_wave = |state: &str| {
        wait_until(&format!("a wave that is {state}"), || status()["waves"][0]["state"] == state);
    };

    let audit = next_block();
    let headline = guide.lines().find(|line| line.starts_with("Today ")).unwrap();
    assert!(audit.contains(headline), "{audit}");

    next_block();
    let mut spotwright = start_container(&cluster, &feeds);

    next_block();
    await_wave("Proposed");
    assert!(next_block().contains("Proposed"));
    assert_eq!(karpenter.sold(), (0, 1), "Observe buys nothing");

    next_block();
    await_wave("Done");
    wait_until("the bill to fall", || status()["hourlyCostUsd"] == 0.06 && api.bound_pods() == 2);
    let saving = next_block();
    assert!(saving.contains("Done") && saving.contains("Today $43.80 a month"), "{saving}");
    assert!((status()["waves"][0]["realisedSavingUsd"].number() - 0.26).abs() < 1e-6);

    next_block();
    // It fills its node, or Karpenter would soon move the other pods there.
    api.create(Api::DEPLOYMENTS, deployment("later", 1, "15", "1Gi"));
    wait_until("Karpenter to provision alone", || api.bound_pods() == 3);
    assert_eq!(karpenter.sold(), (2, 2));

    spotwright.process.terminate();
    next_block();
    assert_eq!((api.bound_pods(), api.list(Api::NODE_CLAIMS).len()), (3, 3));
    let left = cluster
        .kubectl("get crds,namespaces,clusterroles,validatingadmissionpolicies -o name")
        .succeeds();
    assert!(!left.contains("spotwright"), "{left}");
    assert_eq!(blocks.next(), None, "a step of the guide was not run");
}
