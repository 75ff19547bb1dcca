//! The three actions. Each is screened on what is known, prepared from fresh reads, applied and undone.
//!
//! Undoing restores a value only if it is still the one that we set, so a user's own edit stands.

mod migrate;
mod replicate;
mod throttle;

use serde::{Deserialize, Serialize};
use spotwright_control::referee::Action;
use spotwright_control::risk::assessment::{AssessedPod, Assessment};

use super::api::{Api, Run, Trouble};
use super::ledger::{AtRisk, Entry};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub(super) enum Change {
    Replicate(replicate::Count),
    Migrate,
    Throttle { limits: Vec<throttle::Limit> },
}

/// A pod that an action is wanted for.
pub(super) struct Candidate<'a> {
    pub assessment: &'a Assessment,
    pub pod: &'a AssessedPod,
    pub at_risk: &'a AtRisk,
    pub held: &'a [Entry],
    /// The risk under which the action would end.
    pub safe: f64,
    /// It began on this node after one of its workload was migrated from there.
    pub came_back: bool,
}

impl Candidate<'_> {
    /// Makes no request, so it also holds for proposals that are only observed.
    pub fn screen(&self, action: Action) -> Result<(), Trouble> {
        match action {
            Action::Replicate => replicate::deployment(self.at_risk).map(drop),
            Action::Migrate => migrate::screen(self),
            _ if !self.assessment.is_modelled() => {
                Err("a CPU limit has no bearing on an interruption".into())
            }
            _ if self.is_migrated(self.pod) => Err("it is being migrated".into()),
            _ => Ok(()),
        }
    }

    pub async fn prepare(&self, api: &Api, action: Action) -> Result<Change, Trouble> {
        Ok(match action {
            Action::Replicate => Change::Replicate(replicate::prepare(api, self.at_risk).await?),
            Action::Migrate => migrate::prepare(api, self).await.map(|()| Change::Migrate)?,
            _ => Change::Throttle { limits: throttle::prepare(api, self.at_risk).await? },
        })
    }

    fn is_migrated(&self, pod: &AssessedPod) -> bool {
        self.held.iter().any(|held| held.change == Change::Migrate && held.pod.uid == pod.view.uid)
    }
}

impl Change {
    pub fn action(&self) -> Action {
        match self {
            Self::Replicate(_) => Action::Replicate,
            Self::Migrate => Action::Migrate,
            Self::Throttle { .. } => Action::Throttle,
        }
    }

    /// Returns what was done.
    pub async fn apply(&self, api: &Api, pod: &AtRisk, run: Run) -> Result<String, Trouble> {
        match self {
            Self::Replicate(count) => count.raise(api, &pod.namespace, run).await,
            Self::Migrate => migrate::apply(api, pod, run).await,
            Self::Throttle { limits } => throttle::apply(api, pod, limits, run).await,
        }
    }
}

impl Entry {
    /// `held` are all entries, since migrations from one node share its taint.
    pub async fn undo(&self, api: &Api, held: &[Entry]) -> Result<String, Trouble> {
        let node = &self.pod.node;
        let shares =
            |other: &Entry| other != self && other.change == self.change && other.pod.node == *node;
        match &self.change {
            Change::Replicate(count) => count.restore(api, &self.pod.namespace).await,
            Change::Migrate if held.iter().any(shares) => {
                Ok(format!("{node} stays tainted for another pod"))
            }
            Change::Migrate => migrate::undo(api, node).await,
            Change::Throttle { limits } => throttle::undo(api, &self.pod, limits).await,
        }
    }
}
