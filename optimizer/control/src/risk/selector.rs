//! From risks to the actions that should begin and end.
//!
//! Each action has a latch of its own: it is wanted from its threshold up, and until the risk is a
//! margin below that. One that has lasted for `hold` ends too, and does not return before its latch
//! has opened. So no level of risk, steady or noisy, makes an action come and go.
//!
//! Throttling lowers the use that its own risk is judged by, so once it has ended it is not taken again for `hold`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::referee::{Action, Latch};

/// `None` is never: the action does not begin, and ends where it is in force.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Thresholds {
    pub replicate: Option<f64>,
    pub migrate: Option<f64>,
    pub throttle: Option<f64>,
    pub margin: f64,
    /// The longest that an action stays in force.
    pub hold: Duration,
}

impl Thresholds {
    pub const ACTIONS: [Action; 3] = [Action::Replicate, Action::Migrate, Action::Throttle];

    pub fn of(&self, action: Action) -> Option<f64> {
        match action {
            Action::Replicate => self.replicate,
            Action::Migrate => self.migrate,
            Action::Throttle => self.throttle,
            _ => None,
        }
    }
}

pub(super) struct PodRisk<'a> {
    pub uid: &'a Arc<str>,
    pub workload: &'a Arc<str>,
    /// While it is unknown, nothing changes.
    pub risk: Option<f64>,
}

/// One action on one thing: a workload is replicated, and a pod is migrated or throttled.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct ActionKey(Action, Arc<str>);

impl ActionKey {
    pub fn new(action: Action, workload: &Arc<str>, uid: &Arc<str>) -> Self {
        Self(action, if action == Action::Replicate { workload } else { uid }.clone())
    }
}

pub(super) struct InForce {
    pub key: ActionKey,
    pub since: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// The risk has fallen, the pod is gone, or the action is turned off.
    Passed,
    Expired,
}

/// Each names its pod or its action in force by index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    End(usize, Ending),
    Begin(usize, Action),
}

#[derive(Debug)]
pub(super) struct ActionSelector {
    pub thresholds: Thresholds,
    latched: HashSet<ActionKey>,
    expired: HashSet<ActionKey>,
    /// Throttles, and when their risk last counted as passed.
    cooling_down: HashMap<ActionKey, DateTime<Utc>>,
}

impl ActionSelector {
    pub fn new(thresholds: Thresholds) -> Self {
        let (latched, expired, cooling_down) = Default::default();
        Self { thresholds, latched, expired, cooling_down }
    }

    /// Endings, then beginnings by priority and risk. A step that is not taken is returned again.
    pub fn review(
        &mut self,
        pods: &[PodRisk],
        in_force: &[InForce],
        now: DateTime<Utc>,
    ) -> Vec<Step> {
        let mut riskiest = HashMap::<ActionKey, usize>::new();
        for (at, pod) in pods.iter().enumerate() {
            for action in Thresholds::ACTIONS {
                let known =
                    riskiest.entry(ActionKey::new(action, pod.workload, pod.uid)).or_insert(at);
                if pod.risk > pods[*known].risk {
                    *known = at;
                }
            }
        }
        // What is in force counts as latched, which is all that a new leader needs to know.
        let active: HashSet<_> = in_force.iter().map(|held| &held.key).collect();
        riskiest.retain(|key, at| {
            let mut latch = Latch { is_on: self.latched.contains(key) || active.contains(key) };
            let (risk, margin) = (pods[*at].risk.unwrap_or(f64::NAN), self.thresholds.margin);
            self.thresholds.of(key.0).is_some_and(|threshold| latch.update(risk, threshold, margin))
        });
        self.latched = riskiest.keys().cloned().collect();
        self.expired.retain(|key| self.latched.contains(key));

        let hold = self.thresholds.hold;
        let is_over = |since: DateTime<Utc>| (now - since).to_std().is_ok_and(|age| age >= hold);
        self.cooling_down.retain(|_, since| !is_over(*since));

        let mut steps = Vec::new();
        for (at, held) in in_force.iter().enumerate() {
            if !self.latched.contains(&held.key) {
                if held.key.0 == Action::Throttle {
                    self.cooling_down.insert(held.key.clone(), now);
                }
                steps.push(Step::End(at, Ending::Passed));
            } else if is_over(held.since) {
                self.expired.insert(held.key.clone());
                steps.push(Step::End(at, Ending::Expired));
            }
        }
        let is_new = |key: &ActionKey| {
            !active.contains(key)
                && !self.expired.contains(key)
                && !self.cooling_down.contains_key(key)
        };
        let mut wanted: Vec<_> = (riskiest.into_iter())
            .filter_map(|(key, at)| Some((key.0, pods[at].risk.filter(|_| is_new(&key))?, at)))
            .collect();
        wanted.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2)));
        steps.extend(wanted.into_iter().map(|(action, _, at)| Step::Begin(at, action)));
        steps
    }
}

#[cfg(test)]
mod tests;
