//! What is published for others to copy or build on.

use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use spotwright_tests::cluster::objects::{deployment, name};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter};
use spotwright_tests::{fixture, repository, spotwright, tool};

use crate::inputs::{Files, stdout};

const WORKFLOW: &str = "deploy/examples/github-workflow.yaml";

fn succeeds(command: &mut Command) -> String {
    let output = command.current_dir(repository()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    stdout(&output)
}

#[test]
fn the_shop_is_planned_whole() {
    for flags in [&[][..], &["--policy", "deploy/examples/policy.yaml"]] {
        let table = succeeds(spotwright().args(["plan", "deploy/examples/shop"]).args(flags));
        assert!(
            table.contains("for 45 pods") && table.contains("shop/StatefulSet/cache"),
            "{table}"
        );
    }
}

#[test]
fn the_workflow_passes_its_linter() {
    succeeds(
        Command::new(tool("actionlint")).arg("-shellcheck").arg(tool("shellcheck")).arg(WORKFLOW),
    );
}

#[test]
fn the_workflow_fails_a_costly_change_and_passes_others() {
    let workflow = fs::read_to_string(repository().join(WORKFLOW)).unwrap();
    let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
    let steps = workflow["jobs"]["plan"]["steps"].as_array().unwrap();
    let script = steps.last().unwrap()["run"].as_str().unwrap();
    let binary = std::path::PathBuf::from(spotwright().get_program());
    let path = format!("{}:{}", binary.parent().unwrap().display(), env::var("PATH").unwrap());

    for (base, head, code, summary) in [
        (Some(8), 8, 0, "no change"),
        (Some(8), 16, 4, "Against the baseline: +"),
        (None, 8, 0, "8 pods"),
    ] {
        let files = Files::new();
        for (branch, replicas) in [("base", base), ("head", Some(head))] {
            let Some(replicas) = replicas else { continue };
            fs::create_dir_all(files.path(&format!("{branch}/k8s"))).unwrap();
            let manifest = deployment("web", replicas, "3", "1Gi").to_string();
            files.write(&format!("{branch}/k8s/web.json"), &manifest);
        }
        let mut step = Command::new("bash");
        step.args(["-eo", "pipefail", "-c", script]).current_dir(files.path(""));
        step.envs([("PATH", &*path), ("MANIFESTS", "k8s"), ("GITHUB_STEP_SUMMARY", "summary.md")]);
        let output = step.output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        assert!(fs::read_to_string(files.path("summary.md")).unwrap().contains(summary));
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
        cluster.apply(&succeeds(spotwright().args(["plan", "-o", "karpenter"]).args(paths)));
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
