//! One seed on both clusters: set up, warm up, play, clean up.

mod ledger;
mod load;
mod manifests;
mod measure;
mod narrative;
mod quote;
mod site;
mod storm;
mod watches;

use std::time::Duration;

use chrono::Utc;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, sleep, sleep_until};

use self::site::Site;
use crate::experiment::record::{Kind, Run};
use crate::experiment::stimulus::{Script, WAVES};
use crate::experiment::{Error, Experiment, Pair, Record};

/// Enough for a timeline as wide as a screen.
const MOST_SAMPLES: u32 = 360;
/// The rest that ends a burst or a wave is the longest run over this.
const REST_SHARE: u32 = 20;
/// A burst is judged as it ends, so Karpenter must have had its chance to consolidate: it looks
/// every 10 s and confirms a move for 15 s.
const CONSOLIDATION_TIME: Duration = Duration::from_secs(45);
const LOOK: Duration = Duration::from_millis(250);

/// One seed's run, with a namespace and a NodePool of its own in each cluster.
pub struct Trial<'a> {
    name: String,
    script: Script,
    sites: Pair<Site<'a>>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(experiment: &'a Experiment, script: Script) -> Self {
        let name = format!("spotwright-experiment-{:08x}", fastrand::u32(..));
        let sites = (experiment.arms)
            .map(|arm| Site::new(name.clone(), &experiment.design, arm, script.clone()));
        Self { name, script, sites }
    }

    /// The name of all that it creates.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the seed drew, in a sentence.
    pub fn describe(&self) -> String {
        self.script.describe()
    }

    /// Runs it, keeping its entry in `record` up to date. It may be dropped at any moment.
    pub async fn play(&self, record: &watch::Sender<Record>) -> Result<(), Error> {
        self.sites.try_map(Site::set_up).await?;
        let Pair { baseline, experimental } = &self.sites;
        tokio::select! {
            error = watches::follow(baseline) => Err(error),
            error = watches::follow(experimental) => Err(error),
            error = load::deliver(baseline) => Err(error),
            error = load::deliver(experimental) => Err(error),
            outcome = self.perform(record) => outcome,
        }
    }

    /// Deletes all that the trial created, and waits until its nodes have gone.
    pub async fn clean_up(&self) -> Result<(), Error> {
        self.sites.try_map(Site::clean_up).await.map(drop)
    }

    async fn perform(&self, record: &watch::Sender<Record>) -> Result<(), Error> {
        self.sites.try_map(Site::warm_up).await?;
        let start = Instant::now();
        let run = Run {
            seed: self.script.seed,
            started: spotwright_files::dates::rfc3339(Utc::now()),
            script: self.describe(),
            finished: false,
            sides: Pair::default(),
        };
        record.send_modify(|record| record.runs.push(run));
        tokio::select! {
            outcome = self.stimulate(start) => outcome?,
            () = self.observe(start, record) => {}
        }
        self.sample(start, record);
        update(record, |run| run.finished = true);
        Ok(())
    }

    async fn stimulate(&self, start: Instant) -> Result<(), Error> {
        let duration = self.script.duration;
        let rest = duration / REST_SHARE;
        self.sites.try_map(|site| site.begin(start)).await?;
        match self.script.kind {
            Kind::Trace => sleep_until(start + duration).await,
            Kind::Burst => self.settle(rest.max(CONSOLIDATION_TIME), start + duration).await,
            Kind::Storm => {
                for wave in 0..WAVES {
                    let deadline = Instant::now() + duration / WAVES;
                    self.sites.try_map(|site| storm::blow(site, wave)).await?;
                    self.settle(rest, deadline).await;
                }
            }
        }
        Ok(())
    }

    /// Waits until both sides have been at rest for a while. Longer would only cost money.
    async fn settle(&self, rest: Duration, deadline: Instant) {
        let mut last_busy = Instant::now();
        while last_busy.elapsed() < rest && Instant::now() < deadline {
            sleep(LOOK).await;
            if !self.sites.both().into_iter().all(Site::is_at_rest) {
                last_busy = Instant::now();
            }
        }
    }

    /// Never ends.
    async fn observe(&self, start: Instant, record: &watch::Sender<Record>) {
        let period = (self.script.duration / MOST_SAMPLES).max(Duration::from_secs(1));
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            self.sample(start, record);
        }
    }

    fn sample(&self, start: Instant, record: &watch::Sender<Record>) {
        let now = Instant::now();
        update(record, |run| {
            self.sites.baseline.measure(start, now, &mut run.sides.baseline);
            self.sites.experimental.measure(start, now, &mut run.sides.experimental);
        });
    }
}

fn update(record: &watch::Sender<Record>, change: impl FnOnce(&mut Run)) {
    record.send_modify(|record| record.runs.last_mut().map_or((), change));
}
