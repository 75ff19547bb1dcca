//! The risk agent. While its process leads, each round it assesses every pod, records what it saw,
//! advises the optimizer and placement, and proposes actions.

mod actions;
mod actor;
mod leader;
mod metrics;
pub mod model;
pub mod records;
mod scorer;
mod usage;

use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use prometheus_client::registry::Registry;
use spotwright_control::risk::{FailureLog, Thresholds};
use spotwright_k8s::cache::Cache;
use spotwright_k8s::writer::Writer;
use spotwright_k8s::{Connection, StoredText};
use tokio::sync::watch;

use self::leader::Leader;
use self::metrics::Metrics;
use crate::prometheus::Prometheus;
use crate::state::SharedState;

/// Holds the actions in force.
const CONFIG_MAP: &str = "spotwright-risk";
/// After a round has found the cluster unread.
const RETRY: Duration = Duration::from_secs(5);

pub struct Config {
    /// Otherwise it only records and proposes.
    pub acts: bool,
    pub thresholds: Thresholds,
    pub interval: Duration,
    pub model: Option<PathBuf>,
    /// Which of the model's horizons to act on. `None` is the longest.
    pub horizon: Option<Duration>,
    /// The folder to keep records in.
    pub records: Option<PathBuf>,
    pub prometheus: Option<Prometheus>,
}

pub struct Agent {
    config: Config,
    cache: watch::Receiver<Cache>,
    failures: watch::Receiver<FailureLog>,
    writer: Writer,
    store: StoredText,
    state: SharedState,
    metrics: Metrics,
}

impl Agent {
    pub fn new(
        config: Config,
        connection: &Connection,
        state: SharedState,
        registry: &mut Registry,
    ) -> Self {
        let metrics = Metrics::register(registry);
        connection.informers.share_errors(metrics.errors.sink("watch"));
        Self {
            config,
            cache: connection.informers.cache(),
            failures: connection.informers.watch_failures(),
            writer: connection.writer(),
            store: connection.stored(CONFIG_MAP, "actions.json"),
            state,
            metrics,
        }
    }

    /// Runs until `shutdown`. No error or panic ends it.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let (mut shutdown, mut leads) = (pin!(shutdown), self.state.leader.subscribe());
        // It outlasts the Lease, so that a bad file cannot take the model in use away.
        let mut models = scorer::ModelFile::default();
        loop {
            tokio::select! {
                () = &mut shutdown => return,
                _ = leads.wait_for(|leads| *leads) => {}
            }
            let mut leader = Leader::new(&self, &mut models);
            let stopping = tokio::select! {
                () = &mut shutdown => true,
                _ = leads.wait_for(|leads| !leads) => false,
                () = self.keep_assessing(&mut leader) => false,
            };
            leader.end().await;
            if stopping {
                return;
            }
        }
    }

    async fn keep_assessing(&self, leader: &mut Leader<'_>) {
        let mut ticks = tokio::time::interval(self.config.interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if self.metrics.errors.survive("round", leader.round()).await == Some(None) {
                ticks.reset_after(self.config.interval.min(RETRY));
            }
        }
    }
}
