//! `spotwright serve`: starts each part, waits for a signal and lets them finish.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::registry::Registry;
use tracing_subscriber::EnvFilter;

use crate::failure::Failure;
use crate::server::{self, Limits};
use crate::shared::Shared;
use crate::{Reporter, agents, controller, live_market, markets, runtime, signals};

/// Kubernetes kills a pod 30 seconds after asking it to stop.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A snapshot or a CSV of offers, read again when it changes [default: the bundled estimates]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// Regions to hold, the default one first; repeatable [default: all of the market's]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    region: Vec<String>,
    #[command(flatten)]
    limits: Limits,
    /// How to log to standard error; $SPOTWRIGHT_LOG sets the level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    controller: controller::Args,
    #[command(flatten)]
    agents: agents::Args,
    #[command(flatten)]
    live_market: live_market::Args,
    #[command(flatten)]
    listeners: server::Args,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// `reporter` writes the dashboard's downloads.
pub fn run(args: Args, reporter: Reporter) -> Result<(), Failure> {
    start_logging(args.log_format)?;
    runtime::block_on(serve(args, reporter))
}

async fn serve(args: Args, reporter: Reporter) -> Result<(), Failure> {
    let signal = signals::stop()?;
    let listeners = args.listeners.bind().await?;
    let shared = Shared { market_file: args.market, regions: args.region, ..Shared::default() };
    let mut registry = Registry::with_prefix("spotwright");
    if !args.live_market.enabled() {
        // Watched before it is read, so that no change in between is missed.
        server::follow_market_file(&shared, &mut registry);
        let markets = markets::load(shared.market_file.as_deref(), &shared.regions)?;
        shared.markets.send_replace(Arc::new(markets));
    }
    shared.state.leader.send_replace(!args.controller.cluster);
    let cluster = controller::connect(&args.controller).await?;
    let ledger = cluster.as_ref().map(|cluster| controller::ledger_store(cluster, &shared));
    live_market::start(&args.live_market, &shared, &mut registry, ledger)?;
    agents::start(&args.agents, cluster.as_ref().map(|c| &c.connection), &shared, &mut registry)
        .await?;
    if let Some(cluster) = cluster {
        controller::start(cluster, &shared, &mut registry);
    }
    server::start(listeners, &shared, registry, args.limits, args.controller.cluster, reporter)?;

    let outcome = tokio::select! {
        () = signal => Ok(()),
        () = shared.shutdown.cancelled() => Err(Failure::failed("stopped after the error above")),
    };
    tracing::info!("stopping");
    shared.shutdown.cancel();
    shared.tasks.close();
    if tokio::time::timeout(GRACE, shared.tasks.wait()).await.is_err() {
        tracing::warn!("gave up waiting for open connections");
    }
    outcome
}

fn start_logging(format: LogFormat) -> Result<(), Failure> {
    const VARIABLE: &str = "SPOTWRIGHT_LOG";
    let directives = std::env::var(VARIABLE).unwrap_or_default();
    // A bare level is ours alone: the HTTP libraries would drown our lines.
    let directives = match directives.as_str() {
        "" => "warn,spotwright=info".into(),
        "info" | "debug" | "trace" => format!("warn,spotwright={directives}"),
        _ => directives,
    };
    let filter = EnvFilter::try_new(directives)
        .map_err(|error| Failure::input(format!("{VARIABLE}: {error}")))?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().try_init(),
    }
    .map_err(Failure::failed)
}
