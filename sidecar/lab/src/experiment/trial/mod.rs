//! One seed on both clusters: set up, warm up, play, clean up.

mod event_log;
mod history;
mod load;
mod manifests;
mod measure;
mod storm;
mod testbed;
mod watches;

use std::time::Duration;

use chrono::Utc;
use spotwright_server::failure::Failure;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, sleep, sleep_until};

use self::testbed::Testbed;
use crate::experiment::record::{Kind, Run};
use crate::experiment::stimulus::{Script, WAVES};
use crate::experiment::{Experiment, Pair, Record};

/// Enough for a timeline as wide as a screen.
const MOST_SAMPLES: u32 = 360;
/// A burst or a wave ends once both sides have been at rest for `--duration` divided by this.
const REST_SHARE: u32 = 20;
/// A burst is judged as it ends, so Karpenter must have had its chance to consolidate: it looks
/// every 10 s and confirms a move for 15 s.
const CONSOLIDATION_TIME: Duration = Duration::from_secs(45);
const SETTLE_POLL: Duration = Duration::from_millis(250);

/// One seed's run, with a namespace and a NodePool of its own in each cluster.
pub struct Trial<'a> {
    name: String,
    script: Script,
    testbeds: Pair<Testbed<'a>>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(experiment: &'a Experiment, script: Script) -> Self {
        let name = format!("spotwright-experiment-{:08x}", fastrand::u32(..));
        let testbeds = (experiment.arms)
            .map(|arm| Testbed::new(name.clone(), experiment, arm, script.clone()));
        Self { name, script, testbeds }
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
    pub async fn play(&self, record: &watch::Sender<Record>) -> Result<(), Failure> {
        self.testbeds.try_map(Testbed::set_up).await?;
        let Pair { baseline, experimental } = &self.testbeds;
        tokio::select! {
            error = watches::follow(baseline) => Err(error),
            error = watches::follow(experimental) => Err(error),
            error = load::deliver(baseline) => Err(error),
            error = load::deliver(experimental) => Err(error),
            outcome = self.run_script(record) => outcome,
        }
    }

    /// Deletes all that the trial created, and waits until its nodes have gone.
    pub async fn clean_up(&self) -> Result<(), Failure> {
        self.testbeds.try_map(Testbed::clean_up).await.map(drop)
    }

    async fn run_script(&self, record: &watch::Sender<Record>) -> Result<(), Failure> {
        self.testbeds.try_map(Testbed::warm_up).await?;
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

    async fn stimulate(&self, start: Instant) -> Result<(), Failure> {
        let duration = self.script.duration;
        let rest = duration / REST_SHARE;
        self.testbeds.try_map(|testbed| testbed.begin(start)).await?;
        match self.script.kind {
            Kind::Trace => sleep_until(start + duration).await,
            Kind::Burst => self.settle(rest.max(CONSOLIDATION_TIME), start + duration).await,
            Kind::Storm => {
                for wave in 0..WAVES {
                    let deadline = Instant::now() + duration / WAVES;
                    self.testbeds.try_map(|testbed| storm::interrupt(testbed, wave)).await?;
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
            sleep(SETTLE_POLL).await;
            if !self.testbeds.both().into_iter().all(Testbed::is_at_rest) {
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
            self.testbeds.baseline.measure(start, now, &mut run.sides.baseline);
            self.testbeds.experimental.measure(start, now, &mut run.sides.experimental);
        });
    }
}

fn update(record: &watch::Sender<Record>, change: impl FnOnce(&mut Run)) {
    record.send_modify(|record| record.runs.last_mut().map_or((), change));
}
