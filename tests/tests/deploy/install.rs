//! The chart on a real API server, from install to uninstall.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use spotwright_market::Snapshot;
use spotwright_tests::cluster::objects::{
    deployment, has_condition, node_pool, provisioning_policy,
};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, free_port, wait_until,
};
use spotwright_tests::{Json, Run, Server, merged, read_text};

use crate::container::{Sandbox, TOKEN};
use crate::monitoring;

const WITH_GRPC: &str = "grpc.enabled=true,grpc.tlsSecret=tls,grpc.tokenSecret=token";

/// A cluster whose namespace for us admits only pods of the `restricted` Pod Security level.
fn restricted(cluster: ControlPlane) -> ControlPlane {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let namespace = json!({"metadata": {"name": Chart::NAMESPACE, "labels": labels}});
    cluster.api().create("/api/v1/namespaces", namespace);
    cluster
}

fn may(cluster: &ControlPlane, service_account: &str, request: &str) -> bool {
    let user = format!("--as=system:serviceaccount:{}:{service_account}", Chart::NAMESPACE);
    let answer = cluster.kubectl(&format!("auth can-i {user} {request}")).run();
    match answer.stdout.trim() {
        "yes" => true,
        "no" => false,
        _ => panic!("{request}: {answer:?}"),
    }
}

/// A live market would call AWS. A missing file stops the binary after it has checked its flags and before that.
fn assert_flags_are_accepted(mut serve: Command, sandbox: &Sandbox) {
    let missing = sandbox.path("/no-such-market");
    let nowhere = format!("http://127.0.0.1:{}", free_port());
    serve.env("AWS_ENDPOINT_URL", &nowhere).args(["--spot-advisor-url", &nowhere]);
    let error = serve.args(["--market", &missing]).run().stderr;
    assert!(error.contains(&missing) && !error.contains("Usage"), "{error}");
}

#[test]
fn a_stand_alone_install_provisions_and_uninstalling_leaves_a_working_cluster() {
    let cluster = restricted(ControlPlane::start_with_nodes());
    let (api, market) = (cluster.api(), spotwright_benchmarks_data::market());
    let karpenter = Karpenter::start(&cluster, &market, KarpenterSettings::patient());
    let values = [WITH_GRPC, "market.configMap=prices", "monitoring.dashboard=true"];
    let chart = Chart::install(&cluster, &values);

    let pod = api.get(Api::CHART_DEPLOYMENTS, "spotwright")["spec"]["template"]["spec"].take();
    let container = &pod["containers"][0];
    let snapshot = cluster.directory().join("snapshot.json");
    Snapshot::new(vec![market]).write(&snapshot).unwrap();
    let snapshot = fs::read_to_string(snapshot).unwrap();
    let sandbox =
        Sandbox::new(&cluster.directory().join("pod"), &container["volumeMounts"], &snapshot);
    let (mut serve, ports) =
        (sandbox.command(container, &chart.kubeconfig), [sandbox.http_port, sandbox.grpc_port]);
    let mut spotwright = Server::on_ports(&mut serve, ports, &cluster.directory().join("pod.log"));
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(spotwright.get(container[probe]["httpGet"]["path"].text()).0, 200);
    }
    let call = |token: &str| {
        let authority = sandbox.path("/etc/spotwright/tls/tls.crt");
        let flags = ["-cacert", &authority, "-H", &format!("authorization: Bearer {token}")];
        let body = json!({"manifests": "{kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}}"});
        spotwright.grpcurl(&flags, "spotwright.v1.Optimizer/Plan", &body)
    };
    assert!(call(TOKEN).succeeded(), "{:?}", call(TOKEN));
    assert!(call("another").stderr.contains("Unauthenticated"));

    api.create(Api::NODE_POOLS, node_pool("default", json!([])));
    let budget = json!({"spec": {"budget": 100}});
    api.create(Api::SPOT_POLICIES, merged(provisioning_policy("default", json!({})), budget));
    api.await_provisioning();
    api.create(Api::DEPLOYMENTS, deployment("web", 6, "1", "1Gi"));
    wait_until("the pods to bind", || api.bound_pods() == 6);
    let ours = karpenter.launches();
    assert!(ours.iter().any(|launch| launch.is_ours()));

    // A budget that is overspent and prices that are too old fill the gauges that a healthy policy lacks.
    let unhealthy = json!({"spec": {"budget": 0.001, "provisioning": {"maxPriceAge": "1h"}}});
    api.patch(Api::SPOT_POLICIES, "default", unhealthy);
    let gauges = ["spotwright_breaches", "spotwright_provisioning_blocked"];
    wait_until("the gauges", || gauges.iter().all(|gauge| spotwright.metric(gauge, "") > 0.0));
    monitoring::assert_every_metric_is_exported(&spotwright);

    spotwright.process.terminate();
    cluster.helm().words("uninstall spotwright").succeeds();
    cluster.kubectl("delete crd spotpolicies.spotwright.io").succeeds();
    assert!(!may(&cluster, "spotwright", "list pods"));
    api.create(Api::DEPLOYMENTS, deployment("later", 1, "30", "1Gi"));
    wait_until("Karpenter to provision alone", || api.bound_pods() == 7);
    for launch in ours {
        let claim = api.get(Api::NODE_CLAIMS, &launch.claim);
        assert!(claim["metadata"]["deletionTimestamp"].is_null());
        assert!(!has_condition(&claim, "Drifted", "True"));
    }
}

#[test]
fn both_modes_install_with_few_rights_and_with_flags_that_the_binary_accepts() {
    let cluster = restricted(ControlPlane::start());
    let (api, root) = (cluster.api(), cluster.directory());
    let dry_run = |pod: &Value| {
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": pod});
        fs::write(root.join("pod.json"), pod.to_string()).unwrap();
        cluster.kubectl("create --dry-run=server --namespace=spotwright --filename=pod.json")
    };

    let chart = Chart::install(&cluster, &[WITH_GRPC, "market.live=true,market.region=eu-west-1"]);
    let pod = api.get(Api::CHART_DEPLOYMENTS, "spotwright")["spec"]["template"]["spec"].take();
    dry_run(&pod).succeeds();
    let sandbox = Sandbox::new(&root.join("standalone"), &pod["containers"][0]["volumeMounts"], "");
    assert_flags_are_accepted(sandbox.command(&pod["containers"][0], &chart.kubeconfig), &sandbox);
    assert!(may(&cluster, "spotwright", "patch pods"));
    for request in [
        "get secrets --namespace=spotwright",
        "get configmaps/other --namespace=spotwright",
        "update leases/karpenter-leader-election --namespace=spotwright",
        "create configmaps --namespace=default",
        "create pods",
        "delete pods",
        "delete nodes",
        "patch spotpolicies",
    ] {
        assert!(!may(&cluster, "spotwright", request), "{request}");
    }

    let values = "--set=mode=sidecar,steering=false,grpc.enabled=true";
    cluster.helm().args(["upgrade", "spotwright", values]).arg(Chart::path()).succeeds();
    assert!(api.list(Api::CHART_DEPLOYMENTS).is_empty());
    assert!(may(&cluster, "karpenter", "list spotpolicies"));
    assert!(!may(&cluster, "karpenter", "patch pods") && !may(&cluster, "spotwright", "list pods"));

    let text = read_text("deploy/karpenter-values.yaml");
    let values: Value = serde_saphyr::from_str(&text.replace("#grpc ", "")).unwrap();
    let mut container = values["controller"]["sidecarContainer"][0].clone();
    container["volumeMounts"] = values["controller"]["sidecarVolumeMounts"].clone();
    let pod_of = |container: &Value| {
        let karpenters_context = json!({"seccompProfile": {"type": "RuntimeDefault"}});
        json!({"securityContext": karpenters_context, "containers": [container], "volumes": values["extraVolumes"]})
    };
    assert!(dry_run(&pod_of(&container)).run().stderr.contains("image: Required"));
    container["image"] = json!("spotwright");
    dry_run(&pod_of(&container)).succeeds();
    assert!(container["readinessProbe"].is_null() && container["livenessProbe"].is_null());

    let service = api.get("/api/v1/namespaces/spotwright/services", "spotwright")["spec"].take();
    assert_eq!(service["selector"], values["podLabels"]);
    let column = |ports: &Value, key: &str| -> Value {
        ports.items().iter().map(|port| port[key].clone()).collect()
    };
    assert_eq!(column(&service["ports"], "targetPort"), column(&container["ports"], "name"));
    let sandbox = Sandbox::new(&root.join("sidecar"), &container["volumeMounts"], "");
    assert_flags_are_accepted(sandbox.command(&container, &chart.kubeconfig), &sandbox);

    assert!(values["settings"].is_null(), "Karpenter's own settings stay as they are");
}
