//! The leader's loop. Each round takes a snapshot, and runs these steps on it:
//!
//! | Step | Decided in | Changes |
//! |---|---|---|
//! | learn | `learning` | the stored history |
//! | withdraw | `provisioning::withdrawal` | deletes stuck and duplicate claims |
//! | provision | `provisioning` | creates claims |
//! | hold | `provisioning::hold` | what the hold's own task writes |
//! | steer | `provisioning::steering` | lifts our taints, and admits pods through gates |
//! | anticipate | `anticipation` | creates and deletes claims |
//! | guard | `guard` | creates and deletes pause pods |
//! | rebalance | `rebalancing` | begins a look on a thread of its own, and each wave's next step |
//! | report | `report` | status, Events, metrics |
//!
//! A step that fails or panics is counted, and the others still run.

mod anticipate;
mod clean_up;
mod guard;
mod history;
mod look;
mod provision;
mod rebalance;
mod report;
mod steer;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use spotwright_control::nodes::anticipation::{ForecastPods, ShortfallQueue};
use spotwright_control::nodes::learning::LifecycleObserver;
use spotwright_control::nodes::observe::{PolicyPodsCache, view};
use spotwright_control::nodes::provisioning::hold::Turns;
use spotwright_control::nodes::provisioning::{Batch, LaunchRate, Nominations};
use spotwright_control::nodes::{
    AdvisedMarket, PendingWrites, ReconcileContext, ResolvedPolicy, resolve_policies,
};
use spotwright_core::cluster::{CATCH_UP, StateNode, assemble};
use spotwright_core::time::{Time, since};
use spotwright_core::{Catalog, Market};
use spotwright_k8s::StoredText;
use spotwright_k8s::cache::Cache;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::history::StoredHistory;
use self::look::Looks;
use crate::nodes::Host;
use crate::nodes::hold::Hold;
use crate::nodes::report::{Metrics, Reporter};
use crate::nodes::writes::Writes;
use crate::state::SharedState;

/// The pause between rounds while pods are arriving.
const BUSY: Duration = Duration::from_millis(50);
/// The longest pause between rounds.
const QUIET: Duration = Duration::from_secs(1);
/// How long the first lists may take before the status says that they are missing.
const FIRST_LIST: Duration = Duration::from_secs(20);

/// What the loop shares with the rest of the process.
pub(crate) struct Shared {
    pub cache: watch::Receiver<Cache>,
    pub writes: Writes,
    pub hold: Hold,
    pub store: StoredText,
    pub host: Arc<dyn Host>,
    pub state: SharedState,
}

/// What a replica remembers while it holds the Lease. Whatever must outlive that is kept in the cluster.
struct Leader<'a> {
    shared: &'a Shared,
    reporter: &'a mut Reporter,
    pending_writes: PendingWrites,
    observer: LifecycleObserver,
    nominations: Nominations,
    batch: Batch,
    launch_rate: LaunchRate,
    queue: ShortfallQueue,
    forecast_pods: Arc<ForecastPods>,
    market: AdvisedMarket,
    /// By policy uid.
    looks: HashMap<String, Looks>,
    turns: Turns,
    /// The admissions that were made and that the watch has yet to show, by pod uid.
    admitted: HashMap<Arc<str>, String>,
    /// When a gate or an admission was last refused.
    gate_refused: Option<Instant>,
    /// When each node last got a gate (true), or another guard.
    guarded: HashMap<(String, bool), Instant>,
    /// When failed guards were last deleted.
    swept: Instant,
    /// When the waves were last checked.
    stepped: Option<Instant>,
    /// A claim that the last list showed and the watch had not, and when.
    missed: Option<(String, Instant)>,
    began: Instant,
    /// When the API server last failed to answer in time.
    stalled: Time,
    viewed: Option<Instant>,
    demands: PolicyPodsCache,
}

/// What the steps of one round share.
struct Round<'a> {
    context: ReconcileContext<'a>,
    fleet: Vec<StateNode>,
    policies: Vec<ResolvedPolicy>,
    forecast_pods: Arc<ForecastPods>,
    /// What the snapshot was made from.
    watched: &'a Cache,
    /// What the catalog was made from.
    market: &'a Arc<Market>,
}

/// Solves run on the calling thread, so it must be one that may block.
pub(crate) async fn run(shared: &Shared, reporter: &mut Reporter, shutdown: &CancellationToken) {
    let (leadership, metrics) = (shared.writes.leadership(), reporter.metrics.clone());
    while !shutdown.is_cancelled() {
        if !leadership.is_held() {
            metrics.clear_gauges();
            sleep(BUSY).await;
            continue;
        }
        let transitions = leadership.transitions();
        tracing::info!("leading");
        let (mut leader, mut stored) = (Leader::new(shared, reporter), StoredHistory::default());
        let (mut last, mut urgent_changes) = (None::<Instant>, 0);
        // A lapse with no other leader in between, as when the API server restarts, loses nothing that the leader remembers.
        while leadership.transitions() == transitions && !shutdown.is_cancelled() {
            let before =
                std::mem::replace(&mut urgent_changes, shared.cache.borrow().urgent_changes);
            let urgent = before != urgent_changes || leader.batch.opened().is_some();
            if !leadership.is_held() {
                metrics.clear_gauges();
                leader.stalled = Utc::now();
            } else if urgent || last.is_none_or(|at| at.elapsed() >= QUIET) {
                last = Some(Instant::now());
                metrics.errors.survive("round", leader.round(&mut stored)).await;
            }
            sleep(BUSY).await;
        }
        if shutdown.is_cancelled() {
            guarded("release", &metrics, leader.release_all()).await;
        }
    }
}

pub(super) fn timer(timeout: Duration) -> Box<dyn Fn() -> bool> {
    let began = Instant::now();
    Box::new(move || began.elapsed() >= timeout)
}

async fn guarded<E: Display>(
    step: &'static str,
    metrics: &Metrics,
    work: impl Future<Output = Result<(), E>>,
) {
    if let Some(Err(error)) = metrics.errors.survive(step, work).await {
        metrics.errors.add(step, error);
    }
}

impl<'a> Leader<'a> {
    fn new(shared: &'a Shared, reporter: &'a mut Reporter) -> Self {
        Self {
            shared,
            reporter,
            pending_writes: PendingWrites::default(),
            observer: LifecycleObserver::default(),
            nominations: Nominations::default(),
            batch: Batch::default(),
            launch_rate: LaunchRate::default(),
            queue: ShortfallQueue::default(),
            forecast_pods: Arc::default(),
            market: AdvisedMarket::default(),
            looks: HashMap::new(),
            turns: Turns::default(),
            admitted: HashMap::new(),
            gate_refused: None,
            guarded: HashMap::new(),
            swept: Instant::now(),
            stepped: None,
            missed: None,
            began: Instant::now(),
            stalled: Time::default(),
            viewed: None,
            demands: PolicyPodsCache::default(),
        }
    }

    async fn round(&mut self, stored: &mut StoredHistory) {
        let (shared, metrics) = (self.shared, self.reporter.metrics.clone());
        guarded("learn", &metrics, stored.load(&shared.store)).await;
        let (watched, now) = (shared.cache.borrow().clone(), Utc::now());
        self.stalled = watched.watch_failed.map_or(self.stalled, |at| at.max(self.stalled));
        let (cluster, live_policies) = (watched.snapshot(), watched.policies());
        let published: Arc<Market> = shared.host.market().unwrap_or_default();
        let market = self.market.get(&published, &shared.state.pool_risks.borrow());
        let catalog = Catalog::new(&market);

        let written = self.pending_writes.remaining(&cluster, &mut self.observer, now);
        let mut fleet = assemble(&cluster, &written, &catalog);
        let is_synced = cluster.unread.is_empty();
        let mut events = Vec::new();
        if is_synced {
            events =
                self.observer.observe(&fleet, &cluster, &live_policies, &mut stored.history, now);
        }
        let pending = self.nominations.fill(&cluster, &mut fleet, &stored.history, now);
        self.launch_rate.note(&fleet, now);

        let history = stored.history.clone();
        let paused = shared.state.referee.rules().paused;
        let context = ReconcileContext {
            cluster: &cluster,
            policies: &live_policies,
            catalog: &catalog,
            history: &history,
            timer,
            now,
        };
        let (policies, unable) = resolve_policies(&context, paused.as_deref());
        self.batch.note(&pending, &policies, now);
        // Real pods come first, and what is free is not known until they have their nodes.
        if self.batch.opened().is_none() {
            let expected = shared.state.expected.borrow().clone();
            self.forecast_pods = ForecastPods::nominate(&context, &fleet, &expected).into();
        }
        let forecast_pods = self.forecast_pods.clone();
        let round =
            Round { context, fleet, policies, forecast_pods, watched: &watched, market: &market };
        events.into_iter().for_each(|event| self.reporter.observed(&round.context, event));

        if is_synced {
            let deleted = self.pending_writes.deletions();
            let current = watched.watch_failed.is_none_or(|at| since(at, now) >= CATCH_UP);
            if current {
                guarded("withdraw", &metrics, self.withdraw(&round, &pending, &mut stored.history))
                    .await;
            }
            // A deletion has put the snapshot out of date.
            if deleted == self.pending_writes.deletions() {
                guarded("provision", &metrics, self.provision(&round, pending)).await;
            }
            let intent =
                self.turns.intent(&round.context, &round.policies, &round.fleet, &self.batch);
            shared.hold.intent.send_replace(Arc::new(intent));
            guarded("release", &metrics, self.release(&round)).await;
            guarded("steer", &metrics, self.admit(&round)).await;
            if current {
                guarded("anticipate", &metrics, self.anticipate(&round)).await;
                guarded("guard", &metrics, self.guard(&round)).await;
                shared.state.referee.share_disruptions(&mut stored.history.disruptions);
                guarded("rebalance", &metrics, self.rebalance(&round, stored)).await;
            }
        }
        let settled = is_synced || self.began.elapsed() >= FIRST_LIST;
        if settled && self.viewed.is_none_or(|at| at.elapsed() >= QUIET) {
            self.viewed = Some(Instant::now());
            if is_synced {
                let context =
                    ReconcileContext { catalog: &Catalog::new(&published), ..round.context };
                let view = view(&context, &round.fleet, &round.policies, &mut self.demands);
                shared.state.view.send_replace(Some(Arc::new(view)));
            }
            let rebalancing = self.rebalancing_view(&round, &stored.history);
            shared.state.rebalancing.send_replace(Arc::new(rebalancing));
            guarded("report", &metrics, self.report(&round, &unable)).await;
            if shared.writes.leadership().is_held() {
                guarded("learn", &metrics, stored.save(&shared.store)).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::encoding::text::encode;
    use prometheus_client::registry::Registry;

    use super::{Metrics, guarded};

    #[tokio::test]
    async fn a_step_that_panics_is_counted_like_one_that_fails() {
        let mut registry = Registry::default();
        let metrics = Metrics::register(&mut registry);
        guarded::<&str>("provision", &metrics, async { panic!("a fault") }).await;
        guarded("provision", &metrics, async { Err("an error") }).await;

        let mut text = String::new();
        encode(&mut text, &registry).unwrap();
        assert!(text.contains("controller_errors_total{step=\"provision\"} 2"), "{text}");
    }
}
