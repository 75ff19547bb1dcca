//! Starts the controller's tasks, and stops them.

use std::sync::Arc;
use std::time::Duration;

use kube::Api;
use spotwright_k8s::Connection;
use spotwright_optimizer::{Market, Plan, Request};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::hold::Hold;
use super::reconcile::{self, Shared};
use super::report::{Metrics, Reporter};
use super::writes::Writes;
use crate::state::SharedState;
use crate::state::referee_rules::RulesSource;

/// How soon the shared state shows that the Lease has changed hands.
const LEADER_CHECK: Duration = Duration::from_millis(250);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// The process that the controller runs in.
pub trait Host: Send + Sync {
    /// The market of the cluster's region, once there is one.
    fn market(&self) -> Option<Arc<Market>>;

    /// Called with each plan for waiting pods.
    fn planned(&self, request: &Request, plan: &Plan);
}

/// One replica of the controller.
pub struct Controller {
    pub connection: Connection,
    /// The referee then stops every action for good, the agents' too.
    pub read_only: bool,
    pub guard_image: String,
}

impl Controller {
    /// Runs until `shutdown`, and runs the watches, those that agents have asked for by now included.
    ///
    /// No error ends it: as a sidecar, our exit would make Karpenter's pod unready.
    pub async fn run(
        self,
        host: Arc<dyn Host>,
        state: SharedState,
        metrics: Metrics,
        shutdown: CancellationToken,
    ) {
        let Connection { client, namespace, informers, events, election } = &self.connection;
        let config_maps = Api::namespaced(client.clone(), namespace);
        let mut rules = RulesSource::new(config_maps, state.referee.clone(), self.read_only);
        rules.refresh().await;
        let errors = &metrics.errors;
        let writes = || Writes {
            writer: self.connection.writer(),
            namespace: namespace.clone(),
            guard_image: self.guard_image.clone(),
        };
        let hold = Hold::default();
        let _holding = AbortOnDropHandle::new(tokio::spawn(hold.clone().run(
            informers.cache(),
            writes(),
            errors.clone(),
        )));
        let shared = Shared {
            hold,
            cache: informers.cache(),
            writes: writes(),
            store: self.connection.stored("spotwright-state", "history.json"),
            host,
            state: state.clone(),
        };
        let (mut reporter, runtime) =
            (Reporter::new(metrics.clone(), events.clone()), Handle::current());
        let rounds = tokio::task::spawn_blocking(move || {
            runtime.block_on(reconcile::run(&shared, &mut reporter, &shutdown))
        });

        let leadership = election.leadership();
        let leads = |leads: bool| {
            state.leader.send_if_modified(|known| std::mem::replace(known, leads) != leads);
            if !leads {
                state.view.send_if_modified(|view| view.take().is_some());
            }
        };
        let announcing = async {
            loop {
                leads(leadership.is_held());
                metrics.leader.set(leadership.is_held().into());
                sleep(LEADER_CHECK).await;
            }
        };
        tokio::select! {
            _ = rounds => {}
            () = election.run(|error| errors.add("lease", error)) => {}
            () = informers.run(client, errors.sink("watch")) => {}
            () = announcing => {}
            () = rules.follow() => {}
        }
        leads(false);
        if let Ok(Err(error)) = timeout(RELEASE_TIMEOUT, election.release()).await {
            errors.add("lease", format!("cannot give up the Lease: {error}"));
        }
    }
}
