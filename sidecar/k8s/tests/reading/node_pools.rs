use spotwright_optimizer::{Bytes, Millicores, NodeClass, Operator, Threshold};

use crate::{assert_warns, object, read};

const POOL: &str = "
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  weight: 10
  limits: {cpu: 1k, memory: 500Gi, nodes: 7, nvidia.com/gpu: 0}
  template:
    metadata: {labels: {team: ml}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: big}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: Exists, minValues: 5}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ['8']}
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
      startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute}]
";

fn class(spec: &str) -> NodeClass {
    read(&[POOL, &object("EC2NodeClass", "big", &format!("spec: {{{spec}}}"))])
        .request
        .node_pools
        .remove(0)
        .node_class
}

#[test]
fn reads_a_node_pool_without_its_startup_taints() {
    let reading = read(&[POOL]);
    let pool = &reading.request.node_pools[0];
    assert_eq!((pool.name.as_str(), pool.weight, pool.labels["team"].as_str()), ("gpu", 10, "ml"));
    assert_eq!(pool.labels["karpenter.k8s.aws/ec2nodeclass"], "big");
    assert_eq!(
        (pool.requirements[0].min_values, pool.requirements[1].operator),
        (Some(5), Operator::Gte)
    );
    assert_eq!(
        pool.taints.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["nvidia.com/gpu:NoSchedule"]
    );
    let limits = &pool.limits;
    assert_eq!(
        (limits.cpu, limits.memory, limits.nodes),
        (Some(Millicores(1_000_000)), Some(Bytes::from_gib(500)), Some(7))
    );
    assert_eq!(limits.extended["nvidia.com/gpu"], 0);
    assert_warns(&reading, "EC2NodeClass/big is not in the input");
}

#[test]
fn reads_the_kubelets_settings() {
    let class = class(
        "amiFamily: AL2023, instanceStorePolicy: RAID0, kubelet: {maxPods: 110, podsPerCore: 8, kubeReserved: {cpu: 200m}, systemReserved: {memory: 1Gi, ephemeral-storage: 2Gi}, evictionHard: {memory.available: 5%, nodefs.available: 1Gi}}",
    );
    assert_eq!(
        (class.max_pods, class.pods_per_core, class.kube_reserved.cpu),
        (Some(110), Some(8), Some(Millicores(200)))
    );
    assert_eq!(
        (class.system_reserved.memory, class.system_reserved.ephemeral_storage),
        (Some(Bytes::from_gib(1)), Some(Bytes::from_gib(2)))
    );
    assert_eq!(
        (class.eviction_memory, class.eviction_storage),
        (Some(Threshold::Share(0.05)), Some(Threshold::Bytes(Bytes::from_gib(1))))
    );
    assert!(class.use_local_disk && class.reserve_for_default_pods);
}

#[test]
fn the_image_decides_which_disk_holds_pods_data() {
    let mapping = |device, gib, more| {
        format!("{{deviceName: /dev/{device}, ebs: {{volumeSize: {gib}Gi}}, {more}}}")
    };
    let disk = |image, last| {
        let mappings =
            [mapping("xvda", 4, ""), mapping("xvdb", 50, ""), mapping("xvdc", 90, last)].join(", ");
        class(&format!("{image}, blockDeviceMappings: [{mappings}]")).disk.map(Bytes::gib)
    };
    assert_eq!(disk("amiSelectorTerms: [{alias: al2023@latest}]", ""), Some(4.0));
    assert_eq!(disk("amiSelectorTerms: [{alias: bottlerocket@latest}]", ""), Some(50.0));
    assert_eq!(disk("amiFamily: Custom", ""), Some(90.0));
    assert_eq!(disk("amiFamily: AL2", "rootVolume: true"), Some(90.0));
}

#[test]
fn bottlerocket_has_no_pods_per_core_and_reserves_for_its_real_pod_limit() {
    let class = class("amiFamily: Bottlerocket, kubelet: {podsPerCore: 8}");
    assert_eq!((class.pods_per_core, class.reserve_for_default_pods), (None, false));
}

#[test]
fn a_live_class_limits_the_pool_to_the_zones_of_its_subnets() {
    let live = object(
        "EC2NodeClass",
        "big",
        "spec: {kubelet: {maxPods: 'min(110, vcpus * 8)'}}, status: {subnets: [{zone: b}, {zone: a}, {zone: b}]}",
    );
    let reading = read(&[POOL, &live]);
    assert_eq!(
        reading.request.node_pools[0].requirements[2].to_string(),
        "topology.kubernetes.io/zone In [a, b]"
    );
    assert_warns(&reading, "maxPods expression \"min(110, vcpus * 8)\" is not evaluated");
}

#[test]
fn of_a_repeated_key_the_last_counts_and_an_expression_may_span_lines() {
    assert_eq!(class("kubelet: {maxPods: 1}, Kubelet: {maxPods: 2}").max_pods, Some(2));
    assert_eq!(class(r#"kubelet: {maxPods: "min(110,\nvcpus)"}"#).max_pods, None);
}

#[test]
fn a_node_pool_from_a_dump_equals_its_manifest() {
    let dumped = POOL.replace("{name: gpu}", "{name: gpu, uid: a, generation: 3}");
    assert_warns(&read(&[POOL, &dumped]), "counted once");
}
