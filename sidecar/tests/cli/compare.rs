use serde_json::{Value, json};

use crate::sandbox::{OFFERS, Sandbox, assert_near, deployment};

const COMPARE: &str = "compare web.yaml --market offers.csv --timeout 10m";
const FOR_WORK: &str =
    "compare web.yaml --market offers.csv --timeout 10m --objective work-per-dollar";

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
    let reply = sandbox.run(&format!("{FOR_WORK} -o json")).exits(0).json();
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
    sandbox.run(FOR_WORK).prints("modelled").prints("OBJECTIVE").prints("-12.0%");
}

#[test]
fn the_bill_comes_first_and_then_karpenters() {
    Sandbox::new().run(FOR_WORK).begins("$321.20 a month ($0.4400 an hour) for 4 pods").says(
        "$292.00 a month, by a model of it; this plan costs 10.0% more and does 25.0% more work",
    );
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

#[test]
fn a_faster_region_ranks_first_as_far_as_the_pods_are_elastic() {
    let offers = "InstanceType,AZ,SpotPrice,CoreMark,T3,IF\n\
        m5a.xlarge,euw1-az1,0.10,20000,50,3.0\nm6i.xlarge,usw2-az1,0.11,25000,50,3.0\n";
    let sandbox = Sandbox::with("offers.csv", offers);
    for (jobs, best) in [(0, "eu-west-1"), (1, "eu-west-1"), (12, "us-west-2")] {
        let job = deployment("batch", jobs, "3").replace("apps/v1", "batch/v1");
        sandbox
            .write("job.yaml", job.replace("Deployment", "Job").replace("replicas", "parallelism"));
        let reply = sandbox.run(&format!("{COMPARE} job.yaml -o json")).exits(0).json();
        assert_eq!(reply["regions"][0]["region"], best, "with {jobs} pods of a Job");
    }
}
