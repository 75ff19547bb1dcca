//! Starts the controller's tasks, and stops them.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use kube::{Api, Client};
use spotwright_board::Board;
use spotwright_optimizer::{Market, Plan, Request};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::StoredText;
use crate::lease::Election;
use crate::reconcile::{self, Means};
use crate::referee_rules::RulesSource;
use crate::report::{Metrics, Reporter, publish};
use crate::watches::Watches;
use crate::writes::Writes;

/// Events that may wait to be sent.
const EVENT_BACKLOG: usize = 1024;
/// How soon the board shows that the Lease has changed hands.
const LEADER_CHECK: Duration = Duration::from_millis(250);
const RESIGNATION_TIMEOUT: Duration = Duration::from_secs(2);

/// The process that the controller runs in.
pub trait Host: Send + Sync {
    /// The market of the cluster's region, once there is one.
    fn market(&self) -> Option<Arc<Market>>;

    /// Called with each plan for waiting pods.
    fn planned(&self, request: &Request, plan: &Plan);
}

/// One replica of the controller.
pub struct Controller {
    client: Client,
    namespace: String,
    identity: String,
    election: Election,
    read_only: bool,
}

impl Controller {
    /// Reads the kubeconfig or the pod's credentials, and makes no request yet.
    ///
    /// The Lease and the ConfigMaps are in `namespace`, or else the context's. No two running replicas may
    /// share an `identity`; one that restarts under the same takes its Lease back at once.
    pub async fn connect(
        namespace: Option<String>,
        identity: Option<String>,
    ) -> kube::Result<Self> {
        let client = Client::try_default().await?;
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().into());
        let identity =
            identity.unwrap_or_else(|| format!("{:016x}", RandomState::new().hash_one(())));
        let election = Election::new(Api::namespaced(client.clone(), &namespace), identity.clone());
        Ok(Self { client, namespace, identity, election, read_only: false })
    }

    /// If `read_only`, the referee stops every action for good, the agents' too.
    #[must_use]
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// For the agents, which share the connection.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Where the Lease and the ConfigMaps are.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Where the replicas keep their ledger of placement score requests.
    pub fn score_ledger(&self) -> StoredText {
        self.stored("spotwright-score-ledger", "ledger.json")
    }

    fn stored(&self, name: &'static str, key: &'static str) -> StoredText {
        StoredText::new(Api::namespaced(self.client.clone(), &self.namespace), name, key)
    }

    /// Runs until `shutdown`. No error ends it: as a sidecar, our exit would make Karpenter's pod unready.
    pub async fn run(
        self,
        host: Arc<dyn Host>,
        board: Board,
        metrics: Metrics,
        shutdown: CancellationToken,
    ) {
        let config_maps = Api::namespaced(self.client.clone(), &self.namespace);
        let mut rules = RulesSource::new(config_maps, board.referee.clone(), self.read_only);
        rules.refresh().await;
        let (cache, errors) = (watch::Sender::default(), &metrics.errors);
        let means = Means {
            cache: cache.subscribe(),
            writes: Writes { client: self.client.clone(), leadership: self.election.leadership() },
            store: self.stored("spotwright-state", "history.json"),
            host,
            board: board.clone(),
        };
        let (notices, backlog) = mpsc::channel(EVENT_BACKLOG);
        tokio::spawn(publish(self.client.clone(), self.identity.clone(), backlog, errors.clone()));
        let (mut reporter, runtime, stop) =
            (Reporter::new(metrics.clone(), notices), Handle::current(), shutdown);
        let rounds = tokio::task::spawn_blocking(move || {
            runtime.block_on(reconcile::run(&means, &mut reporter, &stop))
        });

        let watches = Watches { client: self.client.clone(), cache, errors: errors.clone() };
        let watching = async {
            loop {
                let mut tasks: JoinSet<()> = watches.all().into_iter().collect();
                tasks.join_next().await;
                errors.add("watch", "a watch has ended, so all start again");
                tasks.shutdown().await;
                sleep(Duration::from_secs(1)).await;
            }
        };
        let leadership = self.election.leadership();
        let leads = |leads: bool| {
            board.leader.send_if_modified(|known| std::mem::replace(known, leads) != leads);
            if !leads {
                board.survey.send_if_modified(|survey| survey.take().is_some());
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
            () = self.election.run(|error| errors.add("lease", error)) => {}
            () = watching => {}
            () = announcing => {}
            () = rules.follow() => {}
        }
        leads(false);
        if let Ok(Err(error)) = timeout(RESIGNATION_TIMEOUT, self.election.resign()).await {
            errors.add("lease", format!("cannot give up the Lease: {error}"));
        }
    }
}
