//! Training and evaluating on a made-up table.

use std::fmt::Write;
use std::fs;

use tempfile::TempDir;

use crate::run::{refusal, report, risk};

/// A row a minute. A hot one fails in 200 s and a warm one in 1,000 s, and use doubles on odd rows.
fn folder() -> TempDir {
    let mut random = fastrand::Rng::with_seed(0);
    let mut table = String::from("time,job,failed_after,next_cpu,heat,noise,odd,cpu_use\n");
    for row in 0..1000 {
        let (heat, noise, odd, used) = (random.u8(..10), random.f32(), row % 2, random.u8(1..100));
        let failed_after = ["200", "1000"].get(9 - usize::from(heat)).unwrap_or(&"");
        let (time, job, next) = (row * 60, row / 30, u32::from(used) * (1 + odd));
        writeln!(table, "{time},job-{job},{failed_after},{next},{heat},{noise},{odd},{used}")
            .unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("t.csv"), table).unwrap();
    folder
}

#[test]
fn a_saved_model_scores_as_it_did_in_training_on_each_horizon_and_on_demand() {
    let folder = folder();
    let trained = report(folder.path(), "train t.csv --rounds 80 --output m.json.gz");
    assert_eq!(trained, report(folder.path(), "evaluate t.csv --model m.json.gz"));
    // Of the 700 earlier rows, those within a horizon of the split are left out.
    for (at, (horizon, rows, rate)) in
        [(300, 695, 0.1), (900, 685, 0.1), (1800, 670, 0.2)].into_iter().enumerate()
    {
        let part = &trained["failure"][at];
        assert_eq!(
            (&part["horizonSeconds"], &part["trainingRows"]),
            (&horizon.into(), &rows.into())
        );
        assert_eq!(
            (&part["allJobs"]["rows"], &part["allJobs"]["aucpr"]),
            (&300.into(), &1.0.into())
        );
        assert!((part["allJobs"]["baseRate"].as_f64().unwrap() - rate).abs() < 0.05);
        assert_eq!(part["importance"][0]["feature"], "heat");
    }
    assert_eq!(trained["failure"][0]["unseenJobs"]["rows"], 280);
    let error = |name: &str| trained["demand"][0]["allJobs"][name].as_f64().unwrap();
    assert!(error("meanAbsoluteError") < error("lastValueError") / 4.0);

    let table =
        String::from_utf8(risk(folder.path(), "evaluate t.csv --model m.json.gz").stdout).unwrap();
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
        let report = report(folder.path(), &format!("train t.csv --rounds 1 --only demand{flags}"));
        report["demand"][0]["trainingRows"].as_u64().unwrap()
    };
    assert_eq!(rows(""), 695);
    assert!((150..550).contains(&rows(" --hold-out-jobs 0.5")));
}

#[test]
fn bad_input_is_named_and_leaves_the_saved_model_as_it_was() {
    let folder = folder();
    let folder = folder.path();
    report(folder, "train t.csv --rounds 2 --output m.json");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let (model, table) = (read("m.json"), read("t.csv"));
    for (text, error) in [
        (table.replacen("job,", "name,", 1), "bad.csv:1: the column job is missing"),
        (table.replace(",200,", ",NaN,"), "failed_after \"NaN\" is not a number"),
        (table.replace(",200,", ",1000,"), "failure within 5m: there is one class only"),
    ] {
        fs::write(folder.join("bad.csv"), text).unwrap();
        let message = refusal(folder, "train bad.csv --rounds 2 --output m.json");
        assert!(message.contains(error), "{message}");
    }
    assert!(
        refusal(folder, "train t.csv --split-at 1e6 --rounds 2 --output m.json")
            .contains("no row after")
    );
    fs::write(
        folder.join("hour.csv"),
        "time,job,failed_after,watched_for,heat\n0,a,200,3600,1\n60,a,,3600,2\n",
    )
    .unwrap();
    assert!(refusal(folder, "train hour.csv --horizon 2h").contains("use a shorter --horizon"));
    assert!(refusal(folder, "train t.csv --output t.csv").contains("is an input"));
    assert_eq!((&model, &table), (&read("m.json"), &read("t.csv")));

    assert!(
        refusal(folder, "evaluate t.csv --model m.json --ignore heat").contains("it needs heat")
    );
    fs::write(folder.join("new.json"), model.replacen("\"version\":1", "\"version\":2", 1))
        .unwrap();
    assert!(refusal(folder, "evaluate t.csv --model new.json").contains("reads version 1"));
}
