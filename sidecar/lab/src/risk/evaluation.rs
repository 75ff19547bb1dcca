//! Scores a model on rows that come after those it was trained on.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use spotwright_control::risk::scores::Scores;
use spotwright_controllers::risk::model::{Model, Predictor, Provenance, Resource, Source, Target};
use spotwright_files::wording::{quoted, some_of};
use spotwright_files::{Error, write_atomically};

use crate::risk::data::{Dataset, Example, Failures, time_text};
use crate::risk::training::check_labels;

/// Which rows to score, and for what.
#[derive(Debug, Clone, Default)]
pub struct TestOptions {
    /// `None` is the model's own split, if it was trained on data of this kind.
    pub split_at: Option<f64>,
    /// For a model that does not state one.
    pub horizon: Option<Duration>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub trained_on: Provenance,
    pub valid_for: String,
    pub tested_on: Source,
    /// Only later rows are scored.
    pub split_at: Option<f64>,
    pub failure: Vec<FailureReport>,
    pub demand: Vec<DemandReport>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FailureReport {
    pub horizon_seconds: Option<u32>,
    #[serde(flatten)]
    pub evaluation: Evaluation<Scores>,
}

#[derive(Debug, Serialize)]
pub struct DemandReport {
    pub resource: Resource,
    #[serde(flatten)]
    pub evaluation: Evaluation<DemandErrors>,
}

/// How one predictor did.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation<S> {
    pub training_rows: Option<usize>,
    pub all_jobs: Option<S>,
    /// Jobs that the model was not trained on, if there are any and it lists its own.
    pub unseen_jobs: Option<S>,
    pub importance: Vec<Importance>,
}

/// In the data's unit.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DemandErrors {
    pub rows: usize,
    pub mean_use: f64,
    pub mean_absolute_error: f64,
    /// That of predicting no change, if every row has its present use.
    pub last_value_error: Option<f64>,
}

/// A feature's share of the gain of all splits.
#[derive(Debug, Serialize)]
pub struct Importance {
    pub feature: String,
    pub share: f64,
}

/// The later rows, each with its features in the model's order.
struct TestSet<'a> {
    features: &'a [String],
    split_at: Option<f64>,
    rows: Vec<(&'a Example, Vec<f32>)>,
}

impl<'a> TestSet<'a> {
    fn new(model: &'a Model, data: &'a Dataset, options: &TestOptions) -> Result<Self, Error> {
        let columns = model.columns_in(&data.features).map_err(|problem| data.error(problem))?;
        let own = model.trained_on.split_at.filter(|_| model.trained_on.source == data.source);
        let split_at = options.split_at.or(own);
        let later = data.rows.iter().filter(|row| split_at.is_none_or(|split| row.time > split));
        let rows = later.map(|row| (row, columns.iter().map(|at| row.features[*at]).collect()));
        let features = if model.features.is_empty() { &data.features } else { &model.features };
        Ok(Self { features, split_at, rows: rows.collect() })
    }

    /// Scores the rows that have an `outcome`: all of them, and those of unseen jobs.
    fn score<T: Copy, S>(
        &self,
        predictor: &Predictor,
        outcome: impl Fn(&Example) -> Option<T>,
        score: fn(Vec<(f64, T)>) -> Option<S>,
    ) -> Evaluation<S> {
        let (mut all, mut unseen) = (Vec::new(), Vec::new());
        for (row, features) in &self.rows {
            let Some(pair) = outcome(row).and_then(|o| Some((predictor.predict(features)?, o)))
            else {
                continue;
            };
            all.push(pair);
            if !predictor.jobs.is_empty() && !predictor.jobs.contains(&row.job) {
                unseen.push(pair);
            }
        }
        let (all_jobs, unseen_jobs) = (score(all), score(unseen));
        let importance = importance(self.features, predictor);
        Evaluation { training_rows: predictor.rows, all_jobs, unseen_jobs, importance }
    }
}

pub fn evaluate(model: &Model, data: &Dataset, options: &TestOptions) -> Result<Report, Error> {
    let test = TestSet::new(model, data, options)?;
    let side = test.split_at.map_or("in the data".into(), |at| format!("after {}", time_text(at)));
    let mut report = Report {
        trained_on: model.trained_on.clone(),
        valid_for: model.trained_on.valid_for(),
        tested_on: data.source,
        split_at: test.split_at,
        failure: Vec::new(),
        demand: Vec::new(),
        warnings: warnings(model, data, &test),
    };
    for predictor in &model.predictors {
        match predictor.target {
            Target::Failure { horizon_seconds } => {
                let horizon_seconds = horizon(horizon_seconds, data, options)?;
                let outcome = |row: &Example| row.fails_within(horizon_seconds);
                let evaluation = test.score(predictor, outcome, Scores::of);
                let (rows, failures) =
                    evaluation.all_jobs.as_ref().map_or((0, 0), |s| (s.rows, s.failures));
                check_labels(data, Target::Failure { horizon_seconds }, &side, rows, failures)?;
                report.failure.push(FailureReport { horizon_seconds, evaluation });
            }
            Target::Demand { resource } => {
                let now = data.feature(resource.use_column());
                let outcome = |row: &Example| {
                    let now = now.map(|at| f64::from(row.features[at])).filter(|now| !now.is_nan());
                    Some((row.next[resource as usize]?, now))
                };
                let evaluation = test.score(predictor, outcome, demand_errors);
                let (target, errors) = (predictor.target, evaluation.all_jobs.as_ref());
                check_labels(data, target, &side, errors.map_or(0, |e| e.rows), 0)?;
                if errors.and_then(|e| Some(e.last_value_error? < e.mean_absolute_error))
                    == Some(true)
                {
                    report
                        .warnings
                        .push(format!("{target} is predicted worse than by its last value"));
                }
                report.demand.push(DemandReport { resource, evaluation });
            }
        }
    }
    Ok(report)
}

/// Writes each later row's line, time and predictions as CSV.
pub fn write_predictions(
    model: &Model,
    data: &Dataset,
    options: &TestOptions,
    path: &Path,
) -> Result<(), Error> {
    let test = TestSet::new(model, data, options)?;
    let name = |predictor: &Predictor| match predictor.target {
        Target::Failure { horizon_seconds: Some(seconds) } => format!(",failure_{seconds}s"),
        Target::Failure { .. } => ",failure".into(),
        Target::Demand { resource } => format!(",{}", resource.next_column()),
    };
    write_atomically(path, |file| {
        writeln!(file, "line,time{}", model.predictors.iter().map(name).collect::<String>())?;
        test.rows.iter().try_for_each(|(row, features)| {
            let cell = |p: &Predictor| p.predict(features).map_or(",".into(), |v| format!(",{v}"));
            let cells: String = model.predictors.iter().map(cell).collect();
            writeln!(file, "{},{}{cells}", row.line, row.time)
        })
    })
}

fn horizon(own: Option<u32>, data: &Dataset, options: &TestOptions) -> Result<Option<u32>, Error> {
    let problem = match (data.failures, own, options.horizon.map(Target::seconds)) {
        (Failures::Nothing, ..) => {
            "the model predicts failure, and the column failed_after is missing"
        }
        (_, Some(_), Some(_)) => "the model states its own horizon; drop --horizon",
        (Failures::When, None, None) => "the model states no horizon; give one with --horizon",
        (Failures::When, own, given) => return Ok(own.or(given)),
        (Failures::Whether, None, None) => return Ok(None),
        (Failures::Whether, ..) => "a horizon needs the column failed_after, in place of failed",
    };
    Err(data.error(problem))
}

/// A prediction, with the next use and the present one.
type Forecast = (f64, (f64, Option<f64>));

fn demand_errors(rows: Vec<Forecast>) -> Option<DemandErrors> {
    let mean = |value: fn(&Forecast) -> Option<f64>| {
        Some(rows.iter().map(value).sum::<Option<f64>>()? / rows.len() as f64)
            .filter(|m| m.is_finite())
    };
    Some(DemandErrors {
        rows: rows.len(),
        mean_use: mean(|(_, (next, _))| Some(*next))?,
        mean_absolute_error: mean(|(predicted, (next, _))| Some((predicted - next).abs()))?,
        last_value_error: mean(|(_, (next, now))| Some(((*now)? - next).abs())),
    })
}

fn importance(names: &[String], predictor: &Predictor) -> Vec<Importance> {
    let total: f64 = predictor.gains.iter().map(|gain| f64::from(gain.max(0.0))).sum();
    let used = names.iter().zip(&predictor.gains).filter(|(_, gain)| **gain > 0.0);
    let mut shares: Vec<_> = used
        .map(|(name, gain)| Importance { feature: name.clone(), share: f64::from(*gain) / total })
        .collect();
    shares.sort_by(|a, b| b.share.total_cmp(&a.share));
    shares
}

fn warnings(model: &Model, data: &Dataset, test: &TestSet) -> Vec<String> {
    let (mut warnings, trained_on) = (data.notes.clone(), &model.trained_on);
    if trained_on.source == Source::Xgboost && test.split_at.is_none() {
        warnings.push("every row is scored, and the model may have been trained on some; --split-at leaves out earlier ones".into());
    }
    if trained_on.source == data.source && test.split_at < trained_on.split_at {
        warnings.push("rows from the time that the model was trained on are scored too".into());
    }
    if model.features.is_empty() {
        let columns = some_of(&data.features);
        warnings.push(format!(
            "the model names no features, so they are taken in the file's order: {columns}"
        ));
    }
    let mut failures = HashMap::<_, usize>::new();
    for row in data.rows.iter().filter(|row| row.failed_after.is_some()) {
        *failures.entry(row.job).or_default() += 1;
    }
    let all: usize = failures.values().sum();
    if let Some((job, count)) = failures.iter().find(|(_, count)| **count * 2 > all) {
        let job = quoted(data.job_names.get(job).map_or("", String::as_str));
        warnings.push(format!("job {job} has {count} of the {all} failures, so the scores are mostly about it; --exclude-job leaves it out"));
    }
    warnings
}
