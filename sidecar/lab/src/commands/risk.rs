//! `spotwright risk`.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::value_parser;
use spotwright_cli::commands::format::Format;
use spotwright_controllers::risk::model::{Model, Settings};
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;
use spotwright_server::terminal;

use crate::report;
use crate::risk::{Dataset, Recipe, Report, Selection, Trial};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Fit boosted trees on the earlier rows, and score them on the later
    Train(Train),
    /// Score a saved model, ours or XGBoost's
    Evaluate(Evaluate),
}

#[derive(Debug, clap::Args)]
struct Data {
    /// The risk agent's records, a table of your own or a Borg extract: CSV files, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Score only rows after this date or second [default: for train, after 70% of the rows; for evaluate, the model's own split]
    #[arg(long, value_name = "TIME", value_parser = time)]
    split_at: Option<f64>,
    /// Leave out a job's rows; repeatable
    #[arg(long, value_name = "JOB")]
    exclude_job: Vec<String>,
    /// A column that is not a feature; repeatable
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,
    /// How to print the report
    #[arg(short = 'o', value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, clap::Args)]
struct Train {
    #[command(flatten)]
    data: Data,
    /// Where to save the model, gzipped if the name ends in .gz [default: only report]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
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

#[derive(Debug, clap::Args)]
struct Evaluate {
    #[command(flatten)]
    data: Data,
    /// A file of `risk train`, or of XGBoost's save_model as JSON or UBJSON
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// The time within which a model that states none predicts failure
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    horizon: Option<Duration>,
    /// Also write each scored row's predictions to this CSV file
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    Failure,
    Demand,
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Train(args) => train(args),
        Command::Evaluate(args) => evaluate(args),
    }
}

fn train(args: Train) -> Result<(), Failure> {
    let Train { rounds, depth, learning_rate, row_sample, column_sample, seed, .. } = args;
    let data = args.data.read()?;
    spare(args.output.as_deref(), data.files())?;
    let recipe = Recipe {
        failure: args.only != Some(Kind::Demand),
        demand: args.only != Some(Kind::Failure),
        horizons: args.horizon,
        split_at: args.data.split_at,
        held_out_jobs: args.hold_out_jobs.unwrap_or(0.0).into(),
        settings: Settings { rounds, depth, learning_rate, row_sample, column_sample, seed },
    };
    let model = crate::risk::train(&data, &recipe, |target| {
        if std::io::stderr().is_terminal() {
            let _ = writeln!(std::io::stderr(), "training for {target}");
        }
    })?;
    // Scored first, so that a model that cannot be tested replaces none.
    let report = crate::risk::evaluate(&model, &data, &Trial::default())?;
    if let Some(path) = &args.output {
        model.save(path)?;
    }
    args.data.print(&report)
}

fn evaluate(args: Evaluate) -> Result<(), Failure> {
    let (model, data) = (Model::load(&args.model)?, args.data.read()?);
    spare(args.predictions.as_deref(), &[data.files(), &[args.model]].concat())?;
    let trial = Trial { split_at: args.data.split_at, horizon: args.horizon };
    let report = crate::risk::evaluate(&model, &data, &trial)?;
    if let Some(path) = &args.predictions {
        crate::risk::write_predictions(&model, &data, &trial, path)?;
    }
    args.data.print(&report)
}

impl Data {
    fn read(&self) -> Result<Dataset, Failure> {
        let (excluded_jobs, ignored_columns) = (self.exclude_job.clone(), self.ignore.clone());
        Ok(Dataset::read(&self.paths, &Selection { excluded_jobs, ignored_columns })?)
    }

    fn print(&self, report: &Report) -> Result<(), Failure> {
        report.warnings.iter().for_each(|warning| terminal::warn(warning));
        self.format.print(report, report::risk)
    }
}

/// Refuses to write over an input.
fn spare(output: Option<&Path>, inputs: &[PathBuf]) -> Result<(), Failure> {
    let output = output.and_then(|path| path.canonicalize().ok());
    match inputs.iter().find(|input| output.is_some() && input.canonicalize().ok() == output) {
        Some(input) => {
            Err(Failure::input(format!("{} is an input; write to another file", input.display())))
        }
        None => Ok(()),
    }
}

fn time(text: &str) -> Result<f64, &'static str> {
    crate::risk::parse_time(text)
        .ok_or("write a date such as 2026-02-21T12:00, or a number of seconds")
}

fn share(text: &str) -> Result<f32, &'static str> {
    let share = text.parse().ok().filter(|share| (0.001..=1.0).contains(share));
    share.ok_or("write a number from 0.001 to 1")
}
