//! What an agent asks for, and which requests cannot stand together.

use std::fmt;
use std::time::Duration;

use strum::IntoStaticStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Agent {
    Scaling,
    Risk,
    Placement,
    Rebalancing,
}

impl Agent {
    pub const ALL: [Self; 4] = [Self::Scaling, Self::Risk, Self::Placement, Self::Rebalancing];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// In order of priority: serve demand, then survive failure, then fit, then save.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    ScaleUp,
    /// Nodes for replicas that are only forecast.
    LaunchAhead,
    Replicate,
    Migrate,
    Throttle,
    Resize,
    ScaleDown,
    ReplaceNodes,
}

impl Action {
    pub const ALL: [Self; 8] = [
        Self::ScaleUp,
        Self::LaunchAhead,
        Self::Replicate,
        Self::Migrate,
        Self::Throttle,
        Self::Resize,
        Self::ScaleDown,
        Self::ReplaceNodes,
    ];

    pub fn agent(self) -> Agent {
        match self {
            Self::ScaleUp | Self::LaunchAhead | Self::ScaleDown => Agent::Scaling,
            Self::Replicate | Self::Migrate | Self::Throttle => Agent::Risk,
            Self::Resize => Agent::Placement,
            Self::ReplaceNodes => Agent::Rebalancing,
        }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the two undo or spoil each other when they touch one workload or node.
    fn conflicts_with(self, other: Self) -> bool {
        use Action::*;
        matches!(
            (self.min(other), self.max(other)),
            (Replicate | Migrate | Throttle, ScaleDown | ReplaceNodes)
                | (Migrate | Throttle, Resize)
                | (ScaleUp | Resize | ScaleDown, ReplaceNodes)
        )
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub action: Action,
    /// Takes back an earlier `action` on the same subject.
    pub undo: bool,
    /// What is acted on, such as `default/Deployment/web` or `default/Pod/web-0`.
    pub subject: String,
    /// Workloads whose pods it adds, changes or ends, such as `default/Deployment/web`.
    pub workloads: Vec<String>,
    /// Nodes that it removes, or whose pods it changes or ends.
    pub nodes: Vec<String>,
    /// How long it stays in force unless it is undone. Zero for an action that is over once applied.
    pub lasts: Duration,
    /// The agent is in observe mode: the proposal is logged, and never granted.
    pub observing: bool,
    pub reason: String,
}

impl Proposal {
    pub fn new(action: Action, subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            action,
            undo: false,
            subject: subject.into(),
            workloads: Vec::new(),
            nodes: Vec::new(),
            lasts: Duration::ZERO,
            observing: false,
            reason: reason.into(),
        }
    }

    /// Adds to the workloads and the nodes that it touches.
    #[must_use]
    pub fn touching<'a>(
        mut self,
        workloads: impl IntoIterator<Item = &'a str>,
        nodes: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.workloads.extend(workloads.into_iter().map(String::from));
        self.nodes.extend(nodes.into_iter().map(String::from));
        self
    }

    /// An undo only restores what the user had, so nothing conflicts with it.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        let share = |ours: &[String], theirs: &[String]| ours.iter().any(|o| theirs.contains(o));
        !self.undo
            && !other.undo
            && self.action.conflicts_with(other.action)
            && (share(&self.workloads, &other.workloads) || share(&self.nodes, &other.nodes))
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let undo = if self.undo { "undo " } else { "" };
        write!(f, "{undo}{} of {}", self.action.as_str(), self.subject)
    }
}
