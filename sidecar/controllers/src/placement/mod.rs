//! The scheduler extender and in-place resizing.
//!
//! Every replica feeds the cache's nodes and bound pods, and their use from Prometheus, into a `LoadTracker`.
//! The extender answers from that alone, so a call never waits on the network. Only the leader resizes.

mod extender;
mod metrics;
mod queries;
mod resizing;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use spotwright_control::Demand;
use spotwright_control::placement::LoadTracker;
use spotwright_core::cluster::{LivePod, Table};
use spotwright_k8s::Connection;
use spotwright_k8s::events::Notice;
use tokio::time::{MissedTickBehavior, sleep};

use self::metrics::Metrics;
use self::queries::Queries;
use self::resizing::Resizer;
use crate::prometheus::Prometheus;
use crate::state::SharedState;

/// A reading averages this many intervals: two minutes by default, which holds two scrapes.
const INTERVALS_PER_WINDOW: u32 = 4;
const RESTART_DELAY: Duration = Duration::from_secs(5);
/// A pass over 10,000 pods holds up the extender, so a stream of changes is taken in batches.
const SYNC_PAUSE: Duration = Duration::from_millis(50);
/// A mistake in a template is in every pod. The rest wait for later rounds.
const MOST_WARNINGS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Observe,
    Act,
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// `None` is off.
    pub placing: Option<Mode>,
    pub resizing: Option<Mode>,
    /// Between two readings of Prometheus.
    pub interval: Duration,
    /// The share of a node that counts as overloaded.
    pub overload: f64,
    pub slow_osd: Duration,
    /// How long use must stay low before a request shrinks.
    pub patience: Duration,
}

impl Settings {
    fn window(&self) -> Duration {
        self.interval.saturating_mul(INTERVALS_PER_WINDOW)
    }
}

/// The agent. Clones refer to the same state.
#[derive(Clone)]
pub struct Placement {
    settings: Settings,
    state: SharedState,
    connection: Connection,
    metrics: Metrics,
    tracker: Arc<Mutex<LoadTracker>>,
    started: Instant,
}

impl Placement {
    pub fn new(
        settings: Settings,
        connection: Connection,
        state: SharedState,
        registry: &mut Registry,
    ) -> Self {
        let tracker = Arc::new(Mutex::new(LoadTracker::new(settings.window())));
        let metrics = Metrics::register(registry);
        connection.informers.share_errors(metrics.errors.sink("watch"));
        Self { settings, state, connection, metrics, tracker, started: Instant::now() }
    }

    /// Never ends, not even after a panic.
    pub async fn run(self, prometheus: Prometheus) {
        let queries = Queries::new(prometheus, self.settings.window());
        loop {
            // Side by side, so that slow writes never leave the forecasts stale.
            let all = async {
                tokio::join!(self.follow_cache(), self.read_loads(&queries), self.lead(&queries))
            };
            self.metrics.errors.survive("panic", all).await;
            sleep(RESTART_DELAY).await;
        }
    }

    async fn follow_cache(&self) {
        let mut cache = self.connection.informers.cache();
        cache.mark_changed();
        while self.settings.placing.is_some() && cache.changed().await.is_ok() {
            let demand = self.demand();
            self.tracker.lock().sync(
                &cache.borrow_and_update().cluster,
                demand.as_deref(),
                self.now(),
            );
            sleep(SYNC_PAUSE).await;
        }
    }

    /// Each source stands alone: nodes are still forecast when pods' or Ceph's metrics fail.
    async fn read_loads(&self, queries: &Queries) {
        let (mut ticks, errors) =
            (tokio::time::interval(self.settings.interval), &self.metrics.errors);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while self.settings.placing.is_some() {
            if !self.tracker.lock().is_synced() {
                sleep(SYNC_PAUSE).await;
                continue;
            }
            ticks.tick().await;
            let (nodes, pods, osds) = tokio::join!(queries.nodes(), queries.pods(), queries.osds());
            let nodes = errors.ok("prometheus", nodes).unwrap_or_default();
            let pods = errors.ok("prometheus", pods).unwrap_or_default();
            let osds = errors.ok("prometheus", osds).unwrap_or_default();
            let (mut tracker, now) = (self.tracker.lock(), self.now());
            tracker.observe_pods(&pods, now);
            tracker.observe_osds(&osds, self.settings.slow_osd);
            let (measured, all) = tracker.observe_nodes(&nodes, now);
            self.metrics.covered(measured, all);
        }
    }

    async fn lead(&self, queries: &Queries) {
        let mut cache = self.connection.informers.cache();
        drop(cache.wait_for(|cache| cache.cluster.pods.listed).await);
        let (mut resizer, mut warned) = (Resizer::default(), HashSet::new());
        loop {
            if *self.state.leader.borrow() {
                let pods = cache.borrow().cluster.pods.clone();
                self.warn(&pods, &mut warned);
                resizer.round(self, &pods, queries).await;
            } else {
                resizer = Resizer::default();
            }
            sleep(self.settings.interval).await;
        }
    }

    /// Raises an Event for each bound pod with a mistaken annotation. `warned` has the UID and note of those raised before.
    fn warn(&self, pods: &Table<LivePod>, warned: &mut HashSet<(Arc<str>, String)>) {
        let mistaken = pods.iter().filter(|pod| !pod.options.placement_mistakes.is_empty());
        let (earlier, mut raised) = (std::mem::take(warned), 0);
        for pod in mistaken.filter(|pod| pod.node.is_some()) {
            let warning = (pod.uid.clone(), pod.options.placement_mistakes.join(". "));
            if !earlier.contains(&warning) {
                raised += 1;
                if raised > MOST_WARNINGS {
                    continue;
                }
                let notice = Notice::on_pod(pod, "InvalidAnnotation", &warning.1).warning();
                self.connection.events.publish(notice, self.metrics.errors.sink("events"));
            }
            warned.insert(warning);
        }
    }

    fn demand(&self) -> Option<Arc<Demand>> {
        self.state.demand.borrow().clone().filter(|demand| demand.is_fresh(chrono::Utc::now()))
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }
}
