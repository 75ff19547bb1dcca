//! How many claims a policy has made in the last minute.

use std::collections::HashMap;
use std::time::Duration;

use spotwright_core::cluster::Machine;
use spotwright_core::time::{Time, since};

use crate::nodes::resolved_policy::Standing;

/// Read from the claims themselves, so a new leader knows it. Claims that fail at once still count.
#[derive(Debug, Default)]
pub struct LaunchRate {
    /// NodePool and creation time by claim name.
    recent: HashMap<String, (String, Time)>,
}

impl LaunchRate {
    pub fn note(&mut self, fleet: &[Machine], now: Time) {
        for machine in fleet.iter().filter(|machine| machine.is_ours()) {
            if let (Some(claim), Some(pool)) = (&machine.claim, machine.pool()) {
                self.recent.insert(claim.name.clone(), (pool.into(), claim.created));
            }
        }
        self.recent.retain(|_, (_, at)| since(*at, now) < Duration::from_mins(1));
    }

    /// How many more the policy may make now.
    pub fn allowance(&self, standing: &Standing) -> usize {
        let made = self.recent.values().filter(|(pool, _)| standing.policy.names(pool)).count();
        standing.settings.max_nodes_per_minute.saturating_sub(made)
    }
}
