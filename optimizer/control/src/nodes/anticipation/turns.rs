//! Whose phantoms to plan for next. A round solves for one workload at most, since real pods wait meanwhile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{Machine, Phase};
use spotwright_core::time::{Time, since};

use super::forecast_pods::Lack;
use super::headroom::{ahead, is_unused};

/// The same lack is planned for again this often, in case the budget or the market has changed.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Turns {
    /// When each workload was last planned for, and for how many replicas.
    tried: HashMap<Arc<str>, (Time, u32)>,
    /// The workload of each spare that was ready and unused in the last round.
    idle: HashMap<String, String>,
    /// When a spare of each workload last went without having had a pod.
    wasted: HashMap<String, Time>,
}

impl Turns {
    /// A workload whose spare is removed unused gets none for `pause`, or Karpenter and we would take turns.
    pub fn note(&mut self, fleet: &[Machine], pause: Duration, now: Time) {
        for (name, workload) in self.idle.drain() {
            let machine = fleet.iter().find(|machine| machine.name == name);
            if machine.is_none_or(|machine| !machine.takes_pods() && is_unused(machine)) {
                self.wasted.insert(workload, now);
            }
        }
        let idle = fleet.iter().filter(|m| m.phase == Phase::Open && is_unused(m));
        self.idle.extend(idle.filter_map(|m| Some((m.name.clone(), ahead(m)?.workload.clone()))));
        self.wasted.retain(|_, at| since(*at, now) < pause);
        self.tried.retain(|_, (at, _)| since(*at, now) < 10 * RETRY);
    }

    /// Of the lacks that are due, the one that has waited longest. Those that are only observed come last.
    pub fn next<'a>(&mut self, lacking: &'a [Lack], now: Time) -> Option<&'a Lack> {
        let tried = |lack: &Lack| self.tried.get(&lack.workload).copied();
        let is_due = |lack: &&Lack| {
            !self.wasted.contains_key(&*lack.workload)
                && tried(lack).is_none_or(|(at, replicas)| {
                    replicas != lack.expectation.replicas || since(at, now) >= RETRY
                })
        };
        let due = lacking.iter().filter(is_due);
        let lack = due.min_by_key(|lack| (lack.expectation.observing, tried(lack)))?;
        self.tried.insert(lack.workload.clone(), (now, lack.expectation.replicas));
        Some(lack)
    }

    /// Gives back the turn of a plan that was overtaken by events.
    pub fn again(&mut self, workload: &str) {
        self.tried.remove(workload);
    }
}
