//! Real Karpenter on the simulated cloud. Every claim about the controller rests on these behaviours.

use serde_json::json;
use spotwright_optimizer::{
    Bytes, CapacityType, InstanceType, Market, Millicores, Offering, Resources, UsdPerHour, Zone,
    ZoneId,
};
use spotwright_tests::cluster::objects::{deployment, name, node_pool};
use spotwright_tests::cluster::{
    Api, ControlPlane, Effect, Fault, Karpenter, KarpenterSettings, wait_until,
};

/// Two types that hold one 3-vCPU pod each. The cheaper is capped at one node.
fn market() -> Market {
    let mut zone = Zone::default();
    (zone.id, zone.name) = (ZoneId("az1".into()), "zone-a".into());
    let mut market = Market::default();
    market.region = "region".into();
    for (name, price, cap) in [("cheap", 0.1, Some(1)), ("dear", 0.2, None)] {
        let mut offering = Offering::new(zone.id.clone(), CapacityType::Spot, UsdPerHour(price));
        offering.cap = cap;
        let mut machine = InstanceType::default();
        (machine.name, machine.arch) = (name.into(), "amd64".into());
        machine.kubelet.capacity = Resources::new(Millicores(4000), Bytes::from_gib(8));
        machine.kubelet.reserved_cpu = Millicores(80);
        machine.offerings.push(offering);
        market.instance_types.push(machine);
    }
    market.zones.push(zone);
    market
}

fn running(api: &Api) -> usize {
    api.count(Api::PODS, |pod| pod["status"]["phase"] == "Running")
}

#[test]
fn karpenter_buys_within_caps_and_recovers_from_faults() {
    let mut cluster = ControlPlane::start_with_nodes();
    let karpenter = Karpenter::start(&cluster, &market(), KarpenterSettings::default());
    let api = cluster.api().clone();
    api.create(Api::NODE_POOLS, node_pool("default", json!([])));

    api.create(Api::DEPLOYMENTS, deployment("web", 2, "3", "1Gi"));
    wait_until("both pods to run", || running(&api) == 2);
    let mut sold: Vec<_> = karpenter.launches().into_iter().map(|l| l.instance_type).collect();
    sold.sort();
    assert_eq!(sold, ["cheap", "dear"]);
    for node in api.list(Api::NODES) {
        assert_eq!(node["status"]["capacity"]["cpu"], "4");
        assert_eq!(node["status"]["allocatable"]["cpu"], "3920m");
        assert_eq!(node["metadata"]["labels"]["topology.kubernetes.io/zone"], "zone-a");
    }

    karpenter.set_faults(&[Fault { effect: Effect::Fail, ..Fault::default() }]);
    api.scale("web", 3);
    wait_until("a launch to fail", || {
        api.list(Api::NODE_CLAIMS).iter().any(|c| c["status"].to_string().contains("LaunchFailed"))
    });
    assert_eq!(api.bound_pods(), 2);
    cluster.start_api_server();
    karpenter.set_faults(&[]);
    wait_until("the third pod to run", || running(&api) == 3);

    // With `cheap` full and `dear` interrupted, nothing is left for the evicted pod.
    let interrupted = karpenter.launches().pop().expect("three were launched").claim;
    karpenter.interrupt(&interrupted);
    wait_until("the claim to go", || {
        api.list(Api::NODE_CLAIMS).iter().all(|c| name(c) != interrupted)
    });
    wait_until("the warnings", || api.events("SpotInterrupted").count() == 2);
    assert_eq!((running(&api), karpenter.launches().len()), (2, 3));
}
