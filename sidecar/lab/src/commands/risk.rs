//! `spotwright risk`.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use spotwright_cli::commands::format::Format;
use spotwright_controllers::risk::model::Model;
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;
use spotwright_server::terminal;

use crate::risk::{Dataset, Report, Selection, TestOptions, TrainOptions};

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
    #[command(flatten)]
    selection: Selection,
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
    #[command(flatten)]
    options: TrainOptions,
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

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Train(args) => train(args),
        Command::Evaluate(args) => evaluate(args),
    }
}

fn train(args: Train) -> Result<(), Failure> {
    let data = args.data.read()?;
    refuse_to_overwrite(args.output.as_deref(), data.files())?;
    let model = crate::risk::train(&data, &args.options, args.data.split_at, |target| {
        if std::io::stderr().is_terminal() {
            let _ = writeln!(std::io::stderr(), "training for {target}");
        }
    })?;
    // Scored first, so that a model that cannot be tested replaces none.
    let report = crate::risk::evaluate(&model, &data, &TestOptions::default())?;
    if let Some(path) = &args.output {
        model.save(path)?;
    }
    args.data.print(&report)
}

fn evaluate(args: Evaluate) -> Result<(), Failure> {
    let (model, data) = (Model::load(&args.model)?, args.data.read()?);
    refuse_to_overwrite(args.predictions.as_deref(), &[data.files(), &[args.model]].concat())?;
    let options = TestOptions { split_at: args.data.split_at, horizon: args.horizon };
    let report = crate::risk::evaluate(&model, &data, &options)?;
    if let Some(path) = &args.predictions {
        crate::risk::write_predictions(&model, &data, &options, path)?;
    }
    args.data.print(&report)
}

impl Data {
    fn read(&self) -> Result<Dataset, Failure> {
        Ok(Dataset::read(&self.paths, &self.selection)?)
    }

    fn print(&self, report: &Report) -> Result<(), Failure> {
        report.warnings.iter().for_each(|warning| terminal::warn(warning));
        self.format.print(report, Report::document)
    }
}

fn refuse_to_overwrite(output: Option<&Path>, inputs: &[PathBuf]) -> Result<(), Failure> {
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
