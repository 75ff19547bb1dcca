//! Keeps one task running for each PredictiveScaler, while this replica leads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::registry::Registry;
use spotwright_k8s::Connection;
use spotwright_k8s::events::Events;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::prometheus::Prometheus;
use crate::scaling::directory::Directory;
use crate::scaling::metrics::Metrics;
use crate::scaling::nodes::NodesCache;
use crate::scaling::runner::Runner;
use crate::scaling::watches::Watches;
use crate::scaling::writes::Writes;
use crate::state::SharedState;

/// How soon a new, edited or deleted scaler is noticed.
const LOOK: Duration = Duration::from_millis(250);
/// Tasks start this far apart, which spreads a thousand evenly over their minute.
const STAGGER: Duration = Duration::from_millis(60);
/// More than a thousand start closer together, so that all have started by then.
const ALL_STARTED: Duration = Duration::from_mins(1);
/// How long a new leader waits for the controller's fleet view, which has the nodes' speeds.
const VIEW_WAIT: Duration = Duration::from_secs(5);

/// What every scaler's task acts through.
pub(crate) struct Means {
    pub directory: Directory,
    pub prometheus: Prometheus,
    pub writes: Writes,
    pub events: Events,
    pub state: SharedState,
    pub nodes: NodesCache,
    pub metrics: Metrics,
}

/// The PredictiveScalers of a cluster.
pub struct Scalers(Arc<Means>);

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
        registry: &mut Registry,
    ) -> Self {
        let (directory, metrics) = (Directory::default(), Metrics::register(registry));
        Watches {
            informers: &connection.informers,
            directory: &directory,
            errors: &metrics.errors,
        }
        .subscribe();
        let (writes, events) = (Writes(connection.writer()), connection.events.clone());
        Self(Arc::new(Means {
            directory,
            prometheus,
            writes,
            events,
            state,
            nodes: NodesCache::default(),
            metrics,
        }))
    }

    /// It is current on every replica.
    pub fn directory(&self) -> Directory {
        self.0.directory.clone()
    }

    /// Runs until `shutdown`. No error ends it, not even a missing CRD.
    pub async fn run(self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(self.supervise()).await;
    }

    async fn supervise(&self) {
        let state = &self.0.state;
        let (mut running, mut followed) = (HashMap::new(), Instant::now());
        loop {
            let has_view = state.view.borrow().is_some() || followed.elapsed() >= VIEW_WAIT;
            let mut pause = LOOK;
            if !*state.leader.borrow() {
                running.clear();
                followed = Instant::now();
            } else if has_view {
                pause = self.look(&mut running);
            }
            sleep(pause).await;
        }
    }

    /// Stops, wakes and starts tasks, and returns the time until the next look.
    fn look(&self, running: &mut HashMap<String, Running>) -> Duration {
        let tables = self.0.directory.lock();
        let scalers = &tables.scalers.rows;
        running.retain(|key, task| {
            let Some(scaler) = scalers.get(key).filter(|scaler| scaler.uid == task.uid) else {
                return false;
            };
            if std::mem::replace(&mut task.generation, scaler.generation) != scaler.generation {
                task.edited.notify_one();
            }
            true
        });
        if running.len() == scalers.len() || !tables.have_answered() {
            return LOOK;
        }
        let pause = STAGGER.min(ALL_STARTED.div_f64(scalers.len().max(1) as f64));
        if let Some((key, scaler)) = scalers.iter().find(|(key, _)| !running.contains_key(*key)) {
            let (uid, generation, edited) =
                (scaler.uid.clone(), scaler.generation, Arc::<Notify>::default());
            let start = (self.0.clone(), key.clone(), scaler.clone(), edited.clone());
            let task = tokio::spawn(async move {
                let (means, key, scaler, edited) = start;
                let runner = Runner::new(means, key, &scaler);
                drop(scaler);
                runner.run(edited).await;
            });
            running.insert(
                key.clone(),
                Running { uid, generation, edited, _task: AbortOnDropHandle::new(task) },
            );
        }
        pause
    }
}
