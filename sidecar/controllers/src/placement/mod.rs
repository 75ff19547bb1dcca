//! The scheduler extender and in-place resizing.
//!
//! Every replica watches nodes and bound pods, and reads their use from Prometheus, into a `Cluster`.
//! The extender answers from that alone, so a call never waits on the network. Only the leader resizes.

mod annotations;
mod extender;
mod metrics;
mod node;
mod pod;
mod queries;
mod resizing;
#[cfg(test)]
mod tests;
mod warnings;
mod watches;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::registry::Registry;
use spotwright_control::Demand;
use spotwright_control::placement::Cluster;
use spotwright_k8s::Connection;
use tokio::time::{MissedTickBehavior, sleep};

use self::metrics::Metrics;
use self::queries::Queries;
use self::resizing::Resizer;
use self::warnings::Warnings;
use crate::prometheus::Prometheus;
use crate::state::SharedState;

/// A reading averages this many intervals: two minutes by default, which holds two scrapes.
const INTERVALS_PER_WINDOW: u32 = 4;
const RESTART_DELAY: Duration = Duration::from_secs(5);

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
    metrics: Metrics,
    cluster: Arc<Mutex<Cluster>>,
    started: Instant,
}

impl Placement {
    pub fn new(
        settings: Settings,
        connection: &Connection,
        state: SharedState,
        registry: &mut Registry,
    ) -> Self {
        let cluster = Arc::new(Mutex::new(Cluster::new(settings.window())));
        let metrics = Metrics::register(registry);
        let agent = Self { settings, state, metrics, cluster, started: Instant::now() };
        watches::subscribe(&agent, &connection.informers);
        agent
    }

    /// Never ends, not even after a panic.
    pub async fn run(self, connection: Connection, prometheus: Prometheus) {
        loop {
            self.metrics.errors.survive("panic", self.rounds(&connection, &prometheus)).await;
            sleep(RESTART_DELAY).await;
        }
    }

    async fn rounds(&self, connection: &Connection, prometheus: &Prometheus) {
        let queries = Queries::new(prometheus.clone(), self.settings.window());
        let (mut resizer, mut warnings) = (Resizer::default(), Warnings::default());
        let mut ticks = tokio::time::interval(self.settings.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.cluster().is_listed() {
            sleep(Duration::from_millis(100)).await;
        }
        let reading = async {
            while self.settings.placing.is_some() {
                ticks.tick().await;
                self.read_loads(&queries).await;
            }
        };
        // Apart, so that slow writes never leave the forecasts stale.
        let writing = async {
            loop {
                if *self.state.leader.borrow() {
                    warnings.publish(self, &connection.events);
                    resizer.round(self, &connection.client, &queries).await;
                } else {
                    resizer = Resizer::default();
                }
                sleep(self.settings.interval).await;
            }
        };
        tokio::join!(reading, writing);
    }

    /// Each source stands alone: nodes are still forecast when pods' or Ceph's metrics fail.
    async fn read_loads(&self, queries: &Queries) {
        let (nodes, pods, osds) = tokio::join!(queries.nodes(), queries.pods(), queries.osds());
        let failed = |error| self.metrics.errors.add("prometheus", error);
        let nodes = nodes.map_err(failed).unwrap_or_default();
        let pods = pods.map_err(failed).unwrap_or_default();
        let osds = osds.map_err(failed).unwrap_or_default();
        let (mut cluster, now) = (self.cluster(), self.now());
        cluster.observe_pods(&pods, now);
        cluster.observe_osds(&osds, self.settings.slow_osd);
        let (measured, all) = cluster.observe_nodes(&nodes, now);
        self.metrics.covered(measured, all);
    }

    fn demand(&self) -> Option<Arc<Demand>> {
        self.state.demand.borrow().clone().filter(|demand| demand.is_fresh(chrono::Utc::now()))
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.cluster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
