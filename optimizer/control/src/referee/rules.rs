//! The referee's settings.

use std::time::Duration;

use super::Agent;

#[derive(Debug, Clone, PartialEq)]
pub struct Rules {
    /// Why every action is stopped, if it is.
    pub paused: Option<String>,
    /// How long a finished action keeps conflicting ones of lower priority away.
    pub settle: Duration,
    /// The least time between an action and its undoing, and between that and the action again.
    pub dwell: Duration,
    pub scalings_per_minute: u32,
    pub risk_actions_per_minute: u32,
    pub resizes_per_minute: u32,
    pub rebalances_per_minute: u32,
    /// The span that the next three are counted over.
    pub disruption_window: Duration,
    pub max_evictions: u32,
    pub max_evictions_per_workload: u32,
    pub max_replaced_nodes: u32,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            paused: None,
            // Two scrapes and a pod's start, so that the next decision sees the effect of the last.
            settle: Duration::from_mins(2),
            // HPA's own wait before it scales down.
            dwell: Duration::from_mins(5),
            // A thousand scalers that all act in the same minute.
            scalings_per_minute: 1000,
            risk_actions_per_minute: 10,
            resizes_per_minute: 30,
            rebalances_per_minute: 60,
            disruption_window: Duration::from_mins(10),
            max_evictions: 10,
            max_evictions_per_workload: 1,
            // Five full waves. A NodePool's own budgets are the finer limit.
            max_replaced_nodes: 100,
        }
    }
}

impl Rules {
    pub(super) fn per_minute(&self, agent: Agent) -> u32 {
        match agent {
            Agent::Scaling => self.scalings_per_minute,
            Agent::Risk => self.risk_actions_per_minute,
            Agent::Placement => self.resizes_per_minute,
            Agent::Rebalancing => self.rebalances_per_minute,
        }
    }
}
