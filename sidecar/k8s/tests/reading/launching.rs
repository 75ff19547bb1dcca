//! What a node class, an overlay and Karpenter's settings do to new nodes.

use serde_json::{Value, json};
use spotwright_core::cluster::Pool;
use spotwright_k8s::objects::{self, Class};
use spotwright_optimizer::{Labels, PriceChange, UsdPerHour};

use crate::{assert_warns, object, read, refusal, web};

fn pool_json(group: &str, kind: &str) -> Value {
    let spec = json!({"nodeClassRef": {"group": group, "kind": kind, "name": "c"},
        "requirements": [{"key": "kubernetes.io/arch", "operator": "Exists", "minValues": 2}]});
    json!({"kind": "NodePool", "metadata": {"name": "p"}, "spec": {"template": {"spec": spec}}})
}

/// The NodePool with its EC2NodeClass, and its caveats.
fn resolved(pool: Value, class: Option<Value>) -> (Pool, Vec<String>) {
    let class = class.map(|class| Class::of_ec2(&serde_json::from_value(class).unwrap()).unwrap());
    let pool = objects::pool(&serde_json::from_value(pool).unwrap()).unwrap();
    pool.resolve(class.as_ref(), &Default::default())
}

fn converted(spec: Value) -> Pool {
    resolved(pool_json("karpenter.k8s.aws", "EC2NodeClass"), Some(json!({"spec": spec}))).0
}

fn karpenter(container: &str) -> String {
    let metadata = "k, labels: {app.kubernetes.io/name: karpenter}";
    object(
        "Deployment",
        metadata,
        &format!(
            "spec: {{replicas: 0, template: {{spec: {{containers: [{{name: controller, {container}}}]}}}}}}"
        ),
    )
}

fn overlay(name: &str, spec: &str) -> String {
    object("NodeOverlay", name, &format!("spec: {{{spec}}}"))
}

#[test]
fn each_setting_that_is_not_modelled_is_named() {
    for (spec, named) in [
        (json!({"networkInterfaces": [{"interfaceType": "efa-only"}]}), "networkInterfaces"),
        (json!({"placementGroupSelector": {"name": "a"}}), "placementGroupSelector"),
        (json!({"cpuOptions": {"threadsPerCore": 1}}), "cpuOptions.threadsPerCore"),
        (json!({"userData": "[settings.kubernetes]\nmax-pods = 20"}), "userData"),
        (json!({"userData": "kubelet:\n  config:\n    systemReserved: {cpu: 1}"}), "userData"),
        (json!({"kubelet": {"maxPods": "vcpus * 8"}}), "maxPods"),
        (json!({"somethingNew": true}), "somethingNew"),
    ] {
        let unmodelled = converted(spec).unmodelled;
        assert!(unmodelled.len() == 1 && unmodelled[0].contains(named), "{unmodelled:?}");
    }
    let harmless = json!({"role": "a", "tags": {"a": "b"}, "userData": "# max-pods is left alone\nyum update"});
    assert_eq!(converted(harmless).unmodelled, [""; 0]);
}

#[test]
fn an_image_or_an_option_rules_out_the_types_that_lack_it() {
    let launches = |spec: Value, name: &str, value: &str| {
        let labels = Labels::from([(format!("karpenter.k8s.aws/instance-{name}"), value.into())]);
        converted(spec).plan.node_class.launchable.iter().all(|selector| selector.matches(&labels))
    };
    let al2023 = || json!({"amiSelectorTerms": [{"alias": "al2023@latest"}]});
    assert!(launches(al2023(), "family", "m6g") && !launches(al2023(), "family", "a1"));
    let tracking = || json!({"connectionTracking": {"tcpEstablishedTimeout": 60}});
    assert!(
        launches(tracking(), "hypervisor", "nitro") && !launches(tracking(), "hypervisor", "xen")
    );
    let nested = converted(json!({"cpuOptions": {"nestedVirtualization": "enabled"}}));
    assert_eq!(nested.plan.node_class.features, ["nested-virtualization".to_owned()].into());
}

#[test]
fn auto_modes_limits_hold_without_its_node_class_and_despite_karpenters_settings() {
    let reserving = karpenter("env: [{name: RESERVED_ENIS, value: '1'}]");
    let pool = read(&[pool_json("eks.amazonaws.com", "NodeClass").to_string(), reserving])
        .request
        .node_pools
        .remove(0);
    let class = pool.node_class;
    assert_eq!(
        (class.auto_mode, class.pod_ceiling, class.reserved_interfaces),
        (true, Some(110), 0)
    );
    assert_eq!(pool.labels["eks.amazonaws.com/compute-type"], "auto");
}

#[test]
fn karpenters_settings_come_from_its_environment_or_its_flags() {
    let settings = "args: [--reserved-enis, '2', --min-values-policy=BestEffort], env: [
        {name: VM_MEMORY_OVERHEAD_PERCENT, value: '0.1'}, {name: PREFERENCE_POLICY, value: Ignore}]";
    let soft = web(
        "topologySpreadConstraints: [{topologyKey: a, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}]",
    );
    let pool = pool_json("karpenter.k8s.aws", "EC2NodeClass").to_string();
    let request = read(&[karpenter(settings), soft, pool]).request;
    for class in [&request.node_class, &request.node_pools[0].node_class] {
        assert_eq!((class.reserved_interfaces, class.memory_overhead), (2, Some(0.1)));
    }
    assert_eq!(request.node_pools[0].requirements[0].min_values, None);
    assert_eq!(request.workloads[0].pod.spread, []);

    let hidden =
        karpenter("env: [{name: RESERVED_ENIS, valueFrom: {configMapKeyRef: {name: a, key: b}}}]");
    assert_warns(&read(&[hidden]), "Karpenter's RESERVED_ENIS may come from a ConfigMap");
    assert!(
        refusal(&karpenter("env: [{name: VM_MEMORY_OVERHEAD_PERCENT, value: '7.5'}]"))
            .contains("such as 0.075")
    );
    assert!(refusal(&karpenter("env: {RESERVED_ENIS: '1'}")).ends_with("env must be a list"));
}

#[test]
fn overlays_apply_by_weight_then_name_and_only_with_the_feature_gate() {
    let rejected = object(
        "NodeOverlay",
        "z",
        "spec: {price: '9'}, status: {conditions: [{type: ValidationSucceeded, status: 'False'}]}",
    );
    let mut all = vec![
        overlay("a", "price: '1'"),
        overlay("b", "priceAdjustment: '+0.5'"),
        overlay("c", "weight: 9, priceAdjustment: -25%"),
        rejected,
    ];
    let prices = |all: &[String]| {
        Vec::from_iter(read(all).request.policy.overlays.iter().filter_map(|o| o.price))
    };
    let expected = [
        PriceChange::Scale(0.75),
        PriceChange::Add(UsdPerHour(0.5)),
        PriceChange::Set(UsdPerHour(1.0)),
    ];
    assert_eq!(prices(&all), expected);

    all.push(karpenter(
        "env: [{name: FEATURE_GATES, value: 'NodeRepair=false, NodeOverlay=true'}]",
    ));
    assert_eq!(prices(&all), expected);
    all[4] = karpenter("env: []");
    assert_eq!(prices(&all), []);
    assert_warns(&read(&all), "feature gate NodeOverlay is off");
}

#[test]
fn a_wrong_overlay_is_refused() {
    for (spec, words) in [
        ("priceAdjustment: '10%'", "is not an adjustment"),
        ("discount: 1", "\"discount\" is not a field of spec"),
        ("price: free", "is not a price"),
        ("price: '1', priceAdjustment: '+1'", "keep one"),
        ("capacity: {cpu: 1}", "extended resources only"),
    ] {
        assert!(refusal(&overlay("a", spec)).contains(words), "{spec}");
    }
}

#[test]
fn a_node_pool_that_is_not_ready_or_whose_class_is_not_launches_nothing() {
    let status =
        json!({"conditions": [{"type": "Ready", "status": "False", "reason": "AMINotFound"}]});
    let mut pool = pool_json("karpenter.k8s.aws", "EC2NodeClass");
    let by_class = resolved(pool.clone(), Some(json!({"status": status})));
    pool["status"] = status;
    for (pool, caveats) in [by_class, resolved(pool, None)] {
        assert!(!pool.plan.node_class.launchable[0].matches(&Labels::new()));
        assert!(caveats.concat().contains("is not ready: \"AMINotFound\""));
    }
}

#[test]
fn max_pods_is_held_to_the_addresses_only_where_the_cni_has_no_prefixes() {
    let cni = |name: &str, value: &str, more: &str| {
        let pod = format!(
            "containers: [{{name: aws-node, env: [{{name: {name}, value: '{value}'}}]}}], {more}"
        );
        read(&[crate::controller("DaemonSet", "aws-node", "", &pod)])
    };
    let limits = |name, value, more| cni(name, value, more).request.node_class.limited_by_addresses;
    assert!(limits("ENABLE_PREFIX_DELEGATION", "false", ""));
    assert!(limits("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", "true", ""));
    assert!(!limits("ENABLE_PREFIX_DELEGATION", "true", ""));
    assert!(!limits("ENABLE_PREFIX_DELEGATION", "false", "nodeSelector: {other-cni: none}"));
    assert_warns(&cni("MAX_ENI", "1", ""), "MAX_ENI is not planned for");
}

#[test]
fn a_node_class_with_capacity_reservations_says_that_the_policy_must_list_them() {
    let warns = |class: Value| {
        let (_, caveats) = resolved(pool_json("karpenter.k8s.aws", "EC2NodeClass"), Some(class));
        caveats.iter().any(|caveat| caveat.contains("only when the policy lists them"))
    };
    assert!(warns(json!({"spec": {"capacityReservationSelectorTerms": [{"id": "cr-1"}]}})));
    assert!(warns(json!({"status": {"capacityReservations": [{"id": "cr-1"}]}})));
    assert!(!warns(json!({})));
}
