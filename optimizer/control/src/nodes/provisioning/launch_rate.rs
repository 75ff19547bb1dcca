//! How many claims a policy has made in the last minute.

use std::collections::HashMap;
use std::time::Duration;

use spotwright_core::cluster::StateNode;
use spotwright_core::time::{Time, since};

use crate::nodes::resolved_policy::ResolvedPolicy;

/// Read from the claims themselves, so a new leader knows it. Claims that fail at once still count.
#[derive(Debug, Default)]
pub struct LaunchRate {
    /// NodePool and creation time by claim name.
    recent: HashMap<String, (String, Time)>,
}

impl LaunchRate {
    pub fn note(&mut self, fleet: &[StateNode], now: Time) {
        for node in fleet.iter().filter(|node| node.is_ours()) {
            if let (Some(claim), Some(pool)) = (&node.claim, node.pool()) {
                self.recent.insert(claim.name.clone(), (pool.into(), claim.created));
            }
        }
        self.recent.retain(|_, (_, at)| since(*at, now) < Duration::from_mins(1));
    }

    /// How many more the policy may make now.
    pub fn allowance(&self, resolved: &ResolvedPolicy) -> usize {
        let made = self.recent.values().filter(|(pool, _)| resolved.policy.names(pool)).count();
        resolved.settings.max_nodes_per_minute.saturating_sub(made)
    }
}
