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
    let run =
        sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 24").exits(4);
    run.prints("+$0.1100 an hour, +$80.30 a month (+25.0%)").reports("25.0% above");
    sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 25").exits(0);

    let plan = sandbox.plan_for_work("web.yaml --baseline saved.json -o json").exits(0).json();
    let workload = &plan["change"]["workloads"][0];
    assert_eq!((&workload["earlierPods"], &workload["pods"]), (&json!(4), &json!(5)));
    assert_near(&workload["hourlyCostChangeUsd"], 0.11);
}

#[test]
fn a_move_of_the_market_is_not_the_manifests_fault() {
    let sandbox = sandbox(4, |_| {});
    sandbox.write("offers.csv", OFFERS.replace("0.10", "0.15").replace("0.11", "0.165"));
    let plan = sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 0 -o json");
    let change = &plan.exits(0).json()["change"];
    assert_near(&change["repricedHourlyCostUsd"], 0.66);
    assert_eq!(change["workloads"], json!([]));
}

#[test]
fn a_rise_in_dollars_a_month_trips_its_own_gate() {
    let sandbox = sandbox(5, |_| {});
    let gate = |flags| sandbox.plan_for_work(&format!("web.yaml --baseline saved.json {flags}"));
    gate("--fail-on-increase-usd 80.30").exits(0);
    gate("--fail-on-increase-usd $80 --fail-on-increase 30")
        .exits(4)
        .reports("$80.30 a month above");
    gate("--fail-on-increase-usd 90 --fail-on-increase 20").exits(4).reports("25.0% above");
}

#[test]
fn a_baseline_for_another_objective_is_named_as_a_cause() {
    let sandbox = sandbox(4, |_| {});
    let run = sandbox.plan("web.yaml --baseline saved.json").exits(0);
    run.prints("-$0.0400 an hour").reports("the objective work-per-dollar and this plan for auto");
}

#[test]
fn a_wide_gap_hides_no_rise() {
    let sandbox = sandbox(5, |saved| saved["gap"] = 0.2.into());
    sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 24").exits(4);
}

#[test]
fn a_plan_that_is_within_its_gap_keeps_its_nodes_in_plan_and_compare() {
    let sandbox = sandbox(4, |saved| {
        (saved["objective"], saved["gap"]) = ("cost".into(), 0.2.into());
    });
    for command in ["plan", "compare"] {
        let flags = "web.yaml --market offers.csv --objective cost --baseline saved.json";
        sandbox.run(&format!("{command} {flags}")).exits(0).prints("no change in cost");
    }
}

#[test]
fn only_the_workload_that_changed_is_charged() {
    let manifests = |replicas, cpu| deployment("api", replicas, cpu) + &deployment("web", 1, "1");
    let sandbox = Sandbox::with("web.yaml", manifests(1, "1"));
    let plan = |flags| sandbox.plan(&format!("web.yaml --spread-replicas=false -o json {flags}"));
    sandbox.write("saved.json", plan("").exits(0).stdout);
    // A replica that fits beside the others, one that needs a node, and a larger request.
    for (replicas, cpu, usd) in [(2, "1", 0.0), (3, "1", 0.10), (1, "3", 0.10)] {
        sandbox.write("web.yaml", manifests(replicas, cpu));
        let change = plan("--baseline saved.json").exits(0).json()["change"].take();
        let [only] = &change["workloads"].as_array().unwrap()[..] else { panic!("{change}") };
        assert_eq!(only["workload"], "default/Deployment/api");
        assert_near(&only["hourlyCostChangeUsd"], usd);
        assert_near(&change["countedHourlyIncreaseUsd"], usd);
    }
}

#[test]
fn where_no_workload_changed_and_the_bill_did_each_shift_is_listed() {
    let run =
        sandbox(4, |_| {}).plan_for_work("web.yaml --baseline saved.json --exclude m6i.* -o json");
    assert_near(&run.exits(0).json()["change"]["workloads"][0]["hourlyCostChangeUsd"], -0.04);
}

#[test]
fn gaps_are_allowed_for_where_the_baseline_lists_no_pods() {
    let sandbox =
        sandbox(5, |saved| (saved["gap"], saved["nodes"][0]["pods"]) = (0.2.into(), json!([])));
    let run = sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 6");
    run.exits(0).reports("lists no pods");
    sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 4").exits(4);
}

#[test]
fn any_cost_is_a_rise_over_an_empty_plan() {
    let sandbox = sandbox(1, |saved| *saved = json!({"formatVersion": 1}));
    sandbox.plan_for_work("web.yaml --baseline saved.json --fail-on-increase 500").exits(4);
}

#[test]
fn opens_a_plan_with_later_fields_or_saved_by_powershell() {
    let sandbox = sandbox(4, |saved| saved["nodes"][0]["carbon"] = json!({"grams": 1}));
    sandbox.plan_for_work("web.yaml --baseline saved.json").exits(0).prints("no change in cost");
    let text = format!("\u{feff}{}", SAVED.replace('\n', "\r\n"));
    sandbox.write("saved.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.plan_for_work("web.yaml --baseline saved.json").exits(0).prints("no change in cost");
}

#[test]
fn refuses_a_baseline_that_cannot_be_compared() {
    for (pointer, value, cause) in [
        ("/formatVersion", json!(2), "upgrade"),
        ("/market/region", json!("us-west-2"), "us-west-2"),
        ("/nodes/0/hourlyPriceUsd", json!(0), "nodes[0].hourlyPriceUsd"),
        ("/nodes/0/count", json!(-1), "saved.json"),
        ("/nodes/0/count", json!(u32::MAX), "over the limit"),
        ("/nodes/0", json!({"hourlyPriceUsd": 1, "uncoveredShare": 2}), "nodes[0].uncoveredShare"),
        ("/workloadCosts/0/hourlyCostUsd", json!(1e308), "is not a cost"),
        ("/nodes", json!([]), "no nodes"),
        ("/gap", json!(-1), "gap"),
        ("", json!({"kind": "Pod"}), "this is no plan"),
    ] {
        let sandbox = sandbox(4, |saved| *saved.pointer_mut(pointer).unwrap() = value);
        sandbox.plan_for_work("web.yaml --baseline saved.json").exits(2).reports(cause);
    }
    Sandbox::new()
        .plan("web.yaml --baseline web.yaml")
        .exits(2)
        .reports("web.yaml: this is no JSON");
}

#[test]
fn pods_that_cannot_be_where_the_baseline_says_are_planned_anew() {
    for pods in [
        json!([{"workload": "default/Deployment/web", "count": u32::MAX}]),
        json!([{"workload": "gone", "count": 1}]),
    ] {
        let sandbox = sandbox(4, |saved| saved["nodes"][0]["pods"] = pods);
        let plan = sandbox.plan_for_work("web.yaml --baseline saved.json -o json").exits(0).json();
        assert_near(&plan["hourlyCostUsd"], 0.44);
    }
}
