//! Models saved by the real XGBoost.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use spotwright_tests::{repository, tool};

use crate::run::{refusal, report};

#[test]
fn a_loaded_model_predicts_as_xgboost_does() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // Python finds its packages only when it is started from within its environment.
    let mut python = Command::new(fs::read_link(tool("xgboost")).unwrap());
    python.arg("-I").arg(repository().join("tests/tests/risk/xgboost_models.py"));
    assert!(python.current_dir(folder).env("OMP_NUM_THREADS", "1").status().unwrap().success());

    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let expected: BTreeMap<String, Vec<f64>> =
        serde_json::from_str(&read("predictions.json")).unwrap();
    assert_eq!(expected.len(), 12);
    let mut worst = 0.0_f64;
    for (model, theirs) in expected {
        let report =
            report(folder, &format!("evaluate table.csv --model {model} --predictions ours.csv"));
        assert_eq!(report["trainedOn"]["source"], "xgboost");
        let last_cell = |line: &str| line.rsplit(',').next().unwrap().parse::<f64>().unwrap();
        let ours: Vec<_> = read("ours.csv").lines().skip(1).map(last_cell).collect();
        assert_eq!(ours.len(), theirs.len());
        worst = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).fold(worst, f64::max);
        assert!(worst <= 1e-5, "{model} is off by {worst}");
    }
    println!("largest difference: {worst:e}");

    let whole = fs::read(folder.join("dart.ubj")).unwrap();
    fs::write(folder.join("cut.ubj"), &whole[..whole.len() / 2]).unwrap();
    assert!(
        refusal(folder, "evaluate table.csv --model cut.ubj")
            .contains("cut.ubj: the model is corrupt")
    );
}
