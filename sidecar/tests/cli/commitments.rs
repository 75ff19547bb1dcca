//! A commitment is on the bill whether it is used or not.

use crate::sandbox::{OFFERS, Sandbox, assert_near, deployment, policy};

const PLAN: &str = "web.yaml --policy policy.yaml";

/// Under it, an on-demand m5a.xlarge costs $0.15.
fn savings_plan(hourly_spend: f64) -> Sandbox {
    let spec = format!(
        "{{commitments: [{{name: compute, instanceTypes: ['m5a.*'], hourlySpend: {hourly_spend}, percentOff: 25}}]}}"
    );
    Sandbox::with("policy.yaml", policy(&spec))
}

fn save(sandbox: &Sandbox) {
    sandbox.write("saved.json", sandbox.plan(&format!("{PLAN} -o json")).exits(0).stdout);
}

#[test]
fn the_unused_part_is_shown_and_paid_for() {
    let sandbox = savings_plan(1.0);
    let plan = sandbox.plan(&format!("{PLAN} -o json")).exits(0).json();
    assert_near(&plan["hourlyCostUsd"], 0.60);
    assert_near(&plan["unusedCommitmentUsd"], 0.40);
    assert_near(&plan["commitments"][0]["newUsd"], 0.60);
    sandbox
        .plan(PLAN)
        .begins("$730.00 a month ($1.0000 an hour)")
        .prints("$292.00 of it is for unused commitments")
        .says("compute, $1.0000 an hour: $0.6000 covers new nodes, $0.4000 (40.0%) is unused");
}

#[test]
fn a_capacity_reservation_is_filled_before_spot_is_bought() {
    let spec = "{commitments: [{name: held, instanceTypes: [m6i.xlarge], nodes: 3}]}";
    let sandbox = Sandbox::with("policy.yaml", policy(spec));
    let plan = sandbox.plan(&format!("{PLAN} -o json")).exits(0).json();
    assert_near(&plan["hourlyCostUsd"], 3.0 * 0.22 + 0.10);
    assert_near(&plan["unusedCommitmentUsd"], 0.0);
}

#[test]
fn pods_that_a_commitment_has_room_for_are_no_rise() {
    let sandbox = savings_plan(0.9);
    save(&sandbox);
    let gate = format!("{PLAN} --baseline saved.json --fail-on-increase 0");
    sandbox.write("web.yaml", deployment("web", 6, "3"));
    sandbox.plan(&gate).exits(0).prints("no change in cost");
    sandbox.write("web.yaml", deployment("web", 7, "3"));
    sandbox.plan(&gate).exits(4).prints("+$0.1000 an hour");
}

#[test]
fn a_partly_covered_node_is_priced_again_as_such() {
    // The fourth node is cheaper with 90% of it covered than on spot.
    let sandbox = savings_plan(0.585);
    let plan = sandbox.plan(&format!("{PLAN} -o json")).exits(0).json();
    assert_near(&plan["hourlyCostUsd"], 0.585 + 0.1 * 0.20);
    let mut nodes = plan["nodes"].as_array().unwrap().iter();
    assert!(nodes.any(|group| group["uncoveredShare"].as_f64().unwrap() > 0.0));
    save(&sandbox);
    sandbox.plan(&format!("{PLAN} --baseline saved.json")).exits(0).prints("no change in cost");
}

#[test]
fn a_lower_list_price_leaves_more_unused_and_is_no_change() {
    let sandbox = savings_plan(1.0);
    save(&sandbox);
    sandbox.write("offers.csv", OFFERS.replace("0.20", "0.16"));
    sandbox.plan(&format!("{PLAN} --baseline saved.json")).exits(0).prints("no change in cost");
}

#[test]
fn a_baseline_that_does_not_give_a_commitments_size_is_no_cheaper_for_that() {
    let sandbox = savings_plan(1.0);
    let mut saved = sandbox.plan(&format!("{PLAN} -o json")).exits(0).json();
    saved.as_object_mut().unwrap().retain(|field, _| !field.to_lowercase().contains("commitment"));
    sandbox.write("saved.json", saved.to_string());
    sandbox.plan(&format!("{PLAN} --baseline saved.json")).exits(0).prints("no change in cost");
}
