//! Markets from the published files, and plans on them.

use std::path::PathBuf;

use spotwright_optimizer::{Bytes, Market, Millicores, Request, Resources, Workload};
use spotwright_tests::{csv_rows, fixture, load_market, made_up_offers, paper, shared_data};

use crate::Row;

fn import(paths: &[PathBuf]) -> Vec<Market> {
    spotwright_market::import(paths, None, None).unwrap().snapshot.markets
}

fn published(name: &str) -> PathBuf {
    fixture(&format!("market/{name}.csv.gz"))
}

fn assert_plans_pass_the_checker(market: &Market, gpus: bool) {
    let workload = |name: &str, count, millis, mib| {
        let requests = Resources::new(Millicores(millis), Bytes::from_mib(mib));
        Workload::new(format!("default/Deployment/{name}"), count, requests)
    };
    let mut cache = workload("cache", 5, 2000, 12_288);
    cache.pod.hardware.prefer = Some("memory-bandwidth,network".parse().unwrap());
    let mut demands =
        vec![vec![workload("web", 200, 1000, 2048)], vec![workload("web", 30, 250, 512), cache]];
    if gpus {
        let mut model = workload("model", 3, 2000, 8192);
        model.pod.requests.extended.insert(Resources::NVIDIA_GPU.into(), 1);
        demands.push(vec![model]);
    }
    for workloads in demands {
        let mut request = Request::default();
        request.workloads = workloads;
        let plan = spotwright_optimizer::plan(market, &request, &|| false).unwrap();
        assert!(plan.unplaced.is_empty(), "{}: {:?}", market.region, plan.unplaced);
        assert!(plan.totals.cost.0 > 0.0, "{}", market.region);
        spotwright_optimizer::check(market, &request, &plan).unwrap();
        let mut labels =
            plan.nodes.iter().flat_map(|nodes| nodes.labels.keys().chain(&nodes.daemon_sets));
        assert!(market.cloud == "aws" || labels.all(|name| !name.contains("aws")));
    }
}

#[test]
fn gcp_and_azure_plans_pass_the_checker() {
    let prices = ["gcp_us-central1", "gcp_europe-west4", "azure_2022-08-04"].map(published);
    let markets = import(&prices);
    let regions: Vec<_> = markets.iter().map(|market| market.region.as_str()).collect();
    assert_eq!(regions, ["europe-west4", "us-central1", "eastus", "westeurope"]);
    for market in &markets {
        assert!(market.instance_types.len() > 450, "{}", market.region);
        assert_plans_pass_the_checker(market, true);
    }
}

#[test]
fn published_size_and_benchmark_tables_give_the_bundled_figures() {
    let prices = "gcp_us-central1";
    let alone = import(&[published(prices)]);
    let given = import(
        &["cc-by-sa/sparecores_benchmarks", prices, "cc-by-sa/sparecores_servers"].map(published),
    );
    assert_eq!(alone[0].instance_types.len(), given[0].instance_types.len());
    for (alone, given) in alone[0].instance_types.iter().zip(&given[0].instance_types) {
        assert_eq!((&alone.name, &alone.kubelet), (&given.name, &given.kubelet));
        let [alone_score, given_score] =
            [alone, given].map(|t| t.scores.cpu.map_or(1.0, |score| score.value));
        assert!((alone_score / given_score - 1.0).abs() < 0.01, "{}", alone.name);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn daily_azure_prices_make_a_market_with_volatility() {
    let markets = import(&[
        shared_data("market/prices/azure_spot_daily_us-east.csv.gz"),
        shared_data("market/prices/azure_ondemand_changes_us-east.csv"),
    ]);
    assert!(
        markets[0].instance_types.iter().flat_map(|t| &t.offerings).any(|o| o.volatility.is_some())
    );
    assert_plans_pass_the_checker(&markets[0], false);
}

#[test]
fn an_offers_file_is_read_whole() {
    assert_read_whole(made_up_offers(), "2026-01-01T00:00:00Z");
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_ireland_offers_are_read_whole() {
    assert_eq!(paper::ireland().instance_types.len(), 544);
    assert_read_whole(paper::ireland_offers(), "2026-02-21T00:00:00Z");
}

fn assert_read_whole(path: PathBuf, as_of: &str) {
    let market = load_market(&path);
    assert_eq!((market.region.as_str(), market.as_of.as_deref()), ("eu-west-1", Some(as_of)));
    assert_eq!(market.notes, [""; 0]);
    for row in csv_rows::<Row>(&path) {
        let number = |column: &str| row[column].parse::<f64>().unwrap();
        let sold = market.instance_type(&row["InstanceType"]).unwrap();
        let spot = sold.offerings.iter().find(|o| o.zone.0 == row["AZ"]).unwrap();
        let ours = [
            sold.cpu.vcpus(),
            sold.memory.gib(),
            sold.scores.cpu.unwrap().value,
            spot.price.0,
            spot.cap.unwrap().into(),
        ];
        assert_eq!(ours, ["vCPU", "Memory", "CoreMark", "SpotPrice", "T3"].map(number));
    }
}

#[test]
fn a_spotlake_sample_gives_a_market_for_each_region() {
    let markets = import(&[published("spotlake_2022-07-12")]);
    assert_eq!(markets.len(), 13);
    assert!(markets.iter().all(|market| market.as_of.as_ref().unwrap().starts_with("2022-07-12")));
}
