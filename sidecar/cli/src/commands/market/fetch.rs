//! `spotwright market fetch`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use spotwright_market::Snapshot;
use spotwright_market::live::{
    Access, Attempt, Collector, LedgerFile, Pace, RecentPlans, Region, Scoring, Source,
    is_region_name,
};
use spotwright_optimizer::Market;
use spotwright_server::failure::Failure;
use spotwright_server::live_market::{BudgetFlag, SourceFlags, unscored_warning};
use spotwright_server::{markets, runtime, terminal};

use super::summary::Summary;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An AWS region; repeatable
    #[arg(long, value_name = "NAME", required = true, value_delimiter = ',')]
    region: Vec<String>,
    /// Read AWS's public feeds, which need no account. They give no placement scores, and one spot price for all zones
    #[arg(long, conflicts_with_all = ["state_dir", "score_budget"])]
    public: bool,
    /// The snapshot to write. One that exists is updated, and keeps its imported scores [default with --public: in $XDG_CACHE_HOME/spotwright, where other commands find it by region]
    #[arg(long, value_name = "FILE", required_unless_present = "public")]
    output: Option<PathBuf>,
    /// Where the ledger of score requests is kept [default: the folder of --output]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    budget: BudgetFlag,
    #[command(flatten)]
    sources: SourceFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    match &args.output {
        Some(output) => fetch(&args, &args.region, output),
        None => args
            .region
            .chunks(1)
            .try_for_each(|region| fetch(&args, region, &in_cache(&region[0])?)),
    }
}

fn in_cache(region: &str) -> Result<PathBuf, Failure> {
    let path = markets::cache_path(region).ok_or_else(|| {
        match is_region_name(&region.trim().to_ascii_lowercase()) {
            true => {
                Failure::input("there is no cache folder; set XDG_CACHE_HOME, or give --output")
            }
            false => Failure::input(format!(
                "{region:?} is not an AWS region; write one such as eu-west-1"
            )),
        }
    })?;
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))?;
    Ok(path)
}

fn fetch(args: &Args, regions: &[String], output: &Path) -> Result<(), Failure> {
    let access = if args.public { Access::Public } else { Access::Account };
    let (upstream, names) = args.sources.connect(regions, access)?;
    let folder = folder_of(output)?;
    let mut snapshot = existing(output);
    let regions = names.iter().map(|name| starting_point(name, &snapshot)).collect();
    let scoring = Scoring {
        budget: args.budget.score_budget,
        pace: Pace::AtOnce,
        store: Arc::new(LedgerFile::in_folder(args.state_dir.as_deref().unwrap_or(folder))),
        plans: RecentPlans::default(),
    };
    let steps = names.len() * upstream.sources().len();
    let collector = Collector::new(upstream, regions, scoring, Utc::now);
    // The feeds have no second source for either price, so one without the other would be half a market.
    let needed =
        [Source::SpotPrices].into_iter().chain(args.public.then_some(Source::OnDemandPrices));
    let unpriced =
        runtime::block_on(async { Ok(collect(&collector, steps, &Vec::from_iter(needed)).await) })?;

    let live = names.iter().filter(|name| !unpriced.contains_key(*name));
    let mut summary = String::new();
    for market in live.filter_map(|name| collector.market(name)) {
        market.notes.iter().for_each(|note| terminal::warn(&format!("{}: {note}", market.region)));
        unscored_warning(&market).inspect(|warning| terminal::warn(warning));
        summary += &summarise(&market);
        snapshot.insert(market);
    }
    if !summary.is_empty() {
        snapshot.write(output).map_err(Failure::failed)?;
        if !args.public {
            let (spent, budget) = (collector.spent(), args.budget.score_budget);
            summary += &format!("Score budget: {spent} of {budget} used in the last 24 hours\n");
        }
        terminal::print(&format!(
            "{summary}Wrote {}\n",
            terminal::plain(&output.display().to_string())
        ))?;
    }
    let advice = if args.public {
        "Any earlier snapshot stays as it was."
    } else {
        "`spotwright doctor` checks every source."
    };
    match unpriced.into_values().collect::<String>() {
        problems if problems.is_empty() => Ok(()),
        problems => Err(Failure::Failed(problems + advice)),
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

/// Runs one round behind a progress bar, and says by region which of the `needed` sources failed, in a line each.
async fn collect(
    collector: &Collector,
    steps: usize,
    needed: &[Source],
) -> BTreeMap<String, String> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} sources  {elapsed}  {msg}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(250));
    let unpriced = Mutex::new(BTreeMap::<String, String>::new());
    let observe = |Attempt { region, source, outcome }: Attempt| {
        bar.inc(1);
        let result = if outcome.is_ok() { "read" } else { "failed" };
        bar.set_message(format!("{region} {source}: {result}"));
        if let (true, Err(failure)) = (needed.contains(&source), outcome) {
            let prices = source.name().replace("-prices", " prices");
            *unpriced.lock().entry(region.into()).or_default() += &format!(
                "{region} was not updated, as its {prices} could not be read: {failure}\n"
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
