//! Models saved by the real XGBoost.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use spotwright_tests::{Run, Scratch, repository, tool};

#[test]
fn a_loaded_model_predicts_as_xgboost_does() {
    let folder = Scratch::with(&[]);
    // Python finds its packages only when it is started from within its environment.
    let mut python = Command::new(fs::read_link(tool("xgboost")).unwrap());
    python.arg("-I").arg(repository().join("tests/tests/risk/xgboost_models.py"));
    python.current_dir(folder.folder()).env("OMP_NUM_THREADS", "1").succeeds();

    let expected: BTreeMap<String, Vec<f64>> =
        serde_json::from_str(&folder.read("predictions.json")).unwrap();
    assert_eq!(expected.len(), 12);
    let mut worst = 0.0_f64;
    for (model, theirs) in expected {
        let words =
            format!("risk evaluate table.csv --model {model} --predictions ours.csv -o json");
        let report = folder.spotwright(&words).json();
        assert_eq!(report["trainedOn"]["source"], "xgboost");
        let last_cell = |line: &str| line.rsplit(',').next().unwrap().parse::<f64>().unwrap();
        let ours: Vec<_> = folder.read("ours.csv").lines().skip(1).map(last_cell).collect();
        assert_eq!(ours.len(), theirs.len());
        worst = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).fold(worst, f64::max);
        assert!(worst <= 1e-5, "{model} is off by {worst}");
    }
    println!("largest difference: {worst:e}");

    let whole = fs::read(folder.path("dart.ubj")).unwrap();
    folder.write("cut.ubj", &whole[..whole.len() / 2]);
    folder
        .spotwright("risk evaluate table.csv --model cut.ubj")
        .refuses("cut.ubj: the model is corrupt");
}
