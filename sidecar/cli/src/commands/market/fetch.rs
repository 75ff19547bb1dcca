//! `spotwright market fetch`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use spotwright_market::Snapshot;
use spotwright_market::live::{
    Attempt, Collector, LedgerFile, Pace, RecentPlans, Region, Scoring, Source,
};
use spotwright_optimizer::Market;
use spotwright_server::failure::Failure;
use spotwright_server::live_market::{BudgetFlag, SourceFlags, unscored_warning};
use spotwright_server::{runtime, terminal};

use super::summary::Summary;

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
    match unpriced.as_str() {
        "" => Ok(()),
        _ => Err(Failure::Failed(unpriced + "`spotwright doctor` checks every source.")),
    }
}

/// Checked first, so that no quota is spent on a snapshot that has nowhere to go.
fn folder_of(output: &Path) -> Result<&Path, Failure> {
    let folder = output.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let problem = match (folder.is_dir(), output.is_dir()) {
        (true, false) => return Ok(folder),
        (false, _) => format!("there is no folder {}", folder.display()),
        (_, true) => format!("{} is a folder", output.display()),
    };
    Err(Failure::input(format!("--output: {problem}")))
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

/// Runs one round behind a progress bar, and says why any region has no prices, in a line each.
async fn collect(collector: &Collector, steps: usize) -> String {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} sources  {elapsed}  {msg}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(250));
    let unpriced = Mutex::new(String::new());
    let observe = |Attempt { region, source, outcome }: Attempt| {
        bar.inc(1);
        let result = if outcome.is_ok() { "read" } else { "failed" };
        bar.set_message(format!("{region} {source}: {result}"));
        if let (Source::SpotPrices, Err(failure)) = (source, outcome) {
            *unpriced.lock() += &format!(
                "{region} was not updated, as its spot prices could not be read: {failure}\n"
            );
        }
    };
    collector.round(&observe).await;
    bar.finish_and_clear();
    unpriced.into_inner()
}

fn summarise(market: &Market) -> String {
    let Summary { region, zones, spot_pools, pools_with_cap, .. } =
        Summary::new(market, &[], Utc::now());
    let sold = market.instance_types.iter().filter(|t| !t.offerings.is_empty()).count();
    format!(
        "{region}: {sold} instance types, {} zones, {spot_pools} spot pools, {pools_with_cap} of them with a placement score\n",
        zones.len()
    )
}
