//! What the parts of `serve` share: the gRPC service, the live market and the controller.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use spotwright_controllers::scaling::Directory;
use spotwright_controllers::state::SharedState;
use spotwright_market::live::RecentPlans;
use spotwright_optimizer::Market;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Markets by region.
pub type Markets = BTreeMap<String, Arc<Market>>;

/// Handles to the state of one `serve`. Clones refer to the same state.
#[derive(Clone, Default)]
pub struct Shared {
    /// The current markets. Readers clone the `Arc` and a refresh swaps it, so neither waits.
    pub markets: watch::Sender<Arc<Markets>>,
    /// `--market`.
    pub market_file: Option<PathBuf>,
    /// `--region`, in the order given. The first is the default region.
    pub regions: Vec<String>,
    /// The pools that recent plans used.
    pub recent_pools: RecentPlans,
    /// What the controller and the agents post.
    pub state: SharedState,
    /// With `--scaling`, the PredictiveScalers, for KEDA.
    pub scalers: Arc<OnceLock<Directory>>,
    /// Cancelled when the process is asked to stop.
    pub shutdown: CancellationToken,
    /// Background tasks, which get a grace period to end after `shutdown`.
    pub tasks: TaskTracker,
}

impl Shared {
    /// Spawns a task that is dropped at shutdown.
    pub(crate) fn spawn_until_shutdown(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.shutdown.clone().run_until_cancelled_owned(task));
    }
}
