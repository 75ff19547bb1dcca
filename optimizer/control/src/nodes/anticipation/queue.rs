//! Whose forecast pods to plan for next. A round solves for one workload at most, since real pods wait meanwhile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{Phase, StateNode};
use spotwright_core::time::{Time, since};

use super::forecast_pods::Shortfall;
use super::headroom::{ahead, is_unused};

/// The same shortfall is planned for again this often, in case the budget or the market has changed.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct ShortfallQueue {
    /// When each workload was last planned for, and for how many replicas.
    tried: HashMap<Arc<str>, (Time, u32)>,
    /// The workload of each headroom node that was ready and unused in the last round.
    idle: HashMap<String, String>,
    /// When a headroom node of each workload last went without having had a pod.
    wasted: HashMap<String, Time>,
}

impl ShortfallQueue {
    /// A workload whose headroom node is removed unused gets none for `pause`, or we would keep launching what Karpenter keeps removing.
    pub fn note(&mut self, fleet: &[StateNode], pause: Duration, now: Time) {
        for (name, workload) in self.idle.drain() {
            let node = fleet.iter().find(|node| node.name == name);
            if node.is_none_or(|node| !node.takes_pods() && is_unused(node)) {
                self.wasted.insert(workload, now);
            }
        }
        let idle = fleet.iter().filter(|node| node.phase == Phase::Initialized && is_unused(node));
        self.idle.extend(
            idle.filter_map(|node| Some((node.name.clone(), ahead(node)?.workload.clone()))),
        );
        self.wasted.retain(|_, at| since(*at, now) < pause);
        self.tried.retain(|_, (at, _)| since(*at, now) < 10 * RETRY);
    }

    /// Of the shortfalls that are due, the one that has waited longest. Those that are only observed come last.
    pub fn next<'a>(&mut self, shortfalls: &'a [Shortfall], now: Time) -> Option<&'a Shortfall> {
        let tried = |shortfall: &Shortfall| self.tried.get(&shortfall.workload).copied();
        let is_due = |shortfall: &&Shortfall| {
            !self.wasted.contains_key(&*shortfall.workload)
                && tried(shortfall).is_none_or(|(at, replicas)| {
                    replicas != shortfall.expectation.replicas || since(at, now) >= RETRY
                })
        };
        let due = shortfalls.iter().filter(is_due);
        let shortfall =
            due.min_by_key(|shortfall| (shortfall.expectation.observing, tried(shortfall)))?;
        self.tried.insert(shortfall.workload.clone(), (now, shortfall.expectation.replicas));
        Some(shortfall)
    }

    /// Makes a workload due again, since its plan was out of date before it could be claimed.
    pub fn requeue(&mut self, workload: &str) {
        self.tried.remove(workload);
    }
}
