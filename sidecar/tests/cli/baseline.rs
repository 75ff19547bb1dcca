use serde_json::{Value, json};

use crate::sandbox::{OFFERS, Sandbox, assert_near, deployment};

/// The plan of `web.yaml`, as the first release saved it. Never regenerate it.
const SAVED: &str = include_str!("fixtures/plan-v1.json");

fn sandbox(replicas: i32, edit: impl FnOnce(&mut Value)) -> Sandbox {
    let mut saved = serde_json::from_str(SAVED).unwrap();
    edit(&mut saved);
    let sandbox = Sandbox::with("saved.json", saved.to_string());
    sandbox.write("web.yaml", deployment("web", replicas, "3"));
    sandbox
}

#[test]
fn a_rise_beyond_the_allowance_exits_4_after_the_plan() {
    let sandbox = sandbox(5, |_| {});
    let run = sandbox.plan("web.yaml --baseline saved.json --fail-on-increase 24").exits(4);
    run.prints("+$0.1100 an hour, +$80.30 a month (+25.0%)").reports("25.0% above");
    sandbox.plan("web.yaml --baseline saved.json --fail-on-increase 25").exits(0);

    let plan = sandbox.plan("web.yaml --baseline saved.json -o json").exits(0).json();
    let workload = &plan["change"]["workloads"][0];
    assert_eq!((&workload["earlierPods"], &workload["pods"]), (&json!(4), &json!(5)));
    assert_near(&workload["hourlyCostChangeUsd"], 0.11);
}

#[test]
fn a_move_of_the_market_is_not_the_manifests_fault() {
    let sandbox = sandbox(4, |_| {});
    sandbox.write("offers.csv", OFFERS.replace("0.10", "0.15").replace("0.11", "0.165"));
    let plan = sandbox.plan("web.yaml --baseline saved.json --fail-on-increase 0 -o json");
    let change = &plan.exits(0).json()["change"];
    assert_near(&change["repricedHourlyCostUsd"], 0.66);
    assert_eq!(change["workloads"], json!([]));
}

#[test]
fn a_rise_within_the_gaps_does_not_count() {
    let sandbox = sandbox(5, |saved| saved["gap"] = 0.2.into());
    sandbox.plan("web.yaml --baseline saved.json --fail-on-increase 6").exits(0);
    sandbox.plan("web.yaml --baseline saved.json --fail-on-increase 4").exits(4);
}

#[test]
fn any_cost_is_a_rise_over_an_empty_plan() {
    let sandbox = sandbox(1, |saved| *saved = json!({"formatVersion": 1}));
    sandbox.plan("web.yaml --baseline saved.json --fail-on-increase 500").exits(4);
}

#[test]
fn opens_a_plan_with_later_fields_or_saved_by_powershell() {
    let sandbox = sandbox(4, |saved| saved["nodes"][0]["carbon"] = json!({"grams": 1}));
    sandbox.plan("web.yaml --baseline saved.json").exits(0).prints("no change in cost");
    let text = format!("\u{feff}{}", SAVED.replace('\n', "\r\n"));
    sandbox.write("saved.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.plan("web.yaml --baseline saved.json").exits(0).prints("no change in cost");
}

#[test]
fn refuses_a_baseline_that_cannot_be_compared() {
    for (pointer, value, cause) in [
        ("/formatVersion", json!(2), "upgrade"),
        ("/market/region", json!("us-west-2"), "us-west-2"),
        ("/nodes/0/hourlyPriceUsd", json!(0), "nodes[0].hourlyPriceUsd"),
        ("/nodes/0/count", json!(-1), "saved.json"),
        ("/nodes", json!([]), "no nodes"),
        ("/gap", json!(-1), "gap"),
        ("", json!({"kind": "Pod"}), "this is no plan"),
    ] {
        let sandbox = sandbox(4, |saved| *saved.pointer_mut(pointer).unwrap() = value);
        sandbox.plan("web.yaml --baseline saved.json").exits(2).reports(cause);
    }
    Sandbox::new()
        .plan("web.yaml --baseline web.yaml")
        .exits(2)
        .reports("web.yaml: this is no JSON");
}
