//! What `experiment` does before it reaches a cluster, and with a saved one.

use serde_json::Value;

use crate::sandbox::Sandbox;

const SAVED: &str = include_str!("../../lab/fixtures/experiment-v1.json");

fn with_saved(edit: impl FnOnce(&mut Value)) -> Sandbox {
    let (sandbox, mut saved) = (Sandbox::new(), serde_json::from_str(SAVED).unwrap());
    edit(&mut saved);
    sandbox.write("saved.json", saved.to_string());
    sandbox
}

#[test]
fn a_saved_experiment_of_version_1_is_judged_again_from_its_runs() {
    let sandbox = with_saved(|saved| saved["metrics"] = Value::Null);
    let report = sandbox.run("experiment report saved.json -o json").exits(0).json();
    let saved: Value = serde_json::from_str(SAVED).unwrap();
    for field in ["key", "verdict", "baseline", "experimental"] {
        let column = |of: &Value| -> Vec<_> {
            of["metrics"].as_array().unwrap().iter().map(|metric| metric[field].clone()).collect()
        };
        assert_eq!(column(&report), column(&saved));
    }
    let table = sandbox.run("experiment report saved.json").exits(0);
    table.prints("on simulated machines").prints("Work per dollar").prints("DOES NOT PROVE");
}

#[test]
fn a_file_of_another_version_or_kind_is_named() {
    let report = |sandbox: Sandbox| sandbox.run("experiment report saved.json").exits(2);
    report(with_saved(|saved| saved["version"] = 2.into())).reports("saved.json: has version 2");
    report(with_saved(|saved| saved["runs"] = 3.into()))
        .reports("is not the JSON of an experiment");
    report(with_saved(|saved| saved["runs"][0]["baseline"]["samples"][1]["second"] = 1e9.into()))
        .reports("runs[0]: both sides need the same seconds");
}

#[test]
fn the_page_never_replaces_the_results() {
    let sandbox = with_saved(|_| {});
    sandbox
        .run("experiment report saved.json --html ./saved.json")
        .exits(2)
        .reports("would replace");
    sandbox.run("experiment report saved.json").exits(0);
}

#[test]
fn no_cluster_is_ever_taken_from_the_environment() {
    let sandbox = Sandbox::new();
    let run = sandbox.command("experiment burst").env("KUBECONFIG", "web.yaml").output().unwrap();
    assert_eq!(run.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&run.stderr).contains("--baseline-kubeconfig <FILE>"));
}

#[test]
fn the_default_kubeconfig_is_refused_even_by_name() {
    let home = tempfile::TempDir::new().unwrap();
    std::fs::create_dir(home.path().join(".kube")).unwrap();
    std::fs::write(home.path().join(".kube/config"), "").unwrap();
    let words = "experiment burst --baseline-kubeconfig .kube/config --experimental-kubeconfig b";
    let run = Sandbox::new().command(words).current_dir(&home).env("HOME", home.path()).output();
    assert!(String::from_utf8_lossy(&run.unwrap().stderr).contains("is the default kubeconfig"));
}

#[test]
fn bad_flags_are_named_before_any_cluster_is_asked() {
    let sandbox =
        Sandbox::with("short.csv", "timestamp,requests\n2026-01-01 00:00,5\n2026-01-01 00:01,6\n");
    for (words, message) in [
        ("burst", "--baseline-kubeconfig a:"),
        ("burst --http 192.0.2.1:80", "loopback"),
        ("storm --duration 2d", "from 1s to 24h"),
        ("trace short.csv", "has 2 rows and needs 60"),
    ] {
        let words =
            format!("experiment {words} --baseline-kubeconfig a --experimental-kubeconfig b");
        sandbox.run(&words).exits(2).reports(message);
    }
}
