use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{name, node_pool};
use spotwright_tests::cluster::{Api, Process, wait_until};
use spotwright_tests::experiment::{ClusterPair, Conditions};
use spotwright_tests::{Json, Run, small_offers, spotwright};

/// Five rows, so that every seed draws them all: demand doubles after the first.
const TRACE: &str = "timestamp,requests\n2026-01-01 00:00,50\n2026-01-01 00:01,100\n\
    2026-01-01 00:02,100\n2026-01-01 00:03,100\n2026-01-01 00:04,100\n";

/// Starting two clusters takes most of the time, so the checks share them.
#[test]
fn an_experiment_plays_on_two_clusters_and_leaves_nothing_behind() {
    let clusters = ClusterPair::start(Conditions {
        market_file: Some(small_offers()),
        boot_delay: Duration::from_secs(1),
        speed: Some(20),
        control: false,
    });
    let folder = clusters.baseline.cluster.directory();
    fs::write(folder.join("trace.csv"), TRACE).unwrap();
    let trace = || {
        let mut command = clusters.command("trace");
        command.current_dir(folder).args(["trace.csv", "--duration=15s", "--save=saved.json"]);
        command
    };

    refuses_one_cluster_under_two_names(&clusters);
    trace().arg("--node-pool=typo").refuses(r#"has no NodePool "typo""#);
    for side in [&clusters.baseline, &clusters.experimental] {
        let mut pool = node_pool("real", json!([]));
        pool["spec"]["template"]["spec"]["nodeClassRef"]["group"] = json!("karpenter.k8s.aws");
        side.cluster.api().create(Api::NODE_POOLS, pool);
    }
    trace().arg("--node-pool=real").refuses("add --buy-nodes");

    // Seed 1 runs to its end, and seed 2 is interrupted once it has a NodePool.
    let mut process = Process::spawn(trace().arg("--seeds=1,2"), &folder.join("experiment.log"));
    process.wait_until_ready(|process| process.log().contains("Cleaning up"));
    process.wait_until_ready(|process| process.log().contains("Seed 2"));
    wait_until("seed 2 to create something", || !leftovers(&clusters).is_empty());
    process.signal("INT");
    wait_until("the command to end", || process.exit_status().is_some());
    assert!(process.log().contains("error: stopped during seed 2"), "{}", process.log());
    assert_eq!(leftovers(&clusters), [""; 0]);

    let resumed = trace().args(["--seeds=1", "-o=json"]).exits(0);
    assert!(!resumed.stderr.contains("Seed 1"), "it ran again");
    let report: Value = serde_json::from_str(&resumed.stdout).unwrap();
    let [run] = report["runs"].items() else { panic!("{report}") };
    let acted = |side: &str, agent: &str| {
        run[side]["narrative"].items().iter().any(|entry| entry["agent"] == agent)
    };
    assert!(acted("baseline", "karpenter") && !acted("baseline", "provisioner"), "{run}");
    assert!(acted("experimental", "provisioner") && !acted("experimental", "hpa"), "{run}");
    for side in ["baseline", "experimental"] {
        let samples = run[side]["samples"].items();
        let (first, last) = (&samples[0], samples.last().unwrap());
        assert_ne!(first["wantedPods"], last["wantedPods"], "{side} never scaled: {run}");
        for figure in ["usedCpu", "hourlyCostUsd", "work"] {
            assert!(last[figure].number() > 0.0, "{side}: {last}");
        }
    }
}

fn refuses_one_cluster_under_two_names(clusters: &ClusterPair) {
    let original = clusters.baseline.cluster.kubeconfig();
    let copy = original.with_extension("copy");
    fs::copy(&original, &copy).unwrap();
    let mut command = spotwright();
    command.args(["experiment", "burst", "--baseline-kubeconfig"]).arg(original);
    command.arg("--experimental-kubeconfig").arg(copy);
    command.refuses("the same cluster");
}

fn leftovers(clusters: &ClusterPair) -> Vec<String> {
    let kinds = ["/api/v1/namespaces", Api::NODE_POOLS, Api::NODE_CLAIMS];
    let mut objects = clusters.experimental.cluster.api().list(Api::SPOT_POLICIES);
    for side in [&clusters.baseline, &clusters.experimental] {
        objects.extend(kinds.iter().flat_map(|kind| side.cluster.api().list(kind)));
    }
    let names = objects.iter().map(name).filter(|name| name.starts_with("spotwright-experiment"));
    names.map(Into::into).collect()
}
