//! What the cluster's own objects allow a node to be, and to hold.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::Spend;
use spotwright_k8s::cache::WatchedDeployment;
use spotwright_k8s::objects;
use spotwright_k8s::objects::{Overlay, container_sizes};
use spotwright_optimizer::Attachments;

use super::world::{World, ZONES, mounting, put, spot, typed, with_cpu};

/// Gives the NodePool `name` a node class of the same name.
pub(super) fn set_class(world: &mut World, name: &str, group: &str, kind: &str) {
    let mut pool = json!(world.cache.node_pools.get(name).unwrap().object);
    pool["spec"]["template"]["spec"]["nodeClassRef"] =
        json!({"group": group, "kind": kind, "name": name});
    put(&mut world.cache.node_pools, name, objects::pool(&typed(&pool)).unwrap());
}

fn program(kind: &str, name: &str, variable: Value) -> Value {
    let spec = json!({"containers": [{"name": name, "env": [variable]}]});
    json!({"kind": kind, "metadata": {"name": name, "labels": {"app.kubernetes.io/name": name}}, "spec": {"template": {"spec": spec}}})
}

fn small(pod: &mut Value) {
    pod["spec"]["containers"][0]["resources"]["requests"] = json!({"cpu": "10m"});
}

/// Three interfaces with four pods each, and slots for three volumes beside the root disk.
fn limit_attachments(world: &mut World) {
    let mut attachments = Attachments::default();
    (attachments.interfaces, attachments.pods_per_interface, attachments.volumes) = (3, 4, 4);
    let node = &mut world.market.instance_types[0];
    (node.attachments, node.kubelet.capacity.pods) = (Some(attachments), Some(14));
}

#[test]
fn an_auto_mode_node_pool_is_only_observed() {
    let mut world = World::new(json!({}));
    set_class(&mut world, "default", "eks.amazonaws.com", "NodeClass");
    assert_eq!(world.blocker(), Some("AutoMode"));
}

#[test]
fn a_setting_that_is_not_modelled_stops_its_own_node_pool_alone() {
    let mut world = World::new(json!({}));
    set_class(&mut world, "default", "karpenter.k8s.aws", "EC2NodeClass");
    let class =
        json!({"metadata": {"name": "default"}, "spec": {"placementGroupSelector": {"name": "a"}}});
    world.put_node_class(&class);
    world.waiting(1);
    assert_eq!((world.blocker(), world.claims().len()), (Some("UnmodelledSetting"), 0));

    world.put_pool("other", 1, json!([]));
    let spec = json!({"nodePools": ["default", "other"], "mode": "Provision", "provisioning": {"maxPriceAge": "Never"}});
    world.put_policy("default", spec);
    assert_eq!(world.claims()[0].pool.name, "other");
    let why = world.round(|_, resolved, _, _| resolved.unmodelled.clone().unwrap().message);
    assert!(why.contains("NodePool default") && why.contains("placementGroupSelector"), "{why}");
}

#[test]
fn a_setting_of_karpenters_that_cannot_be_seen_stops_provisioning() {
    let mut world = World::new(json!({}));
    let hidden =
        program("Deployment", "karpenter", json!({"name": "RESERVED_ENIS", "valueFrom": {}}));
    let karpenter = objects::karpenter(&typed(&hidden));
    let deployment = WatchedDeployment { karpenter, ..WatchedDeployment::default() };
    put(&mut world.cache.deployments, "karpenter", deployment);
    assert_eq!(world.blocker(), Some("UnmodelledSetting"));
}

#[test]
fn custom_networking_takes_an_interfaces_pods() {
    let mut world = World::for_work(json!({}));
    limit_attachments(&mut world);
    (0..12).for_each(|_| drop(world.pod(small)));
    assert_eq!(world.claims().len(), 1);
    let custom = json!({"name": "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", "value": "true"});
    let cni = typed(&program("DaemonSet", "aws-node", custom));
    put(&mut world.cache.daemon_sets, "cni", objects::daemon_set(&cni).unwrap());
    assert_eq!(world.claims().len(), 2);
}

#[test]
fn an_overlay_steers_claims_and_prices_running_nodes() {
    let mut world = World::new(json!({}));
    let rule =
        json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [ZONES[2]]});
    let overlay =
        json!({"metadata": {"name": "a"}, "spec": {"requirements": [rule], "price": "0.01"}});
    put(&mut world.cache.overlays, "a", Ok(Overlay::of(&typed(&overlay)).unwrap()));
    world.running(&spot(ZONES[2]));
    world.pass(Duration::from_mins(1));
    world.waiting(1);
    assert_eq!(world.zones(), [ZONES[2]]);
    let spend = world.round(|context, policy, fleet, _| Spend::of(policy, fleet, context.catalog));
    assert_eq!(spend.total, 0.01);
}

#[test]
fn block_volumes_fill_new_and_running_nodes_and_file_systems_do_not() {
    let claims = |provisioner: &str, reported: Option<u32>| {
        let mut world = World::for_work(json!({}));
        limit_attachments(&mut world);
        if let Some(slots) = reported {
            let node = world.running(&spot(ZONES[0]));
            put(&mut world.cache.cluster.volume_slots, &node, slots);
            world.pass(Duration::from_mins(5));
        }
        let class = json!({"kind": "StorageClass", "metadata": {"name": "c"}, "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
        put(&mut world.cache.cluster.storage_classes, "c", objects::storage_class(&typed(&class)));
        for name in (0..7).map(|number| format!("data-{number}")) {
            world.put_volume_claim(&name, json!({"storageClassName": "c"}));
            world.pod(|pod| {
                small(pod);
                pod["spec"]["volumes"] = mounting(&name);
            });
        }
        world.claims().len()
    };
    assert_eq!(claims("efs.csi.aws.com", None), 1);
    assert_eq!(claims("ebs.csi.aws.com", None), 3);
    assert_eq!([claims("ebs.csi.aws.com", Some(4)), claims("ebs.csi.aws.com", Some(7))], [1, 0]);
}

#[test]
fn pods_that_were_shrunk_are_not_packed_where_their_successors_would_not_fit() {
    let moves = |template_cpu: &str| {
        let mut world = World::for_work(json!({"rebalancing": {"enabled": true, "after": "1s"}}));
        for _ in 0..2 {
            world.running_with(&spot(ZONES[0]), with_cpu("1"));
        }
        let containers = json!([{"name": "web", "resources": {"requests": {"cpu": template_cpu}}}]);
        let sizes = container_sizes(None, Some(&typed(&json!({"containers": containers}))));
        put(&mut world.cache.cluster.replica_sets, "default/web", sizes.unwrap());
        super::rebalancing::watch(&mut world, 10, |_, _| {}).is_some()
    };
    assert_eq!([moves("1"), moves("3500m")], [true, false]);
}

#[test]
fn a_new_ami_is_no_reaction_to_a_claim_of_ours() {
    let differs = |reason: &str| {
        let drifted = json!({"type": "Drifted", "status": "True", "reason": reason});
        let claim = json!({"metadata": {"name": "a"}, "status": {"conditions": [drifted]}});
        objects::claim(&typed(&claim), chrono::Utc::now()).unwrap().differs_from_pool
    };
    assert_eq!(
        ["AMIDrift", "SubnetDrift", "NodePoolDrifted", "RequirementsDrifted"].map(differs),
        [false, false, true, true]
    );
}
