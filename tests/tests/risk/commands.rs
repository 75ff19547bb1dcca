//! Training and evaluating on a made-up table.

use std::fmt::Write;
use std::process::Command;

use serde_json::Value;
use spotwright_tests::{Json, Run, Scratch};

fn risk(folder: &Scratch, words: &str) -> Command {
    folder.spotwright(&format!("risk {words}"))
}

fn report(folder: &Scratch, words: &str) -> Value {
    risk(folder, words).words("-o json").json()
}

/// A row a minute. A hot one fails in 200 s and a warm one in 1,000 s, and use doubles on odd rows.
fn folder() -> Scratch {
    let mut random = fastrand::Rng::with_seed(0);
    let mut table = String::from("time,job,failed_after,next_cpu,heat,noise,odd,cpu_use\n");
    for row in 0..1000 {
        let (heat, noise, odd, used) = (random.u8(..10), random.f32(), row % 2, random.u8(1..100));
        let failed_after = ["200", "1000"].get(9 - usize::from(heat)).unwrap_or(&"");
        let (time, job, next) = (row * 60, row / 30, u32::from(used) * (1 + odd));
        writeln!(table, "{time},job-{job},{failed_after},{next},{heat},{noise},{odd},{used}")
            .unwrap();
    }
    Scratch::with(&[("t.csv", &table)])
}

#[test]
fn a_saved_model_scores_as_it_did_in_training_on_each_horizon_and_on_demand() {
    let folder = folder();
    let trained = report(&folder, "train t.csv --rounds 80 --output m.json.gz");
    assert_eq!(trained, report(&folder, "evaluate t.csv --model m.json.gz"));
    // Of the 700 earlier rows, those within a horizon of the split are left out.
    for (at, (horizon, rows, rate)) in
        [(300, 695, 0.1), (900, 685, 0.1), (1800, 670, 0.2)].into_iter().enumerate()
    {
        let part = &trained["failure"][at];
        assert_eq!([&part["horizonSeconds"], &part["trainingRows"]], [horizon, rows]);
        assert_eq!(part["allJobs"]["rows"], 300);
        assert_eq!(part["allJobs"]["aucpr"], 1.0);
        assert!((part["allJobs"]["baseRate"].number() - rate).abs() < 0.05);
        assert_eq!(part["importance"][0]["feature"], "heat");
    }
    assert_eq!(trained["failure"][0]["unseenJobs"]["rows"], 280);
    let error = |name: &str| trained["demand"][0]["allJobs"][name].number();
    assert!(error("meanAbsoluteError") < error("lastValueError") / 4.0);

    let table = risk(&folder, "evaluate t.csv --model m.json.gz").succeeds();
    for text in [
        "failure within 15m",
        "BASE RATE",
        "AUCPR",
        "TOP 100",
        "PREDICTED",
        "Importance",
        "CPU demand",
    ] {
        assert!(table.contains(text), "{table}");
    }
}

#[test]
fn held_out_jobs_are_not_trained_on() {
    let folder = folder();
    let rows = |flags: &str| {
        let report = report(&folder, &format!("train t.csv --rounds 1 --only demand{flags}"));
        report["demand"][0]["trainingRows"].as_u64().unwrap()
    };
    assert_eq!(rows(""), 695);
    assert!((150..550).contains(&rows(" --hold-out-jobs 0.5")));
}

#[test]
fn bad_input_is_named_and_leaves_the_saved_model_as_it_was() {
    let folder = folder();
    report(&folder, "train t.csv --rounds 2 --output m.json");
    let (model, table) = (folder.read("m.json"), folder.read("t.csv"));
    for (text, error) in [
        (table.replacen("job,", "name,", 1), "bad.csv:1: the column job is missing"),
        (table.replace(",200,", ",NaN,"), "failed_after \"NaN\" is not a number"),
        (table.replace(",200,", ",1000,"), "failure within 5m: there is one class only"),
    ] {
        folder.write("bad.csv", text);
        risk(&folder, "train bad.csv --rounds 2 --output m.json").refuses(error);
    }
    risk(&folder, "train t.csv --split-at 1e6 --rounds 2 --output m.json").refuses("no row after");
    folder.write(
        "hour.csv",
        "time,job,failed_after,watched_for,heat\n0,a,200,3600,1\n60,a,,3600,2\n",
    );
    risk(&folder, "train hour.csv --horizon 2h").refuses("use a shorter --horizon");
    risk(&folder, "train t.csv --output t.csv").refuses("is an input");
    assert_eq!((&model, &table), (&folder.read("m.json"), &folder.read("t.csv")));

    risk(&folder, "evaluate t.csv --model m.json --ignore heat").refuses("it needs heat");
    folder.write("new.json", model.replacen("\"version\":1", "\"version\":2", 1));
    risk(&folder, "evaluate t.csv --model new.json").refuses("reads version 1");
}
