//! Fits a model on the earlier rows.
//!
//! A row is trained on only if its outcome was known by the split: one horizon before it, at the latest.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::value_parser;
use spotwright_control::risk::Link;
use spotwright_control::risk::features::change;
use spotwright_controllers::risk::model::{
    Job, Model, Predictor, Provenance, Resource, Settings, Target,
};
use spotwright_files::Error;
use spotwright_server::flags::duration;

use crate::risk::boosting::fit;
use crate::risk::data::{DEMAND_STEP, Dataset, Example, Failures, time_text};

const DEFAULT_HORIZONS: [u32; 3] = [300, 900, 1800];
const TRAINING_SHARE: f64 = 0.7;

/// What to train, and the boosting's hyperparameters.
#[derive(Debug, clap::Args)]
pub struct TrainOptions {
    /// Predict failure within this time; repeatable [default: 5m,15m,30m]
    #[arg(long, value_name = "DURATION", value_delimiter = ',', value_parser = duration)]
    horizon: Vec<Duration>,
    /// Train only this [default: all that the data has outcomes for]
    #[arg(long, value_name = "KIND")]
    only: Option<Kind>,
    /// Keep this share of the jobs out of training, to see how the model does on new ones
    #[arg(long, value_name = "SHARE", value_parser = share)]
    hold_out_jobs: Option<f32>,
    /// The number of trees
    #[arg(long, value_name = "N", default_value_t = Settings::default().rounds, value_parser = value_parser!(u16).range(1..=5000))]
    rounds: u16,
    /// The most levels of a tree
    #[arg(long, value_name = "N", default_value_t = Settings::default().depth, value_parser = value_parser!(u8).range(1..=12))]
    depth: u8,
    /// The weight of each tree
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().learning_rate, value_parser = share)]
    learning_rate: f32,
    /// The share of the rows that each tree sees
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().row_sample, value_parser = share)]
    row_sample: f32,
    /// The share of the features that each tree sees
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().column_sample, value_parser = share)]
    column_sample: f32,
    /// Decides those samples
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    Failure,
    Demand,
}

fn share(text: &str) -> Result<f32, &'static str> {
    let share = text.parse().ok().filter(|share| (0.001..=1.0).contains(share));
    share.ok_or("write a number from 0.001 to 1")
}

/// With no `split_at`, 70% of the rows come before it. `starting` is told of each target before it is fitted.
pub fn train(
    data: &Dataset,
    options: &TrainOptions,
    split_at: Option<f64>,
    mut starting: impl FnMut(Target),
) -> Result<Model, Error> {
    let TrainOptions { rounds, depth, learning_rate, row_sample, column_sample, seed, .. } =
        *options;
    let settings = Settings { rounds, depth, learning_rate, row_sample, column_sample, seed };
    let targets = targets(data, options)?;
    let held_out = options.hold_out_jobs.unwrap_or(0.0).into();
    let split_at = split_at.unwrap_or_else(|| usual_split(data, &targets));
    let earlier = data.rows.iter().filter(|row| row.time <= split_at);
    let earlier: Vec<_> = earlier.filter(|row| job_fraction(row.job) >= held_out).collect();
    // A model does not ask for a feature that it has never seen a value of.
    let is_known = |at: &usize| earlier.iter().any(|row| !row.features[*at].is_nan());
    let columns: Vec<_> = (0..data.features.len()).filter(is_known).collect();
    let projected: Vec<Vec<f32>> =
        earlier.iter().map(|row| columns.iter().map(|at| row.features[*at]).collect()).collect();

    let mut predictors = Vec::new();
    for target in targets {
        let (link, gap, now) = match target {
            Target::Failure { horizon_seconds } => {
                (Link::Logistic, horizon_seconds.unwrap_or(0).into(), None)
            }
            Target::Demand { resource } => {
                (Link::Identity, DEMAND_STEP, data.feature(resource.use_column()))
            }
        };
        let (mut rows, mut labels, mut jobs) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (row, features) in earlier.iter().zip(&projected) {
            if let Some(label) = label(row, target, now).filter(|_| row.time + gap <= split_at) {
                rows.push(&features[..]);
                labels.push(label);
                jobs.insert(row.job);
            }
        }
        let side = format!("up to {}", time_text(split_at));
        let failures = labels.iter().filter(|label| **label == 1.0).count();
        check_labels(data, target, &side, labels.len(), failures)?;
        starting(target);
        let (forest, gains) = fit(&rows, &labels, link, settings)
            .map_err(|problem| data.error(format!("{target}: {problem}")))?;
        let change_from = now.and_then(|now| columns.iter().position(|at| *at == now));
        let rows = Some(rows.len());
        predictors.push(Predictor { target, rows, change_from, gains, jobs, forest });
    }
    let name = |file: &std::path::PathBuf| Some(file.file_name()?.to_string_lossy().into_owned());
    Ok(Model {
        trained_on: Provenance {
            source: data.source,
            files: data.files.iter().filter_map(name).collect(),
            clusters: data.clusters.clone(),
            from: earlier.iter().map(|row| row.time).reduce(f64::min),
            split_at: Some(split_at),
            settings: Some(settings),
        },
        features: columns.iter().map(|at| data.features[*at].clone()).collect(),
        predictors,
    })
}

/// `now` is the feature with the present use, for demand.
fn label(row: &Example, target: Target, now: Option<usize>) -> Option<f64> {
    match target {
        Target::Failure { horizon_seconds } => row.fails_within(horizon_seconds).map(f64::from),
        Target::Demand { resource } => {
            let now = Some(row.features[now?]).filter(|now| *now >= 0.0)?;
            Some(change(now.into(), row.next[resource as usize]?))
        }
    }
}

/// Refuses one `side` of the split if it has no row, or one class only.
pub(crate) fn check_labels(
    data: &Dataset,
    target: Target,
    side: &str,
    rows: usize,
    failures: usize,
) -> Result<(), Error> {
    let watched = data.rows.iter().map(|row| row.watched_for).fold(0.0, f64::max);
    let problem = match target {
        Target::Failure { horizon_seconds: Some(horizon) } if f64::from(horizon) > watched => {
            return Err(data.error(format!(
                "{target}: no row was watched for over {watched:.0} seconds; use a shorter --horizon"
            )));
        }
        _ if rows == 0 => format!("no row {side} has a known outcome"),
        Target::Demand { .. } => return Ok(()),
        _ if failures == 0 => {
            format!("there is one class only: none of the {rows} rows {side} fails")
        }
        _ if failures == rows => format!("there is one class only: all {rows} rows {side} fail"),
        _ => return Ok(()),
    };
    Err(data.error(format!(
        "{target}: {problem}; use more data, another --horizon or another --split-at"
    )))
}

fn targets(data: &Dataset, options: &TrainOptions) -> Result<Vec<Target>, Error> {
    let horizons: BTreeSet<_> = match data.failures {
        _ if options.only == Some(Kind::Demand) => BTreeSet::new(),
        Failures::When if options.horizon.is_empty() => DEFAULT_HORIZONS.map(Some).into(),
        Failures::When => options.horizon.iter().map(|h| Some(Target::seconds(*h))).collect(),
        _ if !options.horizon.is_empty() => {
            return Err(data.error("--horizon needs data that says when each failure came"));
        }
        Failures::Whether => [None].into(),
        Failures::Nothing => BTreeSet::new(),
    };
    let demands = Resource::ALL.into_iter().filter_map(|resource| {
        let (target, now) = (Target::Demand { resource }, data.feature(resource.use_column()));
        let known = |row| label(row, target, now).is_some();
        (options.only != Some(Kind::Failure) && data.rows.iter().any(known)).then_some(target)
    });
    let failures = horizons.into_iter().map(|horizon_seconds| Target::Failure { horizon_seconds });
    let targets: Vec<_> = failures.chain(demands).collect();
    if targets.is_empty() {
        return Err(data.error("there is nothing to train: failure needs the column failed_after or failed, and demand needs values of cpu_use and next_cpu, or of memory_use and next_memory"));
    }
    Ok(targets)
}

/// Counted among the rows that the longest horizon can use, so that it has some to be tested on.
fn usual_split(data: &Dataset, targets: &[Target]) -> f64 {
    let longest = targets.iter().filter_map(|target| target.horizon()).max();
    let usable = data.rows.iter().filter(|row| row.fails_within(longest).is_some());
    let mut times: Vec<_> = usable.map(|row| row.time).collect();
    times.sort_by(f64::total_cmp);
    let at = (times.len().saturating_sub(1) as f64 * TRAINING_SHARE) as usize;
    times.get(at).copied().unwrap_or(data.rows[0].time)
}

/// A job's hash as a number from 0 to 1, so that the same jobs are held out in every run.
fn job_fraction(job: Job) -> f64 {
    f64::from(job.wrapping_mul(0x9e37_79b1)) / f64::from(Job::MAX)
}
