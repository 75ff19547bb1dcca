//! Fetches each source when it is due, and records the result in its region.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::future::{join, join_all};
use parking_lot::{Mutex, MutexGuard};
use spotwright_optimizer::Market;
use tokio::sync::Notify;

use crate::live::scores::ledger::{CHARGED_FOR, Ledger};
use crate::live::scores::round::Round;
use crate::live::{Failure, LedgerStore, Pace, RecentPlans, Region, Source, Upstream};

/// How the daily quota of placement score requests is spent.
pub struct Scoring {
    /// New configurations in a rolling day, for all regions together.
    pub budget: u32,
    /// How fast they are spent.
    pub pace: Pace,
    pub store: Arc<dyn LedgerStore>,
    /// The plans whose pools are worth scoring.
    pub plans: RecentPlans,
}

/// The end of one attempt at one source.
#[derive(Debug)]
pub struct Attempt<'a> {
    pub region: &'a str,
    pub source: Source,
    pub outcome: &'a Result<(), Failure>,
}

type Observer<'a> = &'a (dyn Fn(Attempt) + Sync);

/// Keeps the markets of some regions.
pub struct Collector {
    upstream: Upstream,
    regions: Vec<(String, Mutex<Region>)>,
    scoring: Scoring,
    ledger: Mutex<Ledger>,
    attempted: Notify,
    clock: Box<dyn Fn() -> DateTime<Utc> + Send + Sync>,
}

impl Collector {
    /// Nothing is read yet.
    pub fn new(
        upstream: Upstream,
        regions: Vec<Region>,
        scoring: Scoring,
        clock: impl Fn() -> DateTime<Utc> + Send + Sync + 'static,
    ) -> Self {
        let regions = regions.into_iter().map(|r| (r.name().to_owned(), Mutex::new(r))).collect();
        let (ledger, attempted) = Default::default();
        Self { upstream, regions, scoring, ledger, attempted, clock: Box::new(clock) }
    }

    /// The best market known for the region called `name`, if there is any.
    pub fn market(&self, name: &str) -> Option<Market> {
        let ledger = self.ledger.lock().clone();
        self.region(name)?.market(&ledger, (self.clock)())
    }

    /// Whether that market has spot prices that this collector read.
    pub fn is_live(&self, name: &str) -> bool {
        self.region(name).is_some_and(|region| region.read_at(Source::SpotPrices).is_some())
    }

    /// Whether each of the region's sources, other than the scores, has had its first attempt.
    pub fn is_settled(&self, name: &str) -> bool {
        self.region(name).is_some_and(|region| self.regional_sources().all(|s| region.tried(s)))
    }

    /// New score configurations that count against the budget now.
    pub fn spent(&self) -> usize {
        self.ledger.lock().spent(CHARGED_FOR, None, (self.clock)())
    }

    /// Reads every source of every region once.
    pub async fn round(&self, observe: Observer<'_>) {
        join_all(self.regions.iter().map(|(name, _)| async move {
            // Spot prices may name their zones, and only the zones tell the ids.
            self.read(name, Source::Zones, observe).await;
            let others = self.regional_sources().filter(|source| *source != Source::Zones);
            join_all(others.map(|source| self.read(name, source, observe))).await;
        }))
        .await;
        self.score(observe).await;
    }

    /// Reads each source again and again, on its own schedule. It ends only by being dropped.
    pub async fn keep_current(&self, observe: Observer<'_>) {
        let regional = self.regions.iter().map(|(name, _)| async move {
            let zones_read = self.read(name, Source::Zones, observe).await;
            join_all(self.regional_sources().map(|source| async move {
                let read = || self.read(name, source, observe);
                let succeeded = if source == Source::Zones { zones_read } else { read().await };
                repeat(source, succeeded, read).await;
            }))
            .await;
        });
        let scores = async {
            // The choice of pools needs prices, and is better with bands.
            while !self.regions.iter().any(|(name, _)| self.is_live(name) && self.is_settled(name))
            {
                self.attempted.notified().await;
            }
            repeat(Source::PlacementScores, self.score(observe).await, || self.score(observe))
                .await;
        };
        join(join_all(regional), scores).await;
    }

    /// One round of placement scores for the regions that have live prices. True if it succeeded.
    pub async fn score(&self, observe: Observer<'_>) -> bool {
        // Without the account's prices there is no account to ask.
        let has_account =
            |name: &str| self.region(name).is_some_and(|own| !own.is_public(Source::SpotPrices));
        let live = self.regions.iter().filter(|(name, _)| self.is_live(name) && has_account(name));
        let mut markets: Vec<_> = live.filter_map(|(name, _)| self.market(name)).collect();
        // These copies are held for the whole round, which needs no labels.
        markets.iter_mut().flat_map(|m| &mut m.instance_types).for_each(|t| t.labels.clear());
        if markets.is_empty() {
            return false;
        }
        let round = Round {
            store: &*self.scoring.store,
            budget: self.scoring.budget,
            pace: self.scoring.pace,
            markets: &markets,
            clock: &*self.clock,
            ask: |configuration| self.upstream.scores(configuration),
        };
        let mut ledger = self.ledger.lock().clone();
        let outcome = round.run(&mut ledger, self.scoring.plans.take()).await;
        *self.ledger.lock() = ledger;
        for Market { region: name, .. } in &markets {
            if let Some(mut region) = self.region(name) {
                region.set_outcome(Source::PlacementScores, &outcome);
            }
            observe(Attempt { region: name, source: Source::PlacementScores, outcome: &outcome });
        }
        outcome.is_ok()
    }

    /// Reads one source of one region, other than the scores. True if it succeeded.
    pub async fn read(&self, name: &str, source: Source, observe: Observer<'_>) -> bool {
        if !self.upstream.sources().contains(&source) {
            return true;
        }
        let now = (self.clock)();
        let Some(since) = self.region(name).map(|r| r.spot_prices_wanted_from(now)) else {
            return false;
        };
        let result = self.upstream.read(source, name, since, now).await;
        let Some(outcome) = self.region(name).map(|mut r| r.record(source, result, now)) else {
            return false;
        };
        self.attempted.notify_one();
        observe(Attempt { region: name, source, outcome: &outcome });
        outcome.is_ok()
    }

    fn regional_sources(&self) -> impl Iterator<Item = Source> + use<> {
        self.upstream.sources().into_iter().filter(|source| *source != Source::PlacementScores)
    }

    fn region(&self, name: &str) -> Option<MutexGuard<'_, Region>> {
        self.regions.iter().find(|(known, _)| known == name).map(|(_, region)| region.lock())
    }
}

async fn repeat<Step: Future<Output = bool>>(
    source: Source,
    succeeded: bool,
    step: impl Fn() -> Step,
) {
    let mut failures = u32::from(!succeeded);
    loop {
        tokio::time::sleep(source.wait(failures, fastrand::f64())).await;
        failures = if step().await { 0 } else { failures.saturating_add(1) };
    }
}
