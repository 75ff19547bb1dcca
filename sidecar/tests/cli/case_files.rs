//! Small inputs that are easy to plan wrongly. Each answer is reasoned from the source of Karpenter and Kubernetes.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Made-up prices. Burstable, arm64 and large types are there to tempt the plan.
const OFFERS: &str = "InstanceType,AZ,SpotPrice,OndemandPrice
c5.large,euw1-az1,0.035,0.096
c6a.2xlarge,euw1-az1,0.12,0.33
c7a.medium,euw1-az1,0.02,0.055
m5.large,euw1-az1,0.04,0.107
m5.xlarge,euw1-az1,0.08,0.214
m6i.xlarge,euw1-az1,0.09,0.214
r6i.xlarge,euw1-az1,0.05,0.282
";

fn plan_on(market: &str, case: &str, code: i32) -> Value {
    let sandbox = Sandbox::with("offers.csv", OFFERS);
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/fixtures/cases/{case}.yaml"));
    sandbox.write("case.yaml", std::fs::read(file).unwrap());
    sandbox
        .run(&format!("plan case.yaml --objective cost --max-pool-share 1 --spread-replicas=false --timeout 10m -o json {market}"))
        .exits(code)
        .json()
}

fn plan(case: &str) -> Value {
    plan_on("--market offers.csv", case, 0)
}

fn groups(plan: &Value) -> impl Iterator<Item = &Value> {
    plan["nodes"].as_array().unwrap().iter()
}

fn types(plan: &Value) -> BTreeSet<&str> {
    groups(plan).map(|group| group["instanceType"].as_str().unwrap()).collect()
}

fn most_pods_on_a_node(plan: &Value) -> u64 {
    groups(plan).map(|group| group["pods"][0]["count"].as_u64().unwrap()).max().unwrap()
}

#[test]
fn auto_modes_labels_select_types_and_nodes() {
    assert_eq!(types(&plan("auto-mode-family")), ["m6i.xlarge"].into());
    let selected = plan("auto-mode-selector");
    assert_eq!(selected["unplaced"], Value::Array(Vec::new()));
    assert!(!types(&selected).contains("c7a.medium"), "Auto Mode has no type with one vCPU");
    assert!(!selected["warnings"].to_string().contains("aws-node"));
}

#[test]
fn one_daemon_set_leaves_aws_node_and_kube_proxy_their_slots() {
    let plan = plan("one-daemonset");
    assert_eq!((&plan["totals"]["nodes"], most_pods_on_a_node(&plan) <= 5), (&2.into(), true));
}

#[test]
fn a_daemon_set_follows_the_gpu_operators_label() {
    // On g4dn.xlarge the pod would fit, were it not for the DaemonSet.
    assert_eq!(types(&plan_on("", "gpu-operator-ds", 0)), ["g4dn.2xlarge"].into());
}

#[test]
fn an_overlay_changes_a_price_or_adds_a_resource() {
    assert_eq!(types(&plan("overlay-price")), ["m5.large"].into());
    assert_eq!(most_pods_on_a_node(&plan("overlay-capacity")), 4);
}

#[test]
fn only_types_with_an_ami_are_bought() {
    for name in types(&plan_on("", "ami-arch", 0)) {
        assert_eq!(spotwright_benchmarks_data::spec(name).unwrap().arch, "amd64");
    }
}

#[test]
fn custom_networking_leaves_an_m5_large_twenty_pods() {
    let plan = plan("custom-networking");
    assert_eq!(
        (&plan["nodes"][0]["allocatable"]["pods"], &plan["totals"]["nodes"]),
        (&20.into(), &3.into())
    );
}

#[test]
fn a_pod_with_security_groups_takes_one_of_nine_branch_interfaces() {
    let plan = plan("security-group-policy");
    assert_eq!((most_pods_on_a_node(&plan), &plan["totals"]["nodes"]), (9, &5.into()));
}

#[test]
fn no_node_has_more_volumes_than_it_can_attach() {
    // r6i.xlarge has room for 37 of the pods. Its root volume and three more interfaces leave 23 of its 27 slots.
    assert_eq!(
        most_pods_on_a_node(&plan_on("--market offers.csv --include r6i.*", "ebs-attach-limit", 0)),
        23
    );
}

#[test]
fn a_starting_node_is_used() {
    let plan = plan("startup-taint-node");
    assert_eq!((types(&plan).len(), &plan["onRunningNodes"][0]["node"]), (0, &"n1".into()));
}

#[test]
fn a_refusal_names_tenancy() {
    let plan = plan_on("--market offers.csv", "dedicated", 3);
    assert!(
        plan["unplaced"][0]["reason"].as_str().unwrap().contains("instance-tenancy In [dedicated]")
    );
}

#[test]
fn the_plan_says_what_a_preferred_rule_costs() {
    let warnings =
        plan_on("--market offers.csv --unknown-cap 40", "soft-anti-affinity", 0)["warnings"]
            .to_string();
    assert!(warnings.contains("cost at least $4.6800 an hour"), "{warnings}");
    assert!(warnings.contains("40 nodes at $4.8000, and without them 1 at $0.1200"), "{warnings}");
}
