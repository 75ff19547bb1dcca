//! `spotwright experiment`: one seeded stimulus on two clusters.

mod args;

use std::io::{self, Write};
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use spotwright_files::write_atomically;
use spotwright_server::failure::Failure;
use spotwright_server::signals::stop_or_hang_up;
use spotwright_server::{runtime, terminal};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub use self::args::Args;
use self::args::{Command, Flags, Format, Output};
use crate::experiment::{Experiment, Record, Report, Stimulus, Trace, Trial};
use crate::trace::{self, LoadedTrace};

/// Lets an open page fetch the final report before the server goes.
const FINAL_FETCH: Duration = Duration::from_secs(2);

pub fn run(args: Args) -> Result<(), Failure> {
    let (stimulus, flags) = match args.command {
        Command::Burst(flags) => (Stimulus::Burst, flags),
        Command::Storm(flags) => (Stimulus::Storm, flags),
        Command::Trace { trace, speed, flags } => (read_trace(&trace, speed)?, flags),
        Command::Report { file, output } => {
            refuse_one_file_for_both(Some(&file), &output)?;
            let report = Report::new(Record::read(&file)?);
            save_html(&report, &output)?;
            return print(&report, &output);
        }
    };
    refuse_one_file_for_both(flags.save.as_deref(), &flags.output)?;
    let report = runtime::block_on(run_seeds(stimulus, &flags))?;
    print(&report, &flags.output)
}

fn read_trace(path: &Path, speed: u32) -> Result<Stimulus, Failure> {
    let LoadedTrace { trace, warnings, .. } = trace::read(path, None)?;
    warnings.iter().for_each(|warning| terminal::warn(warning));
    // Through a gap in the recording, the last rate holds.
    let held = trace.values.iter().scan(0.0, |last, value| {
        *last = value.unwrap_or(*last);
        Some(*last)
    });
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Stimulus::Trace(Trace { name, interval: trace.step, requests: held.collect(), speed }))
}

async fn run_seeds(stimulus: Stimulus, flags: &Flags) -> Result<Report, Failure> {
    let experiment = Experiment::prepare(flags.design.clone(), stimulus).await?;
    let mut record = experiment.record();
    if let Some(path) = flags.save.as_deref().filter(|path| path.exists()) {
        record.resume(Record::read(path)?).map_err(|problem| {
            Failure::input(format!("--save {}: {problem}; name a new file", path.display()))
        })?;
    }
    let record = watch::Sender::new(record);
    // A file that cannot be written shows now, before anything is bought.
    let mut report = save(&record, flags)?;

    let unbound = |error| Failure::failed(format!("--http {}: {error}", flags.http));
    let listener = TcpListener::bind(flags.http).await.map_err(unbound)?;
    progress(&format!("Live page: http://{}/", listener.local_addr().map_err(unbound)?));
    tokio::spawn(crate::experiment::serve(listener, record.subscribe()));

    let mut stop = pin!(stop_or_hang_up()?);
    for &seed in &flags.design.seeds {
        if record.borrow().seeds().contains(&seed) {
            continue;
        }
        let trial = experiment.trial(seed)?;
        progress(&format!("Seed {seed}, in {}: {}", trial.name(), trial.describe()));
        let played = tokio::select! {
            biased;
            () = &mut stop => None,
            outcome = trial.play(&record) => Some(outcome),
        };
        let saved = match played {
            Some(Ok(())) => save(&record, flags),
            Some(Err(error)) => Err(error),
            None => Err(Failure::failed(format!("stopped during seed {seed}"))),
        };
        let outcome = match (saved, clean_up(&trial).await) {
            (Err(failure), Err(leftovers)) => {
                Err(Failure::failed(format!("{failure}\n{leftovers}")))
            }
            (saved, cleaned) => cleaned.and(saved),
        };
        if outcome.is_err() && !record.borrow().seeds().is_empty() {
            // The seeds that finished were paid for, and may be saved nowhere.
            let _ = print(&Report::new(record.borrow().clone()), &flags.output);
        }
        report = outcome?;
    }
    tokio::time::sleep(FINAL_FETCH).await;
    Ok(report)
}

/// No signal cuts this short, since nodes that are left behind go on costing money.
async fn clean_up(trial: &Trial<'_>) -> Result<(), Failure> {
    let name = trial.name();
    // Two commands, since kubectl deletes nothing when a cluster lacks one of the kinds.
    let by_hand = format!(
        "run `kubectl delete nodepool,namespace {name}` in both clusters, and \
         `kubectl delete spotpolicy {name}` in the experimental one"
    );
    progress(&format!("Cleaning up. Should this be killed, {by_hand}."));
    let leftovers = |error| Failure::failed(format!("{error}\nto finish, {by_hand}"));
    trial.clean_up().await.map_err(leftovers)
}

fn refuse_one_file_for_both(json: Option<&Path>, output: &Output) -> Result<(), Failure> {
    let resolved = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    match json.zip(output.html.as_deref()) {
        Some((json, html)) if resolved(json) == resolved(html) => Err(Failure::input(format!(
            "--html {}: this would replace the results",
            html.display()
        ))),
        _ => Ok(()),
    }
}

fn save(record: &watch::Sender<Record>, flags: &Flags) -> Result<Report, Failure> {
    let report = Report::new(record.borrow().clone());
    if let Some(path) = &flags.save {
        write_atomically(path, |file| Ok(serde_json::to_writer(file, &report)?))
            .map_err(Failure::failed)?;
    }
    save_html(&report, &flags.output)?;
    Ok(report)
}

fn save_html(report: &Report, output: &Output) -> Result<(), Failure> {
    let Some(path) = &output.html else { return Ok(()) };
    let page = crate::experiment::html(report);
    write_atomically(path, |file| file.write_all(page.as_bytes())).map_err(Failure::failed)
}

fn print(report: &Report, output: &Output) -> Result<(), Failure> {
    match output.format {
        Format::Table => terminal::print(&report.document().to_text()),
        Format::Markdown => terminal::print(&report.document().to_markdown()),
        Format::Json => terminal::print_json(report),
    }
}

fn progress(message: &str) {
    // With standard error gone, the run and its clean-up must still go on.
    let _ = writeln!(io::stderr(), "{}", terminal::plain(message));
}
