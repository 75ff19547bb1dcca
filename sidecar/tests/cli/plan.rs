use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_near, deployment, policy};

#[test]
fn json_has_every_promised_field() {
    let run = Sandbox::new().plan_for_work("web.yaml -o json").exits(0);
    let plan = run.json();
    assert_near(&plan["hourlyCostUsd"], 0.44);
    assert_near(&plan["workPerDollar"], 12.0 * 25000.0 / 0.44);
    assert_near(&plan["objectiveValue"], 12.0 * 25000.0 * 0.975 / 0.44);
    assert_near(&plan["gap"], 0.0);
    assert_near(&plan["unusedCommitmentUsd"], 0.0);
    assert!(plan["solveSeconds"].as_f64().unwrap() > 0.0);
    assert_eq!(plan["market"]["region"], "eu-west-1");
    assert_eq!(plan["market"]["estimated"], false);
    assert!(plan["market"]["asOf"].is_string());
    let demand = json!({"pods": 4, "cpuMillis": "12000", "memoryBytes": "4294967296", "gpus": 0});
    assert_eq!(plan["demand"], demand);
    assert_eq!(plan["unplaced"], json!([]));

    let node = &plan["nodes"][0];
    let offering = ["instanceType", "zone", "capacityType", "count"].map(|field| &node[field]);
    assert_eq!(json!(offering), json!(["m6i.xlarge", "euw1-az1", "spot", 4]));
    assert_near(&node["hourlyPriceUsd"], 0.11);
    assert_eq!(node["allocatable"]["cpuMillis"], "3920");
    assert_eq!(node["allocatable"]["pods"], 58);
    assert_eq!(node["pods"], json!([{"workload": "default/Deployment/web", "count": 1}]));
    assert_eq!(
        node["assumed"],
        json!({"price": false, "score": false, "risk": false, "cap": false})
    );
    for warning in plan["warnings"].as_array().unwrap() {
        run.reports(warning.as_str().unwrap());
    }
}

#[test]
fn the_table_answers_what_it_costs_and_how_good_that_is() {
    Sandbox::new()
        .plan_for_work("web.yaml")
        .exits(0)
        .begins("$321.20 a month ($0.4400 an hour) for 4 pods on 4 new nodes in eu-west-1")
        .prints("$642.40 a month for the same nodes; this saves 50.0%")
        .prints("$0.4000 an hour; this costs 10.0% more for 25.0% more work, 13.6% more per dollar")
        .prints("2.5% of the pods and 0.1 nodes a month")
        .prints("every spot node rests on a measured placement score")
        .prints("proven (gap 0%)");
}

#[test]
fn every_format_marks_estimates_with_their_date() {
    let sandbox = Sandbox::new();
    let run = |format| sandbox.run(&format!("plan web.yaml --timeout 10m -o {format}")).exits(0);
    let plan = run("json").json();
    assert_eq!(plan["market"]["estimated"], true);
    assert_eq!(plan["nodes"][0]["assumed"]["price"], true);
    let day = &plan["market"]["asOf"].as_str().unwrap()[..10];
    for format in ["table", "markdown", "karpenter"] {
        run(format).prints(&format!("estimated prices of {day}"));
    }
    run("table").prints("~$").prints("days old").prints("no placement score is measured");
}

#[test]
fn identical_pods_need_no_manifest() {
    let plan = Sandbox::new().plan("--pods 4 --cpu 3 --memory 1Gi --overhead none -o json").json();
    assert_near(&plan["hourlyCostUsd"], 0.44);
    assert_eq!(plan["nodes"][0]["allocatable"]["cpuMillis"], "4000");
    assert_eq!(plan["nodes"][0]["allocatable"]["pods"], i32::MAX);
}

#[test]
fn memory_with_no_unit_gets_a_warning() {
    Sandbox::new().plan("--pods 1 --cpu 1 --memory 4").exits(0).reports("4 bytes of memory");
}

#[test]
fn reads_standard_input() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("plan - --market offers.csv -o json");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(deployment("web", 7, "3").as_bytes()).unwrap();
    let plan: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(plan["demand"]["pods"], 7);
}

#[test]
fn each_flag_reaches_the_plan() {
    let sandbox = Sandbox::new();
    for (flags, cost) in [
        ("--objective cost", 0.40),
        ("--objective work --budget 0.425", 0.42),
        ("--objective work-per-dollar --max-premium 3%", 0.41),
        ("--max-pool-share 0.5", 0.42),
        ("--include m6*", 0.44),
        ("--exclude m5a.*", 0.44),
        ("--capacity-type on-demand", 0.80),
        ("--node-cost 0.01", 0.44),
    ] {
        assert_near(
            &sandbox.plan(&format!("web.yaml -o json {flags}")).json()["hourlyCostUsd"],
            cost,
        );
    }
}

#[test]
fn a_flag_wins_over_the_policy_file_and_leaves_the_rest() {
    let sandbox = Sandbox::with("policy.yaml", policy("{objective: cost, nodeCost: 0.01}"));
    let cost =
        |flags| sandbox.plan(&format!("web.yaml --policy policy.yaml -o json {flags}")).json();
    assert_near(&cost("")["hourlyCostUsd"], 0.44);
    assert_near(&cost("--objective work-per-dollar")["hourlyCostUsd"], 0.48);

    sandbox.write("policy.yaml", policy("{region: ap-south-1}"));
    sandbox.plan("web.yaml --policy policy.yaml").exits(2).reports("ap-south-1");
    sandbox.plan("web.yaml --policy policy.yaml --region eu-west-1").exits(0);
}

#[test]
fn a_node_pool_file_gives_its_pools_and_not_its_pods() {
    let pool = "kind: NodePool
metadata: {name: safe}
spec: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}
";
    let sandbox = Sandbox::with("pool.yaml", pool.to_owned() + &deployment("example", 9, "1"));
    let plan = sandbox.plan("web.yaml --nodepool pool.yaml -o json").exits(0).json();
    assert_eq!(plan["demand"]["pods"], 4);
    assert_eq!(plan["nodes"][0]["nodePool"], "safe");
    assert_eq!(plan["nodes"][0]["capacityType"], "on-demand");
}

#[test]
fn pods_with_no_place_exit_3_after_the_plan() {
    let sandbox = Sandbox::with("huge.yaml", deployment("huge", 2, "500"));
    let plan = sandbox.plan_for_work("web.yaml huge.yaml -o json").exits(3).json();
    assert_near(&plan["hourlyCostUsd"], 0.44);
    assert_eq!(plan["unplaced"][0]["workload"], "default/Deployment/huge");
    let run = sandbox.plan("web.yaml huge.yaml").exits(3);
    run.prints("4 of 6 pods").prints("Pods with no place").reports("no place for 2 pods");
    sandbox.plan("huge.yaml").exits(3).begins("No place for 2 pods in eu-west-1");
}

#[test]
fn a_budget_that_cannot_be_met_exits_3_after_the_cheapest_plan() {
    let run = Sandbox::new().plan("web.yaml --budget 0.2 -o json").exits(3);
    assert_near(&run.reports("over budget").json()["hourlyCostUsd"], 0.40);
}

#[test]
fn objects_with_no_pods_give_an_empty_plan() {
    let sandbox =
        Sandbox::with("map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    let run = sandbox.plan("map.yaml -o json").exits(0);
    assert_eq!(run.prints("\"hourlyCostUsd\": 0.0").json()["nodes"], json!([]));
    sandbox.plan("map.yaml").exits(0).prints("No nodes are needed");
    sandbox.plan("map.yaml -o karpenter").exits(0).prints("no NodePool");
    sandbox.run("compare map.yaml --market offers.csv").exits(0);
}

#[test]
fn why_not_names_the_rule_or_the_price() {
    let sandbox = Sandbox::new();
    let forced = sandbox.plan_for_work("web.yaml --why-not m5a.xlarge").exits(0);
    forced.prints("-$0.0400 an hour, 20.0% less work, 12.0% less work per dollar");
    let plan = sandbox.plan("web.yaml --why-not m5a.xlarge --exclude m5a* -o json").json();
    let rule = plan["whyNot"][0]["workloads"][0]["excludedBy"].as_str().unwrap();
    assert!(rule.contains("exclude"), "{rule}");
}

#[test]
fn explain_prices_a_binding_constraint_and_shows_the_frontier() {
    let sandbox = Sandbox::new();
    let flags = "web.yaml --objective work-per-dollar --max-pool-share 0.5 --explain";
    let plan = sandbox.plan(&format!("{flags} -o json")).json();
    let constraint = &plan["explanation"]["binding"][0];
    assert_eq!(constraint["name"], "pool share");
    assert_near(&constraint["lifted"]["hourlyCostChangeUsd"], 0.02);
    sandbox.plan(flags).prints("pool share").prints("this plan");
}

#[test]
fn many_workloads_still_fit_on_a_screen() {
    let manifests = (0..200).map(|n| deployment(&format!("app-{n}"), 50, "3"));
    let sandbox = Sandbox::with("many.yaml", manifests.collect::<String>());
    let run = sandbox.run("plan many.yaml --market offers.csv").exits(0);
    run.prints("10,000 pods").prints("and 188 more");
    assert!(run.stdout.lines().count() < 50, "{}", run.stdout);
}

#[test]
fn names_stay_text_in_a_terminal_and_in_markdown() {
    let name = r#""a|<b>@c\e[2J""#;
    let sandbox = Sandbox::with("odd.yaml", deployment(name, 1, "500"));
    for format in ["table", "markdown"] {
        let run = sandbox.plan(&format!("web.yaml odd.yaml -o {format}"));
        assert!(!(run.stdout.clone() + &run.stderr).contains('\u{1b}'), "{run:?}");
    }
    sandbox.write("odd.yaml", deployment(r#""a|<b>@c""#, 1, "3"));
    sandbox.plan("web.yaml odd.yaml -o markdown").prints(r"a\|&lt;b&gt;@&#8203;c");
}

#[test]
fn a_reader_that_leaves_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    let output =
        sandbox.command("plan web.yaml --market offers.csv").stdout(writer).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("error"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new().run(&format!("completions {shell}")).exits(0).prints("fail-on-increase");
    }
}

#[test]
fn a_plan_that_gives_up_work_for_calm_says_that_the_loss_is_before_risk() {
    let offers = "InstanceType,AZ,SpotPrice,CoreMark,IF\n\
        m5a.xlarge,euw1-az1,0.10,20000,1.0\nm6i.xlarge,euw1-az1,0.11,20000,3.0\n";
    let sandbox = Sandbox::with("offers.csv", offers);
    let run = sandbox.plan_for_work("web.yaml").exits(0);
    run.says("9.1% less per dollar, before risk and preferences");
    sandbox
        .plan("web.yaml --availability-weight 4")
        .says("costs 10.0% more, and has 2.5% of the pods interrupted against");
}

#[test]
fn a_pod_that_only_the_node_pools_rule_out_is_told_of_them() {
    let pool = "kind: NodePool
metadata: {name: small}
spec: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large]}]}}}
";
    let sandbox = Sandbox::with("pool.yaml", pool);
    let plan = sandbox.run("plan web.yaml --nodepool pool.yaml -o json").exits(3).json();
    let reason = plan["unplaced"][0]["reason"].as_str().unwrap();
    assert!(reason.ends_with("among the types that the NodePools allow"), "{reason}");
}

#[test]
fn an_azure_region_is_planned_under_the_name_in_its_price_list() {
    let sandbox = Sandbox::with("azure.csv", "InstanceType,Region,SpotPrice\nD8s_v5,EU West,0.1\n");
    sandbox.run("plan web.yaml --market azure.csv --region eu-west").exits(0).prints("westeurope");
}
