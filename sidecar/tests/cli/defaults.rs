//! The automatic objective and the safety rules.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_near, deployment, policy};

fn hpa(name: &str) -> String {
    let spec = format!("{{scaleTargetRef: {{kind: Deployment, name: {name}}}, maxReplicas: 9}}");
    format!("---\n{{kind: HorizontalPodAutoscaler, metadata: {{name: {name}}}, spec: {spec}}}\n")
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn fixed_replicas_get_the_lowest_bill() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan("web.yaml -o json").exits(0).json();
    assert_eq!(plan["objective"], "auto");
    assert_near(&plan["hourlyCostUsd"], 0.40);
    assert_eq!(column(&plan["workloadCosts"], "elastic"), json!([null]));
    sandbox.plan("web.yaml").says("Pays for speed no workload");
}

#[test]
fn only_the_autoscaled_workload_pays_for_speed() {
    let sandbox = Sandbox::with("api.yaml", deployment("api", 1, "3") + &hpa("api"));
    let plan = sandbox.plan("api.yaml web.yaml -o json").exits(0).json();
    assert_near(&plan["hourlyCostUsd"], 0.11 + 0.40);
    assert_eq!(column(&plan["workloadCosts"], "elastic"), json!(["cpu-autoscaler", null]));
    let run = sandbox.plan("api.yaml web.yaml");
    run.says("Pays for speed scaled on CPU by an HPA: default/Deployment/api ");
    run.says("$0.5000 an hour; this costs 2.0% more");
}

#[test]
fn the_workloads_that_pay_for_speed_are_grouped_by_reason() {
    let scaled = ["a", "b", "c", "d", "e"].map(|name| deployment(name, 1, "3") + &hpa(name));
    let sandbox = Sandbox::with("scaled.yaml", scaled.concat());
    let run = sandbox.plan("scaled.yaml web.yaml --prefer network -o markdown").exits(0);
    run.prints(" and 2 more\n");
    run.prints("with a preference for hardware: default/Deployment/web\n");
}

#[test]
fn the_default_pool_share_holds_for_a_large_demand_and_says_what_it_costs() {
    let offers = "InstanceType,AZ,SpotPrice,OndemandPrice,T3\nm5a.xlarge,euw1-az1,0.10,0.2,50\n\
        m5a.xlarge,euw1-az2,0.11,0.2,50\nm5a.xlarge,euw1-az3,0.12,0.2,50\n";
    let sandbox = Sandbox::with("offers.csv", offers);
    assert_near(&sandbox.plan("web.yaml -o json").json()["hourlyCostUsd"], 0.40);

    sandbox.write("web.yaml", deployment("web", 6, "3"));
    let plan = sandbox.plan("web.yaml -o json").exits(0).json();
    assert_near(&plan["hourlyCostUsd"], 0.66);
    assert_near(&plan["safety"]["maxPoolShare"], 1.0 / 3.0);
    assert_near(&plan["safety"]["hourlyCostUsd"], 0.06);
    let run = sandbox.plan("web.yaml");
    run.says("at most 33.3% of the pods in a spot pool").says("they cost ~$43.80 a month");

    let off = sandbox.plan("web.yaml --max-pool-share 1 -o json").json();
    assert_near(&off["hourlyCostUsd"], 0.60);
    assert!(off["safety"]["maxPoolShare"].is_null());
}

#[test]
fn the_default_pool_share_gives_way_before_on_demand_and_a_given_one_does_not() {
    let sandbox = Sandbox::with("web.yaml", deployment("web", 6, "3"));
    let kinds = |flags: &str| {
        let plan = sandbox.plan(&format!("web.yaml -o json {flags}")).exits(0).json();
        column(&plan["nodes"], "capacityType").to_string()
    };
    assert!(!kinds("").contains("on-demand"));
    assert!(kinds("--max-pool-share 0.33").contains("on-demand"));
}

#[test]
fn replicas_are_kept_apart_unless_a_flag_or_the_policy_says_otherwise() {
    let sandbox = Sandbox::with("web.yaml", deployment("web", 2, "1"));
    sandbox.write("policy.yaml", policy("{spreadReplicas: false}"));
    for (flags, nodes) in [
        ("", 2),
        ("--spread-replicas=false", 1),
        ("--policy policy.yaml", 1),
        ("--policy policy.yaml --spread-replicas", 2),
    ] {
        let plan =
            sandbox.plan(&format!("web.yaml --capacity-type spot -o json {flags}")).exits(0).json();
        assert_eq!(plan["totals"]["nodes"], nodes, "{flags}");
        assert_eq!(plan["safety"]["spreadReplicas"], nodes == 2, "{flags}");
    }
}
