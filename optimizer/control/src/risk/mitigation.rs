//! What to propose for the pods at risk: the actions to end, those to begin, and why one is not possible.

use std::collections::HashMap;
use std::sync::Arc;

use spotwright_core::cluster::Phase;
use spotwright_core::time::Time;

use super::action_log::{Change, Entry, PodRef};
use super::selector::{ActionKey, ActionSelector, Ending, InForce, PodRisk, Step};
use super::{AssessedPod, Assessment, Thresholds};
use crate::referee::{Action, Proposal};

/// Lists the actions that a pod allows.
pub const ACTIONS_ANNOTATION: &str = "risk.spotwright.io/actions";
/// The least CPU limit that the kernel enforces.
const LEAST_MILLICORES: u64 = 10;

pub struct Mitigator {
    selector: ActionSelector,
    /// Otherwise every proposal is only logged.
    acts: bool,
    /// When a pod of a workload was last evicted from a node.
    migrations: HashMap<(Arc<str>, String), Time>,
}

#[derive(Default)]
pub struct Review<'a> {
    /// Actions in force, each with the proposal to undo it.
    pub to_end: Vec<(Entry, Proposal)>,
    /// Those that their pod allows come first, then by priority and risk.
    pub to_begin: Vec<(&'a AssessedPod, Action)>,
}

impl Mitigator {
    pub fn new(thresholds: Thresholds, acts: bool) -> Self {
        Self { selector: ActionSelector::new(thresholds), acts, migrations: HashMap::new() }
    }

    /// `log` has the actions in force.
    pub fn review<'a>(&mut self, assessment: &'a Assessment, log: &[Entry]) -> Review<'a> {
        self.migrations.retain(|(_, node), _| assessment.cluster.nodes.get(node).is_some());
        for Entry { since, pod, .. } in log.iter().filter(|entry| entry.change == Change::Migrate) {
            self.migrations.insert((pod.workload.clone(), pod.node.clone()), *since);
        }
        let in_force = log.iter().map(|entry| InForce {
            key: ActionKey::new(entry.action(), &entry.pod.workload, &entry.pod.uid),
            since: entry.since,
        });
        let risks = assessment.pods.iter().map(|AssessedPod { live, risk, .. }| PodRisk {
            uid: &live.uid,
            workload: &live.workload,
            risk: *risk,
        });
        let (risks, in_force): (Vec<_>, Vec<_>) = (risks.collect(), in_force.collect());
        let mut review = Review::default();
        for step in self.selector.review(&risks, &in_force, assessment.at) {
            match step {
                Step::Begin(at, action) => review.to_begin.push((&assessment.pods[at], action)),
                Step::End(at, ending) => {
                    review.to_end.push((log[at].clone(), self.undoing(&log[at], ending)))
                }
            }
        }
        review.to_begin.sort_by_key(|(pod, action)| !allows(pod, *action));
        review
    }

    /// The proposal that an action in force was granted, for the referee of a new leader.
    pub fn granted(&self, entry: &Entry) -> Proposal {
        Proposal { lasts: self.selector.thresholds.hold, ..entry.pod.proposal(entry.action(), "") }
    }

    fn undoing(&self, entry: &Entry, ending: Ending) -> Proposal {
        let reason = match ending {
            Ending::Passed => "the risk has passed",
            Ending::Expired => "it has been in force for as long as it may",
        };
        Proposal { undo: true, observing: !self.acts, ..entry.pod.proposal(entry.action(), reason) }
    }

    pub fn propose(&self, assessment: &Assessment, pod: &AssessedPod, action: Action) -> Proposal {
        let (name, risk) = (&pod.live.name, pod.risk.unwrap_or_default());
        let mut reason = format!("{name} has a risk of {risk:.2} of {}", assessment.basis());
        if !allows(pod, action) {
            reason += &format!("; its annotation {ACTIONS_ANNOTATION} does not allow this");
        }
        Proposal {
            lasts: self.selector.thresholds.hold,
            observing: !self.acts || !allows(pod, action),
            ..PodRef::of(&pod.live).proposal(action, &reason)
        }
    }

    /// Why the action is not possible, as far as that is known without asking the API server.
    pub fn screen(
        &self,
        assessment: &Assessment,
        pod: &AssessedPod,
        action: Action,
        log: &[Entry],
    ) -> Result<(), String> {
        Err(match action {
            Action::Migrate => return self.screen_migration(assessment, pod, log),
            // A StatefulSet's new replica would leave a volume behind, and may change a quorum.
            Action::Replicate if PodRef::of(&pod.live).deployment().is_none() => {
                "only a Deployment is replicated"
            }
            Action::Throttle if !assessment.is_modelled() => {
                "a CPU limit has no bearing on an interruption"
            }
            Action::Throttle if is_migrating(pod, log) => "it is being migrated",
            _ => return Ok(()),
        }
        .into())
    }

    fn screen_migration(
        &self,
        assessment: &Assessment,
        pod: &AssessedPod,
        log: &[Entry],
    ) -> Result<(), String> {
        let (live, thresholds) = (&pod.live, &self.selector.thresholds);
        let migrated =
            self.migrations.get(&(live.workload.clone(), live.node.clone().unwrap_or_default()));
        // A pod's creation is known only to the second.
        let came_back =
            migrated.zip(live.created).is_some_and(|(at, new)| new.timestamp() >= at.timestamp());
        let is_ready_peer = |other: &AssessedPod| {
            other.live.workload == live.workload
                && other.live.uid != live.uid
                && other.live.status.ready
                && !other.live.terminating
                && assessment.node_of(other).phase != Phase::Deleting
                && !is_migrating(other, log)
        };
        // The risk under which the migration would end.
        let safe = thresholds.migrate.unwrap_or_default() - thresholds.margin;
        Err(if !live.may_be_evicted() {
            "it is marked do-not-disrupt, or no controller would replace it".into()
        } else if live.shape.namespace == "kube-system" {
            "no pod of kube-system is migrated".into()
        } else if came_back {
            "its workload came back to this node after the last migration".into()
        } else if !assessment.pods.iter().any(is_ready_peer) {
            "no other pod of its workload is ready".into()
        } else if assessment.safer_nodes(pod, safe).next().is_none() {
            "no node that it would be safer on has room for it".into()
        } else if let Some(budget) = assessment.cluster.blocking_budget(live) {
            let name = budget.rsplit('/').next().unwrap_or(budget);
            format!("the PodDisruptionBudget {name:?} allows no eviction")
        } else {
            return Ok(());
        })
    }
}

fn allows(pod: &AssessedPod, action: Action) -> bool {
    pod.live.options.risk_actions.contains(&action.as_str())
}

fn is_migrating(pod: &AssessedPod, log: &[Entry]) -> bool {
    log.iter().any(|entry| entry.change == Change::Migrate && entry.pod.uid == pod.live.uid)
}

/// Half of a CPU limit, in millicores. `None` if it cannot be lowered.
pub fn throttled_limit(request: u64, limit: u64) -> Option<u64> {
    // A limit equal to the request could change the pod's QoS class, which a resize may not.
    let lowered = (limit / 2).max(request.saturating_add(1)).max(LEAST_MILLICORES);
    (lowered < limit).then_some(lowered)
}
