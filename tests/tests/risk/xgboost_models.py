"""Writes a table, models that XGBoost trains on it, and XGBoost's own predictions into the current folder."""

import json
from pathlib import Path

import numpy as np
import xgboost

ROWS = 1500
NAMES = ["load", "restarts", "sparse", "tiny"]
MODELS: dict[str, dict[str, str | float]] = {
    "hist": {"objective": "binary:logistic"},
    # Pruning leaves deleted nodes in the file.
    "pruned": {"objective": "binary:logistic", "tree_method": "exact", "gamma": 3},
    "dart": {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.2},
    "demand": {"objective": "reg:squarederror"},
}


def main() -> None:
    random = np.random.default_rng(0)
    features = random.normal(size=(ROWS, len(NAMES)))
    # Whole numbers fall exactly on thresholds.
    features[:, 1] = random.integers(0, 6, ROWS)
    features[:, 3] *= 1e-7
    features[random.random(features.shape) < [0.1, 0.1, 0.6, 0.0]] = np.nan
    signal = np.nan_to_num(features) @ [1.0, 0.4, 1.0, 1e7] + np.isnan(features[:, 0]) * 2
    failed = signal + random.normal(size=ROWS) > 2
    use = np.abs(signal)

    rows = np.column_stack([np.arange(ROWS), np.arange(ROWS) % 7, failed, use, features]).tolist()
    lines = [",".join(["time", "job", "failed", "next_cpu", *NAMES])]
    lines += [",".join("" if np.isnan(cell) else repr(cell) for cell in row) for row in rows]
    Path("table.csv").write_text("\n".join(lines))

    predictions: dict[str, list[float]] = {}
    for name, own in MODELS.items():
        labels = use if name == "demand" else failed
        data = xgboost.DMatrix(features, labels, feature_names=None if name == "pruned" else NAMES)
        settings = {"max_depth": 6, "eta": 0.06, "subsample": 0.9, "colsample_bytree": 0.9, "nthread": 1}
        booster = xgboost.train(settings | own, data, 300 if name == "hist" else 30)
        files = [f"{name}.json", f"{name}.ubj"]
        for file in files:
            booster.save_model(file)

        # As releases before 3.1 spell it.
        old = json.loads(Path(files[0]).read_text())
        parameters = old["learner"]["learner_model_param"]
        parameters["base_score"] = parameters["base_score"].strip("[]")
        files.append(f"{name}-old.json")
        Path(files[-1]).write_text(json.dumps(old))

        for file in files:
            predictions[file] = xgboost.Booster(model_file=file).predict(data).tolist()
    Path("predictions.json").write_text(json.dumps(predictions))


if __name__ == "__main__":
    main()
