//! `spotwright market fetch`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use chrono::Utc;
use indicatif::{ProgressBar, ProgressStyle};
use spotwright_market::Snapshot;
use spotwright_market::live::{
    Attempt, Collector, LedgerFile, Pace, RecentPlans, Region, Scoring, Source,
};
use spotwright_optimizer::{CapacityType, Market};
use spotwright_server::failure::Failure;
use spotwright_server::live_market::{BudgetFlag, SourceFlags, unscored_warning};
use spotwright_server::{runtime, terminal};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An AWS region; repeatable
    #[arg(long, value_name = "NAME", required = true, value_delimiter = ',')]
    region: Vec<String>,
    /// The snapshot to write. One that exists is updated, and keeps its imported scores
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Where the ledger of score requests is kept [default: the folder of --output]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    budget: BudgetFlag,
    #[command(flatten)]
    sources: SourceFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (aws, names) = args.sources.connect(&args.region)?;
    let folder = folder_of(&args.output)?;
    let mut snapshot = existing(&args.output);
    let regions = names.iter().map(|name| starting_point(name, &snapshot)).collect();
    let scoring = Scoring {
        budget: args.budget.score_budget,
        pace: Pace::AtOnce,
        store: Arc::new(LedgerFile::in_folder(args.state_dir.as_deref().unwrap_or(folder))),
        plans: RecentPlans::default(),
    };
    let steps = names.len() * aws.sources().len();
    let collector = Collector::new(aws, regions, scoring, Utc::now);
    let unpriced = runtime::block_on(async { Ok(collect(&collector, steps).await) })?;

    let live = names.iter().filter(|name| collector.is_live(name));
    let mut summary = String::new();
    for market in live.filter_map(|name| collector.market(name)) {
        market.notes.iter().for_each(|note| terminal::warn(&format!("{}: {note}", market.region)));
        unscored_warning(&market).inspect(|warning| terminal::warn(warning));
        summary += &summarise(&market);
        snapshot.insert(market);
    }
    if !summary.is_empty() {
        snapshot.write(&args.output).map_err(Failure::failed)?;
        let (spent, budget) = (collector.spent(), args.budget.score_budget);
        let path = terminal::plain(&args.output.display().to_string());
        terminal::print(&format!(
            "{summary}Score budget: {spent} of {budget} used in the last 24 hours\nWrote {path}\n"
        ))?;
    }
    if unpriced.is_empty() {
        return Ok(());
    }
    Err(Failure::failed(format!(
        "{}\n`spotwright doctor` checks every source.",
        unpriced.join("\n")
    )))
}

/// Checked first, so that no quota is spent on a snapshot that has nowhere to go.
fn folder_of(output: &Path) -> Result<&Path, Failure> {
    let folder = output.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
    match (folder.is_dir(), output.is_dir()) {
        (true, false) => Ok(folder),
        (false, _) => {
            Err(Failure::input(format!("--output: there is no folder {}", folder.display())))
        }
        (_, true) => Err(Failure::input(format!("--output: {} is a folder", output.display()))),
    }
}

fn existing(path: &Path) -> Snapshot {
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Snapshot::default();
    }
    Snapshot::read(path).unwrap_or_else(|error| {
        terminal::warn(&format!("starting afresh: {error}"));
        Snapshot::default()
    })
}

/// A region that is new to the snapshot takes another's scores, so that the two compare.
fn starting_point(name: &str, snapshot: &Snapshot) -> Region {
    let mut on_aws = snapshot.markets.iter().filter(|market| market.cloud == "aws");
    let own = on_aws.clone().find(|market| market.region == name);
    let mut region = Region::new(name, own.cloned());
    if let (None, Some(other)) = (own, on_aws.next()) {
        region.use_scores_of(other);
    }
    region
}

/// Runs one round behind a progress bar, and says why any region has no prices.
async fn collect(collector: &Collector, steps: usize) -> Vec<String> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} sources  {elapsed}  {msg}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(250));
    let unpriced = Mutex::new(Vec::new());
    let observe = |Attempt { region, source, outcome }: Attempt| {
        bar.inc(1);
        bar.set_message(format!(
            "{region} {source}: {}",
            if outcome.is_ok() { "read" } else { "failed" }
        ));
        if let (Source::SpotPrices, Err(failure)) = (source, outcome) {
            let problem = format!(
                "{region} was not updated, as its spot prices could not be read: {failure}"
            );
            unpriced.lock().unwrap_or_else(PoisonError::into_inner).push(problem);
        }
    };
    collector.round(&observe).await;
    bar.finish_and_clear();
    unpriced.into_inner().unwrap_or_else(PoisonError::into_inner)
}

fn summarise(market: &Market) -> String {
    let sold = market.instance_types.iter().filter(|t| !t.offerings.is_empty());
    let pools =
        sold.clone().flat_map(|t| &t.offerings).filter(|o| o.capacity_type == CapacityType::Spot);
    format!(
        "{}: {} instance types, {} zones, {} spot pools, {} of them with a placement score\n",
        market.region,
        sold.count(),
        market.zones.len(),
        pools.clone().count(),
        pools.filter(|pool| pool.cap.is_some()).count(),
    )
}
