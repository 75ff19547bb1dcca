//! The risk agent. While its process leads, each round it assesses every pod, records what it saw,
//! advises the optimizer and placement, and proposes actions.

mod acting;
mod actions;
mod api;
mod ledger;
mod metrics;
pub mod model;
mod pods;
pub mod records;
mod scorer;
mod term;
#[cfg(test)]
mod tests;
mod usage;

use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use prometheus_client::registry::Registry;
use spotwright_control::risk::Thresholds;
use spotwright_k8s::{Connection, StoredText};

use self::api::Api;
use self::metrics::Metrics;
use self::pods::PodWatch;
use self::term::Term;
use crate::prometheus::Prometheus;
use crate::state::SharedState;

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
    api: Api,
    /// Where the actions in force are written down.
    store: StoredText,
    pods: PodWatch,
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
        let (api, metrics) = (Api(connection.writer()), Metrics::register(registry));
        let pods = PodWatch::subscribe(&connection.informers, &metrics.errors);
        Self {
            config,
            api,
            store: connection.stored(ledger::NAME, ledger::KEY),
            pods,
            state,
            metrics,
        }
    }

    /// Runs until `shutdown`. No error or panic ends it.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let (mut shutdown, mut leader) = (pin!(shutdown), self.state.leader.subscribe());
        // It outlasts a term, so that a bad file cannot take the model in use away.
        let mut models = scorer::ModelFile::default();
        loop {
            tokio::select! {
                () = &mut shutdown => return,
                _ = leader.wait_for(|leads| *leads) => {}
            }
            // The failures up to now were the last leader's to record.
            self.pods.look();
            let mut term = Term::new(&self, &mut models);
            let stopping = tokio::select! {
                () = &mut shutdown => true,
                _ = leader.wait_for(|leads| !leads) => false,
                () = self.keep_assessing(&mut term) => false,
            };
            term.end().await;
            if stopping {
                return;
            }
        }
    }

    async fn keep_assessing(&self, term: &mut Term<'_>) {
        let mut ticks = tokio::time::interval(self.config.interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if self.metrics.errors.survive("round", term.round()).await == Some(None) {
                ticks.reset_after(self.config.interval.min(RETRY));
            }
        }
    }
}
