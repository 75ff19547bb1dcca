//! The leader's loop. Each round takes a snapshot, and runs these steps on it:
//!
//! | Step | Decided in | Changes |
//! |---|---|---|
//! | learn | `learning` | the stored history |
//! | withdraw | `provisioning::withdrawal` | deletes stuck and duplicate claims |
//! | provision | `provisioning` | adds tolerations, creates claims |
//! | release | `provisioning::steering` | lifts our taints |
//! | anticipate | `anticipation` | creates and deletes claims |
//! | rebalance | `rebalancing` | creates and deletes claims |
//! | report | `report` | status, Events, metrics |
//!
//! A step that fails or panics is counted, and the others still run.

mod anticipate;
mod provision;
mod rebalance;
mod recall;
mod report;
mod tidy;
mod unseen;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use spotwright_control::nodes::advised_market::AdvisedMarket;
use spotwright_control::nodes::anticipation::Turns;
use spotwright_control::nodes::context::ReconcileContext;
use spotwright_control::nodes::learning::LifecycleObserver;
use spotwright_control::nodes::observe::{Demands, view};
use spotwright_control::nodes::provisioning::{Batch, LaunchRate, Nominations};
use spotwright_control::nodes::rebalancing::CandidateSearch;
use spotwright_control::nodes::resolved_policy;
use spotwright_control::nodes::resolved_policy::ResolvedPolicy;
use spotwright_core::cluster::StateNode;
use spotwright_core::time::since;
use spotwright_core::{Catalog, cluster};
use spotwright_k8s::StoredText;
use spotwright_k8s::cache::Cache;
use spotwright_optimizer::Market;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::recall::StoredHistory;
use self::unseen::Unseen;
use crate::nodes::Host;
use crate::nodes::report::{Metrics, Reporter};
use crate::nodes::writes::Writes;
use crate::state::SharedState;

/// The pause between rounds while pods are arriving.
const BUSY: Duration = Duration::from_millis(50);
/// The longest pause between rounds.
const QUIET: Duration = Duration::from_secs(1);
/// How long the first lists may take before the status says that they are missing.
const FIRST_LIST: Duration = Duration::from_secs(20);
/// After a watch fails, nothing is deleted until it has had this long to catch up.
const CATCH_UP: Duration = Duration::from_secs(10);

/// What a leader acts through.
pub(crate) struct Means {
    pub cache: watch::Receiver<Cache>,
    pub writes: Writes,
    pub store: StoredText,
    pub host: Arc<dyn Host>,
    pub state: SharedState,
}

/// One term of office. Whatever must outlive it is kept in the cluster.
struct Leader<'a> {
    means: &'a Means,
    reporter: &'a mut Reporter,
    unseen: Unseen,
    observer: LifecycleObserver,
    nominations: Nominations,
    batch: Batch,
    launch_rate: LaunchRate,
    turns: Turns,
    market: AdvisedMarket,
    /// By policy uid.
    searches: HashMap<String, CandidateSearch>,
    /// A claim that the last list showed and the watch had not, and when.
    missed: Option<(String, Instant)>,
    began: Instant,
    viewed: Option<Instant>,
    demands: Demands,
}

/// What the steps of one round share.
struct Round<'a> {
    context: ReconcileContext<'a>,
    fleet: Vec<StateNode>,
    resolved_policies: Vec<ResolvedPolicy>,
    /// What the snapshot was made from.
    watched: &'a Cache,
}

/// Solves run on the calling thread, so it must be one that may block.
pub(crate) async fn run(means: &Means, reporter: &mut Reporter, shutdown: &CancellationToken) {
    let (leadership, metrics) = (&means.writes.0.leadership, reporter.metrics.clone());
    while !shutdown.is_cancelled() {
        if !leadership.is_held() {
            metrics.clear_gauges();
            sleep(BUSY).await;
            continue;
        }
        let term = leadership.term();
        tracing::info!("leading");
        let (mut leader, mut recall) = (Leader::new(means, reporter), StoredHistory::default());
        let (mut last, mut alarms) = (None::<Instant>, 0);
        // A lapse with no other leader in between, as when the API server restarts, costs no memory.
        while leadership.term() == term && !shutdown.is_cancelled() {
            let before = std::mem::replace(&mut alarms, means.cache.borrow().alarms);
            let urgent = before != alarms || leader.batch.opened().is_some();
            if !leadership.is_held() {
                metrics.clear_gauges();
            } else if urgent || last.is_none_or(|at| at.elapsed() >= QUIET) {
                last = Some(Instant::now());
                metrics.errors.survive("round", leader.round(&mut recall)).await;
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
    fn new(means: &'a Means, reporter: &'a mut Reporter) -> Self {
        Self {
            means,
            reporter,
            unseen: Unseen::default(),
            observer: LifecycleObserver::default(),
            nominations: Nominations::default(),
            batch: Batch::default(),
            launch_rate: LaunchRate::default(),
            turns: Turns::default(),
            market: AdvisedMarket::default(),
            searches: HashMap::new(),
            missed: None,
            began: Instant::now(),
            viewed: None,
            demands: Demands::default(),
        }
    }

    async fn round(&mut self, recall: &mut StoredHistory) {
        let (means, metrics) = (self.means, self.reporter.metrics.clone());
        guarded("learn", &metrics, recall.load(&means.store)).await;
        let (watched, now) = (means.cache.borrow().clone(), Utc::now());
        let (cache, policies) = (watched.snapshot(), watched.policies());
        let published: Arc<Market> = means.host.market().unwrap_or_default();
        let market = self.market.get(&published, &means.state.pool_risks.borrow());
        let catalog = Catalog::new(&market);

        let unseen = self.unseen.remaining(&cache, &mut self.observer, now);
        let mut fleet = cluster::assemble(&cache, &unseen, &catalog);
        let whole = cache.unread.is_empty();
        let mut events = Vec::new();
        if whole {
            events = self.observer.look(&fleet, &cache, &policies, &mut recall.history, now);
        }
        let pending = self.nominations.fill(&cache, &mut fleet, now);
        self.batch.note(&pending, now);
        self.launch_rate.note(&fleet, now);

        let history = recall.history.clone();
        let paused = means.state.referee.rules().paused;
        let context = ReconcileContext {
            cluster: &cache,
            policies: &policies,
            catalog: &catalog,
            history: &history,
            timer,
            now,
        };
        let (resolved_policies, unable) = resolved_policy::assess(&context, paused.as_deref());
        let round = Round { context, fleet, resolved_policies, watched: &watched };
        events.into_iter().for_each(|event| self.reporter.observed(&round.context, event));

        if whole {
            let deleted = self.unseen.deletions();
            let current = watched.watch_failed.is_none_or(|at| since(at, now) >= CATCH_UP);
            if current {
                guarded("withdraw", &metrics, self.withdraw(&round, &pending, &mut recall.history))
                    .await;
            }
            // A deletion has put the snapshot out of date.
            if deleted == self.unseen.deletions() {
                guarded("provision", &metrics, self.provision(&round, pending)).await;
            }
            guarded("release", &metrics, self.release(&round)).await;
            if current {
                guarded("anticipate", &metrics, self.anticipate(&round)).await;
                guarded("rebalance", &metrics, self.rebalance(&round)).await;
            }
        }
        let settled = whole || self.began.elapsed() >= FIRST_LIST;
        if settled && self.viewed.is_none_or(|at| at.elapsed() >= QUIET) {
            self.viewed = Some(Instant::now());
            if whole {
                let context =
                    ReconcileContext { catalog: &Catalog::new(&published), ..round.context };
                let view =
                    view(&context, &round.fleet, &round.resolved_policies, &mut self.demands);
                means.state.view.send_replace(Some(Arc::new(view)));
            }
            guarded("report", &metrics, self.report(&round, &unable)).await;
            if means.writes.0.leadership.is_held() {
                guarded("learn", &metrics, recall.save(&means.store)).await;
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
