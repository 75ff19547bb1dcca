use spotwright_optimizer::{Bytes, Millicores, NodeClass};

use crate::{Folder, assert_refused, import, imported};

const GCP: &str = "\
machine_type,ondemand_usd_per_hour,spot_usd_per_hour
n2-standard-16,0.8,0.2
c4a-standard-4,0.2,0.08
e2-medium,0.03,0.01
g2-standard-24,2.0,0.8
q9-standard-2,0.1,0.05
";

const AZURE: &str = "\
InstanceTier,InstanceType,Region,OndemandPrice,SpotPrice,Date
Basic,D8s_v5,US East,0.01,0.001,2026-01-02 09:10:00
Standard,D8s_v5,US East,0.4,0.1,2026-01-02 09:10:00
Standard,D2ps_v5,US East,0.08,0.02,2026-01-02 09:10:00
Standard,NC4as_T4_v3,US East,0.5,0.2,2026-01-02 09:10:00
Standard,NV8as_v4,US East,0.5,0.2,2026-01-02 09:10:00
Standard,D8s_v5,EU West,0.5,0.15,2026-01-02 09:10:00
";

#[test]
fn gcp_nodes_reserve_what_gke_documents() {
    let market = imported(&[("gcp_us-central1.csv", GCP)]);
    assert_eq!((market.cloud.as_str(), market.region.as_str()), ("gcp", "us-central1"));
    let sold = |name| market.instance_type(name).unwrap();
    let allocatable = sold("n2-standard-16").allocatable(&NodeClass::default());
    // 64 GiB less 7.5%, then 25% of 4 GiB, 20% of 4, 10% of 8 and 6% of 48, then eviction.
    assert_eq!(allocatable.memory, Bytes::from_mib(60_620 - 5612 - 100));
    assert_eq!(
        (allocatable.cpu, allocatable.pods, allocatable.ephemeral_storage),
        (Millicores(15_890), Some(110), Bytes::from_gib(49))
    );
    assert_eq!(sold("e2-medium").allocatable(&NodeClass::default()).cpu, Millicores(940));
    assert!(sold("e2-medium").burstable);
    assert_eq!(sold("c4a-standard-4").arch, "arm64");
    let with_gpus = sold("g2-standard-24");
    assert_eq!(with_gpus.kubelet.capacity.gpus(), 2);
    assert!(!with_gpus.scores.gpu.unwrap().inferred);
    assert!(market.assumed_daemon_sets.is_empty() && market.zone_id_label.is_none());
    assert!(
        market.instance_types.iter().flat_map(|t| t.labels.keys()).all(|key| !key.contains("aws"))
    );
}

#[test]
fn azure_nodes_reserve_what_aks_documents() {
    let market = imported(&[("azure.csv", AZURE)]);
    assert_eq!(
        (market.region.as_str(), market.as_of.as_deref()),
        ("eastus", Some("2026-01-02T09:10:00Z"))
    );
    let sold = |name| market.instance_type(name).unwrap();
    let allocatable = |name| sold(name).allocatable(&NodeClass::default());
    assert_eq!(
        (sold("Standard_D8s_v5").offerings[0].price.0, sold("Standard_D8s_v5").family.as_str()),
        (0.1, "Ds_v5")
    );
    for (name, cpu, mib) in [
        ("Standard_D8s_v5", 7820, 30_310 - 5050 - 100),
        ("Standard_D2ps_v5", 1900, 7577 - 2048 - 100),
    ] {
        let free = allocatable(name);
        assert_eq!((free.cpu, free.memory), (Millicores(cpu), Bytes::from_mib(mib)), "{name}");
    }
    assert_eq!(sold("Standard_D2ps_v5").arch, "arm64");
    assert_eq!(allocatable("Standard_NC4as_T4_v3").extended["nvidia.com/gpu"], 1);
    assert_eq!(allocatable("Standard_NV8as_v4").extended["amd.com/gpu"], 1);
}

#[test]
fn an_azure_region_answers_to_either_spelling() {
    let folder = Folder::new();
    let path = folder.file("azure.csv", AZURE);
    for name in ["EU West", "eu-west", "westeurope", "West Europe"] {
        assert_eq!(spotwright_market::load(Some(&path), Some(name)).unwrap().region, "westeurope");
    }
}

#[test]
fn a_table_of_sizes_adds_machines_that_are_not_bundled() {
    let prices = ("gcp_us-central1.csv", GCP);
    assert!(
        imported(&[prices])
            .notes
            .iter()
            .any(|note| note.contains("no size is known for q9-standard-2"))
    );
    let market =
        imported(&[prices, ("sizes.csv", "instance_type,vcpus,memory_gib\nq9-standard-2,2,7.5\n")]);
    let sold = market.instance_type("q9-standard-2").unwrap();
    assert_eq!((sold.memory, sold.scores.cpu), (Bytes::from_mib(7680), None));
}

#[test]
fn a_series_counts_a_spike_at_once_and_a_dip_as_it_lasts() {
    let series = "instance_type,date,usd_per_hour\nD2s_v5,2026-03-01,9\nD2s_v5,2026-04-29,1\nD2s_v5,2026-04-30,3\n\
                  D4s_v5,2026-04-29,3\nD4s_v5,2026-04-30,1\nD8s_v5,2026-03-01,1\n";
    let market = imported(&[("azure_spot_daily_us-east.csv", series)]);
    let pools: Vec<_> = market
        .instance_types
        .iter()
        .map(|t| (t.offerings[0].price.0, t.offerings[0].volatility))
        .collect();
    assert_eq!(pools, [(3.0, Some(0.5)), (2.0, Some(0.5))]);
}

#[test]
fn says_what_is_missing_or_given_twice() {
    let no_zones = "InstanceType,SpotPrice,T3\nm5.large,1,5\n";
    let sizes = "instance_type,vcpus,memory_gib\nq9-standard-2,2,8\n";
    let plain_price = "instance_type,usd_per_hour\nD2s_v5,1\n";
    let free = AZURE.replace("0.15", "0");
    for (files, expected) in [
        (vec![("us-east-1.csv", no_zones)], "the column AZ is missing"),
        (vec![("prices.csv", GCP)], "prices.csv:2: the region is unknown; pass --region"),
        (vec![("sizes.csv", sizes)], "there are no prices"),
        (vec![("us-east.csv", plain_price)], "nothing tells spot from on-demand"),
        (vec![("a.csv", AZURE), ("b.csv", AZURE)], "prices of eastus are already in"),
        (vec![("a.csv", free.as_str())], "a.csv:7: SpotPrice \"0\" is not a price"),
    ] {
        assert_refused(import(&files, None), expected);
    }
    let named = import(&[("prices.csv", GCP)], Some("asia-east1")).unwrap();
    assert_eq!(named.snapshot.markets[0].region, "asia-east1");
}
