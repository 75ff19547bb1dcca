//! What takes a node's room beside CPU and memory, and the pods that are not what they seem.

use serde_json::json;
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_optimizer::Millicores;

use crate::{APP, assert_warns, controller, live_pod, node, object, only_pod, read, web};

fn storage_class(name: &str, provisioner: &str) -> String {
    object("StorageClass", name, &format!("provisioner: {provisioner}"))
}

#[test]
fn only_block_volumes_take_an_attachment() {
    let claim = |name: &str, spec: &str| {
        object("PersistentVolumeClaim", name, &format!("spec: {{{spec}}}"))
    };
    let mounts = web("volumes: [
        {name: a, persistentVolumeClaim: {claimName: block}}, {name: b, persistentVolumeClaim: {claimName: block}},
        {name: c, persistentVolumeClaim: {claimName: files}}, {name: d, persistentVolumeClaim: {claimName: bound}},
        {name: e, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: gp3}}}}, {name: f, emptyDir: {}}]");
    let pod = only_pod(&[
        mounts,
        storage_class("gp3", "ebs.csi.aws.com"),
        storage_class("efs", "efs.csi.aws.com"),
        claim("block", "storageClassName: gp3"),
        claim("files", "storageClassName: efs"),
        claim("bound", "volumeName: nfs"),
        object("PersistentVolume", "nfs", "spec: {nfs: {server: a}}"),
    ]);
    assert_eq!(pod.requests.volumes, Some(2));
}

#[test]
fn an_unknown_claim_counts_unless_replicas_share_it() {
    let volumes = |replicas| {
        let spec =
            format!("{APP}, volumes: [{{name: a, persistentVolumeClaim: {{claimName: data}}}}]");
        only_pod(&[controller("Deployment", "web", replicas, &spec)]).requests.volumes
    };
    assert_eq!([volumes("replicas: 1"), volumes("replicas: 3")], [Some(1), None]);
}

#[test]
fn a_csi_node_gives_its_nodes_limit() {
    let drivers = "spec: {drivers: [{name: efs.csi.aws.com, allocatable: {count: 1}}, {name: ebs.csi.aws.com, allocatable: {count: 25}}]}";
    let nodes = read(&[object("CSINode", "a", drivers), node("a", ""), node("b", "")])
        .request
        .running_nodes;
    assert_eq!([nodes[0].allocatable.volumes, nodes[1].allocatable.volumes], [Some(25), None]);
}

#[test]
fn a_security_group_policy_selects_by_pod_or_by_service_account() {
    let branches = |selector: &str, pod: &str| {
        let policy = object("SecurityGroupPolicy", "a", &format!("spec: {{{selector}}}"));
        let account = object("ServiceAccount", "db, labels: {role: db}", "");
        only_pod(&[policy, account, web(pod)])
            .requests
            .extended
            .get("vpc.amazonaws.com/pod-eni")
            .copied()
    };
    let by_account = "serviceAccountSelector: {matchLabels: {role: db}}";
    assert_eq!(branches("podSelector: {}", ""), Some(1));
    assert_eq!(branches("podSelector: {}", "hostNetwork: true"), None);
    assert_eq!(branches("podSelector: {matchLabels: {app: other}}", ""), None);
    assert_eq!(branches(by_account, "serviceAccountName: db"), Some(1));
    assert_eq!(branches(by_account, ""), None);
}

#[test]
fn startup_taints_lift_only_while_a_node_starts() {
    let pool = object(
        "NodePool",
        "p",
        "spec: {template: {spec: {startupTaints: [{key: boot, effect: NoSchedule}]}}}",
    );
    let taints = |labels: &str| {
        let all = ["boot", "node.kubernetes.io/not-ready", "own"]
            .map(|key| format!("{{key: {key}, effect: NoSchedule}}"));
        let node = object(
            "Node",
            &format!("a, labels: {{{labels}}}"),
            &format!("spec: {{taints: [{}]}}", all.join(", ")),
        );
        read(&[&pool, &node]).request.running_nodes[0].taints.len()
    };
    assert_eq!(taints("karpenter.sh/nodepool: p"), 1);
    assert_eq!(taints("karpenter.sh/nodepool: p, karpenter.sh/initialized: 'true'"), 3);
    assert_eq!(taints(""), 3);
}

#[test]
fn a_node_keeps_a_reservation_that_was_left_behind() {
    let taint = "spec: {taints: [{key: spotwright.io/reserved, value: a, effect: NoSchedule}]}";
    assert_eq!(read(&[object("Node", "a", taint)]).request.running_nodes[0].taints.len(), 1);
}

#[test]
fn a_shrunk_pod_is_planned_at_the_size_that_it_comes_back_with() {
    let shrunk = live_pod("web-a", "ReplicaSet/web", "", "nodeName: gone");
    let planned = |pod: &str, template: Option<&str>| {
        let mut reader = Reader::new(Options::default());
        reader.text("pods.yaml", pod).unwrap();
        if let Some(cpu) = template {
            let spec =
                json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]});
            let set = json!({"kind": "ReplicaSet", "metadata": {"name": "web"}, "spec": {"template": {"spec": spec}}});
            reader.reference("web", &set).unwrap();
        }
        reader.finish().unwrap().request.workloads[0].pod.requests.cpu
    };
    assert_eq!(planned(&shrunk, Some("3")), Millicores(3000));
    assert_eq!(planned(&shrunk, Some("500m")), Millicores(1000));

    let annotated = |annotation: &str| {
        shrunk.replacen("labels:", &format!("annotations: {{{annotation}}}, labels:"), 1)
    };
    let record = r#"placement.spotwright.io/original: '{"version":1,"container":"app","cpuMillis":{"request":2000}}'"#;
    assert_eq!(planned(&annotated(record), None), Millicores(2000));
    assert_eq!(planned(&annotated("vpaUpdates: updated"), Some("3")), Millicores(1000));
}

#[test]
fn an_operators_count_of_pods_is_named_and_a_cached_image_is_not() {
    let custom = |version: &str, kind: &str, spec: &str| {
        format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}")
    };
    for counted in [
        custom("logstash.k8s.elastic.co/v1alpha1", "Logstash", "count: 3"),
        custom("clickhouse.altinity.com/v1", "ClickHouseInstallation", "layout: {shardsCount: 2}"),
        custom("k6.io/v1alpha1", "TestRun", "parallelism: 40"),
        custom("example.com/v1", "Database", "instances: 3"),
        custom("example.com/v1", "Cluster", "shards: [{readReplicas: 2}]"),
    ] {
        assert_warns(&read(&[counted]), "are not counted");
    }
    for podless in [
        custom("caching.internal.knative.dev/v1alpha1", "Image", "image: queue-proxy"),
        custom("kafka.strimzi.io/v1beta2", "KafkaTopic", "replicas: 3"),
        custom("cert-manager.io/v1", "Certificate", "privateKey: {size: 2048}"),
        custom("ec2.aws.upbound.io/v1beta1", "EBSVolume", "forProvider: {size: 40}"),
        custom("example.com/v1", "Bucket", "size: 10Gi"),
    ] {
        assert_eq!(read(&[podless]).warnings, [""; 0]);
    }
}

#[test]
fn a_field_called_kind_in_capitals_does_not_refuse_the_input() {
    let odd = r#"{"apiVersion": "example.com/v1", "Kind": "other", "kind": "Report", "metadata": {"name": "a"}}"#;
    assert_eq!(read(&[odd, &web("")]).request.workloads.len(), 1);
}
