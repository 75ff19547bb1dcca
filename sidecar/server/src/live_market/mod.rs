//! Keeps the markets of `serve` current.

mod flags;
mod publisher;
mod starting_point;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
pub use flags::{BudgetFlag, SourceFlags};
use futures::FutureExt;
use futures::future::join;
use prometheus_client::registry::Registry;
pub use publisher::unscored_warning;
use spotwright_market::live::{Access, Attempt, Collector, LedgerFile, LedgerStore, Pace, Scoring};

use self::publisher::Publisher;
use crate::failure::Failure;
use crate::shared::Shared;

/// Flags of `serve`. It already has `--market` and `--region`: see [`Shared`].
#[derive(Debug, clap::Args)]
#[group(id = "live-market")]
#[command(next_help_heading = "Live market")]
pub struct Args {
    /// Keep each --region's prices and scores current from AWS, or from its public feeds with no IAM role, starting from any --market
    #[arg(long, requires = "state_dir")]
    live: bool,
    /// Where the last good markets and the ledger of score requests are kept
    #[arg(long, value_name = "DIR", requires = "live")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    budget: BudgetFlag,
    #[command(flatten)]
    sources: SourceFlags,
}

impl Args {
    /// When true, `serve` loads no market itself and is not ready until [`start`] has published one.
    pub fn enabled(&self) -> bool {
        self.live
    }
}

/// Spawns the collectors on `shared.tasks` and returns. Without a `ledger`, it is kept in a file.
///
/// `registry` adds the prefix `spotwright_`. `serve` already exports each source's age.
pub(crate) fn start(
    args: &Args,
    shared: &Shared,
    registry: &mut Registry,
    ledger: Option<Arc<dyn LedgerStore>>,
) -> Result<(), Failure> {
    let Some(folder) = args.state_dir.as_deref() else { return Ok(()) };
    let given = starting_point::given(shared.market_file.as_deref())?;
    let of_file: Vec<_> = given.iter().map(|market| market.region.clone()).collect();
    let regions = if shared.regions.is_empty() { &of_file } else { &shared.regions };
    let (upstream, names) = args.sources.connect(regions, Access::AccountOrPublic)?;
    let scoring = Scoring {
        budget: args.budget.score_budget,
        pace: Pace::Spread,
        store: ledger.unwrap_or_else(|| Arc::new(LedgerFile::in_folder(folder))),
        plans: shared.recent_pools.clone(),
    };
    let publisher = Publisher::new(shared.clone(), folder.into(), registry);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|error| Failure::failed(format!("cannot start threads: {error}")))?;
    // On one thread, each market is built in the memory that the last one left. Spread over the
    // service's threads, every thread's heap would grow to hold its own.
    shared.tasks.spawn_blocking(move || {
        let regions =
            names.iter().map(|name| starting_point::region(name, &publisher.folder, &given));
        let collector = Collector::new(upstream, regions.collect(), scoring, Utc::now);
        drop(given);
        names.iter().for_each(|name| publisher.publish(&collector, name));
        let observe = |attempt: Attempt| publisher.observe(attempt);
        let work = async {
            loop {
                let work = join(collector.keep_current(&observe), publisher.run(&collector));
                if AssertUnwindSafe(work).catch_unwind().await.is_ok() {
                    return;
                }
                tracing::error!("internal error in the collectors; they start again in a minute");
                tokio::time::sleep(Duration::from_secs(60)).await;
            }
        };
        runtime.block_on(publisher.shared.shutdown.run_until_cancelled(work));
    });
    Ok(())
}
