//! Runs the controller inside `serve`.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::future::BoxFuture;
use prometheus_client::registry::Registry;
use spotwright_controllers::nodes::{Controller, Host, Metrics};
use spotwright_k8s::{Connection, StoredText};
use spotwright_market::live::LedgerStore;
use spotwright_optimizer::{Market, Plan, Request};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::failure::Failure;
use crate::shared::Shared;

/// Long enough for the Lease of a leader that died to lapse.
const FIRST_ELECTION: Duration = Duration::from_secs(20);

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "controller")]
pub struct Args {
    /// Work beside Karpenter in the current cluster
    #[arg(long)]
    pub cluster: bool,
    /// Only observe, whatever any policy, scaler or agent says
    #[arg(long, requires = "cluster")]
    read_only: bool,
    /// The image of the pause pods that guard nodes in a wave. It must be the chart's `guard.image`
    #[arg(long, value_name = "IMAGE", default_value = "registry.k8s.io/pause:3.10")]
    guard_image: String,
}

/// With `--cluster`, a controller that has made no request yet.
pub async fn connect(args: &Args) -> Result<Option<Controller>, Failure> {
    if !args.cluster {
        return Ok(None);
    }
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let connected = Connection::new(variable("POD_NAMESPACE"), variable("POD_NAME")).await;
    let connection = connected.map_err(|error| {
        Failure::input(format!("--cluster needs a kubeconfig or a pod's ServiceAccount: {error}"))
    })?;
    Ok(Some(Controller {
        connection,
        read_only: args.read_only,
        guard_image: args.guard_image.clone(),
    }))
}

/// Spawns the controller on `shared.tasks` and returns. `registry` adds the prefix `spotwright_`.
pub fn start(controller: Controller, shared: &Shared, registry: &mut Registry) {
    let (host, state) = (Arc::new(shared.clone()), shared.state.clone());
    state.referee.register(registry);
    let metrics = Metrics::register(registry);
    shared.tasks.spawn(controller.run(host, state, metrics, shared.shutdown.clone()));
}

/// The ledger of score requests that all replicas share.
pub fn ledger_store(controller: &Controller, shared: &Shared) -> Arc<dyn LedgerStore> {
    let leader = shared.state.leader.subscribe();
    let elected_by = Instant::now() + FIRST_ELECTION;
    let text = controller.connection.stored("spotwright-score-ledger", "ledger.json");
    Arc::new(SharedLedger { text, leader, elected_by })
}

impl Host for Shared {
    fn market(&self) -> Option<Arc<Market>> {
        let markets = self.markets.borrow();
        match self.regions.first() {
            Some(region) => crate::markets::choose(&markets, Some(region)).ok().cloned(),
            None => markets.values().next().cloned(),
        }
    }

    fn planned(&self, request: &Request, plan: &Plan) {
        if let Some(market) = self.market() {
            let (plans, running) = (&self.recent_pools, &request.running_nodes);
            plans.record_beside(&market.region, plan, running, Utc::now());
        }
    }
}

struct SharedLedger {
    text: StoredText,
    leader: watch::Receiver<bool>,
    /// Until then a round of scores waits for the election, or a new leader would sit out its first.
    elected_by: Instant,
}

impl LedgerStore for SharedLedger {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, String>> {
        Box::pin(async {
            let mut leader = self.leader.clone();
            let _ = timeout_at(self.elected_by, leader.wait_for(|leads| *leads)).await;
            self.text.load().await
        })
    }

    fn save(&self, text: String) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(self.text.save(text))
    }

    fn is_leader(&self) -> bool {
        *self.leader.borrow()
    }
}
