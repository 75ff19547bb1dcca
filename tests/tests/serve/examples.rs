//! What is published for others to copy or build on.

use std::fs;
use std::process::Command;

use serde_json::Value;
use spotwright_tests::cluster::objects::{deployment, name};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter};
use spotwright_tests::{
    Json, Run, bash, fixture, read_text, repository, spotwright, spotwright_binary, tool,
};

use crate::inputs::files;

const WORKFLOW: &str = "deploy/examples/github-workflow.yaml";

#[test]
fn the_shop_is_planned_whole() {
    for flags in [&[][..], &["--policy", "deploy/examples/policy.yaml"]] {
        let mut plan = spotwright();
        plan.current_dir(repository()).words("plan deploy/examples/shop");
        let table = plan.args(flags).succeeds();
        assert!(
            table.contains("for 45 pods") && table.contains("shop/StatefulSet/cache"),
            "{table}"
        );
    }
}

#[test]
fn the_workflow_passes_its_linter() {
    let mut actionlint = Command::new(tool("actionlint"));
    actionlint.current_dir(repository()).arg("-shellcheck").arg(tool("shellcheck"));
    actionlint.arg(WORKFLOW).succeeds();
}

#[test]
fn the_workflow_fails_a_costly_change_and_passes_others() {
    let workflow: Value = serde_saphyr::from_str(&read_text(WORKFLOW)).unwrap();
    let steps = workflow["jobs"]["plan"]["steps"].items();
    let script = steps.last().unwrap()["run"].text();

    for (base, head, code, summary) in [
        (Some(8), 8, 0, "no change"),
        (Some(8), 16, 4, "Against the baseline: +"),
        (None, 8, 0, "8 pods"),
    ] {
        let files = files();
        for (branch, replicas) in [("base", base), ("head", Some(head))] {
            let Some(replicas) = replicas else { continue };
            fs::create_dir_all(files.path(&format!("{branch}/k8s"))).unwrap();
            let manifest = deployment("web", replicas, "3", "1Gi").to_string();
            files.write(&format!("{branch}/k8s/web.json"), manifest);
        }
        let mut step = bash(script, files.folder(), spotwright_binary().parent());
        step.envs([("MANIFESTS", "k8s"), ("GITHUB_STEP_SUMMARY", "summary.md")]).exits(code);
        assert!(files.read("summary.md").contains(summary));
    }
}

#[test]
fn printed_node_pools_pass_karpenters_own_crd() {
    let manifests = fixture("manifests");
    let cluster = ControlPlane::start();
    Karpenter::install_crds(&cluster);
    for files in [
        &["online-boutique.yaml", "vllm-gpu.yaml"][..],
        &["online-boutique.yaml", "karpenter-min-values.yaml"],
        &["karpenter-od-spot-split.yaml"],
    ] {
        let paths = files.iter().map(|file| manifests.join(file));
        // Under the default objective the shop's pods would share the GPU node, and get no pool.
        let plan = "plan -o karpenter --objective=work-per-dollar";
        cluster.apply(&spotwright().words(plan).args(paths).succeeds());
    }
    let pools = cluster.api().list(Api::NODE_POOLS);
    assert_eq!(
        pools.iter().map(name).collect::<Vec<_>>(),
        [
            "node-od-spotwright",
            "node-spot-spotwright",
            "spot-spotwright",
            "spotwright",
            "spotwright-gpu"
        ]
    );
}
