//! Keeps one task running for each PredictiveScaler, while this replica leads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use spotwright_control::scaling::FleetStats;
use spotwright_core::Market;
use spotwright_k8s::Connection;
use spotwright_k8s::cache::Cache;
use spotwright_k8s::events::Events;
use spotwright_k8s::writer::Writer;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::ca_bundle;
use super::metrics::Metrics;
use super::runner::Runner;
use crate::prometheus::Prometheus;
use crate::state::SharedState;

/// How soon a new, edited or deleted scaler is noticed.
const POLL: Duration = Duration::from_millis(250);
/// Tasks start this far apart, which spreads a thousand evenly over their minute.
const STAGGER: Duration = Duration::from_millis(60);
/// More than a thousand start closer together, so that all have started by then.
const ALL_STARTED: Duration = Duration::from_mins(1);
/// How long a new leader waits for the controller's fleet view, which has the nodes' speeds.
const VIEW_WAIT: Duration = Duration::from_secs(5);
/// The fleet view is gone through this often at most, however many scalers ask.
const STATS_AGE: Duration = Duration::from_secs(2);

/// Gives the market of the cluster's region, once there is one.
type MarketSource = Box<dyn Fn() -> Option<Arc<Market>> + Send + Sync>;

/// The PredictiveScalers of a cluster, and what all their tasks share.
pub struct Scalers {
    pub(super) cache: watch::Receiver<Cache>,
    pub(super) prometheus: Prometheus,
    pub(super) writer: Writer,
    pub(super) events: Events,
    pub(super) state: SharedState,
    pub(super) metrics: Metrics,
    /// That of this replica's [webhook](super::webhook), in PEM, if it serves one.
    pub(super) certificate: Option<String>,
    market: MarketSource,
    stats: Mutex<Option<(Instant, Arc<FleetStats>)>>,
}

struct Running {
    uid: String,
    generation: Option<i64>,
    edited: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Scalers {
    /// Makes no request yet.
    pub fn new(
        connection: &Connection,
        prometheus: Prometheus,
        state: SharedState,
        market: MarketSource,
        certificate: Option<String>,
        registry: &mut Registry,
    ) -> Self {
        let Connection { informers, events, .. } = connection;
        let (metrics, stats) = (Metrics::register(registry), Mutex::default());
        informers.share_errors(metrics.errors.sink("watch"));
        informers.watch_scalers(metrics.errors.sink("watch"));
        let (cache, writer, events) = (informers.cache(), connection.writer(), events.clone());
        Self { cache, prometheus, writer, events, state, metrics, certificate, market, stats }
    }

    /// Empty in a cluster that the node controller cannot read, such as one without Karpenter.
    pub(super) fn fleet_stats(&self) -> Arc<FleetStats> {
        let mut known = self.stats.lock();
        if known.as_ref().is_none_or(|(at, _)| at.elapsed() >= STATS_AGE) {
            let (view, plan) = (self.state.view.borrow().clone(), self.state.plan.borrow().clone());
            let market = (self.market)();
            let stats = view.map(|view| FleetStats::new(&view, plan.as_deref(), market.as_deref()));
            *known = stats.map(|stats| (Instant::now(), stats.into()));
        }
        known.as_ref().map(|(_, stats)| stats.clone()).unwrap_or_default()
    }

    /// No error ends it, not even a missing CRD.
    pub async fn run(self: Arc<Self>) {
        let _trusted = self.certificate.clone().map(|certificate| {
            let (client, errors) = (self.writer.client.clone(), self.metrics.errors.clone());
            AbortOnDropHandle::new(tokio::spawn(ca_bundle::keep_trusted(
                client,
                certificate,
                errors,
            )))
        });
        let state = &self.state;
        let (mut running, mut followed) = (HashMap::new(), Instant::now());
        loop {
            let has_view = state.view.borrow().is_some() || followed.elapsed() >= VIEW_WAIT;
            let mut pause = POLL;
            if !*state.leader.borrow() {
                running.clear();
                followed = Instant::now();
            } else if has_view {
                pause = self.supervise(&mut running);
            }
            sleep(pause).await;
        }
    }

    /// Stops, wakes and starts tasks, and returns the time until it should be called again.
    fn supervise(self: &Arc<Self>, running: &mut HashMap<Arc<str>, Running>) -> Duration {
        let Cache { scalers, deployments, stateful_sets, hpas, .. } = self.cache.borrow().clone();
        running.retain(|key, task| {
            let Some(scaler) = scalers.get(key).filter(|scaler| scaler.uid == task.uid) else {
                return false;
            };
            if std::mem::replace(&mut task.generation, scaler.generation) != scaler.generation {
                task.edited.notify_one();
            }
            true
        });
        let have_answered =
            deployments.has_answered() && stateful_sets.has_answered() && hpas.has_answered();
        let next = scalers.rows.iter().find(|(key, _)| !running.contains_key(*key));
        let Some((key, scaler)) = next.filter(|_| have_answered) else { return POLL };
        let (uid, generation, edited) =
            (scaler.uid.clone(), scaler.generation, Arc::<Notify>::default());
        let runner =
            Runner::run(self.clone(), key.to_string(), scaler.status.clone(), edited.clone());
        let _task = AbortOnDropHandle::new(tokio::spawn(runner));
        running.insert(key.clone(), Running { uid, generation, edited, _task });
        STAGGER.min(ALL_STARTED.div_f64(scalers.rows.len() as f64))
    }
}
