//! The embedded tables, and what is built from them.

use spotwright_benchmarks_data::{
    Spec, assumed_zones, aws_market, instance_type, market, region_of_zone, tables,
};
use spotwright_optimizer::{Bytes, CapacityType, Millicores, NodeClass, Threshold};

#[test]
fn every_spot_price_is_a_marked_estimate_below_a_real_list_price() {
    let market = market();
    assert!(market.instance_types.len() > 1000);
    for sold in &market.instance_types {
        let listed =
            sold.offerings.iter().find(|o| o.capacity_type == CapacityType::OnDemand).unwrap();
        assert!(!listed.price_estimated);
        for spot in sold.offerings.iter().filter(|o| o.capacity_type == CapacityType::Spot) {
            assert!(
                spot.price_estimated
                    && spot.risk_estimated == spot.risk.is_some()
                    && spot.cap.is_none(),
                "{}",
                sold.name
            );
            assert!(0.0 < spot.price.0 && spot.price < listed.price, "{}", sold.name);
        }
    }
    assert!(
        market.notes[0].contains("estimates")
            && market.notes[0].contains(&market.as_of.unwrap()[..10])
    );
    assert!(
        market.sources.iter().any(|s| s.name == "spot-prices" && s.estimated && s.as_of.is_some())
    );
}

#[test]
fn sells_graviton_and_gpus_but_no_hpc_type_on_spot() {
    let market = market();
    assert_eq!(market.instance_type("c7g.large").unwrap().arch, "arm64");
    let gpu = market.instance_type("g5.12xlarge").unwrap();
    assert_eq!((gpu.kubelet.capacity.gpus(), gpu.gpu.as_ref().unwrap().name.as_str()), (4, "a10g"));
    let hpc = market.instance_type("hpc7g.4xlarge").unwrap();
    assert!(hpc.offerings.iter().all(|o| o.capacity_type == CapacityType::OnDemand));
}

#[test]
fn marks_scores_that_were_not_measured() {
    let scores = |name| instance_type(name).unwrap().scores;
    assert!(!scores("c6i.large").cpu.unwrap().inferred);
    assert_eq!(scores("c6i.large").cpu, scores("c6i.32xlarge").cpu);
    assert!(scores("c6id.large").cpu.unwrap().inferred);
    assert!(!scores("g4dn.xlarge").gpu.unwrap().inferred);
    let (h100, l40s) = (scores("p5.48xlarge").gpu.unwrap(), scores("g6e.xlarge").gpu.unwrap());
    assert!(h100.inferred && h100.value == l40s.value);
}

#[test]
fn the_reference_has_every_score() {
    let reference = aws_market("eu-west-1").reference;
    assert_eq!(reference.network.unwrap().value, 0.781 / 2.0);
    assert_eq!(reference.disk.unwrap().value, 650.0 / 2.0);
    assert!(reference.cpu.and(reference.memory_bandwidth).and(reference.gpu).is_some());
}

#[test]
fn network_cards_that_share_a_limit_are_not_added_up() {
    assert_eq!(
        instance_type("c6in.32xlarge").unwrap().scores.network.unwrap().value,
        200.0 / 128.0
    );
}

#[test]
fn a_new_size_takes_its_familys_score_and_a_new_family_has_none() {
    let size = Spec::assumed("c7g.3xlarge", 12, 24_576).instance_type();
    assert_eq!(
        (size.arch.as_str(), size.scores.cpu),
        ("arm64", instance_type("c7g.large").unwrap().scores.cpu)
    );
    let family = Spec::assumed("t99.large", 2, 8192).instance_type();
    assert_eq!(
        (family.burstable, family.scores.cpu, family.kubelet.capacity.pods),
        (true, None, Some(29))
    );
}

#[test]
fn zone_ids_and_names_tell_their_region() {
    let regions = ["euw1-az1", "eu-west-1b", "us-central1-a", "rack1"].map(region_of_zone);
    assert_eq!(regions, [Some("eu-west-1"), Some("eu-west-1"), None, None]);
    let zones = assumed_zones(["use1-az2", "us-east-1c"]);
    let named: Vec<_> = zones.iter().map(|zone| (zone.name.as_str(), zone.name_assumed)).collect();
    assert_eq!(named, [("us-east-1c", false), ("us-east-1a", true)]);
}

#[test]
fn knows_the_machines_of_other_clouds() {
    let machines = tables::other_clouds();
    let machine = machines.iter().find(|row| row.instance_type == "n2-standard-4").unwrap();
    assert_eq!((machine.vcpus, machine.memory_mib), (4, 16_384));
}

/// m6i.large reports 7577 MiB and has 29 pod slots.
fn m6i_large(change: impl FnOnce(&mut NodeClass)) -> spotwright_optimizer::Resources {
    let mut class = NodeClass::default();
    change(&mut class);
    instance_type("m6i.large").unwrap().allocatable(&class)
}

#[test]
fn max_pods_changes_reserved_memory_only_on_images_that_reserve_for_it() {
    let bottlerocket = m6i_large(|class| class.max_pods = Some(110));
    assert_eq!(
        (bottlerocket.pods, bottlerocket.memory),
        (Some(110), Bytes::from_mib(7577 - 11 * 110 - 255 - 100))
    );
    let al2023 =
        m6i_large(|class| (class.max_pods, class.reserve_for_default_pods) = (Some(110), true));
    assert_eq!(
        (al2023.pods, al2023.memory),
        (Some(110), Bytes::from_mib(7577 - 11 * 29 - 255 - 100))
    );
}

#[test]
fn pods_per_core_only_lowers_the_pod_limit() {
    assert_eq!(
        [0, 4, 50].map(|n| m6i_large(|class| class.pods_per_core = Some(n)).pods),
        [Some(29), Some(8), Some(29)]
    );
}

#[test]
fn kube_reserved_replaces_the_default_and_system_reserved_adds_to_it() {
    assert_eq!(
        m6i_large(|class| class.kube_reserved.cpu = Some(Millicores(200))).cpu,
        Millicores(1800)
    );
    assert_eq!(
        m6i_large(|class| class.system_reserved.cpu = Some(Millicores(200))).cpu,
        Millicores(1730)
    );
    assert_eq!(
        m6i_large(|class| class.system_reserved.cpu = Some(Millicores(9000))).cpu,
        Millicores(0)
    );
}

#[test]
fn an_eviction_threshold_of_100_percent_is_none() {
    let memory =
        |share| m6i_large(|class| class.eviction_memory = Some(Threshold::Share(share))).memory;
    assert_eq!(memory(1.0), Bytes::from_mib(7577 - 574));
    assert_eq!(memory(0.05).0, memory(1.0).0 - Bytes::from_mib(7577).0.div_ceil(20));
}

#[test]
fn local_disks_hold_ephemeral_storage_only_on_types_that_have_them() {
    let mut class = NodeClass::default();
    (class.use_local_disk, class.disk) = (true, Some(Bytes::from_gib(100)));
    let storage = |name| instance_type(name).unwrap().allocatable(&class).ephemeral_storage;
    assert_eq!(storage("m6id.large"), Bytes(106_200_000_000 - (1 << 30)));
    assert_eq!(storage("m6i.large"), Bytes::from_gib(89));
}
