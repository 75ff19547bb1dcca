use serde_json::{Value, json};

use crate::sandbox::{OFFERS, Sandbox, assert_near};

const COMPARE: &str = "compare web.yaml --market offers.csv --timeout 10m";

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// Oregon is cheaper than Ireland, and Tokyo is cheapest but has no node that holds a pod.
fn three_regions() -> Sandbox {
    let others =
        "m6i.xlarge,usw2-az1,0.08,0.2,25000,50,3.0\nm6i.large,apne1-az1,0.01,0.1,25000,50,3.0\n";
    Sandbox::with("offers.csv", OFFERS.to_owned() + others)
}

#[test]
fn sets_every_strategy_beside_ours() {
    let sandbox = Sandbox::new();
    let reply = sandbox.run(&format!("{COMPARE} -o json")).exits(0).json();
    let strategies = &reply["strategies"];
    let names = [
        "spotwright",
        "paper",
        "cheapest",
        "price-only",
        "spotverse-node",
        "spotverse-pod",
        "karpenter-model",
    ];
    assert_eq!(column(strategies, "name"), json!(names));
    assert_near(&strategies[0]["hourlyCostUsd"], 0.44);
    assert_near(&strategies[2]["hourlyCostUsd"], 0.40);
    assert_eq!(strategies[2]["plan"]["nodes"][0]["instanceType"], "m5a.xlarge");
    assert_eq!(reply["regions"], json!([]));
    sandbox.run(COMPARE).prints("modelled").prints("OBJECTIVE").prints("-12.0%");
}

#[test]
fn ranks_regions_and_puts_an_incomplete_one_last() {
    let sandbox = three_regions();
    let reply = sandbox.run(&format!("{COMPARE} -o json")).exits(0).json();
    assert_eq!(
        column(&reply["regions"], "region"),
        json!(["us-west-2", "eu-west-1", "ap-northeast-1"])
    );
    assert_eq!(reply["market"]["region"], "us-west-2");
    sandbox.run(COMPARE).prints("4 pods unplaced");

    let two =
        format!("{COMPARE} --region ap-northeast-1 --region eu-west-1 --objective cost -o json");
    let reply = sandbox.run(&two).json();
    assert_eq!(column(&reply["regions"], "region"), json!(["eu-west-1", "ap-northeast-1"]));
}

#[test]
fn a_plan_is_for_one_region() {
    let sandbox = three_regions();
    sandbox.plan("web.yaml").exits(2).reports("ap-northeast-1, eu-west-1, us-west-2");
    sandbox.plan("web.yaml --region eu-west-1,us-west-2").exits(2).reports("compare");
    sandbox.plan("web.yaml --region us-west-2").exits(0).prints("$0.3200 an hour");
}
