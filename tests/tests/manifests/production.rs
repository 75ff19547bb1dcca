//! `plan` on made-up inputs of production size, with Ireland's offers.

use std::process::Command;

use serde_json::{Value, json};
use spotwright_tests::{Json, Run, Scratch, flag, paper, read_text, shared_data};

const WORKLOADS: &str = "made_up_117_nodes_workloads";
const NO_SAFETY_RULES: &str = "--max-pool-share=1 --spread-replicas=false";

/// A folder with that input as `in.json`.
fn input(name: &str) -> Scratch {
    Scratch::with(&[("in.json", &read_text(shared_data(&format!("clusters/{name}.json.gz"))))])
}

/// With time enough for a debug build on a busy machine.
fn plan(files: &Scratch, flags: &str) -> Command {
    let mut plan = files.spotwright(&format!("plan in.json --timeout=20s -o json {flags}"));
    plan.arg(flag("market", paper::ireland_offers()));
    plan
}

fn with_savings_plan(spend: u32) -> Value {
    let files = input(WORKLOADS);
    let spec =
        json!({"commitments": [{"name": "compute", "hourlySpend": spend, "percentOff": 28}]});
    let policy =
        json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "spec": spec});
    files.write("policy.json", policy.to_string());
    plan(&files, &format!("--policy=policy.json --objective=cost {NO_SAFETY_RULES}")).json()
}

fn bill(plan: &Value) -> f64 {
    plan["hourlyCostUsd"].number() + plan["unusedCommitmentUsd"].number()
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_commitment_that_can_be_used_up_lowers_the_bill() {
    let plan = with_savings_plan(10);
    assert!(bill(&plan) * 730.0 <= 16_121.0, "${} a month", bill(&plan) * 730.0);
    assert!(plan["unusedCommitmentUsd"].number() < 0.01);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_commitment_that_is_too_large_is_paid_in_full() {
    let plan = with_savings_plan(40);
    let (unused, commitment) = (plan["unusedCommitmentUsd"].number(), &plan["commitments"][0]);
    assert!(unused > 1.0 && bill(&plan) >= 40.0 - 1e-6, "${unused} of ${}", bill(&plan));
    assert!((commitment["newUsd"].number() + unused - 40.0).abs() < 1e-6, "{commitment}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_gate_sees_no_change_then_one_replica_then_a_large_rise() {
    let files = input(WORKLOADS);
    files.write("saved.json", plan(&files, "").succeeds());
    let change = |replicas: u32, code: i32| {
        let mut list: Value = serde_json::from_str(&files.read("in.json")).unwrap();
        let mut items = list["items"].as_array_mut().unwrap().iter_mut();
        let scaled = items.find(|own| {
            own["kind"] == "Deployment" && own["metadata"]["name"] == "payments-svc170"
        });
        scaled.unwrap()["spec"]["replicas"] = json!(replicas);
        files.write("in.json", list.to_string());
        let run = plan(&files, "--baseline=saved.json --fail-on-increase=10").exits(code);
        serde_json::from_str::<Value>(&run.stdout).unwrap()["change"].take()
    };
    let charged = |change: &Value| -> Vec<Value> {
        change["workloads"].items().iter().map(|own| own["workload"].clone()).collect()
    };
    let same = change(12, 0);
    assert_eq!((same["hourlyCostChangeUsd"].number(), charged(&same)), (0.0, Vec::new()));
    for (replicas, code) in [(13, 0), (100, 4)] {
        assert_eq!(charged(&change(replicas, code)), ["payments/Deployment/payments-svc170"]);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn two_hundred_anti_affine_workloads_share_their_nodes() {
    let files = input("made_up_200_anti_affine");
    let plan = plan(&files, &format!("--objective=cost {NO_SAFETY_RULES}")).json();
    assert!(bill(&plan) <= 14.08, "${} an hour", bill(&plan));
}
