//! `spotwright market show` and `market import`.

use serde_json::json;
use spotwright_tests::{Finished, Run, Scratch};

const OFFERS: &str = "InstanceType,AZ,SpotPrice,vCPU,Memory\nm6i.large,euw1-az1,0.04,,\nc5.large,euw1-az1,0.04,,\nq1.large,euw1-az1,0.09,2,4\n";

/// A folder holding `offers.csv` and `files`.
fn folder(files: &[(&str, &str)]) -> Scratch {
    Scratch::with(&[&[("offers.csv", OFFERS)], files].concat())
}

#[test]
fn shows_the_bundled_market_as_an_estimate_with_ages() {
    let folder = folder(&[]);
    let shown = folder.spotwright("market show -o json --type c7i.large").json();
    let market = &shown["markets"][0];
    assert_eq!((&market["region"], &market["estimated"]), (&json!("us-east-1"), &json!(true)));
    assert!(market["sources"][0]["ageSeconds"].as_i64().unwrap() > 0);
    assert_eq!(market["offerings"][0]["instanceType"], "c7i.large");

    let Finished { stdout: table, stderr, .. } = folder.spotwright("market show").run();
    assert!(table.contains("estimated prices as of") && table.contains(" days "), "{table}");
    assert!(stderr.contains("are estimates"));
}

#[test]
fn reports_types_with_no_score() {
    let shown = folder(&[]).spotwright("market show --market offers.csv -o json").json();
    assert_eq!(shown["markets"][0]["typesWithoutCpuScore"], json!(["q1.large"]));
}

#[test]
fn a_pod_selects_an_imported_score_by_annotation() {
    let pod = |annotations| {
        json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop", "annotations": annotations},
        "spec": {"containers": [{"name": "shop", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]},
    }).to_string()
    };
    let folder = folder(&[
        ("load.csv", "instance_type,checkout\nm6i.large,100\nc5.large,180\n"),
        ("plain.json", &pod(json!({}))),
        ("scored.json", &pod(json!({"spotwright.io/score": "checkout"}))),
    ]);
    let written = folder
        .spotwright("market import load.csv --market offers.csv --output market.json -o json")
        .json();
    assert_eq!(written["markets"][0]["customScores"], json!(["checkout"]));
    let chosen = |file| {
        folder.spotwright(&format!("plan {file} --market market.json -o json")).json()["nodes"][0]["instanceType"].take()
    };
    assert_eq!([chosen("plain.json"), chosen("scored.json")], ["m6i.large", "c5.large"]);
}

#[test]
fn bad_input_exits_2_and_loses_nothing() {
    let folder = folder(&[
        ("bad.csv", "InstanceType,AZ,SpotPrice\nm5.large,euw1-az1,0\n"),
        ("old.json", "old"),
    ]);
    for (line, expected) in [
        ("market import bad.csv --output old.json", "bad.csv:2: SpotPrice"),
        ("market import offers.csv --output offers.csv", "would overwrite the input"),
        ("market show --region mars-1", "only us-east-1"),
        ("market show --type m5.lrage", "no instance type or family"),
    ] {
        folder.spotwright(line).refuses(expected);
    }

    assert_eq!([folder.read("old.json"), folder.read("offers.csv")], ["old", OFFERS]);
}

#[test]
fn an_output_that_cannot_be_written_exits_1() {
    folder(&[]).spotwright("market import offers.csv --output missing/market.json").exits(1);
}
