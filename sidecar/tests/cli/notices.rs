//! What a plan says when its input is not what the flags or the market expect.

use std::process::Command;

use crate::sandbox::{Sandbox, deployment};

fn pool(rules: &str, class: &str) -> String {
    format!(
        "---
{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: p}}, spec: {{template: {{spec: {{
  nodeClassRef: {{group: karpenter.k8s.aws, kind: EC2NodeClass, name: c}}, requirements: [{rules}]}}}}}}}}
---
{{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {{name: c}}, {class}}}
"
    )
}

fn in_zone(zone: &str) -> String {
    deployment("web", 1, "3").replace(
        "      containers:",
        &format!("      nodeSelector: {{topology.kubernetes.io/zone: {zone}}}\n      containers:"),
    )
}

#[test]
fn input_for_another_region_names_both_and_the_command() {
    let sandbox = Sandbox::with("zoned.yaml", in_zone("eu-central-1a"));
    let run = sandbox.plan("zoned.yaml").exits(3);
    run.reports("the input is for eu-central-1, but the market is that of eu-west-1; run `spotwright market fetch --public --region eu-central-1");
    sandbox.write("zoned.yaml", in_zone("eu-west-1a"));
    assert!(!sandbox.plan("zoned.yaml").exits(0).stderr.contains("market fetch --region"));
}

#[test]
fn a_node_classes_subnets_give_the_zones_their_ids() {
    let subnets = "spec: {}, status: {subnets: [{zone: eu-west-1c, zoneID: euw1-az1}]}";
    let sandbox = Sandbox::with("zoned.yaml", in_zone("eu-west-1c") + &pool("", subnets));
    let run = sandbox.plan("zoned.yaml -o json").exits(0);
    assert_eq!(run.json()["nodes"][0]["zone"], "euw1-az1");
    assert!(!run.stderr.contains("assumes that"), "{}", run.stderr);
}

#[test]
fn a_dump_of_running_pods_says_that_they_run() {
    let pod = |name| {
        format!(
            "---\n{{kind: Pod, metadata: {{name: {name}}}, spec: {{nodeName: n1, containers: [{{name: a}}]}}}}\n"
        )
    };
    let sandbox = Sandbox::with(
        "dump.yaml",
        format!("{{kind: Node, metadata: {{name: n1}}}}\n{}{}", pod("a"), pod("b")),
    );
    sandbox.plan("dump.yaml").exits(0).prints("all 2 pods are already running");
    sandbox.run("compare dump.yaml").exits(0).prints("all 2 pods are already running");
}

#[test]
fn a_flag_that_a_node_pool_overrides_says_so() {
    let sandbox = Sandbox::with(
        "pool.yaml",
        pool("{key: kubernetes.io/arch, operator: In, values: [amd64]}", "spec: {}"),
    );
    let overridden = "--arch is overridden by NodePool p, which allows amd64";
    sandbox.plan("web.yaml --nodepool pool.yaml --arch arm64").exits(0).reports(overridden);
    for flags in ["", "--arch amd64"] {
        let run = sandbox.plan(&format!("web.yaml --nodepool pool.yaml {flags}")).exits(0);
        assert!(!run.stderr.contains("overridden"), "{}", run.stderr);
    }
}

#[test]
fn disk_sets_the_root_volume_where_no_node_class_does() {
    let sandbox = Sandbox::with(
        "big.yaml",
        deployment("web", 1, "1") + "              ephemeral-storage: 50Gi\n",
    );
    sandbox.plan("big.yaml").exits(3).prints("--disk");
    sandbox.plan("big.yaml --disk 100Gi").exits(0);
    sandbox.plan("big.yaml --disk 100").exits(2).reports("disk: \"100\" is not a size");

    sandbox.write("pool.yaml", pool("", "spec: {}"));
    sandbox.plan("big.yaml pool.yaml --disk 100Gi").exits(0);
    sandbox
        .write("pool.yaml", pool("", "spec: {blockDeviceMappings: [{ebs: {volumeSize: 30Gi}}]}"));
    sandbox
        .plan("big.yaml pool.yaml --disk 100Gi")
        .exits(3)
        .reports("whose node class gives 30 GiB");
}

#[test]
fn settings_among_the_manifests_reach_a_node_pool_from_another_file() {
    let karpenter = "{kind: Deployment, metadata: {name: karpenter}, spec: {replicas: 0, template: {spec: {containers: [
        {name: controller, env: [{name: RESERVED_ENIS, value: '1'}]}]}}}}";
    let sandbox = Sandbox::with("karpenter.yaml", karpenter);
    sandbox.write("pool.yaml", pool("", "spec: {}"));
    let plan = sandbox.plan("web.yaml karpenter.yaml --nodepool pool.yaml -o json").exits(0).json();
    // Three of the four interfaces, with 14 addresses each, and two pods on the host's network.
    assert_eq!(plan["nodes"][0]["allocatable"]["pods"], 44);
}

#[test]
fn a_discount_by_overlay_is_the_plans_price_and_is_named() {
    let sandbox = Sandbox::new();
    let cost = |files: &str| {
        sandbox.plan(&format!("{files} -o json")).exits(0).json()["hourlyCostUsd"].as_f64().unwrap()
    };
    sandbox.write(
        "half.yaml",
        "{kind: NodeOverlay, metadata: {name: half}, spec: {priceAdjustment: -50%}}",
    );
    assert_eq!(cost("web.yaml half.yaml"), cost("web.yaml") / 2.0);
    sandbox.plan("web.yaml half.yaml").says("the prices of NodeOverlay half");
}

#[test]
fn the_warning_about_one_pool_counts_the_pods_that_run() {
    let node =
        "{kind: Node, metadata: {name: n1, labels: {node.kubernetes.io/instance-type: m5a.xlarge,
        topology.k8s.aws/zone-id: euw1-az1, karpenter.sh/capacity-type: spot}}}\n";
    let pod = |n| {
        format!(
            "---\n{{kind: Pod, metadata: {{name: p{n}}}, spec: {{nodeName: n1, containers: [{{name: a}}]}}}}\n"
        )
    };
    let sandbox =
        Sandbox::with("dump.yaml", node.to_owned() + &(0..8).map(pod).collect::<String>());
    sandbox
        .plan_for_work("web.yaml dump.yaml")
        .exits(0)
        .reports("m5a.xlarge in euw1-az1, holds 66.7% of the pods");
}

#[test]
fn a_report_warns_of_what_can_be_changed_and_lists_what_was_assumed() {
    let limits = "{spotwright.io/min-cpu-score: c6i, spotwright.io/max-interruption: 20%}";
    let web = in_zone("us-east-1a").replace(
        "  template:\n",
        &format!("  template:\n    metadata: {{annotations: {limits}}}\n"),
    );
    let sandbox = Sandbox::with("web.yaml", web);
    let run = |words| sandbox.run(&format!("{words} web.yaml --exclude c7i")).exits(0);
    let json = run("plan -o json");
    for report in ["plan", "plan -o markdown", "compare"].map(run) {
        report.reports("run `spotwright market fetch").reports("write \"c7i.*\" for the family");
        for assumed in [
            "is assumed to run aws-node",
            "leaves out types with no measured score",
            "leaves out spot pools with no risk band",
            "zone names differ between accounts",
        ] {
            assert!(!report.says(assumed).stderr.contains(assumed), "{}", report.stderr);
            json.prints(assumed).reports(assumed);
        }
    }
}

#[test]
fn old_prices_get_a_warning_with_the_command_for_new_ones() {
    let warns = |date: &str| {
        let offers = format!("InstanceType,AZ,SpotPrice,Date\nm5a.xlarge,euw1-az1,0.1,{date}\n");
        let run = Sandbox::with("offers.csv", offers).plan("web.yaml").exits(0);
        run.stderr.contains("days old; `spotwright market fetch --public --region eu-west-1`")
    };
    assert!(warns("2025-01-31"));
    let today = Command::new("date").args(["-u", "+%F"]).output().unwrap().stdout;
    assert!(!warns(String::from_utf8(today).unwrap().trim()));
}
